#include "cli/json.h"

#include "base/log.h"

#include <inttypes.h>

#include <stdlib.h>

struct member_text text_of(const json_t *object, const char *key)
{
	struct member_text copy;

	printable(copy.text, sizeof(copy.text),
		  json_string_value(json_object_get(object, key)) ?: "");
	return copy;
}

json_int_t number_of(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}

int cli_print_json(json_t *value)
{
	int failed = json_dumpf(value, stdout, JSON_INDENT(2) | JSON_ENCODE_ANY);

	json_decref(value);
	return failed || putchar('\n') == EOF ? EXIT_FAILURE : EXIT_SUCCESS;
}

json_t *json_guid(u64 guid)
{
	return json_sprintf("0x%016" PRIx64, guid);
}
