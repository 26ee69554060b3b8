#include "cli/call.h"
#include "cli/cli.h"
#include "cli/json.h"
#include "cli/status_fabric.h"
#include "net/fabric.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void print_host(const json_t *host)
{
	const json_t *adapter, *port;
	size_t i, j;

	json_array_foreach(json_object_get(host, "adapters"), i, adapter) {
		json_array_foreach(json_object_get(adapter, "ports"), j, port) {
			printf("%-16s %-15s %s:%-3lld ", text_of(host, "name").text,
			       text_of(port, "address").text, text_of(adapter, "name").text,
			       number_of(port, "port"));
			if (fabric()->options.roce)
				printf("%-9s", text_of(port, "interface").text);
			else
				printf("%5lld", number_of(port, "lid"));
			printf("  %-12s %lldx %s\n", text_of(port, "state").text,
			       number_of(port, "width"), text_of(port, "speed").text);
		}
	}
}

static void print_link(const json_t *link)
{
	const json_t *from = json_object_get(link, "from"), *to = json_object_get(link, "to");

	printf("  \"%s\" port %lld - \"%s\" port %lld: %s\n", text_of(from, "node").text,
	       number_of(from, "port"), text_of(to, "node").text, number_of(to, "port"),
	       text_of(link, "state").text);
}

/* A large fabric has tens of thousands, of which only those that are down are news. */
static void print_links(const json_t *links)
{
	const json_t *link;
	size_t i, down = 0;

	json_array_foreach(links, i, link) {
		if (strcmp(text_of(link, "state").text, "Down") != 0)
			continue;
		if (!down++)
			puts("\nLinks that are down:");
		print_link(link);
	}
}

static const char *maker_of(const json_t *queue)
{
	return json_is_true(json_object_get(queue, "devx")) ? ", made by DevX" : "";
}

static void print_mr(const json_t *mr)
{
	printf("  mr %#llx on %s: %lld bytes at %#llx, ", number_of(mr, "lkey"),
	       text_of(mr, "device").text, number_of(mr, "length"), number_of(mr, "address"));
	if (json_is_string(json_object_get(mr, "unpinned")))
		printf("%lld pinned (%s)\n", number_of(mr, "pinned"), text_of(mr, "unpinned").text);
	else
		puts(number_of(mr, "pinned") ? "all pinned" : "being pinned");
}

static void print_process(const json_t *process)
{
	const json_t *queue;
	size_t i;

	printf("\n%s pid %lld: %s\n", text_of(process, "host").text, number_of(process, "pid"),
	       text_of(process, "name").text);
	json_array_foreach(json_object_get(process, "qps"), i, queue) {
		printf("  qp %#llx on %s: %s, %s", number_of(queue, "qpn"),
		       text_of(queue, "device").text, text_of(queue, "type").text,
		       text_of(queue, "state").text);
		fputs(maker_of(queue), stdout);
		if (number_of(queue, "dest_qpn") && fabric()->options.roce)
			printf(", to qp %#llx at %s, from GID index %lld",
			       number_of(queue, "dest_qpn"), text_of(queue, "dest_gid").text,
			       number_of(queue, "sgid_index"));
		else if (number_of(queue, "dest_qpn"))
			printf(", to qp %#llx at LID %lld", number_of(queue, "dest_qpn"),
			       number_of(queue, "dest_lid"));
		putchar('\n');
	}
	json_array_foreach(json_object_get(process, "cqs"), i, queue)
		printf("  cq %#llx on %s: %lld entries%s%s\n", number_of(queue, "cqn"),
		       text_of(queue, "device").text, number_of(queue, "size"), maker_of(queue),
		       json_is_true(json_object_get(queue, "overrun")) ? ", overrun" : "");
	json_array_foreach(json_object_get(process, "mrs"), i, queue)
		print_mr(queue);
}

static void print_cm_ids(const json_t *ids)
{
	const json_t *id;
	size_t i;

	json_array_foreach(ids, i, id) {
		if (!i)
			puts("\nrdma_cm ids:");
		printf("  %s pid %lld: %s, %s %s port %lld", text_of(id, "host").text,
		       number_of(id, "pid"), text_of(id, "state").text,
		       text_of(id, "port_space").text, text_of(id, "address").text,
		       number_of(id, "port"));
		if (number_of(id, "peer_port"))
			printf(", to %s port %lld", text_of(id, "peer_address").text,
			       number_of(id, "peer_port"));
		putchar('\n');
	}
}

static void print_count(const json_t *status, const char *one, const char *many, const char *end)
{
	size_t count = json_array_size(json_object_get(status, many));

	printf("%zu %s%s", count, count == 1 ? one : many, end);
}

static void print_status(const json_t *status)
{
	const json_t *item;
	size_t i;

	printf("Fabric %s (pid %lld): ", text_of(status, "fabric").text, number_of(status, "pid"));
	print_count(status, "host", "hosts", ", ");
	print_count(status, "switch", "switches", ", ");
	print_count(status, "link", "links", ", ");
	print_count(status, "process", "processes", "\n\n");

	printf("%-16s %-15s %-10s %5s  %-12s %s\n", "HOST", "ADDRESS", "PORT",
	       fabric()->options.roce ? "INTERFACE" : "LID", "STATE", "RATE");
	json_array_foreach(json_object_get(status, "hosts"), i, item)
		print_host(item);
	print_links(json_object_get(status, "links"));
	json_array_foreach(json_object_get(status, "processes"), i, item)
		print_process(item);
	print_cm_ids(json_object_get(status, "cm_ids"));
}

static int status_main(int argc, char **argv)
{
	const char *fabric;
	bool json = false;
	json_t *reply;

	if (cli_parse_options(argc, argv, &fabric, &json) || optind != argc)
		return cli_usage();
	reply = cli_view(fabric) ? NULL :
				   cli_call(fabric, json_pack("{s:s}", "command", "status"), NULL);
	if (!reply)
		return EXIT_FAILURE;
	status_add_fabric(reply);
	if (json)
		return cli_print_json(reply);
	print_status(reply);
	json_decref(reply);
	return EXIT_SUCCESS;
}

static const struct subcommand status_subcommand = {
	.name = "status",
	.usage = "[--fabric NAME] [--json]",
	.summary = "Show hosts, ports, links, processes, and their QPs, CQs and regions",
	.main = status_main,
};
SUBCOMMAND(status_subcommand);
