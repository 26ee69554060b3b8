#include "cli/shape.h"

#include "cli/call.h"
#include "cli/cli.h"
#include "cli/netdev.h"
#include "daemon/daemon.h"
#include "daemon/files.h"
#include "ipc/paths.h"
#include "net/eth/interface.h"
#include "netdev/interfaces.h"
#include "topology/topology.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define DEFAULT_HOSTS 2

void shape_init(struct shape *shape)
{
	*shape = (struct shape){ .options = { .memlock = UINT64_MAX, .builtin_sm = true } };
}

static int parse_fat_tree(struct shape *shape, const char *text)
{
	const char *comma = strchr(text, ',');
	char *radix;

	if (!comma) {
		log_error("--fat-tree takes RADIX,LEVELS, such as 36,2, not '%s'", text);
		return -EINVAL;
	}
	radix = strndupa(text, comma - text);
	return cli_number("--fat-tree's radix", radix, 2, TOPOLOGY_MAX_PORTS, &shape->radix) ?:
		       cli_number("--fat-tree's levels", comma + 1, 1, TOPOLOGY_MAX_LEVELS,
				  &shape->levels);
}

static int parse_bytes(const char *option, const char *text, u64 *bytes)
{
	static const char units[] = "KMGT";
	size_t length = strlen(text);
	const char *unit = length > 1 ? strchr(units, toupper((u8)text[length - 1])) : NULL;
	unsigned int shift = unit ? 10 * (unit - units + 1) : 0;
	char *number = strndupa(text, length - !!unit);

	if (!text_is_number(number, 0, INT64_MAX >> shift, bytes)) {
		log_error(
			"%s takes a whole number of bytes, such as 65536 or 64K (also M, G and T), not '%s'",
			option, text);
		return -EINVAL;
	}
	*bytes <<= shift;
	return 0;
}

static int parse_sm(struct shape *shape, const char *text)
{
	shape->options.builtin_sm = !strcmp(text, "builtin");
	if (shape->options.builtin_sm || !strcmp(text, "none"))
		return 0;
	log_error("--sm takes builtin or none, not '%s'", text);
	return -EINVAL;
}

static int parse_option(struct shape *shape, int option, const char *argument)
{
	switch (option) {
	case OPTION_HOSTS:
		return cli_number("--hosts", argument, 1, FABRIC_MAX_HOSTS, &shape->hosts);
	case OPTION_FAT_TREE:
		return parse_fat_tree(shape, argument);
	case OPTION_TOPOLOGY:
		shape->file = argument;
		return 0;
	case OPTION_ADAPTERS:
		return cli_number("--adapters", argument, 1, HOST_MAX_ADAPTERS, &shape->adapters);
	case OPTION_ROCE:
		shape->options.roce = true;
		return 0;
	case OPTION_MTU:
		return cli_number("--mtu", argument, ETH_LEAST_MTU, ETH_MOST_MTU, &shape->mtu);
	case OPTION_NETDEV:
		shape->options.netdev = true;
		return netdev_parse(argument);
	case OPTION_SM:
		shape->has_sm_option = true;
		return parse_sm(shape, argument);
	case OPTION_PRIVATE_PORTS:
		shape->options.private_ports = true;
		return 0;
	case OPTION_MEMLOCK:
		return parse_bytes("--memlock", argument, &shape->options.memlock);
	case OPTION_STRICT:
		shape->options.strict = true;
		return 0;
	case OPTION_SEED:
		return cli_number("--seed", argument, 0, UINT64_MAX, &shape->options.seed);
	default:
		return -ENOENT;
	}
}

int shape_parse(struct shape *shape, int option, const char *argument)
{
	int err = parse_option(shape, option, argument);

	if (err)
		return err;
	shape->given = true;
	if (!!shape->hosts + !!shape->radix + !!shape->file > 1) {
		log_error("give only one of --hosts, --fat-tree and --topology");
		return -EINVAL;
	}
	if (shape->options.netdev &&
	    (shape->hosts || shape->radix || shape->file || shape->adapters || shape->mtu ||
	     shape->has_sm_option || shape->options.private_ports)) {
		log_error(
			"--netdev makes this machine the only host, and goes with no other shape than --strict, --seed and --memlock");
		return -EINVAL;
	}
	if (shape->options.roce && shape->has_sm_option) {
		log_error("--sm is for InfiniBand: an Ethernet fabric has no subnet manager");
		return -EINVAL;
	}
	if (shape->file && shape->adapters) {
		log_error("--adapters is for generated hosts: a topology file lists its own");
		return -EINVAL;
	}
	return 0;
}

/* A relative path would change its meaning when the daemon or the command changes directory. */
static int pin_runtime_folder(void)
{
	const char *chosen = getenv(ENV_RUNTIME_DIR);
	char absolute[PATH_MAX];

	if (!chosen || !*chosen || *chosen == '/')
		return 0;
	return !realpath(chosen, absolute) || setenv(ENV_RUNTIME_DIR, absolute, 1) ? -errno : 0;
}

int shape_lock(const char *name)
{
	char runtime[FABRIC_PATH_BYTES];
	int err = runtime_path(runtime);

	if (!err && mkdir(runtime, 0700) && errno != EEXIST)
		err = -errno;
	if (cli_check_fabric(name))
		return -EINVAL;
	err = err ?: pin_runtime_folder();
	if (err)
		log_error("cannot make the runtime folder %s: %s", runtime, strerror(-err));
	return err ?: fabric_claim(name);
}

static int make_topology(const struct shape *shape, struct topology **topology)
{
	unsigned int adapters = shape->adapters ?: 1;

	if (shape->options.netdev)
		return topology_generate_hosts(topology, 1, netdev_names.count);
	if (shape->file)
		return topology_read(topology, shape->file);
	if (shape->radix)
		return topology_generate_fat_tree(topology, shape->radix, shape->levels, adapters);
	return topology_generate_hosts(topology, shape->hosts ?: DEFAULT_HOSTS, adapters);
}

int shape_start(const struct shape *shape, const char *name, bool persistent)
{
	struct daemon_config config = { name, NULL, shape->options, persistent };
	int result;

	if (shape->mtu && !shape->options.roce) {
		log_error("--mtu is for Ethernet interfaces: add --roce");
		return -EINVAL;
	}
	config.options.mtu = shape->mtu ?: ETH_DEFAULT_MTU;
	config.options.roce |= shape->options.netdev;
	config.options.hairpin = shape->options.netdev && getenv(ENV_HAIRPIN);
	config.options.builtin_sm &= !config.options.roce;
	result = make_topology(shape, &config.topology);
	if (result)
		return result;
	result = daemon_start(&config);
	topology_free(config.topology);
	return result;
}
