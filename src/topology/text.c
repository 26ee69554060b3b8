#include "topology/text.h"

#include "base/log.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"
#define CONTROL_SEQUENCE "\x1b["

int source_error(const struct source *at, const char *format, ...)
{
	char message[768];
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	log_error("%s:%u: %s", at->file, at->line, message);
	return -EINVAL;
}

struct text *text_open(FILE *stream, const char *name)
{
	struct text *text = malloc(sizeof(*text));

	if (!text) {
		if (stream != stdin)
			fclose(stream);
		return NULL;
	}
	memset(text, 0, offsetof(struct text, line));
	text->stream = stream;
	text->at.file = name;
	return text;
}

void text_close(struct text *text)
{
	if (text->stream != stdin)
		fclose(text->stream);
	free(text);
}

static bool skip_prefix(const char **s, const char *prefix)
{
	if (**s != *prefix || strncmp(*s, prefix, strlen(prefix)) != 0)
		return false;
	*s += strlen(prefix);
	return true;
}

static void remove_marks(char *line)
{
	const char *from = line;
	char *to = line;

	while (*from) {
		if (skip_prefix(&from, NO_BREAK_SPACE)) {
			*to++ = ' ';
		} else if (skip_prefix(&from, CONTROL_SEQUENCE)) {
			from += strspn(from, "0123456789;?");
			from += *from != '\0';
		} else if (!skip_prefix(&from, BYTE_ORDER_MARK)) {
			*to++ = *from++;
		}
	}
	while (to > line && isspace((u8)to[-1]))
		to--;
	*to = '\0';
}

int text_next_line(struct text *text)
{
	size_t used = 0, seen = 0;
	int c = getc_unlocked(text->stream);

	if (c == '\n' && text->after_cr)
		c = getc_unlocked(text->stream);
	text->at.line++;
	for (; c != EOF && c != '\n' && c != '\r'; c = getc_unlocked(text->stream)) {
		if (++seen > TEXT_MAX_LINE)
			return source_error(&text->at,
					    "the line is longer than %u bytes; is this text?",
					    TEXT_MAX_LINE);
		if (c)
			text->line[used++] = c;
	}
	if (ferror(text->stream))
		return source_error(&text->at, "%s", strerror(errno));

	text->line[used] = '\0';
	text->bytes += seen + 1;
	text->after_cr = c == '\r';
	text->unterminated = c == EOF;
	remove_marks(text->line);
	return c != EOF || seen;
}

bool scan_end(char **s)
{
	while (isspace((u8)(*s)[0]))
		++*s;
	return !**s;
}

bool scan_char(char **s, char c)
{
	if (scan_end(s) || **s != c)
		return false;
	++*s;
	return true;
}

bool scan_word(char **s, const char *word)
{
	size_t length = strlen(word);

	if (scan_end(s) || strncasecmp(*s, word, length) != 0 || isalpha((u8)(*s)[length]))
		return false;
	*s += length;
	return true;
}

bool scan_key(char **s, const char *key)
{
	char *at = *s;

	if (!scan_word(&at, key) || !scan_char(&at, '='))
		return false;
	*s = at;
	return true;
}

static bool scan_digits(char **s, int base, u64 *value)
{
	char *end;

	if (!isxdigit((u8)(*s)[0]))
		return false;
	errno = 0;
	*value = strtoull(*s, &end, base);
	if (end == *s || errno)
		return false;
	*s = end;
	return true;
}

bool scan_number(char **s, u64 *value)
{
	return !scan_end(s) && scan_digits(s, strncasecmp(*s, "0x", 2) ? 10 : 16, value);
}

bool scan_hex(char **s, u64 *value)
{
	return !scan_end(s) && scan_digits(s, 16, value);
}

bool scan_quoted(char **s, char **string)
{
	char *end = !scan_end(s) && **s == '"' ? strchr(*s + 1, '"') : NULL;

	if (!end)
		return false;
	*end = '\0';
	*string = *s + 1;
	*s = end + 1;
	return true;
}

bool scan_port(char **s, u64 *num)
{
	char *at = *s;

	if (!scan_char(&at, '[') || !scan_number(&at, num) || !scan_char(&at, ']'))
		return false;
	*s = at;
	return true;
}

bool text_is_number(const char *text, u64 low, u64 high, u64 *value)
{
	char *rest = (char *)text;

	*value = 0;
	return scan_number(&rest, value) && !*rest && *value >= low && *value <= high;
}
