/* `ibweave capture`: its options, and how long it lasts. */
#include "debug/capture/capture.h"

#include "cli/call.h"
#include "cli/cli.h"
#include "cli/launch.h"
#include "cli/recorder.h"
#include "cli/session.h"
#include "daemon/command.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define KIND_NAMES "data (rc, uc, ud, xrc, dc) and mad (smp, sa, cm, perf)"

static const struct {
	const char *name;
	u32 bits;
} kinds[] = {
	{ "data", CAPTURE_ALL_DATA }, { "rc", BIT(CAPTURE_RC) },     { "uc", BIT(CAPTURE_UC) },
	{ "ud", BIT(CAPTURE_UD) },    { "xrc", BIT(CAPTURE_XRC) },   { "dc", BIT(CAPTURE_DC) },
	{ "mad", CAPTURE_ALL_MADS },  { "smp", BIT(CAPTURE_SMP) },   { "sa", BIT(CAPTURE_SA) },
	{ "cm", BIT(CAPTURE_CM) },    { "perf", BIT(CAPTURE_PERF) },
};

struct capture_command {
	struct session session;
	struct recorder_options recorder;
	char **command; /* may be empty */
};

static volatile sig_atomic_t interrupted;

static int add_kind(struct capture_command *capture, const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		if (!strcasecmp(name, kinds[i].name)) {
			capture->recorder.kinds |= kinds[i].bits;
			return 0;
		}
	}
	log_error("there is no kind '%s'; the kinds are " KIND_NAMES, name);
	return -EINVAL;
}

static int add_host(struct capture_command *capture, const char *name)
{
	return json_array_append_new(capture->recorder.hosts, json_text(name));
}

static int add_each(struct capture_command *capture, const char *list,
		    int (*add)(struct capture_command *capture, const char *item))
{
	char *rest = strdupa(list);
	int err = 0;

	while (!err && rest)
		err = add(capture, strsep(&rest, ","));
	return err;
}

static int parse_option(struct capture_command *capture, int option)
{
	switch (option) {
	case 'w':
		capture->recorder.path = optarg;
		return 0;
	case 'f':
		capture->session.fabric = optarg;
		return 0;
	case 'H':
		return add_each(capture, optarg, add_host);
	case 'k':
		return add_each(capture, optarg, add_kind);
	case 'c':
		return cli_number("-c", optarg, 1, UINT64_MAX, &capture->recorder.count);
	default:
		return shape_parse(&capture->session.shape, option, optarg);
	}
}

static int parse(struct capture_command *capture, int argc, char **argv)
{
	static const struct option options[] = {
		{ "write", required_argument, NULL, 'w' },
		{ "fabric", required_argument, NULL, 'f' },
		{ "host", required_argument, NULL, 'H' },
		{ "kind", required_argument, NULL, 'k' },
		{ "count", required_argument, NULL, 'c' },
		SHAPE_OPTIONS,
		{},
	};
	int option;

	shape_init(&capture->session.shape);
	while ((option = getopt_long(argc, argv, "+w:c:", options, NULL)) != -1)
		if (parse_option(capture, option))
			return -EINVAL;
	capture->command = argv + optind;
	capture->recorder.kinds = capture->recorder.kinds ?: CAPTURE_ALL_DATA | CAPTURE_ALL_MADS;

	if (!capture->recorder.path)
		log_error("name the file with -w");
	else if (!strcmp(capture->recorder.path, "-") && isatty(STDOUT_FILENO))
		log_error("a capture is not text: pipe it, as into `tshark -r -`");
	else if (capture->session.shape.given && !*capture->command)
		log_error("a shape starts a private fabric, which needs a command");
	else
		return 0;
	return -EINVAL;
}

static void on_interrupt(int number)
{
	interrupted = true;
}

static void record_until_interrupted(const char *fabric, int fd)
{
	struct pollfd tick = { fd, POLLIN, 0 };

	signal(SIGINT, on_interrupt);
	signal(SIGTERM, on_interrupt);
	signal(SIGHUP, on_interrupt);
	log_error("capturing on fabric '%s'", fabric);
	do
		poll(&tick, 1, -1);
	while (recorder_step(fd) && !interrupted);
}

/* Returns a wait status. */
static int record(struct capture_command *capture, int failed)
{
	const char *fabric = capture->session.fabric;
	int fd, status = 0;

	fd = cli_view(fabric) ?: recorder_start(fabric, &capture->recorder);
	if (fd < 0)
		return failed;
	if (*capture->command)
		status = launch_and_wait(capture->command, fd, recorder_step);
	else
		record_until_interrupted(fabric, fd);
	return recorder_finish() && !status ? failed : status;
}

static int capture_main(int argc, char **argv)
{
	struct capture_command capture = {
		.recorder = { .hosts = json_array(), .count = UINT64_MAX },
	};
	int failed, status;

	if (parse(&capture, argc, argv))
		return cli_usage();
	failed = *capture.command ? EXIT_RUN_FAILED : EXIT_FAILURE;
	if (session_enter(&capture.session))
		return failed;
	status = record(&capture, W_EXITCODE(failed, 0));
	session_leave(&capture.session);
	launch_exit_like(status);
}

static const struct subcommand capture_subcommand = {
	.name = "capture",
	.usage = "-w FILE [--fabric NAME | SHAPE...] [OPTION...] [-- COMMAND...]",
	.summary = "Write a fabric's packets to a file for Wireshark",
	.help = "It lasts until it is interrupted; or it runs COMMAND, as `ibweave run` would, and\n"
		"lasts until that ends.\n\n"
		"  -w, --write FILE         - is standard output, as for `wireshark -k -i -`\n"
		"  --host HOST,...          only packets from or to these hosts\n"
		"  --kind KIND,...          " KIND_NAMES "\n"
		"  -c, --count N            stop after N packets\n\n" SHAPE_HELP,
	.takes_command = true,
	.main = capture_main,
};
SUBCOMMAND(capture_subcommand);
