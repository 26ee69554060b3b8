/* `ibweave rsh`: what mpirun and other launchers call in place of ssh. */
#include "cli/call.h"
#include "cli/cli.h"
#include "net/netdev.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* ssh's status for a failure of its own. */
#define EXIT_SSH_FAILURE 255

/* ssh's options that a launcher may pass. Only -n means anything here. */
#define SSH_OPTIONS "+46ACKTXYaknqtvxF:c:e:i:l:o:p:"

static bool read_options(int argc, char **argv, bool *no_input)
{
	int option;

	while ((option = getopt(argc, argv, SSH_OPTIONS)) != -1) {
		if (option == '?')
			return false;
		*no_input |= option == 'n';
	}
	return true;
}

/* Takes [USER@]HOST, where HOST is a name or an IPv4 address. Returns NULL once it has said why. */
static const char *host_name(const char *destination)
{
	const char *name = strrchr(destination, '@') ? strrchr(destination, '@') + 1 : destination;
	const struct netdev *netdev;
	struct in_addr address;
	struct in6_addr ip;

	if (inet_pton(AF_INET, name, &address) != 1)
		return name;
	if (cli_view(cli_fabric(NULL)))
		return NULL;
	ip = ip_from_v4(address);
	netdev = netdev_with_address(&ip);
	if (netdev)
		return host_at(netdev->host)->name;
	log_error("no host of the fabric has the address %s", name);
	return NULL;
}

/* As with ssh, the words become one line for a shell: launchers quote them for that. */
static char *join(char **words)
{
	size_t size;
	char *line = NULL;
	FILE *stream = open_memstream(&line, &size);

	if (!stream)
		return NULL;
	for (char **word = words; *word; word++)
		fprintf(stream, "%s%s", word == words ? "" : " ", *word);
	fclose(stream);
	return line;
}

static int rsh_main(int argc, char **argv)
{
	const char *destination, *host;
	bool no_input = false;
	char *line;

	if (!read_options(argc, argv, &no_input) || optind == argc)
		return cli_usage();
	destination = argv[optind++];
	if (!read_options(argc, argv, &no_input) || optind == argc)
		return cli_usage();
	host = host_name(destination);
	if (!host)
		return EXIT_SSH_FAILURE;

	line = join(argv + optind);
	if (line && (!no_input || freopen("/dev/null", "r", stdin)))
		execl("/proc/self/exe", "ibweave", "run", "--host", host, "--", "/bin/sh", "-c",
		      line, NULL);
	log_error("cannot run the command: %s", strerror(errno));
	free(line);
	return EXIT_SSH_FAILURE;
}

static const struct subcommand rsh = {
	.name = "rsh",
	.usage = "[-n] HOST COMMAND...",
	.summary = "Run a shell command on a host: an ssh stand-in for mpirun",
	.help = "  -n    give the command no input\n"
		"\n"
		"ssh's other common options, and a USER@ before the host, are ignored.\n"
		"`ibweave-rsh` is the same command in one word.\n",
	.takes_command = true,
	.main = rsh_main,
};
SUBCOMMAND(rsh);
