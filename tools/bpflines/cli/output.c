#include "output.h"

#include <ctype.h>
#include <string.h>
#include <sys/stat.h>
#include <wchar.h>
#include <wctype.h>

void *need(void *allocation)
{
	if (allocation)
		return allocation;
	fputs("bpflines: out of memory\n", stderr);
	exit(EXIT_FAILURE);
}

char *text_vformat(const char *format, va_list arguments)
{
	char *text;

	return need(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *text_format(const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	text = text_vformat(format, arguments);
	va_end(arguments);
	return text;
}

char *text_clean(const char *text)
{
	const char *end = text + strlen(text);
	char *clean = need(malloc(strlen("\\xNN") * (end - text) + 1)), *next = clean;

	while (end > text && isspace((unsigned char)end[-1]))
		end--;
	while (text < end) {
		mbstate_t state = { 0 };
		wchar_t character;
		ssize_t size;

		if (*text >= ' ' && *text <= '~') {
			*next++ = *text++;
			continue;
		}
		size = mbrtowc(&character, text, end - text, &state);
		if (size > 0 && (iswprint(character) || character == '\t')) {
			next = mempcpy(next, text, size);
			text += size;
		} else {
			next += sprintf(next, "\\x%02x", (unsigned char)*text++);
		}
	}
	*next = '\0';
	return clean;
}

void print_clean(const char *text)
{
	char *clean = text_clean(text);

	fputs(clean, stdout);
	free(clean);
}

json_t *json_clean(const char *text)
{
	char *clean = text_clean(text);
	json_t *string = json_string(clean);

	free(clean);
	return need(string);
}

const char *text_unindented(const char *text)
{
	return text + strspn(text, " \t");
}

int write_output(const char *path, produce_fn *produce, const void *context)
{
	mode_t mask = umask(0);
	int err;

	umask(mask);
	err = bl_replace_file(path ?: "-", DEFFILEMODE & ~mask, produce, context);
	return err ? fail("%s: %s", path ?: "standard output", strerror(-err)) : EXIT_SUCCESS;
}

void print_json(json_t *value)
{
	json_dumpf(need(value), stdout, JSON_INDENT(2));
	putchar('\n');
	json_decref(value);
}

static void say(const char *prefix, const char *message)
{
	char *clean = text_clean(message);

	/* Where both streams go to one place, a note stays behind what it is about. */
	fflush(stdout);
	fprintf(stderr, "bpflines: %s%s\n", prefix, clean);
	free(clean);
}

void vsay(const char *prefix, const char *format, va_list arguments)
{
	char *message = text_vformat(format, arguments);

	say(prefix, message);
	free(message);
}

void note(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsay("note: ", format, arguments);
	va_end(arguments);
}

int fail(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsay("", format, arguments);
	va_end(arguments);
	return EXIT_FAILURE;
}

static void print_message(__attribute__((unused)) void *context, enum bpflines_level level,
			  const char *message)
{
	say(level == BPFLINES_WARNING ? "warning: " : "", message);
}

const struct bpflines_log stderr_log = { .print = print_message };
