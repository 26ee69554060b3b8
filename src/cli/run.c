/*
 * `ibweave run`. On a shared fabric it becomes the command, so that every signal, SIGSTOP and
 * SIGKILL included, reaches the program itself. A private fabric has to be stopped afterwards, so
 * there it stays on as the parent.
 */
#include "cli/cli.h"
#include "cli/environment.h"
#include "cli/launch.h"
#include "cli/shape.h"
#include "daemon/daemon.h"
#include "proto/paths.h"
#include "proto/sim_host.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/wait.h>
#include <unistd.h>

/* Above the descriptors that scripts redirect by number. */
#define LEASE_FD_FLOOR 200

struct run {
	const char *fabric;
	const char *host;
	struct shape shape;
	char **command;
	pid_t daemon; /* of a private fabric */
};

static int parse(struct run *run, int argc, char **argv)
{
	static const struct option options[] = {
		{ "host", required_argument, NULL, 'H' },
		{ "fabric", required_argument, NULL, 'f' },
		SHAPE_OPTIONS,
		{},
	};
	int option;

	shape_init(&run->shape);
	while ((option = getopt_long(argc, argv, "+", options, NULL)) != -1) {
		if (option == 'H')
			run->host = optarg;
		else if (option == 'f')
			run->fabric = optarg;
		else if (shape_parse(&run->shape, option, optarg))
			return -EINVAL;
	}
	if (run->fabric && run->shape.given) {
		log_error(
			"a shape starts a private fabric, which has no name; to name one, use `ibweave up`");
		return -EINVAL;
	}
	run->command = argv + optind;
	return optind < argc ? 0 : -EINVAL;
}

static void choose_fabric(struct run *run)
{
	static char name[FABRIC_NAME_MAX + 1];
	u32 salt = 0;

	if (run->host)
		unsetenv(ENV_SIM_HOST);
	if (run->shape.given) {
		(void)!getrandom(&salt, sizeof(salt), GRND_NONBLOCK);
		snprintf(name, sizeof(name), "run-%d-%06x", getpid(), salt & 0xffffff);
		run->fabric = name;
		run->shape.options.is_private = true;
		return;
	}
	run->fabric = cli_fabric(run->fabric);
	if (!run->host && getenv(ENV_FABRIC) && !strcmp(run->fabric, cli_fabric(NULL)))
		run->host = getenv(ENV_HOST);
}

/* Of the shared fabrics, only the default one starts by itself. */
static int start_if_needed(struct run *run)
{
	int result;

	if (!run->shape.given && strcmp(run->fabric, DEFAULT_FABRIC) != 0)
		return 0;
	result = cli_connect(run->fabric);
	if (result >= 0)
		return close(result);
	if (result == -ECONNREFUSED)
		result = shape_start(&run->shape, run->fabric, false);
	if (result > 0 && run->shape.given)
		run->daemon = result;
	return min(result, 0);
}

/* Where an adapter stands in for a switch, it takes its place in SIM_HOST, to say so only once. */
static int follow_sim_host(struct run *run)
{
	static struct sim_host attached;
	char folder[FABRIC_PATH_BYTES];
	int result = fabric_path(folder, run->fabric, "") ? 0 : sim_host_resolve(folder, &attached);

	if (result <= 0)
		return result;
	run->host = attached.host;
	return *attached.stand_in && setenv(ENV_SIM_HOST, attached.stand_in, 1) ? -errno : 0;
}

static int join(struct run *run)
{
	json_t *request = json_pack("{s:s, s:s*}", "command", "join", "host", run->host);
	int lease, err;
	json_t *reply = cli_call(run->fabric, request, &lease);

	if (!reply)
		return -EIO;
	if (fcntl(lease, F_DUPFD, LEASE_FD_FLOOR) < 0)
		fcntl(lease, F_SETFD, 0);
	err = environment_enter(run->fabric, json_string_value(json_object_get(reply, "host")));
	json_decref(reply);
	return err;
}

static void stop_private_fabric(const struct run *run)
{
	if (run->daemon) {
		kill(run->daemon, SIGTERM);
		kill(run->daemon, SIGCONT);
		waitpid(run->daemon, NULL, 0);
	}
	fabric_remove_files(run->fabric, true);
}

static int run_main(int argc, char **argv)
{
	int status = W_EXITCODE(EXIT_RUN_FAILED, 0);
	struct run run = {};
	int lock, err;

	if (parse(&run, argc, argv)) {
		cli_usage();
		return EXIT_RUN_FAILED;
	}
	choose_fabric(&run);
	lock = shape_lock(run.fabric);
	if (lock < 0)
		return EXIT_RUN_FAILED;
	err = start_if_needed(&run) ?: follow_sim_host(&run) ?: join(&run);
	close(lock);

	if (!err && !run.shape.given)
		launch_exec(run.command);
	if (!err)
		status = launch_and_wait(run.command, -1, NULL);
	if (run.shape.given)
		stop_private_fabric(&run);
	launch_exit_like(status);
}

static const struct subcommand run_subcommand = {
	.name = "run",
	.usage = "[--host HOST] [--fabric NAME | SHAPE...] [--] COMMAND...",
	.summary = "Run a command on a host of a fabric",
	.help = "With no SHAPE it joins the fabric that --fabric or $IBWEAVE_FABRIC names, else\n"
		"`default`, which starts when needed and stops with its last user. With a SHAPE it\n"
		"starts a private fabric for this command alone.\n\n" SHAPE_HELP,
	.main = run_main,
};
SUBCOMMAND(run_subcommand);
