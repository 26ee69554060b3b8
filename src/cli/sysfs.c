#include "cli/call.h"
#include "cli/cli.h"
#include "ipc/paths.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

static int print_folder(const char *fabric, const char *host)
{
	char folder[FABRIC_PATH_BYTES], absolute[PATH_MAX];

	if (fabric_path(folder, fabric, "") || !realpath(folder, absolute)) {
		log_error("cannot find %s: %m", folder);
		return EXIT_FAILURE;
	}
	printf("%s/hosts/%s/sys\n", absolute, host);
	return EXIT_SUCCESS;
}

static int sysfs_main(int argc, char **argv)
{
	const char *fabric;
	json_t *reply;
	int status;

	if (cli_parse_options(argc, argv, &fabric, NULL) || optind != argc - 1)
		return cli_usage();
	reply = cli_call(fabric, json_pack("{s:s, s:s}", "command", "sysfs", "host", argv[optind]),
			 NULL);
	if (!reply)
		return EXIT_FAILURE;
	status = print_folder(fabric, json_string_value(json_object_get(reply, "host")));
	json_decref(reply);
	return status;
}

static const struct subcommand sysfs = {
	.name = "sysfs",
	.usage = "[--fabric NAME] HOST",
	.summary = "Print the path of a folder that stands for a host's /sys",
	.help = "It is for programs that no preload reaches, and is kept current while the fabric is up:\n\n"
		"  prometheus-node-exporter --path.sysfs=\"$(ibweave sysfs host1)\"\n",
	.main = sysfs_main,
};
SUBCOMMAND(sysfs);
