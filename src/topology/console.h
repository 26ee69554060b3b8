/* The syntax of ibsim's console commands. daemon/cmd_console.c carries them out. */
#pragma once

#include "base/util.h"

#include <stdio.h>

#define TOPOLOGY_ID_BYTES 256
#define WHOLE_NODE (-1)

enum console_verb {
	/* These change the fabric. */
	CONSOLE_LINK,
	CONSOLE_UNLINK,
	CONSOLE_RELINK,
	CONSOLE_CLEAR,
	CONSOLE_GUID,
	CONSOLE_BASELID,
	CONSOLE_ERROR,
	CONSOLE_PERFORMANCE_SET,
	CONSOLE_LAST_CHANGE = CONSOLE_PERFORMANCE_SET,
	CONSOLE_DUMP,
	CONSOLE_ROUTE,
	CONSOLE_ATTACHED,
	CONSOLE_DISCONNECT,
	/* These concern only the console. */
	CONSOLE_START,
	CONSOLE_VERBOSE,
	CONSOLE_WAIT,
	CONSOLE_HELP,
	CONSOLE_QUIT,
	CONSOLE_SCRIPT,
	CONSOLE_ECHO,
	CONSOLE_NOTHING,
};

struct console_target {
	char id[TOPOLOGY_ID_BYTES];
	int port; /* or WHOLE_NODE */
};

struct console_command {
	enum console_verb verb;
	unsigned int num_targets, num_numbers;
	struct console_target targets[2];
	u64 numbers[2];
	char attribute[32], field[48]; /* of PerformanceSet */
};

/*
 * Reads @line, and overwrites parts of it. For a script or an echo, *@line is left at its text. On
 * failure it returns -ENOENT for an unknown verb, else -EINVAL, and says why in @why.
 */
int console_parse(char **line, struct console_command *command, char *why, size_t why_size);

void console_print_help(FILE *out);
