/* Reads a file of /proc by lines, without stdio or malloc, which the host program may be inside. */
#pragma once

#include "base/sys.h"

struct lines {
	int fd;
	int err; /* why they ended, or 0 */
	size_t next, size;
	char line[160];
	char block[4096];
};

/* The next line, cut short if it does not fit. NULL at the end. */
const char *lines_next(struct lines *lines);
