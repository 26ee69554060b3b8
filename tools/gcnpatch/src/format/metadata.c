#include "format/metadata.h"

#include <limits.h>
#include <msgpack.h>

#include "elf/note.h"
#include "format/relayout.h"

enum {
	NT_AMD_HSA_METADATA = 10,
	NT_AMDGPU_METADATA = 32,
};

static struct span string_of(const msgpack_object *object)
{
	if (!object || object->type != MSGPACK_OBJECT_STR)
		return span_string("");
	return span_at(object->via.str.ptr, object->via.str.size);
}

static msgpack_object *member(const msgpack_object *map, const char *key, msgpack_object_type type)
{
	for (size_t i = 0; map->type == MSGPACK_OBJECT_MAP && i < map->via.map.size; i++) {
		msgpack_object_kv *pair = &map->via.map.ptr[i];

		if (pair->val.type == type && span_equal(string_of(&pair->key), span_string(key)))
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

	if (msgpack_unpack_next(document, (const char *)note.data, note.size, NULL) !=
	    MSGPACK_UNPACK_SUCCESS)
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

static void raise_count(const msgpack_object *kernel, const char *key, unsigned int value)
{
	msgpack_object *count = member(kernel, key, MSGPACK_OBJECT_POSITIVE_INTEGER);

	if (count)
		count->via.u64 = MAX(count->via.u64, value);
}

static int msgpack_raise(struct span note, struct span name,
			 const struct gcnpatch_registers *counts, struct gcnpatch_buffer *out)
{
	CLEANUP(msgpack_unpacked_destroy) msgpack_unpacked document = { 0 };
	CLEANUP(msgpack_sbuffer_destroy) msgpack_sbuffer packed = { 0 };
	msgpack_object_array list;
	msgpack_packer packer;
	int err = unpack(note, &document, &list);

	if (err)
		return err;
	for (size_t i = 0; i < list.size; i++) {
		if (!span_equal(described_name(&list.ptr[i]), name))
			continue;
		raise_count(&list.ptr[i], ".vgpr_count", counts->vgprs);
		raise_count(&list.ptr[i], ".sgpr_count", counts->sgprs);
		raise_count(&list.ptr[i], ".agpr_count", counts->agprs);
	}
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

int metadata_raise(const struct edit *edit, const struct gcnpatch_registers *counts,
		   struct gcnpatch_buffer *bytes)
{
	AUTO_FREE struct gcnpatch_buffer contents = { 0 };
	AUTO_IMAGE image = { 0 };
	struct note note;
	int err = image_snapshot(&image, span_of(bytes));

	if (err)
		return err;
	if (note_find(&image, "AMDGPU", NT_AMDGPU_METADATA, &note)) {
		err = msgpack_raise(note.contents, edit->kernel->name, counts, &contents);
	} else if (note_find(&image, "AMD", NT_AMD_HSA_METADATA, &note)) {
		contents = buffer_copy(note.contents);
		yaml_raise(&contents, edit->kernel->name, counts);
	} else {
		return 0;
	}
	return err ? err : replace_note(edit, &image, &note, span_of(&contents), bytes);
}
