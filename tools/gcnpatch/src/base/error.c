#include "base/error.h"

#include <stdarg.h>

#define MESSAGE_SIZE 8192

static __thread char message[MESSAGE_SIZE];

const char *gcnpatch_error(void)
{
	return message;
}

void error_set(const char *format, ...)
{
	char text[MESSAGE_SIZE];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	memcpy(message, text, strlen(text) + 1);
}

void error_append(const char *format, ...)
{
	size_t used = strlen(message);
	va_list args;

	va_start(args, format);
	vsnprintf(message + used, sizeof(message) - used, format, args);
	va_end(args);
}

void warning(const struct gcnpatch_request *request, const char *format, ...)
{
	char text[MESSAGE_SIZE];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	if (request->warn)
		request->warn(request->context, text);
}

static bool is_printable(uint8_t byte)
{
	return byte >= ' ' && byte <= '~';
}

char *printable(struct span text)
{
	size_t size = text.size;
	char *copy, *end;

	for (size_t i = 0; i < text.size; i++)
		size += is_printable(text.data[i]) ? 0 : strlen("xNN");
	if (size == text.size)
		return (char *)buffer_copy(text).data;
	end = copy = xcalloc(size + 1, 1);
	for (size_t i = 0; i < text.size; i++) {
		if (is_printable(text.data[i]))
			*end++ = text.data[i];
		else
			end += sprintf(end, "\\x%02x", text.data[i]);
	}
	return copy;
}
