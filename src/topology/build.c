#include "topology/build.h"

#include "base/log.h"

#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

static void keep_key(void *key)
{
}

void *array_grow(void *array, size_t count, size_t element_size)
{
	if (count && !is_power_of_2(count))
		return array;
	return reallocarray(array, count ? 2 * count : 1, element_size);
}

struct topology_node *topology_add_node(struct topology *t, enum node_type type,
					unsigned int num_ports)
{
	struct topology_node **nodes = array_grow(t->nodes, t->num_nodes, sizeof(void *));
	struct topology_node *node;

	if (!nodes)
		return NULL;
	t->nodes = nodes;
	node = calloc(1, sizeof(*node) + (num_ports + 1) * sizeof(node->ports[0]));
	if (!node)
		return NULL;

	node->type = type;
	node->num_ports = num_ports;
	node->vendor_id = VENDOR_MELLANOX;
	node->device_id = type == NODE_SWITCH ? DEVICE_SWITCH_IB2 : DEVICE_CONNECTX5;
	for (unsigned int num = 0; num <= num_ports; num++)
		node->ports[num] = (struct topology_port){ .width = 4, .speed = SPEED_EDR };
	node->index = t->num_nodes++;
	nodes[node->index] = node;
	return node;
}

void topology_set_guid(struct topology_node *node, u64 guid)
{
	node->guid = guid;
	node->system_guid = node->system_guid ?: guid;
	for (unsigned int num = 0; num <= node->num_ports; num++) {
		struct topology_port *port = &node->ports[num];

		if (node->type == NODE_SWITCH)
			port->guid = node->ports[0].guid ?: guid;
		else if (!port->guid)
			port->guid = guid + num;
	}
}

void topology_cable(struct topology_node *a, unsigned int a_num, struct topology_node *b,
		    unsigned int b_num)
{
	a->ports[a_num].peer = b;
	a->ports[a_num].peer_num = b_num;
	b->ports[b_num].peer = a;
	b->ports[b_num].peer_num = a_num;
}

struct topology_name *topology_new_name(const char *text, u32 node, int port)
{
	size_t size = strlen(text) + 1;
	struct topology_name *name = malloc(sizeof(*name) + size);

	if (name)
		*name = (struct topology_name){ memcpy(name + 1, text, size), node, .port = port };
	return name;
}

void topology_standard_id(char id[TOPOLOGY_ID_BYTES], enum node_type type, u64 guid)
{
	snprintf(id, TOPOLOGY_ID_BYTES, "%c-%016" PRIx64, "?HSR"[type], guid);
}

bool topology_id_guid(const char *id, u64 *guid)
{
	if (strlen(id) != 18 || !strchr("HSRhsr", id[0]) || id[1] != '-' ||
	    strspn(id + 2, "0123456789abcdefABCDEF") != 16)
		return false;
	*guid = strtoull(id + 2, NULL, 16);
	return true;
}

struct topology_counts topology_count(const struct topology *t)
{
	struct topology_counts counts = {};

	for (u32 i = 0; i < t->num_nodes; i++) {
		const struct topology_node *node = t->nodes[i];

		counts.switches += node->type == NODE_SWITCH;
		counts.adapters += node->type == NODE_CA;
		counts.routers += node->type == NODE_ROUTER;
		for (unsigned int num = 1; num <= node->num_ports; num++) {
			const struct topology_port *port = &node->ports[num];

			/* Each cable at its lower end. */
			if (port->peer)
				counts.links += port->peer == node ? num <= port->peer_num :
								     i < port->peer->index;
		}
	}
	return counts;
}

void tree_free(void *tree)
{
	tdestroy(tree, keep_key);
}

int topology_no_memory(void)
{
	log_error("out of memory for the topology");
	return -ENOMEM;
}

void topology_free(struct topology *t)
{
	if (!t)
		return;
	for (u32 i = 0; i < t->num_nodes; i++)
		free(t->nodes[i]);
	for (u32 i = 0; i < t->num_names; i++)
		free(t->names[i]);
	for (u32 i = 0; i < t->num_files; i++)
		free(t->files[i]);
	free(t->nodes);
	free(t->names);
	free(t->commands);
	free(t->files);
	free(t);
}
