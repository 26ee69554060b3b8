/* `ibweave down`. Where it can it goes by a signal, which stops a daemon of any version. */
#include "base/sys.h"
#include "cli/call.h"
#include "cli/cli.h"
#include "cli/shape.h"
#include "daemon/files.h"
#include "ipc/paths.h"
#include "ipc/socket.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define ANSWER_SECONDS 10

static int stop_by_signal(pid_t pid)
{
	struct pollfd ended = { sys_call(pidfd_open, pid, 0), POLLIN, 0 };

	if (kill(pid, SIGTERM) || kill(pid, SIGCONT))
		return errno == ESRCH ? 0 : -errno;
	while (ended.fd >= 0 && poll(&ended, 1, -1) < 0 && errno == EINTR)
		;
	return 0;
}

static void on_no_answer(int number)
{
	static const char text[] = "ibweave: the fabric is in another PID namespace and does not "
				   "answer; run `ibweave down` there\n";

	(void)!write(STDERR_FILENO, text, sizeof(text) - 1);
	_exit(EXIT_FAILURE);
}

/* No signal leaves a PID namespace, so this cannot wake a daemon that has been stopped. */
static int stop_by_request(const char *name)
{
	struct pollfd ended = {};
	json_t *reply = NULL;

	signal(SIGALRM, on_no_answer);
	alarm(ANSWER_SECONDS);
	ended.fd = cli_connect(name);
	if (ended.fd >= 0)
		reply = cli_call(name, json_pack("{s:s}", "command", "stop"), NULL);
	alarm(0);
	if (!reply) {
		log_error("fabric '%s' is in another PID namespace; run `ibweave down` there",
			  name);
		return EXIT_FAILURE;
	}
	json_decref(reply);
	while (poll(&ended, 1, -1) < 0 && errno == EINTR)
		;
	return EXIT_SUCCESS;
}

static int not_up(const char *name)
{
	log_error("fabric '%s' is not up", name);
	return EXIT_FAILURE;
}

static int down_main(int argc, char **argv)
{
	char folder[FABRIC_PATH_BYTES];
	const char *name;
	int result;

	if (cli_parse_options(argc, argv, &name, NULL) || optind != argc)
		return cli_usage();
	if (cli_check_fabric(name))
		return EXIT_FAILURE;
	if (!cli_fabric_has_existed(name))
		return not_up(name);
	if (shape_lock(name) < 0)
		return EXIT_FAILURE;

	result = fabric_path(folder, name, "") ?: daemon_pid(folder);
	if (!result)
		return stop_by_request(name);
	if (result > 0)
		result = stop_by_signal(result);
	if (result == -ECONNREFUSED) {
		/* A daemon that was killed has left its folder behind. */
		fabric_remove_stale_folder(name);
		return not_up(name);
	}
	if (result)
		log_error("cannot stop fabric '%s': %s", name, strerror(-result));
	return result ? EXIT_FAILURE : EXIT_SUCCESS;
}

static const struct subcommand down = {
	.name = "down",
	.usage = "[--fabric NAME]",
	.summary = "Stop a fabric",
	.main = down_main,
};
SUBCOMMAND(down);
