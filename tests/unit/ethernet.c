/* Ethernet's switches: shortest paths, equal-cost hashing and flooding, while links come and go. */
#include "sm_fixture.h"

#include "net/eth/forwarding.h"
#include "net/eth/interface.h"
#include "net/eth/route.h"
#include "net/link_layer.h"

#include <assert.h>
#include <stdlib.h>

#define HOSTS 8
#define SWITCHES 12
#define FAR 1000

static void make_ethernet(unsigned int switches)
{
	make_nodes(HOSTS, switches, 12);
	fabric()->ip.network = 127U << 24 | 1 << 16;
	assert_int_equal(eth_install(ETH_DEFAULT_MTU), 0);
	assert_int_equal(eth_forwarding_start(), 0);
}

static struct net_header flow(unsigned int from, unsigned int to, u16 udp_sport)
{
	struct path av = { .sgid_index = 3, .udp_sport = udp_sport };
	const struct netdev *peer = host_netdev(to);
	struct net_header net;

	assert(peer);
	av.dgid = port_gid(host_port(to), 3);
	memcpy(av.dmac, peer->hardware, sizeof(av.dmac));
	link_layer_of(host_port(from))->address(&net, host_port(from), &av);
	return net;
}

static bool follow(struct route *route, unsigned int from, unsigned int to, u16 udp_sport)
{
	struct net_header net = flow(from, to, udp_sport);

	return eth_find_route(route, host_port(from), &net, IB_PKEY_DEFAULT);
}

/* The fewest live cables between any two nodes, by Floyd and Warshall. */
static void measure_all(unsigned int cables[][HOSTS + SWITCHES])
{
	const unsigned int nodes = HOSTS + SWITCHES;

	for (unsigned int i = 0; i < nodes * nodes; i++)
		cables[i / nodes][i % nodes] = i / nodes == i % nodes ? 0 : FAR;
	for_each_node(node)
		for_each_port(port, node)
			if (port->state == PORT_ACTIVE && port_at(port->peer)->node != port->node)
				cables[port->node][port_at(port->peer)->node] = 1;
	for (unsigned int via = HOSTS; via < nodes; via++)
		for (unsigned int a = 0; a < nodes; a++)
			for (unsigned int b = 0; b < nodes; b++)
				cables[a][b] = min(cables[a][b], cables[a][via] + cables[via][b]);
}

static void count_arrival(const struct port *port, void *arrivals)
{
	((unsigned int *)arrivals)[port->node]++;
}

static void check_from(unsigned int from, const unsigned int *cables, u16 udp_sport)
{
	struct net_header net = flow(from, from, 0);
	unsigned int arrivals[HOSTS] = {};
	struct route route;

	eth_multicast(host_port(from), &net, IB_PKEY_DEFAULT, 0, count_arrival, arrivals);
	for (unsigned int to = 0; to < HOSTS; to++) {
		assert_int_equal(follow(&route, from, to, udp_sport), cables[to] < FAR);
		assert_int_equal(arrivals[to], to != from && cables[to] < FAR);
		if (cables[to] >= FAR)
			continue;
		assert_int_equal(route.hops, cables[to]);
		assert_int_equal(route.last, port_id(host_port(to)));
	}
}

static void any_cabling_is_crossed_by_a_shortest_live_path(void **state)
{
	unsigned int cables[HOSTS + SWITCHES][HOSTS + SWITCHES];
	unsigned short seed[3] = { 4, 7, 91 };

	for (int round = 0; round < 20; round++) {
		make_ethernet(SWITCHES);
		for (unsigned int host = 0; host < HOSTS; host++)
			cable(node_at(host), switch_at(nrand48(seed) % SWITCHES));
		for (int i = 0; i < 12 + round; i++)
			cable(switch_at(nrand48(seed) % SWITCHES),
			      switch_at(nrand48(seed) % SWITCHES));
		for (int step = 0; step < 60; step++) {
			struct port *port = node_port(switch_at(nrand48(seed) % SWITCHES),
						      1 + nrand48(seed) % 4);

			link_set_plugged(port, nrand48(seed) % 3);
			measure_all(cables);
			for (unsigned int from = 0; from < HOSTS; from++)
				check_from(from, cables[from], nrand48(seed));
		}
	}
}

static void flows_spread_over_the_spines_and_only_a_dead_ones_move(void **state)
{
	enum {
		SPINES = 4,
		FLOWS = 400
	};
	unsigned int load[SPINES] = {};
	struct port *uplinks[SPINES];
	struct route route;
	u32 before[FLOWS];

	make_ethernet(2 + SPINES);
	for (unsigned int i = 0; i < SPINES; i++) {
		uplinks[i] = cable(switch_at(0), switch_at(2 + i));
		cable(switch_at(1), switch_at(2 + i));
	}
	cable(node_at(0), switch_at(0));
	cable(node_at(1), switch_at(1));
	for (unsigned int i = 0; i < FLOWS; i++) {
		assert_true(follow(&route, 0, 1, ROCE_V2_MIN_SOURCE_PORT + i));
		before[i] = route.out[1];
		load[before[i] - port_id(uplinks[0])]++;
	}
	for (unsigned int i = 0; i < SPINES; i++)
		assert_in_range(load[i], 70, 130);

	link_set_plugged(uplinks[0], false);
	for (unsigned int i = 0; i < FLOWS; i++) {
		assert_true(follow(&route, 0, 1, ROCE_V2_MIN_SOURCE_PORT + i));
		assert_int_equal(route.out[1] == before[i], before[i] != port_id(uplinks[0]));
	}
}

static void two_adapters_need_no_switch(void **state)
{
	struct route route;

	make_ethernet(0);
	cable(node_at(0), node_at(1));
	assert_true(follow(&route, 0, 1, 0));
	assert_false(follow(&route, 0, 2, 0));
	assert_int_equal(route.end, ROUTE_WRONG_PORT);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_cabling_is_crossed_by_a_shortest_live_path),
		cmocka_unit_test(flows_spread_over_the_spines_and_only_a_dead_ones_move),
		cmocka_unit_test(two_adapters_need_no_switch),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
