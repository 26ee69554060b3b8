/* Which port each umadN and issmN stands for, and the class infiniband_mad that tells programs. */
#include "uapi/sysfs/sysfs.h"
#include "uapi/umad/umad.h"

#include <stdio.h>

unsigned int umad_count(u32 host)
{
	unsigned int count = 0;

	for (u32 i = 0; i < host_at(host)->num_adapters; i++)
		count += host_adapter(host_at(host), i)->num_ports;
	return count;
}

unsigned int issm_count(u32 host)
{
	return port_is_ethernet(umad_port(host, 0)) ? 0 : umad_count(host);
}

struct port *umad_port(u32 host, unsigned int index)
{
	const struct node *adapter = host_adapter(host_at(host), 0);

	for (; index >= adapter->num_ports; adapter++)
		index -= adapter->num_ports;
	return node_port(adapter, index + 1);
}

static void build_device(struct sysfs_dir root, const struct port *port, const char *type,
			 unsigned int index, unsigned int first_minor)
{
	struct sysfs_dir dir;
	char name[24];

	snprintf(name, sizeof(name), "%s%u", type, index);
	dir = sysfs_open_class_device(root, port_node(port), "infiniband_mad", name);
	sysfs_put(dir, "ibdev", "%s", port_node(port)->name);
	sysfs_put(dir, "port", "%u", port->num);
	sysfs_put_char_device(dir, name, first_minor + index);
	sysfs_close(dir);
}

static void build(struct sysfs_dir root, u32 host)
{
	struct sysfs_dir class = sysfs_open(root, "sys/class/infiniband_mad");

	sysfs_put(class, "abi_version", "%u", IB_USER_MAD_ABI_VERSION);
	sysfs_close(class);
}

static void build_adapter(struct sysfs_dir root, const struct node *adapter)
{
	u32 host = adapter->host;

	for (unsigned int i = 0; i < umad_count(host); i++) {
		if (port_node(umad_port(host, i)) != adapter)
			continue;
		build_device(root, umad_port(host, i), "umad", i, UMAD_FIRST_MINOR);
		if (issm_count(host))
			build_device(root, umad_port(host, i), "issm", i, ISSM_FIRST_MINOR);
	}
}

static const struct sysfs_part umad_part = { .build = build, .build_adapter = build_adapter };
SYSFS_PART(umad_part);
