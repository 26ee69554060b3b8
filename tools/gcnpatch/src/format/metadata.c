#include "format/metadata.h"

#include <limits.h>
#include <msgpack.h>

#include "elf/note.h"
#include "format/relayout.h"

enum {
	NT_AMD_HSA_METADATA = 10,
	NT_AMDGPU_METADATA = 32,
};

static const char *const keys[META_KEYS] = {
	[META_VGPRS] = ".vgpr_count",
	[META_SGPRS] = ".sgpr_count",
	[META_AGPRS] = ".agpr_count",
	[META_LDS] = ".group_segment_fixed_size",
	[META_SCRATCH] = ".private_segment_fixed_size",
	[META_KERNARG] = ".kernarg_segment_size",
	[META_DYNAMIC_STACK] = ".uses_dynamic_stack",
	[META_WORKGROUP] = ".max_flat_workgroup_size",
};

static struct span string_of(const msgpack_object *object)
{
	if (!object || object->type != MSGPACK_OBJECT_STR)
		return span_string("");
	return span_at(object->via.str.ptr, object->via.str.size);
}

static msgpack_object *member(const msgpack_object *map, const char *key, msgpack_object_type type)
{
	struct span wanted = span_string(key);

	for (size_t i = 0; map->type == MSGPACK_OBJECT_MAP && i < map->via.map.size; i++) {
		msgpack_object_kv *pair = &map->via.map.ptr[i];

		if (pair->val.type == type && span_equal(string_of(&pair->key), wanted))
			return &pair->val;
	}
	return NULL;
}

/* The name of the kernel that an element of amdhsa.kernels describes. */
static struct span described_name(const msgpack_object *kernel)
{
	struct span symbol = string_of(member(kernel, ".symbol", MSGPACK_OBJECT_STR));

	symbol.size -= MIN(symbol.size, strlen(".kd"));
	return symbol;
}

static int unpack(struct span note, msgpack_unpacked *document, msgpack_object_array *kernels)
{
	const msgpack_object *list;
	int status = msgpack_unpack_next(document, (const char *)note.data, note.size, NULL);

	if (status == MSGPACK_UNPACK_NOMEM_ERROR)
		return fail(ENOMEM, "no memory to read the metadata note");
	if (status != MSGPACK_UNPACK_SUCCESS)
		return fail(EINVAL, "the metadata note is not valid MessagePack");
	list = member(&document->data, "amdhsa.kernels", MSGPACK_OBJECT_ARRAY);
	*kernels = list ? list->via.array : (msgpack_object_array){ 0 };
	return 0;
}

static int compare_described(const void *left, const void *right)
{
	const struct span *a = left, *b = right;

	return a->size != b->size ? compare_u64(a->size, b->size) :
				    memcmp(a->data, b->data, a->size);
}

static unsigned int get_count(const msgpack_object *kernel, const char *key)
{
	const msgpack_object *count = member(kernel, key, MSGPACK_OBJECT_POSITIVE_INTEGER);

	return count ? MIN(count->via.u64, UINT_MAX) : 0;
}

struct described {
	struct span name; /* first: the key for sorting */
	struct gcnpatch_registers counts;
};

int metadata_read(const struct image *image, struct kernel *const *kernels, size_t count)
{
	CLEANUP(msgpack_unpacked_destroy) msgpack_unpacked document = { 0 };
	AUTO_FREE VECTOR(struct described) described = { 0 };
	msgpack_object_array list;
	struct note note;
	int err;

	if (!note_find(image, "AMDGPU", NT_AMDGPU_METADATA, &note))
		return 0;
	err = unpack(note.contents, &document, &list);
	if (err)
		return err;
	for (size_t i = 0; i < list.size; i++) {
		struct described entry = { .name = described_name(&list.ptr[i]) };

		entry.counts.vgprs = get_count(&list.ptr[i], ".vgpr_count");
		entry.counts.sgprs = get_count(&list.ptr[i], ".sgpr_count");
		vector_push(&described, entry);
	}
	vector_sort(&described, compare_described);
	for (size_t i = 0; i < count; i++) {
		const struct described *entry =
			vector_search(&described, &kernels[i]->name, compare_described);

		if (entry)
			kernels[i]->metadata = entry->counts;
	}
	return 0;
}

static const msgpack_object *find_kernel(msgpack_object_array list, struct span name)
{
	for (size_t i = 0; i < list.size; i++) {
		if (span_equal(described_name(&list.ptr[i]), name))
			return &list.ptr[i];
	}
	return NULL;
}

static int msgpack_lookup(struct span note, struct span name, struct metadata *metadata)
{
	CLEANUP(msgpack_unpacked_destroy) msgpack_unpacked document = { 0 };
	const msgpack_object *kernel, *required;
	msgpack_object_array list;
	int err = unpack(note, &document, &list);

	kernel = err ? NULL : find_kernel(list, name);
	if (!kernel)
		return err;
	for (size_t key = 0; key < META_KEYS; key++) {
		if (member(kernel, keys[key], MSGPACK_OBJECT_POSITIVE_INTEGER))
			metadata_set(metadata, key, get_count(kernel, keys[key]));
	}
	required = member(kernel, ".reqd_workgroup_size", MSGPACK_OBJECT_ARRAY);
	for (size_t i = 0; required && i < required->via.array.size; i++)
		metadata->required_workgroup =
			(i ? metadata->required_workgroup : 1) * required->via.array.ptr[i].via.u64;
	return 0;
}

int metadata_lookup(struct span object, struct span name, struct metadata *metadata)
{
	AUTO_FREE struct gcnpatch_buffer text = { 0 };
	AUTO_IMAGE image = { 0 };
	struct note note;
	int err = image_open(&image, object);

	*metadata = (struct metadata){ 0 };
	if (err)
		return err;
	if (note_find(&image, "AMDGPU", NT_AMDGPU_METADATA, &note))
		return msgpack_lookup(note.contents, name, metadata);
	if (note_find(&image, "AMD", NT_AMD_HSA_METADATA, &note)) {
		text = buffer_copy(note.contents);
		yaml_lookup(&text, name, metadata);
	}
	return 0;
}

static bool same_member(const msgpack_object *a, const msgpack_object *b, const char *key)
{
	a = member(a, key, MSGPACK_OBJECT_ARRAY);
	b = member(b, key, MSGPACK_OBJECT_ARRAY);
	return !a || !b || msgpack_object_equal(*a, *b);
}

/* The map then shares memory with both documents. */
static void merge_maps(msgpack_zone *zone, msgpack_object_map *map, const msgpack_object_map *more)
{
	size_t size = (map->size + more->size) * sizeof(*map->ptr);
	msgpack_object_kv *pairs = xcalloc(size, 1);

	msgpack_zone_push_finalizer(zone, free, pairs);
	map->ptr = memcpy(pairs, map->ptr, map->size * sizeof(*map->ptr));
	for (size_t i = 0; i < more->size; i++) {
		struct span key = string_of(&more->ptr[i].key);
		size_t at = 0;

		if (span_equal(key, span_string(".name")) ||
		    span_equal(key, span_string(".symbol")))
			continue;
		while (at < map->size && !span_equal(string_of(&pairs[at].key), key))
			at++;
		pairs[at] = more->ptr[i];
		map->size += at == map->size;
	}
}

/* Takes over all that another object's note says of a kernel. */
static int merge(const struct metadata_change *change, msgpack_unpacked *document,
		 msgpack_object *kernel, msgpack_unpacked *other)
{
	const msgpack_object *described;
	AUTO_IMAGE image = { 0 };
	msgpack_object_array list;
	struct note note;
	int err = image_open(&image, change->object);

	if (err || !note_find(&image, "AMDGPU", NT_AMDGPU_METADATA, &note))
		return err;
	err = unpack(note.contents, other, &list);
	described = err ? NULL : find_kernel(list, change->name);
	if (!described)
		return err;
	/* The version decides where the runtime puts the hidden arguments. */
	if (!same_member(&document->data, &other->data, "amdhsa.version") &&
	    !same_member(kernel, described, ".args"))
		return fail(
			EINVAL,
			"the text has other arguments, and another version of code object: compile it with the file's -mcode-object-version, which \"gcnpatch info\" shows");
	merge_maps(document->zone, &kernel->via.map, &described->via.map);
	return 0;
}

static void change_values(const msgpack_object *kernel, const struct metadata_change *change)
{
	for (size_t key = 0; key < META_KEYS; key++) {
		msgpack_object *number = member(kernel, keys[key], MSGPACK_OBJECT_POSITIVE_INTEGER);
		msgpack_object *flag = member(kernel, keys[key], MSGPACK_OBJECT_BOOLEAN);

		if (number)
			number->via.u64 = metadata_changed(change, key, number->via.u64);
		else if (flag)
			flag->via.boolean = metadata_changed(change, key, flag->via.boolean);
	}
}

static int msgpack_change(struct span note, struct span name, const struct metadata_change *change,
			  struct gcnpatch_buffer *out)
{
	CLEANUP(msgpack_unpacked_destroy) msgpack_unpacked document = { 0 }, other = { 0 };
	CLEANUP(msgpack_sbuffer_destroy) msgpack_sbuffer packed = { 0 };
	msgpack_object_array list;
	msgpack_object *kernel;
	msgpack_packer packer;
	int err = unpack(note, &document, &list);

	kernel = err ? NULL : (msgpack_object *)find_kernel(list, name);
	if (kernel && change->object.size)
		err = merge(change, &document, kernel, &other);
	if (err)
		return err;
	if (kernel)
		change_values(kernel, change);
	msgpack_packer_init(&packer, &packed, msgpack_sbuffer_write);
	if (msgpack_pack_object(&packer, document.data))
		return fail(ENOMEM, "cannot write the metadata note");
	*out = buffer_copy(span_at(packed.data, packed.size));
	return 0;
}

static int replace_note(const struct edit *edit, const struct image *image, const struct note *note,
			struct span contents, struct gcnpatch_buffer *bytes)
{
	size_t at = note->contents.data - image->bytes.data;
	size_t old_size = align_up(note->contents.size, 4), new_size = align_up(contents.size, 4);

	put_le(bytes->data + (note->header - image->bytes.data) + offsetof(Elf32_Nhdr, n_descsz), 4,
	       contents.size);
	if (new_size != old_size) {
		const struct section *section = image_section_at(image, at, old_size);
		struct shift shift;
		int err = shift_plan(&shift, image, section, at + old_size, new_size - old_size);

		if (!err)
			err = relayout(edit, &shift, bytes);
		if (err)
			return err;
	}
	memset(bytes->data + at, 0, new_size);
	memcpy(bytes->data + at, contents.data, contents.size);
	return 0;
}

int metadata_write(const struct edit *edit, const struct metadata_change *change,
		   struct gcnpatch_buffer *bytes)
{
	AUTO_FREE struct gcnpatch_buffer contents = { 0 };
	AUTO_IMAGE image = { 0 };
	struct note note;
	int err = image_snapshot(&image, span_of(bytes));

	if (err)
		return err;
	if (note_find(&image, "AMDGPU", NT_AMDGPU_METADATA, &note)) {
		err = msgpack_change(note.contents, edit->kernel->name, change, &contents);
	} else if (note_find(&image, "AMD", NT_AMD_HSA_METADATA, &note)) {
		contents = buffer_copy(note.contents);
		yaml_change(&contents, edit->kernel->name, change);
	} else {
		return 0;
	}
	return err ? err : replace_note(edit, &image, &note, span_of(&contents), bytes);
}
