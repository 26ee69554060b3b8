/* A host's identity in /sys and /proc: its ib0, its name and its boot id. */
#include "net/netdev.h"
#include "uapi/sysfs/sysfs.h"

#include <dirent.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#define MACHINE_INTERFACES "/sys/class/net"

static struct sysfs_dir open_interface(struct sysfs_dir root, const struct port *port)
{
	return sysfs_open(root, "%s/net/" IPOIB_NAME, sysfs_pci_path(port_node(port)).text);
}

static void put_link_address(struct sysfs_dir dir, const char *name, struct ipoib_address address)
{
	char text[3 * sizeof(address) + 1];

	for (size_t i = 0; i < sizeof(address); i++)
		sprintf(text + 3 * i, ":%02x", address.bytes[i]);
	sysfs_put(dir, name, "%s", text + 1);
}

/* No IP packet crosses the fabric, so the statistics stay at zero. */
static void build_statistics(struct sysfs_dir interface)
{
	static const char *const names[] = { "rx_bytes", "rx_packets", "rx_errors", "rx_dropped",
					     "tx_bytes", "tx_packets", "tx_errors", "tx_dropped" };
	struct sysfs_dir dir = sysfs_open(interface, "statistics");

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		sysfs_put(dir, names[i], "0");
	sysfs_close(dir);
}

static void build_interface(struct sysfs_dir root, const struct port *port)
{
	struct sysfs_dir dir = open_interface(root, port);

	sysfs_link(dir, "device", "../../../%s",
		   strrchr(sysfs_pci_path(port_node(port)).text, '/') + 1);
	sysfs_put(dir, "type", "%d", ARPHRD_INFINIBAND);
	sysfs_put(dir, "ifindex", "%d", IPOIB_INDEX);
	sysfs_put(dir, "iflink", "%d", IPOIB_INDEX);
	sysfs_put(dir, "uevent", "INTERFACE=" IPOIB_NAME "\nIFINDEX=%d", IPOIB_INDEX);
	sysfs_put(dir, "flags", "%#x", IFF_UP | IFF_BROADCAST | IFF_MULTICAST);
	sysfs_put(dir, "mtu", "%d", IPOIB_MTU);
	sysfs_put(dir, "tx_queue_len", "%d", IPOIB_TX_QUEUE);
	sysfs_put(dir, "addr_len", "%zu", sizeof(struct ipoib_address));
	put_link_address(dir, "broadcast", ipoib_broadcast_address());
	sysfs_put(dir, "dev_id", "0x0");
	sysfs_put(dir, "dev_port", "0");
	sysfs_put(dir, "duplex", "full");
	sysfs_put(dir, "mode", "datagram");
	sysfs_put(dir, "pkey", "0x%04x", IB_PKEY_DEFAULT);
	build_statistics(dir);
	sysfs_close(dir);
}

/* The list has the machine's own interfaces too, as links back into the real /sys. */
static void build_interface_list(struct sysfs_dir root, const struct port *port)
{
	struct sysfs_dir dir = sysfs_open(root, "sys/class/net");
	DIR *machine = opendir(MACHINE_INTERFACES);
	const struct dirent *entry;

	sysfs_link(dir, IPOIB_NAME, "../../../%s/net/" IPOIB_NAME,
		   sysfs_pci_path(port_node(port)).text);
	while (machine && (entry = readdir(machine))) {
		if (entry->d_name[0] != '.' && strcmp(entry->d_name, IPOIB_NAME) != 0)
			sysfs_link(dir, entry->d_name, MACHINE_INTERFACES "/%s", entry->d_name);
	}
	if (machine)
		closedir(machine);
	sysfs_close(dir);
}

/* UCX takes equal boot ids for one machine, and would then use shared memory between hosts. */
static void build_identity(struct sysfs_dir root, u32 host)
{
	struct sysfs_dir kernel = sysfs_open(root, "proc/sys/kernel");
	struct sysfs_dir dir = sysfs_open(kernel, "random");
	u16 id[8] = { 0 };

	if (getrandom(id, sizeof(id), 0) < 0)
		*root.err = -errno;
	/* A UUID of version 4, variant 1. */
	sysfs_put(dir, "boot_id", "%04x%04x-%04x-4%03x-%04x-%04x%04x%04x", id[0], id[1], id[2],
		  id[3] >> 4, 0x8000 | id[4] >> 2, id[5], id[6], id[7]);
	sysfs_put(kernel, "hostname", "%s", host_at(host)->name);
	sysfs_close(dir);
	sysfs_close(kernel);
}

static void build(struct sysfs_dir root, u32 host)
{
	build_interface(root, host_ipoib_port(host));
	build_interface_list(root, host_ipoib_port(host));
	build_identity(root, host);
}

static void update_port(struct sysfs_dir root, const struct port *port, unsigned int changes)
{
	const bool up = port->state == PORT_ACTIVE;
	struct sysfs_dir dir;

	if (port != host_ipoib_port(port_node(port)->host))
		return;
	dir = open_interface(root, port);
	put_link_address(dir, "address", ipoib_hardware_address(port->subnet_prefix, port->guid));
	sysfs_put(dir, "operstate", "%s", up ? "up" : "down");
	sysfs_put(dir, "carrier", "%d", up);
	sysfs_put(dir, "speed", "%d",
		  up ? (int)link_lane_rate(port->speed) * port->width * 100 : -1);
	sysfs_close(dir);
}

static const struct sysfs_part net = { build, update_port };
SYSFS_PART(net);
