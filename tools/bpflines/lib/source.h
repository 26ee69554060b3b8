/* An input file that can be read at any offset, and messages that point into it. */
#pragma once

#include "cursor.h"
#include "log.h"

#include <inttypes.h>

#define MAGIC_SIZE 8
#define SNAPSHOT_MAGIC "BPFLINES"
#define PERF_MAGIC UINT64_C(0x32454c4946524550) /* "PERFILE2" on a little-endian recorder */

enum source_kind {
	SOURCE_UNKNOWN,
	SOURCE_PERF,
	SOURCE_SNAPSHOT
};

struct extent {
	uint64_t offset;
	uint64_t size;
};

struct source {
	char *name;
	int fd;
	uint64_t size;
	enum source_kind kind;
	bool swapped;
	bool truncated;
	const struct bpflines_log *log;
};

/* A folder stands for the file "data" in it. Close a source even if opening it failed. */
int bl_source_open(struct source *source, const char *path, const struct bpflines_log *log);
void bl_source_close(struct source *source);

/* How much of an extent the file holds. */
uint64_t bl_source_holds(const struct source *source, struct extent extent);
int bl_source_read(const struct source *source, uint64_t offset, void *buffer, size_t size);

/* Reads as much of an extent as the file holds. The caller frees bytes->data, even on failure. */
int bl_source_load(const struct source *source, struct extent extent, struct cursor *bytes);

/* Warns, once, that the file ends before what starts at this offset does. */
void bl_source_truncated(struct source *source, uint64_t offset, const char *what);

#define source_message(source, level, offset, format, ...)                             \
	bl_log((source)->log, level, "%s: offset %" PRIu64 " (%#" PRIx64 "): " format, \
	       (source)->name, (uint64_t)(offset), (uint64_t)(offset), ##__VA_ARGS__)

#define source_warning(source, ...) source_message(source, BPFLINES_WARNING, __VA_ARGS__)
#define source_error(source, ...) (source_message(source, BPFLINES_ERROR, __VA_ARGS__), -EBADMSG)
