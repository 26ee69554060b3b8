#include "sm_fixture.h"

#include "mgmt/sm/routes.h"
#include "net/ib/forwarding.h"

#include <infiniband/verbs.h>
#include <stdlib.h>
#include <string.h>

#define MAX_PORTS 2048
#define MAX_HOSTS 64

static void make_three_levels(unsigned int half)
{
	unsigned int leaves = 2 * half * half;

	make_nodes(leaves * half, 2 * leaves + half * half, 2 * half);
	for (unsigned int host = 0; host < leaves * half; host++)
		cable(node_at(host), switch_at(host / half));
	for (unsigned int i = 0; i < leaves; i++) {
		for (unsigned int up = 0; up < half; up++) {
			cable(switch_at(i), switch_at(leaves + i / half * half + up));
			cable(switch_at(leaves + i), switch_at(2 * leaves + i % half * half + up));
		}
	}
}

typedef struct route route_table[MAX_HOSTS][MAX_HOSTS];

static void trace_all(route_table routes)
{
	memset(routes, 0, sizeof(route_table));
	for (u32 from = 0; from < fabric()->num_hosts; from++)
		for (u32 to = 0; to < fabric()->num_hosts; to++)
			assert_true(route_find(&routes[from][to], host_port(from),
					       host_port(to)->lid, IB_PKEY_DEFAULT));
}

static bool crosses(const struct route *route, const struct port *port)
{
	for (u32 i = 0; i < route->hops; i++)
		if (route->out[i] == port_id(port) || route->out[i] == port->peer)
			return true;
	return false;
}

static route_table before, after;

/* Every port of a switch that leads to another switch carries as many pairs as its like. */
static void assert_even_load(unsigned int first_switch, unsigned int count)
{
	unsigned int load[MAX_PORTS] = {}, expected = 0;

	trace_all(before);
	for (u32 from = 0; from < fabric()->num_hosts; from++)
		for (u32 to = 0; to < fabric()->num_hosts; to++)
			for (u32 i = 0; i < before[from][to].hops; i++)
				load[before[from][to].out[i]]++;
	for (unsigned int i = first_switch; i < first_switch + count; i++) {
		for_each_port(port, switch_at(i)) {
			if (!cabled_switch(port))
				continue;
			expected = expected ?: load[port_id(port)];
			assert_int_not_equal(expected, 0);
			assert_int_equal(load[port_id(port)], expected);
		}
	}
}

static void hosts_get_lids_in_order_and_become_active(void **state)
{
	make_two_levels(2, 2, 1, 1);
	start_sm();
	for (unsigned int host = 0; host < 4; host++) {
		assert_int_equal(host_port(host)->lid, host + 1);
		assert_int_equal(host_port(host)->state, PORT_ACTIVE);
		assert_int_equal(host_port(host)->sm_lid, node_port(switch_at(0), 0)->lid);
		assert_true(reaches(host_port(host), node_port(switch_at(2), 0)));
	}
	assert_true(node_port(switch_at(0), 0)->cap_mask & IBV_PORT_SM);
}

static void ports_wait_in_init_without_a_manager(void **state)
{
	make_two_levels(1, 2, 0, 0);
	fabric()->options.builtin_sm = false;
	start_sm();
	link_reset(host_port(0));
	assert_int_equal(host_port(0)->state, PORT_INIT);
	assert_int_equal(host_port(0)->lid, 0);
}

static void valid_lids_are_kept_and_others_replaced(void **state)
{
	static const u16 given[] = { 700, 700, 0xffff, 8, 9, 0 };
	static const u16 expected[] = { 700, 1, 2, 8, 4, 3 };

	make_two_levels(2, 3, 2, 1);
	for (unsigned int host = 0; host < 6; host++)
		host_port(host)->lid = given[host];
	host_port(3)->lmc = host_port(4)->lmc = 1;
	start_sm();
	for (unsigned int host = 0; host < 6; host++)
		assert_int_equal(host_port(host)->lid, expected[host]);
	trace_all(before);
	assert_int_not_equal(lft_get(switch_at(0), 8), lft_get(switch_at(0), 9));
}

static void a_lid_that_a_user_sets_is_routed_unless_taken(void **state)
{
	make_two_levels(2, 1, 1, 1);
	start_sm();
	host_port(0)->lid = 100;
	port_changed(host_port(0), PORT_CHANGED_LID);
	assert_int_equal(host_port(0)->lid, 100);
	assert_true(reaches(host_port(1), host_port(0)));
	assert_int_equal(lft_get(switch_at(1), 1), LFT_NO_ROUTE);

	host_port(0)->lid = 2;
	port_changed(host_port(0), PORT_CHANGED_LID);
	assert_int_equal(host_port(0)->lid, 1);
	assert_int_equal(host_port(1)->lid, 2);
}

static void load_is_even_over_spines_and_parallel_links(void **state)
{
	make_two_levels(4, 6, 3, 2);
	start_sm();
	assert_even_load(0, 7);
}

static void load_is_even_over_three_levels(void **state)
{
	make_three_levels(3);
	start_sm();
	assert_even_load(0, 18);
	assert_even_load(36, 9);
}

static void a_failure_moves_only_what_it_breaks_and_a_repair_moves_it_back(void **state)
{
	make_three_levels(3);
	start_sm();
	trace_all(before);
	for (unsigned int i = 0; i < 45; i += 11) {
		struct port *port = node_port(switch_at(i), 5);

		link_set_plugged(port, false);
		trace_all(after);
		for (u32 from = 0; from < fabric()->num_hosts; from++)
			for (u32 to = 0; to < fabric()->num_hosts; to++)
				if (!crosses(&before[from][to], port))
					assert_memory_equal(&before[from][to], &after[from][to],
							    sizeof(struct route));
		link_set_plugged(port, true);
		trace_all(after);
		assert_memory_equal(before, after, sizeof(before));
	}
}

static void either_host_keeps_its_manager_when_the_other_goes_down(void **state)
{
	make_two_levels(1, 2, 0, 0);
	start_sm();
	for (unsigned int host = 0; host < 2; host++) {
		link_set_plugged(host_port(host), false);
		assert_null(sm_home(host_port(host)));
		assert_int_equal(lft_get(switch_at(0), host + 1), LFT_NO_ROUTE);
		assert_true(reaches(host_port(!host), sm_home(host_port(!host))));
		link_set_plugged(host_port(host), true);
		assert_int_equal(host_port(host)->lid, host + 1);
		trace_all(before);
	}
}

static void a_missing_route_is_put_down_to_the_link_that_failed(void **state)
{
	struct route route;
	char text[320];

	make_two_levels(2, 1, 1, 1);
	start_sm();
	link_set_plugged(host_port(1), false);
	assert_false(route_find(&route, host_port(0), 2, IB_PKEY_DEFAULT));
	assert_string_equal(route_describe_end(&route, text, sizeof(text)),
			    "the route to LID 2 ends at \"node2\" port 1, "
			    "since the link of host mlx5_0 port 1 is down");
}

static void the_hosts_of_a_leaf_that_fails_whole_leave_the_tables(void **state)
{
	make_two_levels(2, 2, 1, 1);
	start_sm();
	for (int plugged = 0; plugged <= 1; plugged++) {
		sm_hold();
		for_each_port(port, switch_at(0))
			link_set_plugged(port, plugged);
		sm_release();
		assert_int_equal(lft_get(switch_at(1), 1), plugged ? 3 : LFT_NO_ROUTE);
		assert_true(reaches(host_port(2), sm_home(host_port(2))));
	}
}

static void adapters_work_back_to_back_and_a_lone_one_stays_down(void **state)
{
	make_nodes(3, 0, 0);
	cable(node_at(0), node_at(1));
	start_sm();
	link_reset(host_port(1));
	assert_true(reaches(host_port(0), host_port(1)));
	assert_int_equal(host_port(1)->sm_lid, host_port(0)->lid);
	assert_int_equal(host_port(2)->state, PORT_DOWN);
}

static void set_is_sm(struct port *port, bool held)
{
	port->cap_mask = (port->cap_mask & ~IBV_PORT_SM) | (held ? IBV_PORT_SM : 0);
	port_changed(port, PORT_CHANGED_CAP_MASK);
}

static void it_yields_an_island_and_takes_it_back_with_its_routes(void **state)
{
	u8 other_way;

	make_two_levels(2, 2, 2, 1);
	start_sm();
	set_is_sm(host_port(3), true);
	set_is_sm(host_port(2), true);
	set_is_sm(host_port(3), false);
	assert_null(sm_home(host_port(0)));
	assert_false(node_port(switch_at(0), 0)->cap_mask & IBV_PORT_SM);
	link_reset(host_port(0));
	assert_int_equal(host_port(0)->state, PORT_INIT);

	other_way = lft_get(switch_at(0), 4);
	lft_set(switch_at(0), 3, &other_way, 1);
	lft_set(switch_at(1), 1, &(u8){ 1 }, 1);
	set_is_sm(host_port(2), false);
	assert_int_equal(lft_get(switch_at(0), 3), other_way);
	trace_all(before);
	link_set_plugged(node_port(switch_at(0), other_way), false);
	trace_all(before);
}

/* Cables between @from and each node, or -1: by relaxation, unlike the manager's search. */
static void measure(const struct port *from, int *distance)
{
	memset(distance, -1, fabric()->num_nodes * sizeof(*distance));
	distance[from->node] = 0;
	for (u32 round = 0; round < fabric()->num_nodes; round++) {
		for_each_fabric_port(port) {
			int *far = &distance[port_at(port->peer)->node];

			if (link_is_up(port) && distance[port->node] == (int)round && *far < 0)
				*far = round + 1;
		}
	}
}

static void assert_shortest_paths(void)
{
	int distance[64];
	struct route route;

	for_each_fabric_port(from) {
		if (!is_end_port(from) || from->state == PORT_DOWN)
			continue;
		measure(from, distance);
		assert_true(reaches(from, sm_home(from)));
		assert_int_equal(from->sm_lid, sm_home(from)->lid);
		for_each_fabric_port(to) {
			if (!is_end_port(to) || !to->lid)
				continue;
			if (route_find(&route, from, to->lid, IB_PKEY_DEFAULT))
				assert_int_equal(route.hops, distance[to->node]);
			else
				assert_int_equal(distance[to->node], -1);
		}
	}
}

static void random_fabrics_keep_shortest_paths_through_random_changes(void **state)
{
	for (unsigned int seed = 1; seed <= 30; seed++) {
		srandom(seed);
		make_nodes(10, 8, 5);
		for (unsigned int i = 0; i < 30; i++)
			cable(node_at(random() % 18), node_at(8 + random() % 10));
		start_sm();
		for (unsigned int step = 0; step < 20; step++) {
			struct node *node = node_at(random() % 18);
			struct port *port = node_port(node, 1 + random() % node->num_ports);

			assert_shortest_paths();
			if (step % 4)
				link_set_plugged(port, port->unplugged);
			else
				link_connect(port,
					     node_port(switch_at((node_id(node) + 1) % 8), 5));
		}
	}
}

static void mending_one_link_at_a_time_gives_the_tables_of_a_full_sweep(void **state)
{
	srandom(1);
	make_three_levels(2);
	start_sm();
	for (unsigned int step = 0; step < 300; step++) {
		struct port *port = node_port(switch_at(random() % 20), 1 + random() % 4);
		u8 tables[20][37];

		link_set_plugged(port, random() % 3);
		for (unsigned int i = 0; i < sizeof(tables); i++)
			tables[i / 37][i % 37] = lft_get(switch_at(i / 37), i % 37);
		assert_int_equal(sm_route_all(), 0);
		for (unsigned int i = 0; i < sizeof(tables); i++)
			assert_int_equal(tables[i / 37][i % 37],
					 lft_get(switch_at(i / 37), i % 37));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(hosts_get_lids_in_order_and_become_active),
		cmocka_unit_test(ports_wait_in_init_without_a_manager),
		cmocka_unit_test(valid_lids_are_kept_and_others_replaced),
		cmocka_unit_test(a_lid_that_a_user_sets_is_routed_unless_taken),
		cmocka_unit_test(load_is_even_over_spines_and_parallel_links),
		cmocka_unit_test(load_is_even_over_three_levels),
		cmocka_unit_test(a_failure_moves_only_what_it_breaks_and_a_repair_moves_it_back),
		cmocka_unit_test(either_host_keeps_its_manager_when_the_other_goes_down),
		cmocka_unit_test(the_hosts_of_a_leaf_that_fails_whole_leave_the_tables),
		cmocka_unit_test(a_missing_route_is_put_down_to_the_link_that_failed),
		cmocka_unit_test(adapters_work_back_to_back_and_a_lone_one_stays_down),
		cmocka_unit_test(it_yields_an_island_and_takes_it_back_with_its_routes),
		cmocka_unit_test(mending_one_link_at_a_time_gives_the_tables_of_a_full_sweep),
		cmocka_unit_test(random_fabrics_keep_shortest_paths_through_random_changes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
