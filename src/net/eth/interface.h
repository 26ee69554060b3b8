/*
 * Ethernet interfaces: one for each port, and VLANs on top. For the daemon.
 *
 * Each change reaches the port's GID table, and then its observers.
 */
#pragma once

#include "net/netdev.h"
#include "wire/roce.h"

#define ETH_DEFAULT_MTU 1500
/* The least that leaves room for a path MTU, and the most that a ConnectX-5 takes. */
#define ETH_LEAST_MTU (ROCE_MAX_HEADER_BYTES + 256)
#define ETH_MOST_MTU 9978
#define ETH_MOST_VLAN 4094

/* Makes every port of the fabric an Ethernet port, and gives the adapters' their interfaces. */
int eth_install(u16 mtu);
/* The first half of that: the interfaces have no MTUs yet, and the ports no GID tables. */
void eth_make_interfaces(void);

/* The one that is made from its MAC. */
struct in6_addr eth_link_local_address(const struct netdev *netdev);

/* The interface of the port that has @mac, or NULL. Any process may call it. */
const struct netdev *eth_with_mac(const u8 mac[ETH_MAC_BYTES]);

/* Or NULL. An interface that is down has addresses too, for when it comes up. */
struct ip_prefix *eth_find_address(struct netdev *netdev, const struct in6_addr *ip);
/* -EEXIST, or -ENOSPC past NETDEV_ADDRESSES. */
int eth_add_address(struct netdev *netdev, const struct in6_addr *ip, u8 length);
/* -EADDRNOTAVAIL. */
int eth_delete_address(struct netdev *netdev, const struct in6_addr *ip);

/* NULL if there is none. For @vlan 0, the port's own interface. */
struct netdev *eth_vlan_of(const struct port *port, u16 vlan);
/* -EEXIST, or -ENOSPC past NETDEV_VLANS. */
int eth_add_vlan(struct netdev *parent, u16 vlan);
void eth_delete_vlan(struct netdev *netdev);

/* -ERANGE if a VLAN's would exceed its parent's. A parent's VLANs shrink with it. */
int eth_set_mtu(struct netdev *netdev, u16 mtu);

/*
 * As ifdown and ifup: an interface that is down has no addresses, and gets them back in their
 * order. A port's own interface takes its link and its VLANs with it. -ENETDOWN if a VLAN's parent
 * is down.
 */
int eth_set_up(struct netdev *netdev, bool up);
