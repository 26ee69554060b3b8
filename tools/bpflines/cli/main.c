#include "cli.h"
#include "output.h"

#include <bpf/libbpf.h>
#include <limits.h>
#include <locale.h>
#include <string.h>

/* The options of every command that reads samples. */
#define PROFILE "event object program snapshot "

static const struct command commands[] = {
	{
		.name = "report",
		.run = run_report,
		.accepts = PROFILE "by json self source",
		.max_operands = INT_MAX,
		.synopsis = "[OPTION...] [FILE...]",
		.summary = "count samples by source line, function or program",
	},
	{
		.name = "annotate",
		.run = run_annotate,
		.accepts = PROFILE "arch asm kallsyms self source",
		.max_operands = INT_MAX,
		.synopsis = "[OPTION...] [FILE...]",
		.summary = "print the source, or the machine code, with percentages",
	},
	{
		.name = "diff",
		.run = run_diff,
		.accepts = PROFILE "by json self source",
		.max_operands = 2,
		.synopsis = "[OPTION...] [OLD [NEW]]",
		.summary = "compare two recordings",
	},
	{
		.name = "flamegraph",
		.run = run_flamegraph,
		.accepts = PROFILE "by kallsyms output source",
		.max_operands = INT_MAX,
		.synopsis = "[OPTION...] [-o FILE.svg] [FILE...]",
		.summary = "draw the stacks as a flame graph",
	},
	{
		.name = "folded",
		.run = run_folded,
		.accepts = PROFILE "by kallsyms",
		.max_operands = INT_MAX,
		.synopsis = "[OPTION...] [FILE...]",
		.summary = "print the stacks as text, one a line",
	},
	{
		.name = "pprof",
		.run = run_pprof,
		.accepts = PROFILE "kallsyms output",
		.max_operands = INT_MAX,
		.synopsis = "[OPTION...] [-o FILE.pb.gz] [FILE...]",
		.summary = "write the stacks as a pprof profile",
	},
	{
		.name = "addr2line",
		.run = run_addr2line,
		.accepts = "callers object snapshot source",
		.min_operands = 1,
		.max_operands = INT_MAX,
		.synopsis = "[OPTION...] FILE [ADDRESS...]",
		.summary = "look up addresses, SYMBOL+OFFSET, or a trace on standard input",
	},
	{
		.name = "list",
		.run = run_list,
		.accepts = "json lines program source",
		.max_operands = 1,
		.synopsis = "[OPTION...] [FILE]",
		.summary = "list the programs of a file, or of this kernel",
	},
	{
		.name = "snapshot",
		.run = run_snapshot,
		.accepts = "all from id output pinned",
		.synopsis = "[--id N | --pinned PATH | --all | --from FILE] -o FILE",
		.summary = "save programs, with their lines, for use elsewhere or later",
	},
	{
		.name = "record",
		.run = run_record,
		.accepts = "event freq output pid switch-output",
		.max_operands = INT_MAX,
		.wraps_command = true,
		.synopsis = "[OPTION...] [-p PID] [-- COMMAND...]",
		.summary = "run perf record with the options that suit BPF",
	},
	{ 0 },
};

static void print_usage(FILE *out)
{
	fputs("usage: bpflines COMMAND [ARGUMENT...]\n\n"
	      "Which line of a BPF program is hot? The answer from a perf.data file alone.\n\n",
	      out);
	for (const struct command *command = commands; command->name; command++)
		fprintf(out, "  %-10s %s\n", command->name, command->summary);
	fputs("\nSee 'bpflines COMMAND --help' and bpflines(1).\n", out);
}

static int dispatch(int argc, char **argv)
{
	if (!strcmp(argv[0], "--help") || !strcmp(argv[0], "-h") || !strcmp(argv[0], "help")) {
		print_usage(stdout);
		return EXIT_SUCCESS;
	}
	if (!strcmp(argv[0], "--version")) {
		puts("bpflines " BPFLINES_VERSION);
		return EXIT_SUCCESS;
	}
	for (const struct command *command = commands; command->name; command++) {
		struct options options;
		int status;

		if (strcmp(argv[0], command->name) != 0)
			continue;
		options_parse(&options, command, argc, argv);
		status = command->run(&options);
		options_free(&options);
		return status;
	}
	return usage_error("unknown command '%s'", argv[0]);
}

int main(int argc, char **argv)
{
	int status;

	if (argc < 2) {
		print_usage(stderr);
		return EXIT_USAGE;
	}
	/* Output is UTF-8 wherever it goes. The library words libbpf's failures itself. */
	setlocale(LC_CTYPE, "C.UTF-8");
	libbpf_set_print(NULL);

	status = dispatch(argc - 1, argv + 1);
	if (fflush(stdout) || ferror(stdout))
		return fail("cannot write the output: %m");
	return status;
}
