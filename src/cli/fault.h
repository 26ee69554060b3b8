/* `run --fault`. Both report failure. */
#pragma once

#include <jansson.h>

/* Splits 'KIND OPTION...' as a shell would, and adds it to *@list, which may be NULL. */
int fault_collect(json_t **list, const char *text);

/* Injects the faults, which it consumes, for as long as this process lives. */
int fault_inject_for_run(const char *fabric, json_t *list);
