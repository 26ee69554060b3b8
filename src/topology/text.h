/* Users' text, as they save or paste it: its lines, and the tokens in a line. */
#pragma once

#include "base/util.h"

#include <stdio.h>

#define TEXT_MAX_LINE 65536

/* A place in a file. */
struct source {
	const char *file;
	u32 line;
};

/* Writes "FILE:LINE: MESSAGE" through log_error(), and returns -EINVAL. */
int source_error(const struct source *at, const char *format, ...) __printf(2, 3);

struct text {
	FILE *stream;
	struct source at;
	u64 bytes;	   /* read so far */
	bool unterminated; /* the file ended within this line */
	bool after_cr;
	char line[TEXT_MAX_LINE + 1];
};

/* Takes over @stream, unless it is stdin. Returns NULL if memory has run out. */
struct text *text_open(FILE *stream, const char *name);
void text_close(struct text *text);

/*
 * Reads a line that ends in LF, CRLF or CR, without the marks of editors and terminals. Returns 1,
 * or 0 at the end, or -errno once it has told the user.
 */
int text_next_line(struct text *text);

/*
 * Each of these skips white space, then moves @s past what it looks for. If that is not there, it
 * returns false and moves no further.
 */
bool scan_end(char **s);
bool scan_char(char **s, char c);
/* In any case, and not followed by another letter. */
bool scan_word(char **s, const char *word);
/* A word and '='. */
bool scan_key(char **s, const char *key);
/* Decimal, or hexadecimal after "0x". */
bool scan_number(char **s, u64 *value);
bool scan_hex(char **s, u64 *value);
/* Overwrites the closing quote, so that @string is a string. */
bool scan_quoted(char **s, char **string);
/* A number in square brackets. */
bool scan_port(char **s, u64 *num);

/* Whether all of @text, such as an option's value, is a number from @low to @high. */
bool text_is_number(const char *text, u64 low, u64 high, u64 *value);
