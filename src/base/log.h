/* Messages for people. */
#pragma once

#include "base/util.h"

/* Writes "ibweave: MESSAGE" to standard error as one line, in one write. Preserves errno. */
void log_error(const char *format, ...) __printf(1, 2);

/*
 * Copies users' text for a terminal, with '?' in place of each control character. Returns @to.
 * @size is at least 1.
 */
char *printable(char *to, size_t size, const char *text);
