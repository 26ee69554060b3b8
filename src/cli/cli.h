/* Subcommands, each of which registers itself, and the arguments that they have in common. */
#pragma once

#include "base/log.h"
#include "base/registry.h"

/* The exit status for a mistake on the command line. Other failures give 1; `run` differs. */
#define EXIT_USAGE 2

struct subcommand {
	const char *name;
	const char *usage; /* what follows the name; each further line is another form */
	const char *summary;
	const char *help;   /* the options, for --help; or NULL */
	bool takes_command; /* its arguments end in another program's */
	/* Its arguments start at @argv[1], and getopt is ready. Returns the exit status. */
	int (*main)(int argc, char **argv);
};

#define SUBCOMMAND(subcommand) REGISTER(subcommands, subcommand)

/* Prints the running subcommand's usage to standard error, and returns EXIT_USAGE. */
int cli_usage(void);

/* @option, from --fabric, if given; else $IBWEAVE_FABRIC; else "default". */
const char *cli_fabric_to_join(const char *option);
/* The same, but a fabric on real interfaces stands for `default` while that is not up. */
const char *cli_fabric(const char *option);

/* For a subcommand whose options are --fabric and, if @json is not NULL, --json. */
int cli_parse_options(int argc, char **argv, const char **fabric, bool *json);

/* Reads a number within bounds, or says what is wrong with the value of @option. */
int cli_number(const char *option, const char *text, u64 low, u64 high, u64 *value);
