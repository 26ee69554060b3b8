/* Joins what the lines of a file said, finds contradictions, and fills in what they left out. */
#include "topology/reader.h"

#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

static struct topology_port *own_port(const struct reader *r, const struct cable_end *end)
{
	return &r->t->nodes[end->node]->ports[end->num];
}

static struct topology_port *far_port(const struct topology_port *port)
{
	return &port->peer->ports[port->peer_num];
}

static int find_peer(const struct reader *r, const struct cable_end *end)
{
	const struct topology_name *name = reader_find(r, end->peer_id);
	struct topology_node *node = r->t->nodes[end->node], *peer;
	struct topology_port *port = own_port(r, end);

	if (!name)
		return source_error(
			&end->at,
			"port %u of \"%s\" is cabled to \"%s\", which is missing from the "
			"file; is the file cut off?",
			end->num, node->id, end->peer_id);
	peer = r->t->nodes[name->node];
	port->peer = peer;
	port->peer_num = name->port == WHOLE_NODE ? end->peer_num : name->port;
	if (port->peer_num > peer->num_ports)
		return source_error(&end->at,
				    "port %u of \"%s\" is cabled to port %u of \"%s\", whose ports "
				    "end at %u (%s:%u)",
				    end->num, node->id, port->peer_num, peer->id, peer->num_ports,
				    peer->at.file, peer->at.line);

	/* An alias stands for the far end's own line. */
	if (name->port != WHOLE_NODE && !far_port(port)->peer) {
		topology_cable(node, end->num, peer, port->peer_num);
		far_port(port)->at = end->at;
	}
	return 0;
}

static int check_far_end(const struct reader *r, const struct cable_end *end)
{
	const struct topology_node *node = r->t->nodes[end->node];
	const struct topology_port *port = own_port(r, end);
	struct topology_port *far = far_port(port);

	if (!far->peer)
		return source_error(
			&end->at,
			"port %u of \"%s\" is cabled to port %u of \"%s\" (%s:%u), which "
			"does not list that cable; is the file cut off?",
			end->num, node->id, port->peer_num, port->peer->id, port->peer->at.file,
			port->peer->at.line);
	if (far->peer != node || far->peer_num != end->num)
		return source_error(&end->at,
				    "port %u of \"%s\" is cabled twice: to \"%s\"[%u] here, and to "
				    "\"%s\"[%u] at %s:%u",
				    port->peer_num, port->peer->id, node->id, end->num,
				    far->peer->id, far->peer_num, far->at.file, far->at.line);
	if (end->peer_guid && far->guid && end->peer_guid != far->guid)
		return source_error(&end->at,
				    "port %u of \"%s\" has the GUID %#" PRIx64
				    " here, and %#" PRIx64 " at %s:%u",
				    port->peer_num, port->peer->id, end->peer_guid, far->guid,
				    far->at.file, far->at.line);
	far->guid = far->guid ?: end->peer_guid;
	return 0;
}

/* An end that gives no rate has the other's. One that gives only limits is held to the other's. */
static void agree_on_rate(struct topology_port *port, bool measured)
{
	struct topology_port *far = far_port(port);

	far->width = far->width ?: port->width;
	if (far->speed == UNKNOWN_SPEED)
		far->speed = port->speed;
	if (!measured || port->width == UNKNOWN_WIDTH)
		port->width = min(port->width ?: far->width, far->width);
	if (!measured || port->speed == UNKNOWN_SPEED)
		port->speed = min(port->speed, far->speed);
}

/* A cable that nobody rates is 4x SDR, as in ibsim. A free port can do its node's best speed. */
static void complete_rates(struct topology_node *node)
{
	u8 best = SPEED_SDR;

	for (unsigned int num = 1; num <= node->num_ports; num++) {
		struct topology_port *port = &node->ports[num];

		if (port->peer && port->speed == UNKNOWN_SPEED)
			port->speed = SPEED_SDR;
		if (port->peer)
			best = max(best, port->speed);
	}
	for (unsigned int num = 0; num <= node->num_ports; num++) {
		struct topology_port *port = &node->ports[num];

		port->width = port->width ?: 4;
		if (!port->peer)
			port->speed = port->speed == UNKNOWN_SPEED ? best : max(best, port->speed);
	}
}

static int compare_guids(const void *a, const void *b)
{
	return compare_u64(*(const u64 *)a, *(const u64 *)b);
}

static int claim_node_guid(void **taken, const struct topology_node *node)
{
	u64 **entry = tsearch(&node->guid, taken, compare_guids);
	const struct topology_node *other;

	if (!entry)
		return topology_no_memory();
	other = container_of(*entry, struct topology_node, guid);
	if (!node->guid)
		return source_error(&node->at, "\"%s\" has a GUID of 0", node->id);
	if (other != node)
		return source_error(
			&node->at, "\"%s\" has the GUID %#" PRIx64 ", and so has \"%s\" at %s:%u",
			node->id, node->guid, other->id, other->at.file, other->at.line);
	return 0;
}

/* The ports that have an address: port 0 of a switch, and the others of any other node. */
/* NOLINTBEGIN(bugprone-macro-parentheses): @num is declared here. */
#define for_each_end_port(num, node)                         \
	for (unsigned int num = (node)->type != NODE_SWITCH; \
	     (num) <= ((node)->type == NODE_SWITCH ? 0 : (node)->num_ports); (num)++)
/* NOLINTEND(bugprone-macro-parentheses) */

static int claim_port_guids(void **taken, struct topology_node *node)
{
	for_each_end_port(num, node) {
		struct topology_port *port = &node->ports[num], *other;
		u64 **entry;

		if (!port->at.file)
			port->at = node->at;
		if (!port->guid)
			continue;
		entry = tsearch(&port->guid, taken, compare_guids);
		if (!entry)
			return topology_no_memory();
		other = container_of(*entry, struct topology_port, guid);
		if (other != port)
			return source_error(&port->at,
					    "port %u of \"%s\" has the GUID %#" PRIx64
					    ", and so has the port at %s:%u",
					    num, node->id, port->guid, other->at.file,
					    other->at.line);
	}
	return 0;
}

/* The usual GUID is the node's plus the port's number. If that is taken, any free one will do. */
static int invent_port_guids(void **taken, struct topology_node *node, u64 *spare)
{
	for_each_end_port(num, node) {
		struct topology_port *port = &node->ports[num];

		if (port->guid)
			continue;
		port->guid = node->guid + num;
		while (!port->guid || tfind(&port->guid, taken, compare_guids))
			port->guid = ++*spare;
		if (!tsearch(&port->guid, taken, compare_guids))
			return topology_no_memory();
	}
	topology_set_guid(node, node->guid);
	return 0;
}

static int complete_guids(struct topology *t)
{
	void *node_guids = NULL, *port_guids = NULL;
	u64 spare = GUID_BASE;
	int err = 0;

	for (u32 i = 0; i < t->num_nodes && !err; i++)
		err = claim_node_guid(&node_guids, t->nodes[i]) ?:
			      claim_port_guids(&port_guids, t->nodes[i]);
	for (u32 i = 0; i < t->num_nodes && !err; i++)
		err = invent_port_guids(&port_guids, t->nodes[i], &spare);
	tree_free(node_guids);
	tree_free(port_guids);
	return err;
}

/* A real dump can show a stale LID twice. The later port loses it, as at a manager's next sweep. */
static void claim_lids(bool *taken, struct topology_port *port)
{
	unsigned int count = BIT(port->lmc);

	if (port->lid % count)
		count = BIT(port->lmc = 0);
	if (!port->lid || memchr(taken + port->lid, true, count))
		port->lid = port->lmc = 0;
	else
		memset(taken + port->lid, true, count);
}

static int check_lids(struct topology *t)
{
	bool taken[IB_LID_UNICAST_MAX + 1] = {};
	u32 needed = 0;

	for (u32 i = 0; i < t->num_nodes; i++) {
		struct topology_node *node = t->nodes[i];

		for_each_end_port(num, node) {
			claim_lids(taken, &node->ports[num]);
			if (!num || node->ports[num].peer)
				needed += BIT(node->ports[num].lmc);
		}
		if (needed > IB_LID_UNICAST_MAX)
			return source_error(&node->at,
					    "the ports need more than a subnet's %u unicast LIDs",
					    IB_LID_UNICAST_MAX);
	}
	return 0;
}

static int check_command(const struct reader *r, const struct topology_command *c)
{
	for (unsigned int i = 0; i < c->command.num_targets; i++)
		if (!reader_find(r, c->command.targets[i].id))
			return source_error(&c->at, "no node has the ID \"%s\"",
					    c->command.targets[i].id);
	return 0;
}

int reader_resolve(struct reader *r)
{
	struct topology *t = r->t;
	int err = 0;

	for (u32 i = 0; i < r->num_ends && !err; i++)
		err = find_peer(r, &r->ends[i]);
	for (u32 i = 0; i < r->num_ends && !err; i++)
		err = check_far_end(r, &r->ends[i]);
	for (u32 i = 0; i < t->num_commands && !err; i++)
		err = check_command(r, &t->commands[i]);
	if (err)
		return err;

	for (u32 i = 0; i < r->num_ends; i++)
		agree_on_rate(own_port(r, &r->ends[i]), r->ends[i].measured);
	for (u32 i = 0; i < t->num_nodes; i++)
		complete_rates(t->nodes[i]);
	return complete_guids(t) ?: check_lids(t);
}
