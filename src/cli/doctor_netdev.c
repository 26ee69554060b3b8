/* `ibweave doctor --netdev`. It sends nothing. */
#include "cli/call.h"
#include "cli/doctor.h"
#include "cli/netdev.h"
#include "net/eth/gid_table.h"
#include "net/eth/interface.h"
#include "netdev/interfaces.h"
#include "netdev/sockets.h"

#include <unistd.h>

/* Below this, a socket holds less than the largest window. */
#define ENOUGH_BUFFER_BYTES (2U << 20)

static struct finding check_link(const char *name, const struct interface *interface)
{
	if (!interface->is_up || !interface->has_carrier)
		return found(FAILURE, "bring it up with `ip link`, and check its cable", "%s %s",
			     name, interface->is_up ? "has no carrier" : "is down");
	if (!interface->num_addresses)
		return found(FAILURE, "give it one with `ip address add`", "%s has no address",
			     name);
	return good("%s is up, with %s", name, ip_name(&interface->addresses->ip).text);
}

static struct finding check_mtu(const char *name, const struct interface *interface)
{
	u32 path_mtu;

	if (interface->mtu < ETH_LEAST_MTU)
		return found(FAILURE, "raise it with `ip link`",
			     "%s has an MTU of %u, and RoCE needs %u", name, interface->mtu,
			     ETH_LEAST_MTU);
	path_mtu = ib_mtu_bytes(roce_mtu_of(interface->mtu));
	if (path_mtu < 1024)
		return found(WARNING, "raise it with `ip link`, or give programs that path MTU",
			     "%s has an MTU of %u, which leaves %u; many programs ask for 1024",
			     name, interface->mtu, path_mtu);
	return good("%s has an MTU of %u, for a path MTU of %u", name, interface->mtu, path_mtu);
}

static struct finding check_port(const char *name)
{
	int socket = cli_connect(netdev_fabric_name()), fd;

	if (socket >= 0) {
		close(socket);
		return good("UDP port 4791 of %s belongs to your fabric '%s'", name,
			    netdev_fabric_name());
	}
	fd = socket_open_receiver(name, true, 0);
	if (fd == -EADDRINUSE)
		return found(
			FAILURE,
			"remove the Soft-RoCE device that `rdma link` shows, or stop what `ss -ulpn 'sport = 4791'` does",
			"UDP port 4791 of %s is taken", name);
	if (fd < 0)
		return found(FAILURE, "use Linux 5.7 or later", "no socket can be bound to %s: %s",
			     name, strerror(-fd));
	close(fd);
	return good("UDP port 4791 of %s is free", name);
}

static struct finding check_buffers(void)
{
	u32 bytes = socket_most_buffer_bytes();

	if (bytes < ENOUGH_BUFFER_BYTES)
		return found(
			WARNING,
			"for full speed, sysctl net.core.rmem_max=4194304 net.core.wmem_max=4194304",
			"a socket holds %u KiB, which narrows windows and slows UC and UD",
			bytes >> 10);
	return good("a socket holds %u KiB", bytes >> 10);
}

bool doctor_check_netdevs(void)
{
	bool failed = false;

	for (u32 i = 0; i < netdev_names.count; i++) {
		const char *name = netdev_names.name[i];
		struct interface interface;

		interface_read(name, &interface);
		failed |= finding_print("link", check_link(name, &interface));
		failed |= finding_print("mtu", check_mtu(name, &interface));
		failed |= finding_print("port", check_port(name));
	}
	return netdev_names.count && (finding_print("buffers", check_buffers()) || failed);
}
