#include "cli/call.h"
#include "cli/cli.h"

#include <stdlib.h>
#include <unistd.h>

static int address_main(int argc, char **argv)
{
	const char *fabric;
	json_t *reply;

	if (cli_parse_options(argc, argv, &fabric, NULL) || optind != argc - 1)
		return cli_usage();
	reply = cli_call(fabric, json_pack("{s:s, s:s}", "command", "host", "host", argv[optind]),
			 NULL);
	if (!reply)
		return EXIT_FAILURE;
	puts(json_string_value(json_object_get(reply, "address")));
	json_decref(reply);
	return EXIT_SUCCESS;
}

static const struct subcommand address = {
	.name = "address",
	.usage = "[--fabric NAME] HOST",
	.summary = "Print a host's IPv4 address",
	.main = address_main,
};
SUBCOMMAND(address);
