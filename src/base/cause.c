#include "base/cause.h"

#include <stdarg.h>
#include <stdio.h>

/*
 * A program's ThreadSanitizer sees what libc writes, but not our locks. So libc writes only to the
 * stack, and not to a send queue's cause, which threads take turns at.
 */
static void copy_text(volatile char *to, size_t room, const char *from)
{
	for (; *from && room > 1; room--)
		*to++ = *from++;
	*to = '\0';
}

void cause_set(struct cause *cause, const char *rule, const char *format, ...)
{
	char detail[sizeof(cause->detail)];
	va_list args;

	va_start(args, format);
	vsnprintf(detail, sizeof(detail), format, args);
	va_end(args);
	copy_text(cause->rule, sizeof(cause->rule), rule);
	copy_text(cause->detail, sizeof(cause->detail), detail);
}
