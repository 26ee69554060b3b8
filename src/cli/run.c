/*
 * `ibweave run`. Where it can it becomes the command, so that every signal, SIGSTOP and SIGKILL
 * included, reaches the program itself. To stop a private fabric afterwards, or to tell of
 * failures, it stays on as the parent.
 */
#include "cli/cli.h"
#include "cli/fault.h"
#include "cli/follow.h"
#include "cli/launch.h"
#include "cli/session.h"

#include <stdlib.h>
#include <sys/wait.h>

struct run {
	struct session session;
	struct follow_options follow;
	json_t *faults;
	char **command;
};

static bool is_following(const struct run *run)
{
	return run->follow.explain || run->follow.fail_on_error || run->follow.require_traffic;
}

static int parse(struct run *run, int argc, char **argv)
{
	static const struct option options[] = {
		{ "host", required_argument, NULL, 'H' },
		{ "fabric", required_argument, NULL, 'f' },
		{ "explain", no_argument, NULL, 'x' },
		{ "fail-on-error", no_argument, NULL, 'e' },
		{ "allow", required_argument, NULL, 'A' },
		{ "require-traffic", no_argument, NULL, 'R' },
		{ "fault", required_argument, NULL, 'F' },
		{ "json", no_argument, NULL, 'j' },
		SHAPE_OPTIONS,
		{},
	};
	int option;

	shape_init(&run->session.shape);
	while ((option = getopt_long(argc, argv, "+", options, NULL)) != -1) {
		if (option == 'H')
			run->session.host = optarg;
		else if (option == 'f')
			run->session.fabric = optarg;
		else if (option == 'x')
			run->follow.explain = true;
		else if (option == 'e')
			run->follow.fail_on_error = true;
		else if (option == 'R')
			run->follow.require_traffic = true;
		else if (option == 'j')
			run->follow.json = true;
		else if (option == 'A' ? follow_allow(&run->follow, optarg) :
			 option == 'F' ? fault_collect(&run->faults, optarg) :
					 shape_parse(&run->session.shape, option, optarg))
			return -EINVAL;
	}
	if (run->follow.json && !is_following(run)) {
		log_error("--json goes with --explain, --fail-on-error or --require-traffic");
		return -EINVAL;
	}
	if (run->follow.allowed && !run->follow.fail_on_error) {
		log_error("--allow goes with --fail-on-error");
		return -EINVAL;
	}
	run->command = argv + optind;
	return optind < argc ? 0 : -EINVAL;
}

/* Returns a wait status. */
static int inject_faults(const struct run *run)
{
	if (run->faults && fault_inject_for_run(run->session.fabric, run->faults))
		return W_EXITCODE(EXIT_RUN_FAILED, 0);
	return 0;
}

/* The command's own failure says more than ours would. */
static int launch_and_follow(const struct run *run)
{
	int fd = follow_start(run->session.fabric, run->session.shape.given, run->follow), status;

	if (fd < 0)
		return W_EXITCODE(EXIT_RUN_FAILED, 0);
	status = inject_faults(run) ?: launch_and_wait(run->command, fd, follow_print);
	return follow_finish(fd) && !status ? W_EXITCODE(EXIT_FAILURE, 0) : status;
}

/* Returns a wait status, if it returns. */
static int launch(const struct run *run)
{
	int status;

	if (is_following(run))
		return launch_and_follow(run);
	status = inject_faults(run);
	if (status)
		return status;
	if (run->session.shape.given)
		return launch_and_wait(run->command, -1, NULL);
	launch_exec(run->command);
}

static int run_main(int argc, char **argv)
{
	struct run run = {};
	int status;

	if (parse(&run, argc, argv)) {
		cli_usage();
		return EXIT_RUN_FAILED;
	}
	if (session_enter(&run.session))
		return EXIT_RUN_FAILED;
	status = launch(&run);
	session_leave(&run.session);
	launch_exit_like(status);
}

static const struct subcommand run_subcommand = {
	.name = "run",
	.usage = "[--host HOST] [--fabric NAME | SHAPE...] [OPTION...] [--] COMMAND...",
	.summary = "Run a command on a host of a fabric",
	.help = "With no SHAPE it joins the fabric that --fabric or $IBWEAVE_FABRIC names, else\n"
		"`default`, which starts when needed and stops with its last user. With a SHAPE it\n"
		"starts a private fabric for this command alone.\n\n"
		"OPTION:\n"
		"  --fault 'KIND OPTION...' inject a fault while it runs: see `ibweave fault --help`\n"
		"  --explain                say on standard error why operations fail, as they do\n"
		"  --fail-on-error          exit with 1 if any did, and list leaked objects\n"
		"  --allow RULE[,RULE]      but let records of these rules pass\n"
		"  --require-traffic        exit with 1 if no data crossed the fabric\n"
		"  --json                   print those as one JSON object a line\n\n" SHAPE_HELP,
	.takes_command = true,
	.main = run_main,
};
SUBCOMMAND(run_subcommand);
