#include "debug/failure.h"

#include "base/clock.h"
#include "ipc/report.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void cause_set(struct cause *cause, const char *rule, const char *format, ...)
{
	va_list args;

	strncpy(cause->rule, rule, sizeof(cause->rule) - 1);
	cause->rule[sizeof(cause->rule) - 1] = '\0';
	va_start(args, format);
	vsnprintf(cause->detail, sizeof(cause->detail), format, args);
	va_end(args);
}

void failure_record(struct failure *failure, const char *operation, const char *outcome)
{
	failure->time = clock_read(CLOCK_REALTIME);
	snprintf(failure->operation, sizeof(failure->operation), "%s", operation);
	snprintf(failure->outcome, sizeof(failure->outcome), "%s", outcome);
	report_send(REPORT_FAILURE, failure,
		    offsetof(struct failure, cause.detail) + strlen(failure->cause.detail) + 1);
}
