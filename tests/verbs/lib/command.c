#include "command.h"

#include "side.h"

#include <stdio.h>

/* NOLINTBEGIN(cert-env33-c): our own commands. */
void run_command(const char *command)
{
	assert_int_equal(system(command), 0);
}

long command_number(const char *command)
{
	FILE *output = popen(command, "r");
	char text[32];

	assert_non_null(output);
	assert_non_null(fgets(text, sizeof(text), output));
	assert_int_equal(pclose(output), 0);
	return strtol(text, NULL, 10);
}
/* NOLINTEND(cert-env33-c) */

long fabric_status(const char *field)
{
	char command[128];

	snprintf(command, sizeof(command), "ibweave status --json | jq -e .%s", field);
	return command_number(command);
}

bool has_record(const char *rule, const char *text)
{
	char command[512];

	snprintf(
		command, sizeof(command),
		"ibweave explain --json | jq -r '.[] | select(.rule == \"%s\").detail' | grep -qF -- \"%s\"",
		rule, text);
	return !system(command); /* NOLINT(cert-env33-c): our own command. */
}
