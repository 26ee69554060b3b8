/* `run --explain`, `--fail-on-error` and `--require-traffic`: the command's side of
 * daemon/followers.h. */
#pragma once

#include "base/util.h"

#include <jansson.h>

struct follow_options {
	bool explain;
	bool fail_on_error;
	bool require_traffic;
	bool json;
	json_t *allowed; /* rules, as the keys of an object; or NULL */
};

/* Adds RULE[,RULE] to those that do not fail the run. Returns -EINVAL once it has said why. */
int follow_allow(struct follow_options *options, const char *rules);

/* Returns a descriptor for follow_print(); or -errno, once it has told the user why. */
int follow_start(const char *fabric, bool owns_fabric, struct follow_options options);

/* Prints what is new, when @fd is readable. Returns false once there can be no more. */
bool follow_print(int fd);

/* After the command has ended: prints the rest. Returns whether the run must fail. */
bool follow_finish(int fd);
