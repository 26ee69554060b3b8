/* Why a check failed, in the words that `ibweave explain` prints. */
#pragma once

#include "base/util.h"

struct cause {
	char rule[32];	  /* a fixed name for tests to match, such as "out-of-bounds" */
	char detail[320]; /* a sentence with the numbers, without a full stop */
};

__cold __printf(3, 4) void cause_set(struct cause *cause, const char *rule, const char *format,
				     ...);
