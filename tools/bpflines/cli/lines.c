#include "lines.h"

#include <string.h>

/* How many bytes at the start of the text show as nothing. A colour is ESC [ 1;31 m. */
static size_t invisible_length(const char *text)
{
	size_t length = strlen("\033[");

	if (!strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)))
		return strlen(BYTE_ORDER_MARK);
	if (strncmp(text, "\033[", length) != 0)
		return 0;
	length += strspn(text + length, "0123456789;:");
	return length + (text[length] != '\0');
}

bool read_line(FILE *in, char line[LINE_SIZE])
{
	char *kept = line;

	if (fscanf(in, " %1023[^\r\n]", line) != 1)
		return false;
	for (const char *next = line; *next;) {
		size_t length = invisible_length(next);

		if (length)
			next += length;
		else
			*kept++ = *next++;
	}
	*kept = '\0';
	return true;
}
