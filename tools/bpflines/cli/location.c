#include "location.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define PREFIX "bpf_prog_"
#define TAG_LENGTH (2 * BPF_TAG_SIZE)
#define HEX_DIGITS "0123456789abcdefABCDEF"
#define SURROUNDINGS " \t\r\n[<>]"
/* Shorter words of hexadecimal digits, such as "add", are names. */
#define MIN_ADDRESS_DIGITS 8

static bool is_name_character(char character)
{
	return isalnum((unsigned char)character) || character == '_' || character == '.';
}

/* Hexadecimal after 0x, else decimal. Moves *text past it. */
static bool parse_number(const char **text, uint64_t *value)
{
	char *end;

	if (!isdigit((unsigned char)**text))
		return false;
	errno = 0;
	*value = strtoull(*text, &end, strncasecmp(*text, "0x", 2) ? 10 : 16);
	*text = end;
	return !errno && !isalnum((unsigned char)*end);
}

static bool parse_around_plus(struct location *location, const char *text, const char *plus)
{
	const char *start = plus, *rest = plus + 1;

	while (start > text && is_name_character(start[-1]))
		start--;
	*location = (struct location){ .name = start, .name_length = plus - start };
	if (start == plus || isdigit((unsigned char)*start) ||
	    !parse_number(&rest, &location->offset))
		return false;
	return *rest++ != '/' || parse_number(&rest, &location->size);
}

static bool parse_word(struct location *location, const char *text)
{
	const char *word = text + strspn(text, SURROUNDINGS), *end = word;
	char *parsed;

	while (is_name_character(*end))
		end++;
	if (end == word || end[strspn(end, SURROUNDINGS)])
		return false;
	*location = (struct location){ 0 };
	if (!isdigit((unsigned char)*word) && strspn(word, HEX_DIGITS) < MIN_ADDRESS_DIGITS) {
		location->name = word;
		location->name_length = end - word;
		return true;
	}
	errno = 0;
	location->offset = strtoull(word, &parsed, 16);
	return !errno && parsed == end;
}

/* The kernel prints a bare address where it has no name, as for a program that is gone. */
static bool parse_last_address(struct location *location, const char *text)
{
	const char *start = strrchr(text, 'x');

	return start && start > text && start[-1] == '0' &&
	       strspn(start + 1, HEX_DIGITS) >= MIN_ADDRESS_DIGITS &&
	       parse_word(location, start - 1);
}

static bool has_bpf_name(const struct location *location)
{
	return location->name && !strncasecmp(location->name, PREFIX, strlen(PREFIX)) &&
	       strspn(location->name + strlen(PREFIX), HEX_DIGITS) == TAG_LENGTH;
}

static bool parse_frame(struct location *location, const char *text)
{
	for (const char *plus = text; (plus = strchr(plus, '+')); plus++)
		if (parse_around_plus(location, text, plus))
			return true;
	return parse_last_address(location, text);
}

bool location_parse(struct location *location, const char *text)
{
	bool alone = parse_word(location, text);

	if (!alone && !parse_frame(location, text))
		return false;
	location->must_match = location->name ? has_bpf_name(location) : alone;
	/* As x86, arm64, RISC-V and PowerPC label it. */
	location->interrupted =
		strstr(text, "RIP: ") || strstr(text, "pc : ") || strstr(text, "NIP ");
	return true;
}

static bool spells(const char *start, size_t length, const char *name)
{
	return !strncasecmp(start, name, length) && !name[length];
}

bool location_names(const struct location *location, const struct bpflines_symbol *symbol)
{
	size_t skip = strlen(PREFIX) + TAG_LENGTH + strlen("_");
	const char *tag;

	if (location->size && location->size != symbol->size)
		return false;
	if (spells(location->name, location->name_length, symbol->name) ||
	    spells(location->name, location->name_length, symbol->function_name))
		return true;
	if (!has_bpf_name(location) || !symbol->function || location->name_length <= skip)
		return false;
	/* perf and the kernel do not agree on which tag an entry function goes by. */
	tag = location->name + strlen(PREFIX);
	return spells(location->name + skip, location->name_length - skip, symbol->function_name) &&
	       (spells(tag, TAG_LENGTH, symbol->program->tag) ||
		spells(tag, TAG_LENGTH, symbol->function->tag));
}
