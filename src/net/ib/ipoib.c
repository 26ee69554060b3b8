#include "net/ib/ipoib.h"

#include "net/change.h"

#include <net/if_arp.h>
#include <stdio.h>
#include <string.h>

#define IPOIB_MTU 2044
#define IPOIB_TX_QUEUE 256
#define IPOIB_QPN 0x48
#define IPOIB_BROADCAST_PREFIX 0xff12401bffff0000ULL
#define IPOIB_BROADCAST_GROUP 0xffffffffULL
#define LINK_LOCAL_PREFIX 0xfe80000000000000ULL
/* Linux sets the "universal" bit of the interface identifier, whatever the GUID has there. */
#define EUI64_UNIVERSAL (2ULL << 56)

/* A hardware address: a byte of flags, the number of a QP, and a GID. */
#define IPOIB_ADDRESS_BYTES 20

static void put_hardware_address(u8 *to, u32 qpn, u64 prefix, u64 guid)
{
	const __be32 head = cpu_to_be32(qpn);
	const struct ib_gid gid = { cpu_to_be64(prefix), cpu_to_be64(guid) };

	memcpy(mempcpy(to, &head, sizeof(head)), &gid, sizeof(gid));
}

static void follow_port(struct netdev *netdev, const struct port *port)
{
	const __be64 link_local[] = { cpu_to_be64(LINK_LOCAL_PREFIX),
				      cpu_to_be64(port->guid | EUI64_UNIVERSAL) };

	put_hardware_address(netdev->hardware, IPOIB_QPN, port->subnet_prefix, port->guid);
	memcpy(&netdev->addresses[netdev->num_addresses - 1].ip, link_local, sizeof(link_local));
	netdev->carrier = port->state == PORT_ACTIVE;
}

void ipoib_set_up(struct netdev *netdev)
{
	snprintf(netdev->name, sizeof(netdev->name), "ib%u", netdev->rail);
	netdev->type = ARPHRD_INFINIBAND;
	netdev->mtu = IPOIB_MTU;
	netdev->tx_queue_len = IPOIB_TX_QUEUE;
	netdev->pkey = IB_PKEY_DEFAULT;
	netdev->hardware_len = IPOIB_ADDRESS_BYTES;
	put_hardware_address(netdev->broadcast, IB_QPN_MULTICAST, IPOIB_BROADCAST_PREFIX,
			     IPOIB_BROADCAST_GROUP);
	netdev->addresses[netdev->num_addresses++].length = 64;
	follow_port(netdev, port_at(netdev->port));
}

static void ipoib_update(struct port *port, unsigned int changes)
{
	if (port_node(port)->host == NO_HOST)
		return;
	for_each_netdev(netdev, port_node(port)->host)
		if (netdev->port == port_id(port) && netdev->type == ARPHRD_INFINIBAND)
			follow_port(netdev, port);
}
DERIVE_FROM_PORT(ipoib_update);
