/* `run --explain` and `--fail-on-error`: the command's side of daemon/followers.h. */
#pragma once

#include "base/util.h"

struct follow_options {
	bool explain;
	bool fail_on_error;
	bool json;
};

/* Returns a descriptor for follow_print(); or -errno, once it has told the user why. */
int follow_start(const char *fabric, bool owns_fabric, struct follow_options options);

/* Prints what is new, when @fd is readable. Returns false once there can be no more. */
bool follow_print(int fd);

/* After the command has ended: prints the rest. Returns whether the run must fail. */
bool follow_finish(int fd);
