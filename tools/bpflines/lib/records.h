/* Splits a stretch of a perf.data file into records, and unpacks the compressed ones. */
#pragma once

#include "source.h"

/* What perf adds to the kernel's record types. */
enum {
	RECORD_HEADER_ATTR = 64,
	RECORD_TRACING_DATA = 66,
	RECORD_AUXTRACE = 71,
	RECORD_HEADER_FEATURE = 80,
	RECORD_COMPRESSED = 81,
	RECORD_COMPRESSED2 = 83,
};

#define RECORD_HEADER_SIZE 8

struct record {
	uint32_t type;
	uint16_t misc;
	struct cursor body;
	const struct source *source;
	uint64_t offset; /* its own, or that of the compressed record in which it ends */
	bool was_compressed;
};

typedef int record_fn(void *context, struct record *record);

struct visitor {
	record_fn *visit;
	void *context;
	uint64_t *nr_samples; /* if set, samples are counted here instead, which is faster */
};

/* A last record that the end of the file cuts short is a warning, not an error. */
int bl_records_walk(struct source *source, struct extent extent, struct visitor visitor);

#define record_error(record, ...) source_error((record)->source, (record)->offset, __VA_ARGS__)

static inline int record_too_short(const struct record *record)
{
	return record_error(record, "a record of type %u is too short for its fields",
			    record->type);
}
