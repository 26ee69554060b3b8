/* Messages and output. All text from a file passes through here, so that it stays text. */
#pragma once

#include "../lib/replace.h"
#include "../lib/vector.h"

#include <bpflines.h>
#include <jansson.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* Prints the library's messages to standard error. */
extern const struct bpflines_log stderr_log;

void vsay(const char *prefix, const char *format, va_list arguments)
	__attribute__((format(printf, 2, 0)));
void note(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Returns EXIT_FAILURE. */
int fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Passes an allocation through, or exits if it failed. */
void *need(void *allocation) __attribute__((returns_nonnull));

/* vector_push(), which exits if memory runs out. */
#define append(items, count, element) need(vector_push(items, count, element) ? (items) : NULL)

/* A formatted string, to be freed. */
char *text_format(const char *format, ...) __attribute__((format(printf, 1, 2)));
char *text_vformat(const char *format, va_list arguments) __attribute__((format(printf, 1, 0)));

/*
 * A copy, to be freed, without white space at its end. Control characters other than the tab, and
 * bytes that are not UTF-8, become \xNN.
 */
char *text_clean(const char *text);
void print_clean(const char *text);
json_t *json_clean(const char *text);

const char *text_unindented(const char *text);

static inline double percent(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * part / whole : 0;
}

/* The ending that a noun takes after this number. */
static inline const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

/* Writes the file whole or not at all; NULL is standard output. Returns the exit status. */
int write_output(const char *path, produce_fn *produce, const void *context);

/* Prints the value, and releases it. */
void print_json(json_t *value);
