#include "topology/topology.h"

#include "cli/call.h"
#include "cli/cli.h"
#include "cli/json.h"
#include "topology/hosts.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>

static void print_count(u32 count, const char *one, const char *many, const char *after)
{
	printf("%u %s%s", count, count == 1 ? one : many, after);
}

static int print_summary(const struct topology *t, struct topology_counts counts)
{
	struct host_plan plan;
	int err = host_plan_make(&plan, t);

	if (!err) {
		print_count(counts.switches, "switch", "switches", ", ");
		if (counts.routers)
			print_count(counts.routers, "router", "routers", ", ");
		print_count(counts.adapters, "adapter", "adapters", " in ");
		print_count(plan.num_hosts, "host", "hosts", ", ");
		print_count(counts.links, "link", "links", "\n");
	}
	host_plan_free(&plan);
	return err ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int check(const char *path, bool json)
{
	struct topology_counts counts;
	struct topology *t;
	int status;

	if (topology_read(&t, path))
		return EXIT_FAILURE;
	counts = topology_count(t);
	if (!counts.adapters)
		log_error("%s: warning: with no adapter, no fabric can start from it", path);
	if (json)
		status = cli_print_json(json_pack("{s:i, s:i, s:i}", "switches", counts.switches,
						  "adapters", counts.adapters, "links",
						  counts.links));
	else
		status = print_summary(t, counts);
	topology_free(t);
	return status;
}

static int dump(const char *name)
{
	if (cli_view(name))
		return EXIT_FAILURE;
	topology_dump(stdout);
	return EXIT_SUCCESS;
}

static int topology_main(int argc, char **argv)
{
	const char *name;
	bool json = false;

	if (cli_parse_options(argc, argv, &name, &json))
		return cli_usage();
	if (argc - optind == 2 && !strcmp(argv[optind], "check"))
		return check(argv[optind + 1], json);
	if (argc - optind == 1 && !strcmp(argv[optind], "dump") && !json)
		return dump(name);
	return cli_usage();
}

static const struct subcommand topology_subcommand = {
	.name = "topology",
	.usage = "check [--json] FILE\ndump [--fabric NAME]",
	.summary = "Check a topology file, or write the live fabric as one",
	.help = "FILE is the output of ibnetdiscover or iblinkinfo, ibdiagnet's .lst or\n"
		".ibnetdiscover file, Slurm's topology.conf, or an ibsim net file;\n"
		"\"-\" is standard input.\n",
	.main = topology_main,
};
SUBCOMMAND(topology_subcommand);
