#include "cli/call.h"
#include "cli/cli.h"
#include "daemon/command.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>

static int link_main(int argc, char **argv)
{
	const char *name;
	json_t *reply;
	bool up;

	if (cli_parse_options(argc, argv, &name, NULL) || argc - optind != 2)
		return cli_usage();
	up = !strcmp(argv[optind], "up");
	if (!up && strcmp(argv[optind], "down") != 0)
		return cli_usage();

	reply = cli_call(name,
			 json_pack("{s:s, s:b, s:o}", "command", "link", "up", up, "node",
				   json_text(argv[optind + 1])),
			 NULL);
	json_decref(reply);
	return reply ? EXIT_SUCCESS : EXIT_FAILURE;
}

static const struct subcommand link_subcommand = {
	.name = "link",
	.usage = "down|up [--fabric NAME] NODE[:PORT]",
	.summary = "Pull a cable, or put it back",
	.help = "NODE is a host name, a node description, 'HOST ADAPTER', a GUID or lid:N.\n"
		"Without a port, it means every cable of the host or node.\n",
	.main = link_main,
};
SUBCOMMAND(link_subcommand);
