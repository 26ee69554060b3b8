/* What --program and --event choose. A choice of NULL chooses everything. */
#pragma once

#include <bpflines.h>

bool is_chosen_program(const struct bpflines_program *program, const char *choice);
bool is_chosen_symbol(const struct bpflines_symbol *symbol, const char *choice);
bool is_chosen_event(const char *name, const char *choice);
