/* Running another program as a filter. */
#pragma once

#include "base/bytes.h"

struct process {
	struct gcnpatch_buffer out;
	struct gcnpatch_buffer err;
	int status; /* as waitpid() gives it */
};

/*
 * Finds argv[0] on the PATH, feeds it the input and waits for it. No shell is involved. The kernel
 * kills it once it has used so many seconds of processor time.
 */
int process_run(const char *const argv[], struct span input, unsigned int seconds,
		struct process *process);
void process_free(struct process *process);
