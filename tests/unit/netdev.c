/* Interfaces and GID tables, and how they follow their ports. */
#include "sm_fixture.h"

#include "net/ib/guids.h"
#include "net/ib/ipoib.h"

#include <arpa/inet.h>

static struct in6_addr ip(const char *text)
{
	struct in6_addr address;

	assert_int_equal(inet_pton(AF_INET6, text, &address), 1);
	return address;
}

static const struct netdev *owner_of(const char *text)
{
	struct in6_addr address = ip(text);

	return netdev_with_address(&address);
}

/* Host 0 has the adapters 0 and 1, and host 1 has adapter 2. */
static int make_hosts(void **state)
{
	make_nodes(3, 0, 0);
	fabric()->num_hosts = 2;
	*host_at(0) = (struct host){ .first_adapter = 0, .num_adapters = 2 };
	*host_at(1) = (struct host){ .first_adapter = 2, .num_adapters = 1 };
	node_at(1)->host = 0;
	node_at(2)->host = 1;
	fabric()->ip.network = 127U << 24 | 1 << 16;
	netdevs_create(ipoib_set_up);
	return 0;
}

static void a_second_interface_has_its_own_name_index_and_subnet(void **state)
{
	const struct netdev *first = host_netdev(0), *second = netdev_of_port(host_port(1));
	const struct in6_addr peer = ip("::ffff:127.1.0.2");

	assert_string_equal(first->name, "ib0");
	assert_string_equal(second->name, "ib1");
	assert_ptr_equal(netdev_at(first->next), second);
	assert_ptr_equal(netdev_with_index(0, first->index + 1), second);
	assert_null(netdev_with_index(1, second->index));
	assert_ptr_equal(owner_of("::ffff:127.1.0.1"), first);
	assert_ptr_equal(owner_of("::ffff:127.1.0.2"), host_netdev(1));
	assert_ptr_equal(owner_of("::ffff:127.1.128.1"), second);
	assert_ptr_equal(owner_of("fe80::200:0:0:2001"), second);
	assert_null(owner_of("::ffff:127.1.0.0"));
	assert_null(owner_of("::ffff:127.1.0.3"));
	assert_null(owner_of("::ffff:127.1.128.2"));
	assert_non_null(netdev_route(first, &peer).source);
	assert_null(netdev_route(second, &peer).source);
}

static void a_prefix_may_end_within_a_byte(void **state)
{
	const struct ip_prefix prefix = { .ip = ip("::ffff:10.0.17.5"), .length = 20 };
	const struct in6_addr inside = ip("::ffff:10.0.31.9"), outside = ip("::ffff:10.0.32.9");

	assert_true(ip_prefix_contains(&prefix, &inside));
	assert_false(ip_prefix_contains(&prefix, &outside));
	assert_string_equal(inet_ntoa(ip_v4_netmask(&prefix)), "255.255.240.0");
	assert_string_equal(inet_ntoa(ip_v4_broadcast(&prefix)), "10.0.31.255");
}

static void gids_and_interfaces_follow_the_subnet_prefix(void **state)
{
	const u64 guids[PORT_GUIDS] = { [3] = 0x77 }, prefix = 0xfec0000000000001;
	const struct ib_gid alias = { cpu_to_be64(prefix), cpu_to_be64(0x77) };
	struct port *port = host_port(2);
	struct ib_gid own;

	assert_int_equal(port_set_guids(port, guids), 0);
	assert_int_equal(port_find_gid(port, &alias), -ENOENT);
	port->subnet_prefix = prefix;
	port_changed(port, PORT_CHANGED_GIDS);
	assert_int_equal(port_find_gid(port, &alias), 3);
	/* add_modify_gid() leaves out only a GID that is all zeros. */
	assert_true(port_gid_entry(port, 2).valid);
	own = port_gid(port, 2);
	assert_int_equal(port_find_gid(port, &own), -ENOENT);
	own = port_gid(port, 0);
	assert_int_equal(be64_to_cpu(own.prefix), prefix);
	assert_memory_equal(host_netdev(1)->hardware + 4, &own, sizeof(own));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_second_interface_has_its_own_name_index_and_subnet),
		cmocka_unit_test(a_prefix_may_end_within_a_byte),
		cmocka_unit_test(gids_and_interfaces_follow_the_subnet_prefix),
	};

	return cmocka_run_group_tests(tests, make_hosts, NULL);
}
