/* bpflines record: becomes perf record, so signals and the exit status are perf's own. */
#include "cli.h"
#include "output.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

static const char *const fixed_options[] = {
	/* The callers of subprograms and helpers. User stacks would only make the file larger. */
	"-g",
	"--kernel-callchains",
	/* Else perf copies each binary that ran to ~/.debug, which lines do not need. */
	"--no-buildid-cache",
};

/* The words of perf's command line, beside those above and the command. */
#define MAX_OTHERS 16

static const char **pass_on(const char **next, const char *option, const char *value)
{
	if (value) {
		*next++ = option;
		*next++ = value;
	}
	return next;
}

static bool is_pid_list(const char *text)
{
	return text[0] && !text[strspn(text, "0123456789,")];
}

static int check_options(const struct options *options)
{
	if (!options->nr_operands && !options->pid)
		return usage_error("record needs -p PID or a command, such as -- sleep 10");
	if (options->pid && !is_pid_list(options->pid))
		return usage_error("-p takes process ids with commas between, not '%s'",
				   options->pid);
	if (options->output && !strcmp(options->output, "-"))
		return usage_error("perf stores no programs in pipe mode; give -o a file");
	return EXIT_SUCCESS;
}

int run_record(const struct options *options)
{
	size_t count = ARRAY_SIZE(fixed_options) + MAX_OTHERS + options->nr_operands;
	const char **argv, **next;
	char *switch_output = NULL;
	int error = check_options(options);

	if (error)
		return error;
	next = argv = need(calloc(count, sizeof(*argv)));
	*next++ = "perf";
	*next++ = "record";
	/* Programs run for any task and in interrupts, and a kernel thread reports unloads. */
	if (!options->pid)
		*next++ = "--all-cpus";
	next = pass_on(next, "--pid", options->pid);
	next = mempcpy(next, fixed_options, sizeof(fixed_options));
	next = pass_on(next, "--output", options->output ?: DEFAULT_RECORDING);
	next = pass_on(next, "--event", options->event);
	next = pass_on(next, "--freq", options->frequency);
	/* Its value is optional to perf, so the two must be one word. */
	if (options->switch_output)
		*next++ = switch_output = text_format("--switch-output=%s", options->switch_output);
	*next++ = "--";
	memcpy(next, options->operands, options->nr_operands * sizeof(*argv));

	if (geteuid())
		note("without root, perf may be refused, or not be shown the programs' addresses");
	execvp(argv[0], (char *const *)argv);
	error = errno;
	free(switch_output);
	free(argv);
	fail("cannot run perf (Debian's package is linux-perf): %s", strerror(error));
	return error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}
