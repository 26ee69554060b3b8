#include "cli/cli.h"

#include "ipc/paths.h"
#include "topology/text.h"

#include <getopt.h>
#include <inttypes.h>
#include <stdlib.h>

const char *cli_fabric(const char *option)
{
	const char *inherited = getenv(ENV_FABRIC);

	if (option)
		return option;
	return inherited && *inherited ? inherited : DEFAULT_FABRIC;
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
