#include "daemon/values.h"

#include "base/clock.h"
#include "daemon/command.h"
#include "topology/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define LONGEST_TIME (3600 * NS_PER_S)

void choices_add(const char *name, void *arg)
{
	struct choices *choices = arg;

	for (size_t i = 0; i < choices->count; i++)
		if (!strcmp(choices->names[i], name))
			return;
	if (choices->count < ARRAY_SIZE(choices->names))
		choices->names[choices->count++] = name;
}

json_t *choices_refuse(const char *what, const char *text, const struct choices *choices)
{
	json_t *message = json_sprintf("'%.64s' is no %s; the choices are:", text, what);

	for (size_t i = 0; message && i < choices->count; i++) {
		json_t *longer =
			json_sprintf("%s %s", json_string_value(message), choices->names[i]);

		json_decref(message);
		message = longer;
	}
	return message ? json_pack("{s:o}", "error", message) : command_error("unknown %s", what);
}

bool value_is_named(const char *text, const char *name)
{
	for (; *text && *name; text++, name++)
		if (tolower((u8)*text) != tolower((u8)*name) &&
		    !(strchr("-_", *text) && strchr("-_", *name)))
			return false;
	return !*text && !*name;
}

json_t *value_choose(const char *what, const char *text, const char *(*name_of)(int), int count,
		     int *chosen)
{
	struct choices choices = {};

	for (*chosen = 0; *chosen < count; ++*chosen) {
		const char *name = name_of(*chosen);

		if (name && value_is_named(text, name))
			return NULL;
		if (name)
			choices_add(name, &choices);
	}
	*chosen = 0;
	return choices_refuse(what, text, &choices);
}

json_t *value_number(const char *text, u64 low, u64 high, u64 *value)
{
	if (text_is_number(text, low, high, value))
		return NULL;
	return command_error("'%s' is not a number from %" PRIu64 " to %" PRIu64, text, low, high);
}

json_t *value_time(const char *text, u64 *time)
{
	char *unit;
	double ns = strtod(text, &unit);

	ns *= !strcasecmp(unit, "us") ? NS_PER_US :
	      !strcasecmp(unit, "ms") ? NS_PER_MS :
	      !strcasecmp(unit, "s")  ? NS_PER_S :
					0;
	if (!(ns >= NS_PER_US && ns <= LONGEST_TIME))
		return command_error(
			"'%s' is not a time from 1us to 3600s, such as 50us, 10ms or 2s", text);
	*time = ns;
	return NULL;
}
