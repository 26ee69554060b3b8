#include "cli/status_fabric.h"

#include "cli/json.h"
#include "daemon/command.h"
#include "net/eth/gid_table.h"

#include <arpa/inet.h>

static json_t *port_json(const struct port *port)
{
	const struct netdev *netdev = netdev_of_port(port);
	const struct ip_prefix *ipv4 = netdev_address(netdev, AF_INET);

	return json_pack("{s:i, s:o, s:i, s:s, s:s, s:i, s:s, s:s, s:s, s:s?}", "port", port->num,
			 "guid", json_guid(port->guid), "lid", port->lid, "state",
			 port_state_name(port->state), "physical_state",
			 port_phys_state_name(port_phys_state(port)), "width", port->width, "speed",
			 link_speed_name(port->speed), "link_layer",
			 port_is_ethernet(port) ? "Ethernet" : "InfiniBand", "interface",
			 netdev->name, "address", ipv4 ? ip_name(&ipv4->ip).text : NULL);
}

static json_t *adapter_json(const struct node *adapter)
{
	json_t *ports = json_array();

	for_each_port(port, adapter)
		json_array_append_new(ports, port_json(port));
	return json_pack("{s:s, s:o, s:o, s:o}", "name", adapter->name, "guid",
			 json_guid(adapter->guid), "description", json_text(adapter->description),
			 "ports", ports);
}

static json_t *hosts_json(void)
{
	json_t *hosts = json_array();

	for (u32 id = 0; id < fabric()->num_hosts; id++) {
		const struct host *host = host_at(id);
		struct in_addr address = { htonl(host_address(id)) };
		json_t *adapters = json_array();

		for (u32 i = 0; i < host->num_adapters; i++)
			json_array_append_new(adapters, adapter_json(host_adapter(host, i)));
		json_array_append_new(hosts,
				      json_pack("{s:s, s:s, s:o}", "name", host->name, "address",
						inet_ntoa(address), "adapters", adapters));
	}
	return hosts;
}

static json_t *switches_json(void)
{
	json_t *switches = json_array();

	for_each_node(node)
		if (node->type == NODE_SWITCH)
			json_array_append_new(switches,
					      json_pack("{s:o, s:o, s:i, s:i}", "description",
							json_text(node->description), "guid",
							json_guid(node->guid), "lid",
							node_port(node, 0)->lid, "ports",
							node->num_ports));
	return switches;
}

static json_t *link_end_json(const struct port *port)
{
	const struct node *node = port_node(port);

	return json_pack("{s:o, s:o, s:i}", "node", json_text(node->description), "guid",
			 json_guid(node->guid), "port", port->num);
}

static json_t *links_json(void)
{
	json_t *links = json_array();

	for (u32 id = 1; id < fabric()->num_ports; id++) {
		const struct port *port = port_at(id);

		/* Each cable at its lower end. A loopback plug has only one. */
		if (port->peer >= id)
			json_array_append_new(
				links, json_pack("{s:o, s:o, s:s}", "from", link_end_json(port),
						 "to", link_end_json(port_at(port->peer)), "state",
						 port_state_name(port->state)));
	}
	return links;
}

void status_add_fabric(json_t *status)
{
	json_object_set_new(status, "hosts", hosts_json());
	json_object_set_new(status, "switches", switches_json());
	json_object_set_new(status, "links", links_json());
}
