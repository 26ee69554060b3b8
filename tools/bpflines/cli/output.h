/* Messages and output. All text from a file passes through here, so that it stays text. */
#pragma once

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
/* A path without its folders. */
const char *text_leaf(const char *path);

/* Prints the value, and releases it. */
void print_json(json_t *value);
