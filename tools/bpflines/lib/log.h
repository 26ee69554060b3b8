/* Messages to the library's user. */
#pragma once

#include <bpflines.h>
#include <errno.h>

void bl_log(const struct bpflines_log *log, enum bpflines_level level, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

#define log_warning(log, ...) bl_log(log, BPFLINES_WARNING, __VA_ARGS__)

/* Reports a failure, and has the value of its code. */
#define log_error(log, code, ...)                         \
	({                                                \
		int logged = (code);                      \
		bl_log(log, BPFLINES_ERROR, __VA_ARGS__); \
		logged;                                   \
	})

/* Allocations fail silently where they happen; each public function reports it on the way out. */
static inline int log_if_out_of_memory(const struct bpflines_log *log, int err)
{
	return err == -ENOMEM ? log_error(log, err, "out of memory") : err;
}
