/* What the subcommands share. Each is one file, which registers itself. */
#pragma once

#include "base/log.h"
#include "base/registry.h"

#include <jansson.h>

/* The exit status for a mistake on the command line. Other failures give 1; `run` differs. */
#define EXIT_USAGE 2

struct subcommand {
	const char *name;
	const char *usage; /* what follows the name; each further line is another form */
	const char *summary;
	const char *help; /* the options, for --help; or NULL */
	/* @argv starts at the subcommand's name, and getopt is ready. Returns the exit status. */
	int (*main)(int argc, char **argv);
};

#define SUBCOMMAND(subcommand) REGISTER(subcommands, subcommand)

/* Prints the running subcommand's usage to standard error, and returns EXIT_USAGE. */
int cli_usage(void);

/* @option, from --fabric, if given; else $IBWEAVE_FABRIC; else "default". */
const char *cli_fabric(const char *option);

/* For a subcommand whose options are --fabric and, if @json is not NULL, --json. */
int cli_parse_options(int argc, char **argv, const char **fabric, bool *json);

/* Checks a fabric's name, and that the runtime folder is private. It reports failure. */
int cli_check_fabric(const char *fabric);

/* Connects to a fabric's daemon. It reports every failure but -ECONNREFUSED: it is not up. */
int cli_connect(const char *fabric);

/*
 * Sends @request, which it consumes, to a fabric's daemon (daemon/command.h). Returns the reply;
 * or NULL, once it has told the user why. If @fd is not NULL, it gets the reply's descriptor.
 */
json_t *cli_call(const char *fabric, json_t *request, int *fd);

/*
 * Maps a fabric's arena into this process, for a subcommand that only reads (fabric/fabric.h).
 * Counters are current as of this call; calling it again refreshes them. It reports failure.
 */
int cli_view(const char *fabric);

/* Prints and consumes a value, for --json. Returns the exit status. */
int cli_print_json(json_t *value);

/* Reads a number within bounds, or says what is wrong with the value of @option. */
int cli_number(const char *option, const char *text, u64 low, u64 high, u64 *value);
