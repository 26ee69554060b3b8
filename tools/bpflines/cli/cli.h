/* The command line, and the subcommands. Each returns the exit status. */
#pragma once

#include "../lib/vector.h"

#include <bpflines.h>

#define EXIT_USAGE 2
#define DEFAULT_RECORDING "perf.data"

enum grouping {
	BY_LINE,
	BY_FUNCTION,
	BY_PROGRAM
};

/* The values of an option that may be repeated. */
struct values {
	const char **list;
	size_t count;
};

struct options {
	bool all, assembly, callers, json, lines, self;
	enum grouping by;
	const char *arch, *event, *frequency, *from, *kallsyms, *output, *pid, *program,
		*switch_output;
	struct values ids, objects, pinned, snapshots, sources;
	char **operands;
	int nr_operands;
};

struct command {
	const char *name;
	int (*run)(const struct options *options);
	const char *accepts; /* the long names of its options, with spaces between */
	int min_operands, max_operands;
	bool wraps_command; /* what follows the first operand is not ours */
	const char *synopsis;
	const char *summary;
};

/* Exits on --help, and on a mistake. argv[0] is the subcommand. */
void options_parse(struct options *options, const struct command *command, int argc, char **argv);
void options_free(struct options *options);

/* Prints the message, and returns EXIT_USAGE. */
int usage_error(const char *format, ...) __attribute__((format(printf, 1, 2)));

int run_addr2line(const struct options *options);
int run_annotate(const struct options *options);
int run_diff(const struct options *options);
int run_flamegraph(const struct options *options);
int run_folded(const struct options *options);
int run_list(const struct options *options);
int run_pprof(const struct options *options);
int run_record(const struct options *options);
int run_report(const struct options *options);
int run_snapshot(const struct options *options);
