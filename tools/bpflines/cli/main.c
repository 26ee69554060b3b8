#include "cli.h"
#include "output.h"

#include <bpf/libbpf.h>
#include <limits.h>
#include <locale.h>
#include <string.h>

static const struct command commands[] = {
	{
		.name = "report",
		.run = run_report,
		.accepts = "jbpes",
		.min_operands = 1,
		.max_operands = 1,
		.synopsis = "[OPTION...] FILE",
		.summary = "count samples by source line, function or program",
	},
	{
		.name = "annotate",
		.run = run_annotate,
		.accepts = "pes",
		.min_operands = 1,
		.max_operands = 1,
		.synopsis = "[OPTION...] FILE",
		.summary = "print the source with percentages",
	},
	{
		.name = "folded",
		.run = run_folded,
		.accepts = "pesk",
		.min_operands = 1,
		.max_operands = 1,
		.synopsis = "[OPTION...] FILE",
		.summary = "print stacks with BPF lines, for flame graphs",
	},
	{
		.name = "addr2line",
		.run = run_addr2line,
		.accepts = "cs",
		.min_operands = 1,
		.max_operands = INT_MAX,
		.synopsis = "[OPTION...] FILE [ADDRESS...]",
		.summary = "look up addresses, SYMBOL+OFFSET, or a trace on standard input",
	},
	{
		.name = "list",
		.run = run_list,
		.accepts = "jlp",
		.max_operands = 1,
		.synopsis = "[OPTION...] [FILE]",
		.summary = "list the programs of a file, or of this kernel",
	},
	{
		.name = "snapshot",
		.run = run_snapshot,
		.accepts = "iPafo",
		.synopsis = "[--id N | --pinned PATH | --all | --from FILE] -o FILE",
		.summary = "save programs, with their lines, for use elsewhere or later",
	},
	{
		.name = "record",
		.run = run_record,
		.accepts = "oeF",
		.min_operands = 1,
		.max_operands = INT_MAX,
		.wraps_command = true,
		.synopsis = "[OPTION...] -- COMMAND...",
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
