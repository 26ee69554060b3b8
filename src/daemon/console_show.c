/* The console's Dump and Route, laid out as ibsim's are, since scripts read them. */
#include "daemon/console.h"
#include "net/ib/forwarding.h"
#include "net/ib/route.h"
#include "topology/ibsim.h"

#include <inttypes.h>

#define LIDS_PER_ROW 16
/*
 * A reply is built in memory while the fabric waits, and tables grow with the square of its size.
 */
#define MAX_TABLE_ENTRIES (1U << 20)

static void dump_table(FILE *out, const struct node *node)
{
	for (unsigned int lid = 0; node->lft_top && lid <= node->lft_top; lid++) {
		unsigned int last = min(lid | (LIDS_PER_ROW - 1), node->lft_top);

		if (lid % LIDS_PER_ROW == 0)
			fprintf(out, "#\tForwarding table %u-%u:", lid, last);
		fprintf(out, " [%u]%X%s", lid, lft_get(node, lid), lid == last ? "\n" : "");
	}
}

static void dump_port(FILE *out, const struct port *port)
{
	const struct port *peer = port_at(port->peer);

	fprintf(out, "%" PRIx64 "\t[%u]\t", port->guid, port->num);
	if (!port->num)
		fputs("\"Sma Port\"[0]\t", out);
	else if (port->state != PORT_DOWN)
		fprintf(out, "\"%s\"[%u]\t", ibsim_id(port_node(peer)).text, peer->num);
	else
		fputs("\t\t", out);
	if (!port->num || port_node(port)->type != NODE_SWITCH)
		fprintf(out, " lid %u lmc %u smlid %u", port->lid, port->lmc, port->sm_lid);
	fprintf(out, " %2ux %s %s/%s\n", port->width, link_speed_name(port->speed),
		port->state == PORT_INIT ? "Init" : port_state_name(port->state),
		port_phys_state_name(port->phys_state));
}

static void dump_node(FILE *out, const struct node *node, bool with_table)
{
	static const char *const types[] = {
		[NODE_CA] = "Ca", [NODE_SWITCH] = "Switch", [NODE_ROUTER] = "Router"
	};

	fprintf(out, "\n%s %u \"%s\"\tnodeguid %" PRIx64 "\tsysimgguid %" PRIx64 "\n",
		types[node->type], node->num_ports, ibsim_id(node).text, node->guid,
		node->system_guid);
	if (node->type == NODE_SWITCH) {
		fprintf(out, "#\tlinearcap %u FDBtop %u\n", LFT_ENTRIES, node->lft_top);
		if (with_table)
			dump_table(out, node);
		dump_port(out, node_port(node, 0));
	}
	for_each_port(port, node)
		dump_port(out, port);
}

int console_dump(struct console_call *call)
{
	const struct node *only = call->targets[0].node;
	u64 entries = 0;

	for_each_node(node)
		if (!only)
			entries += node->lft_top;
	fputs("# Net status\n", call->out);
	if (entries > MAX_TABLE_ENTRIES)
		fputs("# The forwarding tables are too large to show together; Dump one switch.\n",
		      call->out);
	for_each_node(node)
		if (!only || node == only)
			dump_node(call->out, node, entries <= MAX_TABLE_ENTRIES);
	fprintf(call->out, "#  dumped %u nodes\n", only ? 1 : fabric()->num_nodes);
	return 0;
}

static const struct port *find_lid(struct console_call *call, u64 lid)
{
	for (u32 id = 1; lid <= IB_LID_UNICAST_MAX && id < fabric()->num_ports; id++)
		if (port_owns_lid(port_at(id), lid))
			return port_at(id);
	console_refuse(call, "no port has the LID %" PRIu64, lid);
	return NULL;
}

int console_route(struct console_call *call)
{
	const u64 *lids = call->command->numbers;
	const struct port *at = find_lid(call, lids[0]);
	struct route route;

	if (!at || !find_lid(call, lids[1]))
		return -ENOENT;
	route_find(&route, at, lids[1], IB_PKEY_DEFAULT);
	fprintf(call->out, "From node \"%s\" port %u lid %" PRIu64 "\n",
		ibsim_id(port_node(at)).text, at->num, lids[0]);
	for (u32 i = 0; i < route.hops; i++) {
		at = port_at(port_at(route.out[i])->peer);
		fprintf(call->out, "[%u] -> \"%s\"[%u]\n", port_at(route.out[i])->num,
			ibsim_id(port_node(at)).text, at->num);
	}
	if (route.end != ROUTE_ARRIVED) {
		route_describe_end(&route, call->why, sizeof(call->why));
		return -EHOSTUNREACH;
	}
	fprintf(call->out, "To node \"%s\" port %u lid %" PRIu64 "\n", ibsim_id(port_node(at)).text,
		at->num, lids[1]);
	return 0;
}
