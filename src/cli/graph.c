/* `ibweave graph`: its options, and the load and the route that it marks. */
#include "cli/graph.h"

#include "cli/call.h"
#include "cli/cli.h"
#include "net/counters.h"
#include "net/eth/route.h"
#include "net/names.h"

#include <getopt.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define SHELL_NOT_FOUND 127

struct graph_request {
	const char *fabric, *from, *to;
	u64 seconds;
	bool svg, all_hosts;
};

/* The port that has the LID of NODE[:PORT]. Of a whole adapter, its first that is furthest up. */
static const struct port *find_end_port(const char *text)
{
	struct endpoint found;
	char why[512];

	if (endpoint_parse(text, &found, why, sizeof(why))) {
		log_error("%s", why);
		return NULL;
	}
	if (found.node->type == NODE_SWITCH) {
		found.port = node_port(found.node, 0);
	} else if (!found.port) {
		found.port = node_port(found.node, 1);
		for_each_port(port, found.node)
			if (port->state > found.port->state)
				found.port = port;
	}
	return found.port;
}

static int find_roce_route(const struct graph_options *options, struct route *route)
{
	if (port_node(options->from)->host == NO_HOST || port_node(options->to)->host == NO_HOST) {
		log_error("an Ethernet switch has no address, so a route joins two adapters");
		return -ENOENT;
	}
	eth_find_sample_route(route, options->from, options->to);
	return 0;
}

static int find_route(const struct graph_request *request, struct graph_options *options,
		      struct route *route)
{
	options->from = find_end_port(request->from);
	options->to = options->from ? find_end_port(request->to) : NULL;
	if (!options->to)
		return -ENOENT;
	options->route = route;
	if (port_is_ethernet(options->to))
		return find_roce_route(options, route);
	if (!options->to->lid) {
		log_error("%s has no LID yet, so no route leads there",
			  port_name(options->to).text);
		return -ENOENT;
	}
	route_find(route, options->from, options->to->lid, IB_PKEY_DEFAULT);
	return 0;
}

/* Turns earlier readings into what has been sent since. A counter may have been cleared. */
static void subtract_from_counters(u64 *sent)
{
	for (u32 id = 1; id < fabric()->num_ports; id++) {
		u64 now = counter_read(port_at(id), COUNTER_XMIT_BYTES);

		sent[id] = now >= sent[id] ? now - sent[id] : now;
	}
}

static int write_svg(const struct picture *picture)
{
	FILE *dot = popen("exec dot -Tsvg", "we");
	int status;

	if (!dot) {
		log_error("cannot start dot: %m");
		return -EIO;
	}
	signal(SIGPIPE, SIG_IGN);
	picture_write_dot(dot, picture);
	status = pclose(dot);
	if (WIFEXITED(status) && WEXITSTATUS(status) == SHELL_NOT_FOUND)
		log_error(
			"--svg needs Graphviz's dot; install graphviz, or leave --svg out for DOT");
	return status ? -EIO : 0;
}

static int draw(const struct graph_request *request, u64 *sent)
{
	char period[32] = "so far";
	struct graph_options options = { request->all_hosts, sent, .period = period };
	struct picture picture;
	struct route route;
	int err;

	if (request->seconds) {
		snprintf(period, sizeof(period), "in %u s", (unsigned int)request->seconds);
		subtract_from_counters(sent);
		sleep(request->seconds);
		if (cli_view(request->fabric))
			return -EIO;
	}
	subtract_from_counters(sent);
	if (request->from && find_route(request, &options, &route))
		return -ENOENT;

	err = picture_make(&picture, &options);
	if (!err && request->svg)
		err = write_svg(&picture);
	else if (!err)
		picture_write_dot(stdout, &picture);
	picture_free(&picture);
	return err;
}

static int parse_options(int argc, char **argv, struct graph_request *request)
{
	static const struct option options[] = {
		{ "fabric", required_argument, NULL, 'f' },
		{ "svg", no_argument, NULL, 's' },
		{ "from", required_argument, NULL, 'F' },
		{ "to", required_argument, NULL, 'T' },
		{ "interval", required_argument, NULL, 'i' },
		{ "all-hosts", no_argument, NULL, 'a' },
		{},
	};
	int option;

	while ((option = getopt_long(argc, argv, "", options, NULL)) != -1) {
		if (option == 'f')
			request->fabric = optarg;
		else if (option == 's')
			request->svg = true;
		else if (option == 'F')
			request->from = optarg;
		else if (option == 'T')
			request->to = optarg;
		else if (option == 'a')
			request->all_hosts = true;
		else if (option != 'i' ||
			 cli_number("--interval", optarg, 1, 3600, &request->seconds))
			return -EINVAL;
	}
	return optind == argc && !request->from == !request->to ? 0 : -EINVAL;
}

static int graph_main(int argc, char **argv)
{
	struct graph_request request = { .fabric = cli_fabric(NULL) };
	u64 *sent;
	int err;

	if (parse_options(argc, argv, &request))
		return cli_usage();
	if (cli_view(request.fabric))
		return EXIT_FAILURE;
	sent = calloc(fabric()->num_ports, sizeof(*sent));
	err = sent ? draw(&request, sent) : -ENOMEM;
	if (err == -ENOMEM)
		log_error("out of memory for the graph");
	free(sent);
	return err ? EXIT_FAILURE : EXIT_SUCCESS;
}

static const struct subcommand graph_subcommand = {
	.name = "graph",
	.usage =
		"[--fabric NAME] [--svg] [--from NODE --to NODE] [--interval SECONDS] [--all-hosts]",
	.summary = "Draw the fabric, with down links, load and a route",
	.help = "  --svg                  write SVG, through Graphviz, instead of DOT\n"
		"  --from NODE --to NODE  mark the route that the forwarding tables give\n"
		"  --interval SECONDS     show the load of the next seconds, not all so far\n"
		"  --all-hosts            draw each host, even in a large fabric\n",
	.main = graph_main,
};
SUBCOMMAND(graph_subcommand);
