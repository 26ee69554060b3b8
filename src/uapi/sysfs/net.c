/* A host's identity in /sys and /proc: its interfaces, its name and its boot id. */
#include "net/change.h"
#include "net/netdev.h"
#include "uapi/sysfs/sysfs.h"

#include <net/if.h>
#include <net/if_arp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#define VIRTUAL_DEVICES "sys/devices/virtual"

static struct sysfs_path device_path(const struct netdev *netdev)
{
	return netdev->vlan ? (struct sysfs_path){ VIRTUAL_DEVICES } :
			      sysfs_pci_path(port_node(port_at(netdev->port)));
}

static struct sysfs_dir open_interface(struct sysfs_dir root, const struct netdev *netdev)
{
	return sysfs_open(root, "%s/net/%s", device_path(netdev).text, netdev->name);
}

static void put_link_address(struct sysfs_dir dir, const char *name, const u8 *bytes, size_t size)
{
	char text[3 * NETDEV_HARDWARE_BYTES + 1] = "";

	for (size_t i = 0; i < size; i++)
		sprintf(text + 3 * i, ":%02x", bytes[i]);
	sysfs_put(dir, name, "%s", text + 1);
}

/* No IP packet crosses the fabric, so the statistics stay at zero. */
static void build_statistics(struct sysfs_dir interface)
{
	static const char *const names[] = {
		"rx_packets",	     "tx_packets",	  "rx_bytes",	      "tx_bytes",
		"rx_errors",	     "tx_errors",	  "rx_dropped",	      "tx_dropped",
		"multicast",	     "collisions",	  "rx_length_errors", "rx_over_errors",
		"rx_crc_errors",     "rx_frame_errors",	  "rx_fifo_errors",   "rx_missed_errors",
		"tx_aborted_errors", "tx_carrier_errors", "tx_fifo_errors",   "tx_heartbeat_errors",
		"tx_window_errors",  "rx_compressed",	  "tx_compressed",    "rx_nohandler",
	};
	struct sysfs_dir dir = sysfs_open(interface, "statistics");

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		sysfs_put(dir, names[i], "0");
	sysfs_close(dir);
}

static void link_to_parent(struct sysfs_dir dir, const struct netdev *netdev,
			   const struct netdev *lower)
{
	char name[sizeof("lower_") + NETDEV_NAME_BYTES];

	if (netdev->vlan) {
		snprintf(name, sizeof(name), "lower_%s", lower->name);
		sysfs_link(dir, name, "../../../../../%s/net/%s", device_path(lower).text,
			   lower->name);
		sysfs_link(dir, "subsystem", "../../../../class/net");
	} else {
		sysfs_link(dir, "device", "../../../%s",
			   strrchr(device_path(netdev).text, '/') + 1);
		sysfs_link(dir, "subsystem", "../../../../../../class/net");
	}
}

static void build_interface(struct sysfs_dir root, const struct netdev *netdev)
{
	const struct netdev *lower = netdev_of_port(port_at(netdev->port));
	struct sysfs_dir dir = open_interface(root, netdev);

	link_to_parent(dir, netdev, lower);
	sysfs_put(dir, "type", "%u", netdev->type);
	sysfs_put(dir, "ifindex", "%u", netdev->index);
	sysfs_put(dir, "iflink", "%u", lower->index);
	sysfs_put(dir, "uevent", "%sINTERFACE=%s\nIFINDEX=%u", netdev->vlan ? "DEVTYPE=vlan\n" : "",
		  netdev->name, netdev->index);
	sysfs_put(dir, "tx_queue_len", "%u", netdev->tx_queue_len);
	sysfs_put(dir, "addr_len", "%u", netdev->hardware_len);
	put_link_address(dir, "broadcast", netdev->broadcast, netdev->hardware_len);
	sysfs_put(dir, "dev_id", "0x0");
	sysfs_put(dir, "dev_port", "%u", port_at(netdev->port)->num - 1);
	sysfs_put(dir, "duplex", "full");
	if (netdev->type == ARPHRD_INFINIBAND) {
		sysfs_put(dir, "mode", "datagram");
		sysfs_put(dir, "pkey", "0x%04x", netdev->pkey);
	}
	build_statistics(dir);
	sysfs_close(dir);
}

/*
 * The list has the machine's own interfaces too, as links back into the real /sys. Where a name is
 * both's, the host's link is there first, and stays.
 */
static void build_interface_list(struct sysfs_dir root, u32 host)
{
	struct sysfs_dir dir = sysfs_open(root, "sys/class/net");

	for_each_netdev(netdev, host)
		sysfs_link(dir, netdev->name, "../../%s/net/%s",
			   device_path(netdev).text + strlen("sys/"), netdev->name);
	sysfs_link_machine(dir, "/sys/class/net");
	sysfs_close(dir);
}

/* UCX takes equal boot ids for one machine, and would then use shared memory between hosts. */
static void build_identity(struct sysfs_dir root, u32 host)
{
	struct sysfs_dir kernel = sysfs_open(root, "proc/sys/kernel");
	struct sysfs_dir dir = sysfs_open(kernel, "random");
	char text[sizeof("01234567-89ab-cdef-0123-456789abcdef\n")];
	u16 id[8] = { 0 };

	if (getrandom(id, sizeof(id), 0) < 0)
		*root.err = -errno;
	/* A UUID of version 4, variant 1. */
	snprintf(text, sizeof(text), "%04x%04x-%04x-4%03x-%04x-%04x%04x%04x\n", id[0], id[1], id[2],
		 id[3] >> 4, 0x8000 | id[4] >> 2, id[5], id[6], id[7]);
	sysfs_put_bytes(dir, "boot_id", text, strlen(text));
	sysfs_put(kernel, "hostname", "%s", host_at(host)->name);
	sysfs_close(dir);
	sysfs_close(kernel);
}

static void build(struct sysfs_dir root, u32 host)
{
	for_each_netdev(netdev, host)
		build_interface(root, netdev);
	build_interface_list(root, host);
	build_identity(root, host);
}

static void update_interface(struct sysfs_dir root, const struct netdev *netdev)
{
	const struct port *port = port_at(netdev->port);
	struct sysfs_dir dir = open_interface(root, netdev);

	put_link_address(dir, "address", netdev->hardware, netdev->hardware_len);
	sysfs_put(dir, "flags", "%#x",
		  (netdev->is_down ? 0 : IFF_UP) | IFF_BROADCAST | IFF_MULTICAST);
	sysfs_put(dir, "mtu", "%u", netdev->mtu);
	sysfs_put(dir, "operstate", "%s", netdev->carrier ? "up" : "down");
	sysfs_put(dir, "carrier", "%d", netdev->carrier);
	sysfs_put(dir, "speed", "%d",
		  netdev->carrier ? (int)link_lane_rate(port->speed) * port->width * 100 : -1);
	sysfs_close(dir);
}

static bool has_interface(u32 host, const char *name)
{
	for_each_netdev(netdev, host)
		if (!strcmp(netdev->name, name))
			return true;
	return false;
}

static void update_vlans(struct sysfs_dir root, u32 host)
{
	DIR *known = sysfs_list(root, VIRTUAL_DEVICES "/net");
	const struct dirent *entry;

	while (known && (entry = readdir(known))) {
		if (entry->d_name[0] == '.' || has_interface(host, entry->d_name))
			continue;
		sysfs_remove(root, "sys/class/net/%s", entry->d_name);
		sysfs_remove(root, VIRTUAL_DEVICES "/net/%s", entry->d_name);
	}
	if (known)
		closedir(known);
	for_each_netdev(netdev, host)
		if (netdev->vlan)
			build_interface(root, netdev);
	build_interface_list(root, host);
}

static void update_port(struct sysfs_dir root, const struct port *port, unsigned int changes)
{
	if (changes & PORT_CHANGED_NETDEVS && port_is_ethernet(port))
		update_vlans(root, port_node(port)->host);
	for_each_netdev(netdev, port_node(port)->host)
		if (netdev->port == port_id(port))
			update_interface(root, netdev);
}

static const struct sysfs_part net = { .build = build,
				       .update_port = update_port,
				       .outlasts_adapter = true };
SYSFS_PART(net);
