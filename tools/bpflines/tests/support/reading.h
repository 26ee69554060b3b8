/* Gives made-up files to the library, and writes down what it makes of them. */
#pragma once

#include "demo.h"
#include "unit.h"

#include <bpflines.h>
#include <string.h>

/* All of it lasts until the next reading. */
struct reading {
	int err;
	/* A word a sample: FUNCTION:LINE, or - outside BPF, with < before each caller. */
	const char *samples;
	const char *messages; /* a line each */
};

/* The snapshot may be NULL. */
struct reading read_bytes(const struct bytes *file, const struct bytes *snapshot,
			  unsigned int flags);

/* Finishes the recording, and checks its sampled addresses. Frees the snapshot. */
void expect_samples(struct recorder *recorder, struct bytes *snapshot, const char *samples);

#define assert_contains(text, part) assert_string_equal(strstr(text, part) ? (part) : (text), part)
