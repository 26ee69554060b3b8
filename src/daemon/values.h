/*
 * Reads the values of options: names, numbers and times. A function that returns JSON returns
 * NULL, or the reply that says what is wrong and what would be valid.
 */
#pragma once

#include "base/util.h"

#include <jansson.h>

/* The names that would have been valid, for an error. */
struct choices {
	const char *names[256];
	size_t count;
};

/* @arg is the struct choices. */
void choices_add(const char *name, void *arg);
/* The error for a @text that is none of the choices. */
json_t *choices_refuse(const char *what, const char *text, const struct choices *choices);

/* Letter case does not matter, nor whether words are joined by '-' or '_'. */
bool value_is_named(const char *text, const char *name);

/* Finds @text among @count names, of which any may be NULL. */
json_t *value_choose(const char *what, const char *text, const char *(*name_of)(int), int count,
		     int *chosen);

json_t *value_number(const char *text, u64 low, u64 high, u64 *value);
/* In nanoseconds. */
json_t *value_time(const char *text, u64 *time);
