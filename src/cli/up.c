#include "cli/call.h"
#include "cli/cli.h"
#include "cli/netdev.h"
#include "cli/shape.h"

#include <stdlib.h>
#include <unistd.h>

static int bring_up(const char *name, const struct shape *shape)
{
	int socket = cli_connect(name);
	json_t *reply;

	if (socket == -ECONNREFUSED)
		return shape_start(shape, name, true) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
	if (socket < 0)
		return EXIT_FAILURE;
	close(socket);

	if (shape->given) {
		log_error(
			"fabric '%s' is already up; stop it with `ibweave down`, or choose another --fabric",
			name);
		return EXIT_FAILURE;
	}
	/* It may have been started by `run`, and would then stop with its last user. */
	reply = cli_call(name, json_pack("{s:s}", "command", "keep"), NULL);
	json_decref(reply);
	return reply ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int up_main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "fabric", required_argument, NULL, 'f' },
		SHAPE_OPTIONS,
		{},
	};
	const char *name = NULL;
	struct shape shape;
	int option;

	shape_init(&shape);
	while ((option = getopt_long(argc, argv, "", options, NULL)) != -1) {
		if (option == 'f')
			name = optarg;
		else if (shape_parse(&shape, option, optarg))
			return cli_usage();
	}
	if (optind != argc)
		return cli_usage();
	name = !name && shape.options.netdev ? netdev_fabric_name() : cli_fabric_to_join(name);
	return shape_lock(name) < 0 ? EXIT_FAILURE : bring_up(name, &shape);
}

static const struct subcommand up = {
	.name = "up",
	.usage = "[--fabric NAME] [SHAPE...]",
	.summary = "Start a fabric that stays up",
	.help = SHAPE_HELP,
	.main = up_main,
};
SUBCOMMAND(up);
