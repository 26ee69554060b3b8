/* Fabrics that are cabled by hand, for tests of the subnet manager and the SA. */
#pragma once

#include "mgmt/sm/sm.h"
#include "net/change.h"
#include "net/ib/route.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include <cmocka.h>

static inline struct port *host_port(unsigned int host)
{
	return node_port(node_at(host), 1);
}

static inline struct node *switch_at(unsigned int index)
{
	return node_at(fabric()->num_hosts + index);
}

/* Hosts of one port, then switches; no cables. */
static inline void make_nodes(unsigned int hosts, unsigned int switches, unsigned int radix)
{
	u32 next_port = 1;

	if (arena_base)
		sm_stop();
	else
		assert_true(arena_create() >= 0);
	assert_int_equal(fabric_alloc(hosts, hosts + switches, hosts * 2 + switches * (radix + 1)),
			 0);
	fabric()->options.builtin_sm = true;
	for_each_node(node) {
		u32 id = node_id(node);

		node->guid = node->system_guid = 0x1000 * (id + 1ULL);
		node->type = id < hosts ? NODE_CA : NODE_SWITCH;
		node->num_ports = id < hosts ? 1 : radix;
		node->host = id < hosts ? id : NO_HOST;
		snprintf(node->description, sizeof(node->description), "node%u", id);
		snprintf(node->name, sizeof(node->name), "%s", id < hosts ? "mlx5_0" : "");
		if (id < hosts)
			*host_at(id) = (struct host){ "host", id, 1, NO_NETDEV };
		node_init_ports(node, next_port);
		next_port += node->num_ports + 1;
	}
}

static inline struct port *free_port(const struct node *node)
{
	for_each_port(port, node)
		if (!port->peer)
			return port;
	return NULL;
}

/* Returns the cable's end at @a, or NULL if either node is full. */
static inline struct port *cable(const struct node *a, const struct node *b)
{
	struct port *from = free_port(a), *to = free_port(b);

	if (!from || !to || from == to)
		return NULL;
	link_connect(from, to);
	return from;
}

/* The leaves are the first switches. Each has its hosts on its first ports. */
static inline void make_two_levels(unsigned int leaves, unsigned int hosts_each,
				   unsigned int spines, unsigned int parallel)
{
	make_nodes(leaves * hosts_each, leaves + spines, 36);
	for (unsigned int host = 0; host < leaves * hosts_each; host++)
		cable(node_at(host), switch_at(host / hosts_each));
	for (unsigned int leaf = 0; leaf < leaves; leaf++)
		for (unsigned int link = 0; link < spines * parallel; link++)
			cable(switch_at(leaf), switch_at(leaves + link / parallel));
}

static inline bool reaches(const struct port *from, const struct port *to)
{
	struct route route;

	return route_find(&route, from, to->lid, IB_PKEY_DEFAULT) && route.last == port_id(to);
}

static inline void start_sm(void)
{
	assert_int_equal(sm_start(), 0);
}
