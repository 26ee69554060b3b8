#include "records.h"

#include <linux/perf_event.h>
#include <stdlib.h>
#include <sys/param.h>
#include <zstd.h>

/* Several times the largest record, whose size has 16 bits, yet small enough for the cache. */
#define WINDOW_SIZE (256u << 10)

/* Bytes on their way to becoming records. */
struct window {
	uint8_t data[WINDOW_SIZE];
	size_t start, end;
};

struct walk {
	struct source *source;
	struct visitor visitor;
	struct window plain;
	/* All compressed payloads form one zstd stream, and its records straddle them. */
	ZSTD_DCtx *zstd;
	struct window unpacked;
};

/* Moves an incomplete record to the front, and returns the room behind it. */
static size_t make_room(struct window *window)
{
	window->end -= window->start;
	memmove(window->data, window->data + window->start, window->end);
	window->start = 0;
	return WINDOW_SIZE - window->end;
}

/* Takes the next record out of a window; -EAGAIN if it is not all there yet. */
static inline int next_record(struct window *window, struct record *record)
{
	struct cursor in = cursor_over(window->data + window->start, window->end - window->start,
				       record->source->swapped);
	uint16_t size;

	if (in.size < RECORD_HEADER_SIZE)
		return -EAGAIN;
	record->type = cursor_u32(&in);
	record->misc = cursor_u16(&in);
	size = cursor_u16(&in);
	if (size < RECORD_HEADER_SIZE)
		return record_error(record, "a record has the impossible size %u", size);
	if (size > in.size)
		return -EAGAIN;
	cursor_set(&record->body, in.data + in.at, size - RECORD_HEADER_SIZE, in.swapped);
	window->start += size;
	return 0;
}

/* Counts the whole samples at the start of a window, drops them, and returns their size. */
static inline size_t skip_samples(const struct walk *walk, struct window *window)
{
	const uint8_t *first = window->data + window->start, *end = window->data + window->end;
	const uint8_t *next = first;
	bool swapped = walk->source->swapped;
	uint32_t sample = swapped ? bswap_32(PERF_RECORD_SAMPLE) : PERF_RECORD_SAMPLE;
	uint64_t count = 0;

	for (struct perf_event_header header; end - next >= RECORD_HEADER_SIZE; count++) {
		uint16_t size;

		memcpy(&header, next, sizeof(header));
		size = swapped ? bswap_16(header.size) : header.size;
		if (header.type != sample || size < RECORD_HEADER_SIZE || size > end - next)
			break;
		next += size;
	}
	*walk->visitor.nr_samples += count;
	window->start += next - first;
	return next - first;
}

static int visit_unpacked(struct walk *walk, uint64_t offset)
{
	struct record record = { .source = walk->source, .offset = offset, .was_compressed = true };

	for (;;) {
		int err;

		if (walk->visitor.nr_samples)
			skip_samples(walk, &walk->unpacked);
		err = next_record(&walk->unpacked, &record);
		if (err == -EAGAIN)
			return 0;
		if (!err)
			err = walk->visitor.visit(walk->visitor.context, &record);
		if (err)
			return err;
	}
}

static int unpack(struct walk *walk, struct record *record)
{
	struct cursor payload = record->body;
	ZSTD_outBuffer out;
	ZSTD_inBuffer in;
	int err;

	if (record->type == RECORD_COMPRESSED2)
		payload = cursor_slice(&record->body, cursor_u64(&record->body));
	if (record->body.overrun)
		return record_too_short(record);
	if (!walk->zstd)
		walk->zstd = ZSTD_createDCtx();
	if (!walk->zstd)
		return -ENOMEM;

	in = (ZSTD_inBuffer){ payload.data, payload.size, 0 };
	do {
		size_t result;

		make_room(&walk->unpacked);
		out = (ZSTD_outBuffer){ walk->unpacked.data, WINDOW_SIZE, walk->unpacked.end };
		result = ZSTD_decompressStream(walk->zstd, &out, &in);
		if (ZSTD_isError(result))
			return record_error(record, "cannot decompress a record: %s",
					    ZSTD_getErrorName(result));
		walk->unpacked.end = out.pos;
		err = visit_unpacked(walk, record->offset);
	} while (!err && (in.pos < in.size || out.pos == out.size));
	return err;
}

/* Two kinds of record are followed by data that their size leaves out. */
static uint64_t take_trailing_size(struct record *record)
{
	if (record->type == RECORD_TRACING_DATA)
		return cursor_u32(&record->body);
	return record->type == RECORD_AUXTRACE ? cursor_u64(&record->body) : 0;
}

/* The window's first byte is at this offset. Returns -ENODATA if there is no more to read. */
static int refill(struct walk *walk, uint64_t offset, uint64_t end)
{
	size_t room = make_room(&walk->plain);
	uint64_t next = offset + walk->plain.end;
	size_t size = MIN(room, end - next);

	if (!size)
		return -ENODATA;
	walk->plain.end += size;
	return bl_source_read(walk->source, next, walk->plain.data + walk->plain.end - size, size);
}

/* Leaves record->offset at the end, or at the first record that is not whole. */
static int walk_plain(struct walk *walk, struct record *record, uint64_t end)
{
	struct window *window = &walk->plain;

	for (;;) {
		uint64_t next, trailing;
		int err;

		if (walk->visitor.nr_samples)
			record->offset += skip_samples(walk, window);
		err = next_record(window, record);
		if (err == -EAGAIN) {
			err = refill(walk, record->offset, end);
			if (err)
				return err == -ENODATA ? 0 : err;
			continue;
		}
		if (err)
			return err;
		next = record->offset + RECORD_HEADER_SIZE + record->body.size;
		trailing = take_trailing_size(record);
		if (trailing > end - next)
			return 0;

		if (record->type == RECORD_COMPRESSED || record->type == RECORD_COMPRESSED2)
			err = unpack(walk, record);
		else
			err = walk->visitor.visit(walk->visitor.context, record);
		if (err)
			return err;
		window->start += MIN(trailing, window->end - window->start);
		record->offset = next + trailing;
	}
}

int bl_records_walk(struct source *source, struct extent extent, struct visitor visitor)
{
	struct record record = { .source = source, .offset = extent.offset };
	uint64_t held = bl_source_holds(source, extent);
	uint64_t end = extent.offset + held;
	struct walk *walk = malloc(sizeof(*walk));
	bool whole;
	int err;

	if (!walk)
		return -ENOMEM;
	walk->source = source;
	walk->visitor = visitor;
	walk->zstd = NULL;
	walk->plain.start = walk->plain.end = 0;
	walk->unpacked.start = walk->unpacked.end = 0;
	err = walk_plain(walk, &record, end);
	whole = record.offset == end && walk->unpacked.start == walk->unpacked.end;
	ZSTD_freeDCtx(walk->zstd);
	free(walk);

	if (err || (whole && held == extent.size))
		return err;
	if (record.offset < end && end < source->size)
		return record_error(&record, "a record runs past the end of the data section");
	bl_source_truncated(source, record.offset, "the records");
	return 0;
}
