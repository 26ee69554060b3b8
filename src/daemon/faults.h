/* The life of an injected fault (debug/fault/fault.h). */
#pragma once

#include "daemon/caller.h"
#include "debug/fault/fault.h"

#include <jansson.h>

/* fault_options.c */

/* A fault that covers everything, and strikes always. */
struct fault fault_template(enum fault_kind kind);

/*
 * Reads KIND OPTION..., an array of strings. On failure it returns the reply that says why, and
 * what would be valid.
 */
json_t *fault_parse(const json_t *words, struct fault *fault);

/* faults.c */

u32 faults_free_slots(void);

/*
 * Needs a free slot. @text is how `fault list` shows it. Unless @owner is NULL, the fault ends with
 * that process.
 */
struct fault *fault_add(const struct fault *wanted, const char *text, const struct caller *owner);
void fault_remove(struct fault *fault);
json_t *fault_json(const struct fault *fault);

/* fault_effects.c: what the daemon itself does for a fault. */

struct effects;

/* Hits what is there to hit, for a fault that need not wait for traffic. */
void effects_strike_now(struct fault *fault);
/* Carries out a lasting fault that has struck. Returns NULL if there is no memory. */
struct effects *effects_begin(const struct fault *fault);
/* Whether it is too soon to end them. */
bool effects_linger(const struct effects *effects);
/* For a fault that can no longer be found. */
void effects_end(struct effects *effects);
