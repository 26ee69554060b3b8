/* What injected faults (debug/fault/fault.h) do to uverbs. */
#pragma once

#include "uapi/uverbs/uverbs.h"

/* The error that a fault gives the command, or 0. */
int uverbs_injected_error(struct uverbs_call *cmd);

/* Calls @visit with the name of each function that can be failed, in no order, with repeats. */
void uverbs_for_each_verb(void (*visit)(const char *verb, void *arg), void *arg);
/* The same function, whatever the case, and with or without "ibv_" and "_ex". */
bool uverbs_verbs_match(const char *a, const char *b);
