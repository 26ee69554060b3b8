/* Slurm's lists of names, such as "login1,rack[1-2]-node[01-16,20]". */
#pragma once

#include "topology/text.h"

#define HOSTLIST_NAME_BYTES 128

/*
 * Calls @visit for each name, and stops if that fails. Returns its error; or -EINVAL for a
 * malformed list, once it has told the user of the line @at.
 */
int hostlist_expand(char *list, const struct source *at, int (*visit)(const char *name, void *arg),
		    void *arg);
