#include "base/log.h"

#include "base/sys.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

char *printable(char *to, size_t size, const char *text)
{
	const u8 *from = (const u8 *)text;
	size_t n = 0;

	for (; *from && n < size - 1; from++) {
		/* U+0080 to U+009F are controls too. */
		bool c1 = from[0] == 0xc2 && from[1] >= 0x80 && from[1] <= 0x9f;

		to[n++] = c1 || *from < ' ' || *from == 0x7f ? '?' : (char)*from;
		from += c1;
	}
	to[n] = '\0';
	return to;
}

void log_error(const char *format, ...)
{
	static const char prefix[] = "ibweave: ";
	char message[1024], line[sizeof(prefix) + sizeof(message)];
	int saved_errno = errno;
	va_list args;
	size_t length;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);

	printable(stpcpy(line, prefix), sizeof(message), message);
	length = strlen(line);
	line[length++] = '\n';
	sys_write(STDERR_FILENO, line, length);
	errno = saved_errno;
}
