/* Messages for the user: the one behind gcnpatch_error(), and warnings. */
#pragma once

#include <errno.h>

#include "base/bytes.h"

#define PRINTF(index) __attribute__((format(printf, index, (index) + 1)))

/* Sets the message, which may quote gcnpatch_error(), and gives -code. */
#define fail(code, ...) (error_set(__VA_ARGS__), -(code))

void error_set(const char *format, ...) PRINTF(1);
void error_append(const char *format, ...) PRINTF(1);

void warning(const struct gcnpatch_request *request, const char *format, ...) PRINTF(2);

/* A copy to free() that is safe in a terminal: what is not printable ASCII becomes \xNN. */
char *printable(struct span text);
