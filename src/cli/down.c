#include "cli/cli.h"
#include "cli/shape.h"
#include "daemon/daemon.h"

#include <stdlib.h>
#include <unistd.h>

static int down_main(int argc, char **argv)
{
	const char *name;
	json_t *reply;
	int exited;
	char byte;

	if (cli_parse_options(argc, argv, &name, NULL) || optind != argc)
		return cli_usage();
	if (shape_lock(name) < 0)
		return EXIT_FAILURE;
	/* A daemon that was killed has left its folder behind. */
	if (cli_connect(name) == -ECONNREFUSED)
		fabric_remove_files(name, false);

	reply = cli_call(name, json_pack("{s:s}", "command", "down"), &exited);
	if (!reply)
		return EXIT_FAILURE;
	json_decref(reply);
	while (read(exited, &byte, 1) < 0 && errno == EINTR)
		;
	return EXIT_SUCCESS;
}

static const struct subcommand down = {
	.name = "down",
	.usage = "[--fabric NAME]",
	.summary = "Stop a fabric",
	.main = down_main,
};
SUBCOMMAND(down);
