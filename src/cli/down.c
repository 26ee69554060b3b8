/* `ibweave down`. It goes by a signal, so that it stops a daemon of any version. */
#include "base/sys.h"
#include "cli/call.h"
#include "cli/cli.h"
#include "cli/shape.h"
#include "daemon/daemon.h"
#include "ipc/paths.h"
#include "ipc/socket.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

static int stop(pid_t pid)
{
	struct pollfd ended = { sys_call(pidfd_open, pid, 0), POLLIN, 0 };

	if (kill(pid, SIGTERM) || kill(pid, SIGCONT))
		return errno == ESRCH ? 0 : -errno;
	while (ended.fd >= 0 && poll(&ended, 1, -1) < 0 && errno == EINTR)
		;
	return 0;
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
	if (result > 0)
		result = stop(result);
	if (result == -ECONNREFUSED) {
		/* A daemon that was killed has left its folder behind. */
		fabric_remove_files(name, false);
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
