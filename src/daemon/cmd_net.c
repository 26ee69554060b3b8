/* `ibweave net`: changes to a host's Ethernet interfaces. */
#include "cma/cma.h"
#include "daemon/command.h"
#include "daemon/values.h"
#include "net/eth/gid_table.h"
#include "net/eth/interface.h"

#include <arpa/inet.h>
#include <string.h>

static unsigned int address_bits(const struct in6_addr *ip)
{
	return ip_family(ip) == AF_INET ? 32 : 128;
}

/* ADDRESS[/LENGTH]. As for `ip`, one without a length is alone in its network. */
static json_t *read_address(const char *text, struct ip_prefix *address)
{
	const char *slash = strchrnul(text, '/');
	char *bare = strndupa(text, min(slash - text, INET6_ADDRSTRLEN));
	struct in_addr ipv4;
	json_t *error;
	u64 length;

	if (inet_pton(AF_INET, bare, &ipv4) == 1)
		address->ip = ip_from_v4(ipv4);
	else if (inet_pton(AF_INET6, bare, &address->ip) != 1)
		return command_error(
			"'%s' is no IP address: give one like 10.0.0.1/24 or fd00::1/64", text);
	length = address_bits(&address->ip);
	error = *slash ? value_number(slash + 1, 1, length, &length) : NULL;
	address->length = length;
	return error;
}

/* Sockets that use an interface's address are the host's, so localhost must not become one. */
static bool is_assignable(const struct in6_addr *ip)
{
	u32 ipv4 = ntohl(ip_to_v4(ip).s_addr);

	if (ip_is_multicast(ip))
		return false;
	if (ip_family(ip) == AF_INET6)
		return !IN6_IS_ADDR_UNSPECIFIED(ip) && !IN6_IS_ADDR_LOOPBACK(ip);
	if (ipv4 >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET)
		return !((ipv4 ^ fabric()->ip.network) >> (32 - FABRIC_NETWORK_BITS));
	return ipv4 != INADDR_ANY && ipv4 != INADDR_BROADCAST;
}

/* One that is down keeps its addresses for later. A port's VLANs may share a link-local one. */
static const struct netdev *find_holder(const struct in6_addr *ip, const struct netdev *asking)
{
	for (u32 id = 1; id < fabric()->num_netdevs; id++) {
		struct netdev *other = netdev_at(id);
		bool may_share =
			IN6_IS_ADDR_LINKLOCAL(ip) && other != asking && other->port == asking->port;

		if (!may_share && eth_find_address(other, ip))
			return other;
	}
	return NULL;
}

static json_t *add_address(struct netdev *netdev, const char *text)
{
	struct ip_prefix address;
	json_t *error = read_address(text, &address);
	const struct netdev *holder;

	if (error)
		return error;
	if (!is_assignable(&address.ip))
		return command_error("an interface cannot have the address %s", text);
	holder = find_holder(&address.ip, netdev);
	if (holder)
		return command_error("%s of %s already has %s", holder->name,
				     host_at(holder->host)->name, ip_name(&address.ip).text);
	if (eth_add_address(netdev, &address.ip, address.length))
		return command_error("%s has %u addresses, the most that it can", netdev->name,
				     NETDEV_ADDRESSES);
	return NULL;
}

static json_t *delete_address(struct netdev *netdev, const char *text)
{
	struct ip_prefix address;
	json_t *error = read_address(text, &address);

	if (!error && eth_delete_address(netdev, &address.ip))
		return command_error("%s does not have %s", netdev->name,
				     ip_name(&address.ip).text);
	return error;
}

static json_t *add_vlan(struct netdev *netdev, const char *text)
{
	u64 vlan;
	json_t *error = value_number(text, 1, ETH_MOST_VLAN, &vlan);
	int err;

	if (error)
		return error;
	if (netdev->vlan)
		return command_error("%s is a VLAN itself, and cannot carry another", netdev->name);
	err = eth_add_vlan(netdev, vlan);
	if (err == -EEXIST)
		return command_error("%s already has VLAN %s", netdev->name, text);
	return err ? command_error("the fabric has %u VLAN interfaces, the most that it can",
				   NETDEV_VLANS) :
		     NULL;
}

static json_t *delete_vlan(struct netdev *netdev, const char *text)
{
	u64 vlan;
	json_t *error = value_number(text, 1, ETH_MOST_VLAN, &vlan);
	struct netdev *found = error ? NULL : eth_vlan_of(port_at(netdev->port), vlan);

	if (!found)
		return error ?: command_error("%s has no VLAN %s", netdev->name, text);
	eth_delete_vlan(found);
	return NULL;
}

static json_t *set_mtu(struct netdev *netdev, const char *text)
{
	u64 mtu;
	json_t *error = value_number(text, ETH_LEAST_MTU, ETH_MOST_MTU, &mtu);
	const struct netdev *parent = netdev_of_port(port_at(netdev->port));

	if (!error && eth_set_mtu(netdev, mtu))
		return command_error("%s cannot have a larger MTU than %s, which has %u",
				     netdev->name, parent->name, parent->mtu);
	return error;
}

static json_t *set_down(struct netdev *netdev, const char *text)
{
	eth_set_up(netdev, false);
	return NULL;
}

static json_t *set_up(struct netdev *netdev, const char *text)
{
	if (!eth_set_up(netdev, true))
		return NULL;
	return command_error("%s cannot come up while %s is down", netdev->name,
			     netdev_of_port(port_at(netdev->port))->name);
}

static json_t *fail_over(struct netdev *netdev, const char *text)
{
	cma_announce_failover(netdev);
	return NULL;
}

/* Each returns NULL, or the reply that says what is wrong. */
static const struct action {
	const char *name;
	json_t *(*run)(struct netdev *netdev, const char *value);
} actions[] = {
	{ "addr add", add_address },
	{ "addr del", delete_address },
	{ "vlan add", add_vlan },
	{ "vlan del", delete_vlan },
	{ "mtu", set_mtu },
	{ "down", set_down },
	{ "up", set_up },
	{ "failover", fail_over },
};

static json_t *choose_interface(u32 host, const char *name, struct netdev **chosen)
{
	struct choices choices = {};

	for_each_netdev(netdev, host) {
		*chosen = netdev;
		if (!name || !strcmp(name, netdev->name))
			return NULL;
		choices_add(netdev->name, &choices);
	}
	return choices_refuse("interface", name, &choices);
}

static json_t *command_net(struct command_call *call)
{
	const char *host_name, *action, *value, *interface = NULL;
	struct netdev *netdev = NULL;
	json_t *error;
	int host;

	if (json_unpack(call->request, "{s:s, s:s, s:s, s?s}", "host", &host_name, "action",
			&action, "value", &value, "interface", &interface))
		return command_error("the request needs a host, an action and a value");
	host = host_find(host_name);
	if (host < 0)
		return command_no_such_host(host_name);
	if (fabric()->options.netdev)
		return command_error(
			"under --netdev the interfaces are the machine's own: change them with ip(8)");
	if (!fabric()->options.roce)
		return command_error(
			"only Ethernet interfaces can be changed: start the fabric with --roce");
	error = choose_interface(host, interface, &netdev);
	if (error || !netdev)
		return error;
	for (size_t i = 0; i < ARRAY_SIZE(actions); i++)
		if (!strcmp(action, actions[i].name))
			return actions[i].run(netdev, value) ?: json_object();
	return command_error("there is no action '%s'", action);
}
DAEMON_COMMAND("net", command_net);
