#include "sections.h"
#include "programs.h"
#include "vector.h"

#include <bpf/btf.h>

struct reader {
	struct source *source;
	struct bpflines_programs *set;
	/* The set's earlier BTFs came from elsewhere, so their ids mean nothing here. */
	size_t first_btf;
};

/* Reads the entry at the cursor, which is at this file offset. -ENODATA if it is not all there. */
typedef int read_entry_fn(const struct reader *reader, struct cursor *in, uint64_t offset);

/* libbpf before 1.2 accepts a header length that leaves every type misaligned. */
static bool has_aligned_types(struct cursor raw)
{
	raw.swapped = false;
	raw.swapped = cursor_u16(&raw) != BTF_MAGIC;
	cursor_u16(&raw); /* version and flags */
	return cursor_u32(&raw) % sizeof(uint32_t) == 0;
}

static int read_btf(const struct reader *reader, struct cursor *in, uint64_t offset)
{
	uint32_t id = cursor_u32(in);
	struct cursor raw = cursor_slice(in, cursor_u32(in));
	struct btf *btf;

	if (in->overrun)
		return -ENODATA;
	btf = has_aligned_types(raw) ? btf__new(raw.data, raw.size) : NULL;
	if (btf)
		return bl_programs_add_btf(reader->set, (struct shared_btf){ id, false, btf });
	source_warning(reader->source, offset, "BTF %u is damaged, or too new for this libbpf", id);
	return 0;
}

static int compare_btfs(const void *left, const void *right)
{
	const struct shared_btf *a = left, *b = right;

	return COMPARE(a->id, b->id);
}

static const struct btf *find_btf(const struct reader *reader, uint32_t id)
{
	const struct shared_btf key = { .id = id }, *found;
	size_t count = reader->set->nr_btfs - reader->first_btf;

	if (!id || !count)
		return NULL;
	found = bsearch(&key, reader->set->btfs + reader->first_btf, count, sizeof(key),
			compare_btfs);
	return found ? found->btf : NULL;
}

static int read_block(const struct reader *reader, struct cursor *in, uint64_t offset)
{
	struct bpflines_programs *set = reader->set;
	bool warned = set->has_hidden;
	struct bpflines_program *program;
	struct bpflines_block *block;
	struct cursor stored;
	size_t size;
	int err;

	err = bpflines_block_read(in->data + in->at, cursor_left(in), in->swapped, &block, &size);
	if (err == -EBADMSG || err == -E2BIG)
		return source_error(reader->source, offset + size,
				    "a program's block has an impossible offset or size");
	if (!err)
		err = bl_programs_add_block(set, block, find_btf(reader, block->info.btf_id));
	if (err)
		return err;

	stored = cursor_slice(in, size);
	program = &set->programs[set->count - 1]->public;
	program->stored_info_len = cursor_u32(&stored);
	program->stored_data_len = cursor_u32(&stored);
	if (!warned && (cursor_u64(&stored) & ~block->arrays & BPFLINES_BIT(BPFLINES_JITED_KSYMS)))
		source_warning(reader->source, offset,
			       "perf was not shown the program's addresses");
	return 0;
}

static int read_entries(const struct reader *reader, struct extent extent, struct cursor *in,
			read_entry_fn *read_entry, const char *what)
{
	uint32_t count = cursor_u32(in);
	uint64_t offset = extent.offset;
	int err = in->overrun ? -ENODATA : 0;

	while (!err && count--) {
		offset = extent.offset + in->at;
		err = read_entry(reader, in, offset);
	}
	if (err && err != -ENODATA)
		return err;
	if (in->size < extent.size)
		bl_source_truncated(reader->source, err ? offset : extent.offset, what);
	else if (err)
		return source_error(reader->source, offset,
				    "a size or count leads past the end of %s", what);
	return 0;
}

static int read_section(const struct reader *reader, struct extent extent,
			read_entry_fn *read_entry, const char *what)
{
	struct cursor in;
	int err;

	/* Some builds of perf write no count where there are no entries. */
	if (!extent.size)
		return 0;
	err = bl_source_load(reader->source, extent, &in);
	if (!err)
		err = read_entries(reader, extent, &in, read_entry, what);
	free((void *)in.data);
	return err;
}

int bl_sections_read(struct source *source, const struct program_sections *sections,
		     struct bpflines_programs *set)
{
	const struct reader reader = { source, set, set->nr_btfs };
	int err = read_section(&reader, sections->btfs, read_btf, "the BTF section");

	if (err)
		return err;
	if (set->nr_btfs > reader.first_btf)
		qsort(set->btfs + reader.first_btf, set->nr_btfs - reader.first_btf,
		      sizeof(*set->btfs), compare_btfs);
	return read_section(&reader, sections->blocks, read_block, "the program section");
}
