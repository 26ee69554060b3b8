/*
 * A plain offload bundle. Every field has 64 bits:
 *
 *	MAGIC, count, and for each entry: offset from the magic, size, length, ID
 */
#include "format/bundle.h"

#include <elf.h>
#include <inttypes.h>

enum {
	COUNT = sizeof(BUNDLE_MAGIC) - 1,
	FIRST_RECORD = COUNT + 8,
	/* In a record. */
	RECORD_OFFSET = 0,
	RECORD_SIZE = 8,
	RECORD_ID_LENGTH = 16,
	RECORD_ID = 24,
};

struct entry {
	size_t record;
	uint64_t offset, size;
	struct span id; /* such as hipv4-amdgcn-amd-amdhsa--gfx90a:xnack+ */
};

struct table {
	VECTOR(struct entry) entries;
	size_t end;  /* of the records */
	size_t size; /* of the whole bundle */
};

static int read_entry(struct span bytes, size_t at, struct entry *entry)
{
	const uint8_t *record = bytes.data + at;

	if (!span_holds(bytes, at, RECORD_ID) ||
	    !span_holds(bytes, at + RECORD_ID, get64(record + RECORD_ID_LENGTH)))
		return fail(EINVAL, "truncated: the bundle ends in its list of entries");
	*entry = (struct entry){ at, get64(record + RECORD_OFFSET), get64(record + RECORD_SIZE),
				 span_at(record + RECORD_ID, get64(record + RECORD_ID_LENGTH)) };
	if (entry->size && !span_holds(bytes, entry->offset, entry->size))
		return fail(EINVAL,
			    "truncated: an entry takes %" PRIu64 " bytes at offset %" PRIu64
			    ", but the bundle ends at %zu",
			    entry->size, entry->offset, bytes.size);
	return 0;
}

static int read_table(struct span bytes, struct table *table)
{
	if (!span_starts_with(bytes, BUNDLE_MAGIC) || bytes.size < FIRST_RECORD)
		return fail(EINVAL, "truncated, or not an offload bundle");
	table->end = FIRST_RECORD;
	for (uint64_t count = get64(bytes.data + COUNT); count; count--) {
		struct entry entry;
		int err = read_entry(bytes, table->end, &entry);

		if (err)
			return err;
		vector_push(&table->entries, entry);
		table->end += RECORD_ID + entry.id.size;
		if (entry.size)
			table->size = MAX(table->size, entry.offset + entry.size);
	}
	for (size_t i = 0; i < table->entries.count; i++) {
		if (table->entries.at[i].size && table->entries.at[i].offset < table->end)
			return fail(EINVAL, "an entry overlaps the bundle's list of entries");
	}
	table->size = MAX(table->size, table->end);
	return 0;
}

int bundle_size(struct span bytes, size_t *size)
{
	AUTO_FREE struct table table = { 0 };
	int err = read_table(bytes, &table);

	*size = table.size;
	return err;
}

static struct span contents_of(struct span bundle, const struct entry *entry)
{
	return span_at(bundle.data + (entry->size ? entry->offset : 0), entry->size);
}

bool is_code_object(struct span contents)
{
	return contents.size >= sizeof(Elf64_Ehdr) && span_starts_with(contents, ELFMAG) &&
	       get_le(contents.data + offsetof(Elf64_Ehdr, e_machine), 2) == EM_AMDGPU;
}

/* LLVM bitcode or SPIR-V for the GPU, which a runtime may compile. */
static bool is_ir(struct span bundle, const struct entry *entry)
{
	struct span contents = contents_of(bundle, entry);

	return !span_starts_with(entry->id, "host-") &&
	       (span_starts_with(contents, "BC\xc0\xde") ||
		span_starts_with(contents, "\x03\x02\x23\x07"));
}

static int read_object(struct layer *layer, const struct entry *entry)
{
	const char *target = strstr(file_text(layer->file, entry->id), "-gfx");
	struct layer *child;
	int err = layer_add(layer, &rocm_format, entry->offset, entry->size, &child);

	if (err)
		return err;
	child->target = target ? target + 1 : NULL;
	child->record = entry->record;
	return layer_read(child);
}

static int bundle_read(struct layer *layer)
{
	AUTO_FREE struct table table = { 0 };
	int err = read_table(layer->bytes, &table);

	layer_describe(layer, "offload bundle");
	for (size_t i = 0; i < table.entries.count && !err; i++) {
		const struct entry *entry = &table.entries.at[i];

		if (is_code_object(contents_of(layer->bytes, entry)))
			err = read_object(layer, entry);
		else if (is_ir(layer->bytes, entry))
			layer_add_part(layer, GCNPATCH_IR, file_text(layer->file, entry->id),
				       entry->offset, entry->size);
	}
	return err;
}

/* Later entries stay where they are if the padding before them is enough. */
static int bundle_splice_child(const struct edit *edit, const struct layer *child,
			       struct rope *contents, struct rope *bytes)
{
	size_t old_end = child->offset + child->bytes.size, end = child->offset + contents->size;
	AUTO_FREE struct table table = { 0 };
	uint64_t next = UINT64_MAX;
	int64_t step = end - old_end;
	uint8_t *records;
	int err = read_table(child->parent->bytes, &table);

	(void)edit;
	if (err)
		return err;
	for (size_t i = 0; i < table.entries.count; i++) {
		if (table.entries.at[i].size && table.entries.at[i].offset >= old_end)
			next = MIN(next, table.entries.at[i].offset);
	}
	if (next != UINT64_MAX)
		step = end > next ? align_up(end - next, BUNDLE_ALIGNMENT) : 0;

	records = rope_edit(bytes, 0, table.end);
	for (size_t i = 0; i < table.entries.count; i++) {
		if (table.entries.at[i].offset >= old_end)
			add_le(records + table.entries.at[i].record + RECORD_OFFSET, 8, step);
	}
	put_le(records + child->record + RECORD_SIZE, 8, contents->size);
	rope_clear(bytes, child->offset, child->bytes.size, child->bytes.size + step);
	rope_overwrite(bytes, child->offset, contents);
	return 0;
}

/* The entries go from the list, and their bytes become padding. */
static void bundle_splice_out_ir(const struct layer *layer, struct rope *bytes)
{
	AUTO_FREE struct table table = { 0 };
	uint8_t *records;

	if (read_table(layer->bytes, &table))
		return;
	records = rope_edit(bytes, 0, table.end);
	for (size_t i = table.entries.count; i--;) {
		const struct entry *entry = &table.entries.at[i];
		size_t length = RECORD_ID + entry->id.size;
		uint64_t offset = get64(records + entry->record + RECORD_OFFSET);

		if (!is_ir(layer->bytes, entry) || offset + entry->size > bytes->size)
			continue;
		rope_clear(bytes, offset, entry->size, entry->size);
		table.end -= length;
		memmove(records + entry->record, records + entry->record + length,
			table.end - entry->record);
		memset(records + table.end, 0, length);
		add_le(records + COUNT, 8, -1);
	}
}

const struct format bundle_format = {
	.read = bundle_read,
	.splice_child = bundle_splice_child,
	.splice_out_ir = bundle_splice_out_ir,
};
