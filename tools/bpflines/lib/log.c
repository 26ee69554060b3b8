#include "log.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>

void bl_log(const struct bpflines_log *log, enum bpflines_level level, const char *format, ...)
{
	char message[PATH_MAX + 512];
	va_list arguments;

	if (!log || !log->print)
		return;
	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	log->print(log->context, level, message);
}
