#include "snapshot.h"
#include "programs.h"
#include "replace.h"

#include <bpf/btf.h>
#include <stdlib.h>

#define SNAPSHOT_VERSION 1
#define BYTE_ORDER_MARK 0x01020304u

struct snapshot_header {
	char magic[MAGIC_SIZE];
	uint32_t byte_order;
	uint32_t version;
	uint64_t blocks_size;
	uint64_t btfs_size;
};

_Static_assert(sizeof(struct snapshot_header) == 32, "the header has no padding");

int bl_snapshot_open(struct source *source, struct program_sections *sections)
{
	struct snapshot_header header;
	struct cursor in;
	uint32_t version;
	int err;

	if (source->size < sizeof(header))
		return source_error(source, source->size, "truncated inside the header");
	err = bl_source_read(source, 0, &header, sizeof(header));
	if (err)
		return err;
	source->swapped = header.byte_order != BYTE_ORDER_MARK;
	in = cursor_over(&header, sizeof(header), source->swapped);
	cursor_take(&in, MAGIC_SIZE, 1);
	if (cursor_u32(&in) != BYTE_ORDER_MARK)
		return source_error(source, offsetof(struct snapshot_header, byte_order),
				    "the byte order mark is damaged");
	version = cursor_u32(&in);
	if (version != SNAPSHOT_VERSION)
		return source_error(source, offsetof(struct snapshot_header, version),
				    "snapshot version %u needs a newer bpflines: this one reads %u",
				    version, SNAPSHOT_VERSION);

	sections->blocks.offset = sizeof(header);
	sections->blocks.size = cursor_u64(&in);
	sections->btfs.offset = sections->blocks.offset + sections->blocks.size;
	sections->btfs.size = cursor_u64(&in);
	if (sections->btfs.offset < sections->blocks.offset)
		return source_error(source, offsetof(struct snapshot_header, blocks_size),
				    "the program section has an impossible size");
	return 0;
}

static void write_u32(FILE *out, uint32_t value)
{
	fwrite(&value, sizeof(value), 1, out);
}

static int measure(const struct bpflines_programs *set, struct snapshot_header *header)
{
	header->blocks_size = header->btfs_size = sizeof(uint32_t);
	for (size_t i = 0; i < set->count; i++)
		header->blocks_size += bpflines_block_size(set->programs[i]->block);
	for (size_t i = 0; i < set->nr_btfs; i++) {
		__u32 size;

		if (!btf__raw_data(set->btfs[i].btf, &size))
			return -ENOMEM;
		header->btfs_size += 2 * sizeof(uint32_t) + size;
	}
	return 0;
}

static int write_snapshot(FILE *out, const void *context)
{
	struct snapshot_header header = { .byte_order = BYTE_ORDER_MARK,
					  .version = SNAPSHOT_VERSION };
	const struct bpflines_programs *set = context;
	int err = measure(set, &header);

	if (err)
		return err;
	memcpy(header.magic, SNAPSHOT_MAGIC, MAGIC_SIZE);
	fwrite(&header, sizeof(header), 1, out);

	write_u32(out, set->count);
	for (size_t i = 0; i < set->count; i++) {
		struct bpflines_block *block = set->programs[i]->block;

		bpflines_block_to_offsets(block);
		fwrite(block, bpflines_block_size(block), 1, out);
		bpflines_block_to_pointers(block);
	}

	write_u32(out, set->nr_btfs);
	for (size_t i = 0; i < set->nr_btfs; i++) {
		__u32 size;
		const void *raw = btf__raw_data(set->btfs[i].btf, &size);

		write_u32(out, set->btfs[i].id);
		write_u32(out, size);
		fwrite(raw, size, 1, out);
	}
	return 0;
}

/* Blocks name their BTF by id, and a set made of several files may use an id twice. */
static int check_btf_ids(const struct bpflines_programs *set, const char *path)
{
	for (size_t i = 0; i < set->nr_btfs; i++)
		for (size_t j = 0; j < i; j++)
			if (set->btfs[i].id == set->btfs[j].id)
				return log_error(
					&set->log, -EEXIST,
					"%s: two BTFs have id %u: save their programs apart", path,
					set->btfs[i].id);
	return 0;
}

int bpflines_programs_save(const struct bpflines_programs *set, const char *path)
{
	int err = check_btf_ids(set, path);

	if (err)
		return err;
	err = bl_replace_file(path, 0600, write_snapshot, set);
	return err ? log_error(&set->log, err, "%s: %s", path, strerror(-err)) : 0;
}
