#include "debug/failure.h"

#include "base/clock.h"
#include "ipc/report.h"

#include <stdio.h>
#include <string.h>

void failure_record(struct failure *failure, const char *operation, const char *outcome)
{
	failure->time = clock_read(CLOCK_REALTIME);
	snprintf(failure->operation, sizeof(failure->operation), "%s", operation);
	snprintf(failure->outcome, sizeof(failure->outcome), "%s", outcome);
	report_send(REPORT_FAILURE, failure,
		    offsetof(struct failure, cause.detail) + strlen(failure->cause.detail) + 1);
}
