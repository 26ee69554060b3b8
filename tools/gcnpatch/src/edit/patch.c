/* A patch from end to end: check, edit the kernel's layer, rebuild those around it, read back. */
#include <elf.h>

#include "edit/carry.h"
#include "edit/check.h"
#include "format/counts.h"
#include "isa/insn.h"

#define MAX_CODE_MIB 256

static struct span new_code(const struct edit *edit)
{
	return span_at(edit->request->code, edit->request->size);
}

static int check_size(const struct edit *edit)
{
	size_t size = edit->request->size, slot = edit->kernel->public.size;

	if (size > (size_t)MAX_CODE_MIB << 20)
		return fail(E2BIG, "the code is larger than the limit of %d MiB", MAX_CODE_MIB);
	if (!slot || slot % 4)
		return fail(EINVAL, "the kernel's own %zu bytes are not whole instructions", slot);
	if (size <= slot || edit->request->grow)
		return 0;
	/* --grow would be the wrong advice for a listing or an ELF file. */
	if (check_form(new_code(edit)))
		return -EINVAL;
	return fail(EFBIG,
		    "the new code has %zu bytes, but the kernel has room for %zu: add --grow", size,
		    slot);
}

static int check(const struct edit *edit)
{
	struct gcnpatch_registers counts;
	int err = counts_plan(edit->kernel, &edit->request->registers, &counts);

	if (!err && !span_equal(new_code(edit), kernel_code(edit->kernel))) {
		err = check_size(edit);
		return err ? err : check_code(edit, new_code(edit), &counts);
	}
	/* The faults of a kernel's own code are no reason to refuse, say, --strip-ir. */
	if (!err && check_code(edit, new_code(edit), &counts))
		warning(edit->request, "the code stays as it is, but %s", gcnpatch_error());
	return err;
}

static int write_code(const struct edit *edit, struct gcnpatch_buffer *code,
		      struct gcnpatch_buffer *bytes)
{
	const struct kernel *kernel = edit->kernel;
	size_t slot = kernel->public.size;
	struct room room = { 0 };
	int err = 0;

	if (code->size > slot)
		err = kernel->layer->format->make_room(edit, code->size - slot, bytes, &room);
	if (!err)
		err = carry_references(edit, &room, code);
	if (!err && span_starts_with(kernel->layer->bytes, ELFMAG))
		err = carry_relocations(edit, span_of(code), bytes);
	if (err)
		return err;
	fill_with_nops(bytes->data + kernel->at, slot);
	memcpy(bytes->data + kernel->at, code->data, code->size);
	return 0;
}

static int edit_leaf(const struct edit *edit, struct gcnpatch_buffer *bytes)
{
	const struct kernel *kernel = edit->kernel;
	const struct format *format = kernel->layer->format;
	AUTO_FREE struct gcnpatch_buffer code = buffer_copy(new_code(edit));
	struct gcnpatch_registers raised;
	int err = 0;

	/* In this order, each step finds its bytes where they were when the file was read. */
	raised = counts_raise(kernel, &edit->request->registers, bytes->data);
	if (!span_equal(span_of(&code), kernel_code(kernel)))
		err = write_code(edit, &code, bytes);
	if (!err && format->raise_metadata && (raised.vgprs || raised.sgprs))
		err = format->raise_metadata(edit, &raised, bytes);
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

/* A layout that we have misjudged should end in an error, not in a damaged file. */
static int read_back(const struct edit *edit, struct span bytes)
{
	const struct kernel *old = edit->kernel;
	struct gcnpatch_file *file;
	int err = gcnpatch_open_memory(bytes.data, bytes.size, &file);

	if (err)
		return fail(EIO, "the result would be damaged: %s", gcnpatch_error());
	if (file->kernels.count != old->layer->file->kernels.count ||
	    file->kernels.at[old->index]->public.size < edit->request->size)
		err = fail(EIO, "the result would not hold the same kernels");
	gcnpatch_close(file);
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

int gcnpatch_patch(const struct gcnpatch_kernel *kernel, const struct gcnpatch_request *request,
		   struct gcnpatch_buffer *result)
{
	const struct edit edit = { kernel_of(kernel), request };
	const struct layer *layer = edit.kernel->layer;
	struct gcnpatch_buffer bytes;
	int err = check(&edit);

	if (err)
		return err;
	bytes = buffer_copy(layer->bytes);
	err = edit_leaf(&edit, &bytes);
	for (; !err && layer->parent; layer = layer->parent)
		err = edit_parent(&edit, layer, &bytes);
	if (!err)
		err = read_back(&edit, span_of(&bytes));
	if (err) {
		free(bytes.data);
		return err;
	}
	warn_of_ir(&edit);
	*result = bytes;
	return 0;
}
