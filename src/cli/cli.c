#include "cli/cli.h"

#include "cli/call.h"
#include "cli/netdev.h"
#include "ipc/paths.h"
#include "topology/text.h"

#include <getopt.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

const char *cli_fabric_to_join(const char *option)
{
	const char *inherited = getenv(ENV_FABRIC);

	if (option)
		return option;
	return inherited && *inherited ? inherited : DEFAULT_FABRIC;
}

const char *cli_fabric(const char *option)
{
	const char *name = cli_fabric_to_join(option);
	char path[FABRIC_PATH_BYTES];

	if (option || strcmp(name, DEFAULT_FABRIC) != 0 || cli_has_file(path, name, ""))
		return name;
	return netdev_find_fabric() ?: name;
}

int cli_parse_options(int argc, char **argv, const char **fabric, bool *json)
{
	const struct option options[] = {
		{ "fabric", required_argument, NULL, 'f' },
		{ json ? "json" : NULL, no_argument, NULL, 'j' },
		{},
	};
	int option;

	*fabric = cli_fabric(NULL);
	while ((option = getopt_long(argc, argv, "", options, NULL)) != -1) {
		if (option == 'f')
			*fabric = optarg;
		else if (option == 'j' && json)
			*json = true;
		else
			return -EINVAL;
	}
	return 0;
}

int cli_number(const char *option, const char *text, u64 low, u64 high, u64 *value)
{
	if (text_is_number(text, low, high, value))
		return 0;
	log_error("%s takes a number from %" PRIu64 " to %" PRIu64 ", not '%s'", option, low, high,
		  text);
	return -EINVAL;
}
