/* The reading end of a capture: from its ring into a file. All functions report failure. */
#pragma once

#include "base/util.h"

#include <jansson.h>

struct recorder_options {
	const char
		*path; /* "-" takes over standard output, and leaves standard error in its place */
	u32 kinds;
	json_t *hosts; /* their names; if empty, all */
	u64 count;
};

/* The fabric must be in view. Returns a descriptor for recorder_step(), or -errno. */
int recorder_start(const char *fabric, const struct recorder_options *options);

/* Writes what has arrived, when @fd is readable. Returns false once the capture is over. */
bool recorder_step(int fd);

/* Writes the rest, and says how many packets there were. */
int recorder_finish(void);
