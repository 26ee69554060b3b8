/* bpflines record: becomes perf record, so signals and the exit status are perf's own. */
#include "cli.h"
#include "output.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

static const char *const perf_record[] = {
	"perf",
	"record",
	/* Programs run for any task and in interrupts, and a kernel thread reports unloads. */
	"--all-cpus",
	/* The callers of subprograms and helpers. User stacks would only make the file larger. */
	"-g",
	"--kernel-callchains",
	/* Else perf copies each binary that ran to ~/.debug, which lines do not need. */
	"--no-buildid-cache",
};

#define NR_FIXED (sizeof(perf_record) / sizeof(perf_record[0]))
#define MAX_PASSED_ON 3

static const char **pass_on(const char **next, const char *option, const char *value)
{
	if (value) {
		*next++ = option;
		*next++ = value;
	}
	return next;
}

int run_record(const struct options *options)
{
	size_t count = NR_FIXED + 2 * MAX_PASSED_ON + 1 + options->nr_operands + 1;
	const char **argv, **next;
	int error;

	if (options->output && !strcmp(options->output, "-"))
		return usage_error("perf stores no programs in pipe mode; give -o a file");
	argv = need(calloc(count, sizeof(*argv)));
	next = mempcpy(argv, perf_record, sizeof(perf_record));
	next = pass_on(next, "--output", options->output ?: "perf.data");
	next = pass_on(next, "--event", options->event);
	next = pass_on(next, "--freq", options->frequency);
	*next++ = "--";
	memcpy(next, options->operands, options->nr_operands * sizeof(*argv));

	if (geteuid())
		note("without root, perf may be refused, or not be shown the programs' addresses");
	execvp(perf_record[0], (char *const *)argv);
	error = errno;
	free(argv);
	fail("cannot run perf (Debian's package is linux-perf): %s", strerror(error));
	return error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}
