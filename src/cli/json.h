/* Showing the JSON that a daemon has answered with. */
#pragma once

#include "base/util.h"

#include <jansson.h>

/* Returned by value, so that it can be an argument of printf(). */
struct member_text {
	char text[512];
};

/* An object's string, fit for a terminal. It is empty if there is none. */
struct member_text text_of(const json_t *object, const char *key);

/* An object's integer, or 0 if there is none. */
json_int_t number_of(const json_t *object, const char *key);

/* "0x" and 16 digits. */
json_t *json_guid(u64 guid);

/* Prints and consumes a value, for --json. Returns the exit status. */
int cli_print_json(json_t *value);
