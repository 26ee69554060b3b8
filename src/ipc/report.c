#include "ipc/report.h"

#include <string.h>

DECLARE_TABLE(report_handlers);

void (*report_sink)(enum report_type type, const void *report, size_t size) = report_dispatch;

void report_send(enum report_type type, const void *report, size_t size)
{
	report_sink(type, report, size);
}

void report_dispatch(enum report_type type, const void *report, size_t size)
{
	u64 padded[REPORT_MAX_BYTES / sizeof(u64)] = {};

	memcpy(padded, report, min(size, sizeof(padded)));
	for_each_registered(struct report_handler, handler, report_handlers)
		if (handler->type == type)
			handler->handle(padded);
}
