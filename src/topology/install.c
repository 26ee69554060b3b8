/* From a topology to the fabric's records: adapters first, host by host, then the other nodes. */
#include "base/log.h"
#include "net/change.h"
#include "net/eth/interface.h"
#include "net/ib/ipoib.h"
#include "net/names.h"
#include "netdev/interfaces.h"
#include "topology/build.h"
#include "topology/hosts.h"
#include "topology/ibsim.h"

#include <stdlib.h>
#include <string.h>

static void install_node(struct node *node, const struct topology_node *from, u32 first_port)
{
	*node = (struct node){
		.guid = from->guid,
		.system_guid = from->system_guid,
		.vendor_id = from->vendor_id,
		.device_id = from->device_id,
		.type = from->type,
		.num_ports = from->num_ports,
		.host = NO_HOST,
		.enhanced_port0 = from->enhanced_port0,
	};
	memcpy(node->description, from->description, sizeof(node->description));
	node_init_ports(node, first_port);

	for (unsigned int num = 0; num <= node->num_ports; num++) {
		struct port *port = node_port(node, num);

		port->guid = from->ports[num].guid;
		port->lid = from->ports[num].lid;
		port->lmc = from->ports[num].lmc;
		port->max_width = from->ports[num].width;
		port->max_speed = from->ports[num].speed;
	}
}

/* @ids gives each of the topology's nodes its place in the fabric. */
static void install_cables(const struct topology_node *from, const u32 *ids)
{
	for_each_port(port, node_at(ids[from->index])) {
		const struct topology_port *end = &from->ports[port->num];

		if (end->peer)
			port->peer = node_at(ids[end->peer->index])->first_port + end->peer_num;
	}
}

static int install(const struct topology *t, const struct host_plan *plan, u32 *ids)
{
	u32 next_node = plan->num_adapters, ports = 0;

	for (u32 i = 0; i < plan->num_adapters; i++)
		ids[plan->adapters[i]->index] = i;
	for (u32 i = 0; i < t->num_nodes; i++) {
		if (t->nodes[i]->type != NODE_CA)
			ids[i] = next_node++;
		ports += t->nodes[i]->num_ports + 1;
	}
	if (fabric_alloc(plan->num_hosts, t->num_nodes, ports))
		return -ENOMEM;

	for (u32 i = 0, first_port = 1; i < t->num_nodes; i++) {
		install_node(node_at(ids[i]), t->nodes[i], first_port);
		first_port += t->nodes[i]->num_ports + 1;
	}
	for (u32 i = 0; i < t->num_nodes; i++)
		install_cables(t->nodes[i], ids);
	for (u32 i = 0; i < plan->num_hosts; i++) {
		*host_at(i) = plan->hosts[i];
		for (u32 n = 0; n < plan->hosts[i].num_adapters; n++)
			host_adapter(host_at(i), n)->host = i;
		host_name_adapters(host_at(i));
	}
	if (!fabric()->options.roce)
		netdevs_create(ipoib_set_up);
	else if (fabric()->options.netdev ? interfaces_install() :
					    eth_install(fabric()->options.mtu))
		return -ENOMEM;
	return names_find_repeats() ?: ibsim_install(t, ids);
}

int topology_install(const struct topology *t)
{
	u32 *ids = calloc(t->num_nodes, sizeof(*ids));
	struct host_plan plan;
	int err = host_plan_make(&plan, t);

	if (!err && !plan.num_hosts) {
		log_error("the topology has no adapter, so no program could run on it");
		err = -EINVAL;
	} else if (err || !ids || install(t, &plan, ids)) {
		err = topology_no_memory();
	}
	host_plan_free(&plan);
	free(ids);
	return err;
}
