/* A patch from end to end: check, edit the kernel's layer, rebuild those around it, read back. */
#include <elf.h>

#include "edit/carry.h"
#include "edit/check.h"
#include "edit/result.h"

#define MAX_CODE_MIB 256

struct patch {
	struct edit edit;
	const struct gcnpatch_change *change;
	struct source source;
	struct revision revision;
	struct resources resources;
	struct gcnpatch_buffer leaf;
};

static void patch_free(struct patch *patch)
{
	revision_free(&patch->revision);
	source_free(&patch->source);
	free(patch->leaf.data);
}

static int read_source(struct patch *patch)
{
	const struct gcnpatch_change *change = patch->change;
	struct span given = span_at(change->request.code, change->request.size);

	if (change->keep_code)
		given = kernel_code(patch->edit.kernel);
	if (given.size > (size_t)MAX_CODE_MIB << 20)
		return fail(E2BIG, "the code is larger than the limit of %d MiB", MAX_CODE_MIB);
	if (change->keep_code || !change->source_name) {
		patch->source.code = buffer_copy(given);
		return 0;
	}
	patch->source.name = change->source_name;
	return source_assemble(patch->edit.kernel, &change->request, given, &patch->source);
}

static bool code_changes(const struct patch *patch)
{
	return !span_equal(span_of(&patch->source.code), kernel_code(patch->edit.kernel));
}

static int check_size(const struct patch *patch)
{
	size_t size = patch->source.code.size, slot = patch->edit.kernel->public.size;

	if (size > (size_t)MAX_CODE_MIB << 20)
		return fail(E2BIG, "the code is larger than the limit of %d MiB", MAX_CODE_MIB);
	if (!slot || slot % 4)
		return fail(EINVAL, "the kernel's own %zu bytes are not whole instructions", slot);
	if (size <= slot || patch->edit.request->grow)
		return 0;
	return fail(EFBIG,
		    "the new code has %zu bytes, but the kernel has room for %zu: add --grow", size,
		    slot);
}

static int check_code(struct patch *patch)
{
	const struct edit *edit = &patch->edit;
	int err = check_form(span_of(&patch->source.code));

	if (!err && code_changes(patch))
		err = check_size(patch);
	if (!err)
		err = kernel_check_chip(edit->kernel);
	if (err)
		return err;
	revision_read(&patch->revision, edit->kernel, &patch->source);
	err = check_flow(edit, &patch->revision, patch->leaf.data);
	return err ? err :
		     check_registers(edit, &patch->revision, patch->leaf.data, &patch->resources);
}

/* The faults of a kernel's own code are no reason to refuse, say, --strip-ir. */
static int check(struct patch *patch)
{
	int err = check_code(patch);

	if (!err || code_changes(patch) || patch->source.has_descriptor)
		return err;
	warning(patch->edit.request, "the code stays as it is, but %s", gcnpatch_error());
	return 0;
}

static int write_code(struct patch *patch)
{
	const struct edit *edit = &patch->edit;
	const struct kernel *kernel = edit->kernel;
	struct span code = span_of(&patch->source.code);
	size_t slot = kernel->public.size;
	struct room room = { 0 };
	int err = 0;

	if (code.size > slot || !edit->moves->none)
		err = kernel->layer->format->make_room(edit, code.size - MIN(code.size, slot),
						       &patch->leaf, &room);
	if (!err)
		err = carry_references(edit, &room, &patch->revision);
	if (!err && span_starts_with(kernel->layer->bytes, ELFMAG))
		err = carry_relocations(edit, code, &patch->leaf);
	if (err)
		return err;
	fill_with_nops(patch->leaf.data + kernel->at, slot);
	memcpy(patch->leaf.data + kernel->at, code.data, code.size);
	return 0;
}

/* In this order, each step finds its bytes where they were when the file was read. */
static int edit_leaf(struct patch *patch)
{
	const struct kernel *kernel = patch->edit.kernel;
	const struct metadata_change *metadata = &patch->resources.metadata;
	int err;

	patch->leaf = file_copy(kernel->layer->file, kernel->layer->bytes);
	err = resources_apply(kernel, patch->change, &patch->source, patch->leaf.data,
			      &patch->resources);
	if (!err)
		err = check(patch);
	if (!err && code_changes(patch))
		err = write_code(patch);
	if (!err && kernel->layer->format == &rocm_format &&
	    (metadata->set.present || metadata->raise.present || metadata->object.size))
		err = metadata_write(&patch->edit, metadata, &patch->leaf);
	return err;
}

static bool lies_in(const struct kernel *kernel, const struct layer *layer)
{
	const struct layer *own = kernel->layer;

	while (own && own != layer)
		own = own->parent;
	return own;
}

/* A layout that we have misjudged should end in an error, not in a damaged file. */
static int read_back(const struct patch *patch, const struct layer *layer, struct span bytes)
{
	const struct gcnpatch_file *old = layer->file;
	struct gcnpatch_file *file;
	size_t count = 0, index = 0;
	int err = gcnpatch_open_memory(bytes.data, bytes.size, &file);

	if (err)
		return fail(err == -ENOMEM ? ENOMEM : EIO, "the result would be damaged: %s",
			    gcnpatch_error());
	for (size_t i = 0; i < file_routines(old); i++) {
		if (file_routine(old, i) == patch->edit.kernel)
			index = count;
		count += lies_in(file_routine(old, i), layer);
	}
	if (file_routines(file) != count ||
	    file_routine(file, index)->public.size < patch->source.code.size)
		err = fail(EIO, "the result would not hold the same kernels");
	gcnpatch_close(file);
	return err;
}

/* Turns a child's new bytes into its parent's. */
static int edit_parent(const struct edit *edit, const struct layer *child,
		       struct gcnpatch_buffer *bytes)
{
	const struct format *format = child->parent->format;
	AUTO_FREE struct gcnpatch_buffer contents = *bytes;
	int err = 0;

	*bytes = buffer_copy(child->parent->bytes);
	if (contents.size == child->bytes.size && !format->packed)
		layer_overwrite(child, span_of(&contents), bytes);
	else if (!span_equal(span_of(&contents), child->bytes))
		err = format->replace_child(edit, child, span_of(&contents), bytes);
	if (!err && edit->request->strip_ir && format->strip_ir)
		err = format->strip_ir(bytes);
	return err;
}

/* The same for any parent, and without a copy of it where the format allows. */
static int splice_parent(const struct edit *edit, const struct layer *child, struct rope *bytes)
{
	const struct format *format = child->parent->format;
	AUTO_ROPE contents = *bytes;
	struct gcnpatch_buffer whole;
	int err = 0;

	if (!format->splice_child) {
		whole = rope_flatten(&contents);
		err = edit_parent(edit, child, &whole);
		*bytes = rope_from(&whole);
		return err;
	}
	*bytes = rope_over(child->parent->bytes);
	if (contents.size == child->bytes.size)
		rope_overwrite(bytes, child->offset, &contents);
	else
		err = format->splice_child(edit, child, &contents, bytes);
	if (!err && edit->request->strip_ir && format->splice_out_ir)
		format->splice_out_ir(child->parent, bytes);
	return err;
}

static int rebuild(struct patch *patch, struct rope *bytes)
{
	const struct layer *layer = patch->edit.kernel->layer;
	int err = 0;

	/* Up to the layer that would be a file by itself: a code object, or a whole program. */
	for (; !err && layer->parent && !layer->parent->format->splice_child; layer = layer->parent)
		err = edit_parent(&patch->edit, layer, &patch->leaf);
	if (!err)
		err = read_back(patch, layer, span_of(&patch->leaf));
	*bytes = rope_from(&patch->leaf);
	for (; !err && layer->parent; layer = layer->parent)
		err = splice_parent(&patch->edit, layer, bytes);
	return err;
}

/* IR counts if it lies in a container around the kernel. */
static void warn_of_ir(const struct edit *edit)
{
	for (const struct layer *layer = edit->kernel->layer; layer; layer = layer->parent) {
		if (layer->holds_ir && !edit->request->strip_ir)
			warning(edit->request,
				"the file also holds IR, and a driver that rebuilds from it silently drops this patch: --strip-ir prevents that");
	}
}

int gcnpatch_apply(const struct gcnpatch_kernel *kernel, const struct gcnpatch_change *change,
		   struct gcnpatch_result **result)
{
	CLEANUP(patch_free) struct patch patch = { .change = change };
	AUTO_ROPE bytes = { 0 };
	int err;

	patch.edit = (struct edit){ kernel_of(kernel), &change->request, &patch.source.moves,
				    change->trust_pc };
	err = read_source(&patch);
	if (!err)
		err = edit_leaf(&patch);
	if (!err)
		err = rebuild(&patch, &bytes);
	if (err)
		return err;
	warn_of_ir(&patch.edit);
	*result = xcalloc(1, sizeof(**result));
	**result = (struct gcnpatch_result){ bytes, patch.edit.kernel->layer->file };
	bytes = (struct rope){ 0 };
	return 0;
}

int gcnpatch_patch(const struct gcnpatch_kernel *kernel, const struct gcnpatch_request *request,
		   struct gcnpatch_buffer *result)
{
	const struct gcnpatch_change change = { .request = *request };
	struct gcnpatch_result *pieces;
	int err = gcnpatch_apply(kernel, &change, &pieces);

	if (err)
		return err;
	*result = rope_flatten(&pieces->bytes);
	gcnpatch_discard(pieces);
	return 0;
}
