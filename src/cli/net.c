/* `ibweave net`: a host's interfaces and GID tables. */
#include "cli/call.h"
#include "cli/cli.h"
#include "cli/json.h"
#include "daemon/command.h"
#include "net/eth/gid_table.h"

#include <getopt.h>
#include <stdlib.h>

static json_t *gids_json(const struct netdev *netdev)
{
	static const char *const types[] = { "IB", "RoCE v1", "RoCE v2" };
	const struct port *port = port_at(netdev->port);
	json_t *gids = json_array();

	for (int i = 0; i < port->gid_table_len; i++) {
		struct gid_entry entry = port_gid_entry(port, i);

		if (entry.valid && entry.vlan == netdev->vlan &&
		    (entry.type != GID_TYPE_IB || entry.gid.guid))
			json_array_append_new(gids, json_pack("{s:i, s:s, s:s}", "index", i, "gid",
							      roce_gid_name(&entry.gid).text,
							      "type", types[entry.type]));
	}
	return gids;
}

static json_t *interface_json(const struct netdev *netdev)
{
	const struct port *port = port_at(netdev->port);
	json_t *addresses = json_array();

	for_each_netdev_address(address, netdev)
		json_array_append_new(addresses, json_sprintf("%s/%u", ip_name(&address->ip).text,
							      address->length));
	return json_pack("{s:s, s:s, s:i, s:i, s:s, s:i, s:i, s:o, s:o}", "name", netdev->name,
			 "device", port_node(port)->name, "port", port->num, "vlan", netdev->vlan,
			 "state",
			 netdev->is_down ? "down" :
			 netdev->carrier ? "up" :
					   "no-carrier",
			 "mtu", netdev->mtu, "active_mtu", ib_mtu_bytes(port->mtu), "addresses",
			 addresses, "gids", gids_json(netdev));
}

static void print_interface(const json_t *interface)
{
	const json_t *item;
	size_t i;

	printf("%s: %s port %lld, %s, MTU %lld, active MTU %lld\n", text_of(interface, "name").text,
	       text_of(interface, "device").text, number_of(interface, "port"),
	       text_of(interface, "state").text, number_of(interface, "mtu"),
	       number_of(interface, "active_mtu"));
	json_array_foreach(json_object_get(interface, "addresses"), i, item)
		printf("  address  %s\n", json_string_value(item));
	json_array_foreach(json_object_get(interface, "gids"), i, item)
		printf("  gid %-3lld  %-7s  %s\n", number_of(item, "index"),
		       text_of(item, "type").text, text_of(item, "gid").text);
}

static int show(const char *fabric, const char *host, bool as_json)
{
	json_t *interfaces = cli_call(
		fabric, json_pack("{s:s, s:o}", "command", "host", "host", json_text(host)), NULL);
	const json_t *interface;
	size_t i;

	json_decref(interfaces);
	if (!interfaces || cli_view(fabric))
		return EXIT_FAILURE;
	interfaces = json_array();
	for_each_netdev(netdev, host_find(host))
		json_array_append_new(interfaces, interface_json(netdev));
	if (as_json)
		return cli_print_json(interfaces);
	json_array_foreach(interfaces, i, interface)
		print_interface(interface);
	json_decref(interfaces);
	return EXIT_SUCCESS;
}

static bool is_one_of(const char *word, const char *a, const char *b)
{
	return word && (!strcmp(word, a) || !strcmp(word, b));
}

/* @words follow the host, and end in NULL. Returns NULL if they make no sense. */
static json_t *read_change(char **words)
{
	json_t *action, *request;
	const char *value = "";

	if (is_one_of(words[0], "addr", "vlan") && is_one_of(words[1], "add", "del") && words[2]) {
		action = json_sprintf("%s %s", words[0], words[1]);
		value = words[2];
		words += 3;
	} else if (!strcmp(words[0], "mtu") && words[1]) {
		action = json_string(words[0]);
		value = words[1];
		words += 2;
	} else if (is_one_of(words[0], "down", "up") || !strcmp(words[0], "failover")) {
		action = json_string(*words++);
	} else {
		return NULL;
	}
	request = json_pack("{s:s, s:o, s:o}", "command", "net", "action", action, "value",
			    json_text(value));
	if (!words[0])
		return request;
	if (strcmp(words[0], "dev") != 0 || !words[1] || words[2]) {
		json_decref(request);
		return NULL;
	}
	json_object_set_new(request, "interface", json_text(words[1]));
	return request;
}

static int net_main(int argc, char **argv)
{
	json_t *request, *reply;
	const char *fabric;
	bool as_json;

	if (cli_parse_options(argc, argv, &fabric, &as_json) || optind == argc)
		return cli_usage();
	if (optind == argc - 1)
		return show(fabric, argv[optind], as_json);

	request = as_json ? NULL : read_change(argv + optind + 1);
	if (!request)
		return cli_usage();
	json_object_set_new(request, "host", json_text(argv[optind]));
	reply = cli_call(fabric, request, NULL);
	json_decref(reply);
	return reply ? EXIT_SUCCESS : EXIT_FAILURE;
}

static const struct subcommand net = {
	.name = "net",
	.usage = "[--fabric NAME] [--json] HOST\n"
		 "[--fabric NAME] HOST addr add|del ADDRESS[/LENGTH] [dev INTERFACE]\n"
		 "[--fabric NAME] HOST vlan add|del ID [dev INTERFACE]\n"
		 "[--fabric NAME] HOST mtu BYTES [dev INTERFACE]\n"
		 "[--fabric NAME] HOST down|up|failover [dev INTERFACE]",
	.summary = "Show a host's interfaces and GIDs, or change them under --roce",
	.help = "INTERFACE is the host's first unless given. A VLAN's is named like roce0.100.\n"
		"\n"
		"down and up act as ifdown and ifup: the addresses go, and come back at the first\n"
		"GID indexes that nothing holds. failover sends the interface's rdma_cm ids\n"
		"RDMA_CM_EVENT_ADDR_CHANGE, as a bond's failover does.\n",
	.main = net_main,
};
SUBCOMMAND(net);
