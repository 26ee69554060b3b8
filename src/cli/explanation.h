/* Failure records, as daemon/failures.h gives them, for people. */
#pragma once

#include "base/util.h"

#include <jansson.h>

/* Who failed at what, and on a second line why. With @repeats, a third line counts the others. */
void explanation_print(FILE *to, const json_t *record, bool repeats);

/* For a record that has been printed: one line that counts its repeats. */
void explanation_print_repeats(FILE *to, const json_t *record);

/* Says so on standard error if any failures did not fit. */
void explanation_note_omitted(u64 omitted);
