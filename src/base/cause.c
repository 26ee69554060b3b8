#include "base/cause.h"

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
