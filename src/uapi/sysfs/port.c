/* An adapter's ports in sysfs: their attributes, tables and counters. */
#include "hca/hw_counters.h"
#include "net/change.h"
#include "net/counters.h"
#include "net/netdev.h"
#include "uapi/sysfs/sysfs.h"

#include <inttypes.h>
#include <stdio.h>

#define HW_COUNTERS_LIFESPAN_MS 10

static void put_unicast(struct sysfs_dir dir, const char *name, const struct port *port,
			enum counter all, enum counter multicast)
{
	u64 packets = counter_read(port, all), others = counter_read(port, multicast);

	sysfs_put(dir, name, "%" PRIu64, packets - min(packets, others));
}

static void put_counters(struct sysfs_dir parent, const struct port *port)
{
	struct sysfs_dir dir = sysfs_open(parent, "counters");

	for (enum counter i = 0; i <= COUNTER_XMIT_WAIT; i++) {
		u64 value = counter_read(port, i) / counter_unit(i);

		sysfs_put(dir, counter_types[i].name, "%" PRIu64,
			  min(value, UINT64_MAX >> (64 - counter_types[i].bits)));
	}
	put_unicast(dir, "unicast_xmit_packets", port, COUNTER_XMIT_PACKETS,
		    COUNTER_MULTICAST_XMIT_PACKETS);
	put_unicast(dir, "unicast_rcv_packets", port, COUNTER_RCV_PACKETS,
		    COUNTER_MULTICAST_RCV_PACKETS);
	sysfs_close(dir);

	dir = sysfs_open(parent, "hw_counters");
	for (unsigned int i = 0; i < num_hw_counters; i++)
		sysfs_put(dir, hw_counter_name(i), "%" PRIu64, hw_counter_read(port, i));
	sysfs_put(dir, "lifespan", "%d", HW_COUNTERS_LIFESPAN_MS);
	sysfs_close(dir);
}

static void put_gids(struct sysfs_dir parent, const struct port *port)
{
	struct sysfs_dir dir = sysfs_open(parent, "gids");
	char name[12];

	for (int i = 0; i < port->gid_table_len; i++) {
		struct ib_gid gid = port_gid(port, i);
		u64 high = be64_to_cpu(gid.prefix), low = be64_to_cpu(gid.guid);

		snprintf(name, sizeof(name), "%d", i);
		sysfs_put(dir, name, "%04x:%04x:%04x:%04x:%04x:%04x:%04x:%04x", (u16)(high >> 48),
			  (u16)(high >> 32), (u16)(high >> 16), (u16)high, (u16)(low >> 48),
			  (u16)(low >> 32), (u16)(low >> 16), (u16)low);
	}
	sysfs_close(dir);
}

static void put_gid_attributes(struct sysfs_dir parent, const struct port *port)
{
	struct sysfs_dir types = sysfs_open(parent, "gid_attrs/types");
	struct sysfs_dir ndevs = sysfs_open(parent, "gid_attrs/ndevs");
	char name[12];

	for (int i = 0; i < port->gid_table_len; i++) {
		struct gid_entry entry = port_gid_entry(port, i);

		snprintf(name, sizeof(name), "%d", i);
		if (entry.valid)
			sysfs_put(types, name, "%s",
				  entry.type == GID_TYPE_ROCE_V2 ? "RoCE v2" : "IB/RoCE v1");
		else
			sysfs_put_unreadable(types, name);
		if (entry.valid && entry.netdev)
			sysfs_put(ndevs, name, "%s", netdev_at(entry.netdev)->name);
		else
			sysfs_put_unreadable(ndevs, name);
	}
	sysfs_close(ndevs);
	sysfs_close(types);
}

static void put_pkeys(struct sysfs_dir parent, const struct port *port)
{
	struct sysfs_dir dir = sysfs_open(parent, "pkeys");
	char name[12];

	for (unsigned int i = 0; i < port_pkey_table_len(port); i++) {
		snprintf(name, sizeof(name), "%u", i);
		sysfs_put(dir, name, "0x%04x", port_pkey(port, i));
	}
	sysfs_close(dir);
}

static void put_attributes(struct sysfs_dir dir, const struct port *port)
{
	static const char *const states[] = { "DOWN", "INIT", "ARMED", "ACTIVE" };
	unsigned int rate = port->width * link_lane_rate(port->speed);

	sysfs_put(dir, "lid", "0x%x", port->lid);
	sysfs_put(dir, "lid_mask_count", "%u", port->lmc);
	sysfs_put(dir, "sm_lid", "0x%x", port->sm_lid);
	sysfs_put(dir, "sm_sl", "%u", port->sm_sl);
	sysfs_put(dir, "cap_mask", "0x%08x", port->cap_mask);
	sysfs_put(dir, "link_layer", "%s", port_is_ethernet(port) ? "Ethernet" : "InfiniBand");
	sysfs_put(dir, "rate", "%u%s Gb/sec (%uX %s)", rate / 10, rate % 10 ? ".5" : "",
		  port->width, link_speed_name(port->speed));
	sysfs_put(dir, "phys_state", "%u: %s", port_phys_state(port),
		  port_phys_state_name(port_phys_state(port)));
	sysfs_put(dir, "state", "%u: %s", port->state, states[port->state - PORT_DOWN]);
}

static void update_port(struct sysfs_dir root, const struct port *port, unsigned int changes)
{
	struct sysfs_dir dir =
		sysfs_open(root, "%s/infiniband/%s/ports/%u", sysfs_pci_path(port_node(port)).text,
			   port_node(port)->name, port->num);

	if (changes & SYSFS_COUNTERS)
		put_counters(dir, port);
	if (changes & PORT_CHANGED_GIDS) {
		put_gids(dir, port);
		put_gid_attributes(dir, port);
	}
	if (changes & PORT_CHANGED_PKEYS)
		put_pkeys(dir, port);
	if (changes & ~SYSFS_COUNTERS)
		put_attributes(dir, port);
	sysfs_close(dir);
}

static const struct sysfs_part port_part = { .update_port = update_port };
SYSFS_PART(port_part);
