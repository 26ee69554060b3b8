/* The fabric's journal of failures, and the file in which it outlives the fabric. */
#pragma once

#include "debug/journal.h"

#include <jansson.h>

#define FAILURES_SUFFIX ".failures"
/* In the daemon's working folder. */
#define FAILURES_SCRATCH_FILE "failures.new"

/*
 * The file is {"version": N, "omitted": N, "failures": [RECORD...]}, and so is the reply to the
 * "failures" command. Every later release must read every version. An empty file says that there
 * were failures, but no room to save them.
 */
#define FAILURES_VERSION 1

/* A record as `explain --json` prints it. Its fields are promised: add, but never rename. */
json_t *failure_json(const struct journal_entry *entry);

/* Brings the file up to date. */
void failures_save(void);
