/* An adapter in sysfs: its PCI function, behind a bridge of its own, and its two classes. */
#include "hca/context.h"
#include "hca/identity.h"
#include "hca/mr.h"
#include "ipc/message.h"
#include "uapi/sysfs/sysfs.h"

#include <inttypes.h>
#include <rdma/ib_user_verbs.h>
#include <rdma/mlx5-abi.h>
#include <stdio.h>
#include <string.h>
#include <sys/sysinfo.h>

/* No real machine has this PCI domain, so its paths can be redirected whole. */
#define DOMAIN "001b"
#define MOST_CPUS 1024

struct sysfs_path sysfs_pci_path(const struct node *adapter)
{
	unsigned int index = adapter_index(adapter);
	struct sysfs_path path;

	snprintf(path.text, sizeof(path.text),
		 "sys/devices/pci" DOMAIN ":00/" DOMAIN ":00:%02x.%x/" DOMAIN ":%02x:00.0",
		 (index % 31) + 1, index / 31 % 8, (index + 1) & 0xff);
	return path;
}

/* A device with no NUMA node is local to every CPU. */
static void put_local_cpus(struct sysfs_dir dir)
{
	int cpus = min(get_nprocs_conf(), MOST_CPUS), first_bits = (cpus - 1) % 32 + 1;
	char mask[MOST_CPUS / 32 * sizeof("ffffffff")];
	char *end = mask + sprintf(mask, "%x", UINT32_MAX >> (32 - first_bits));

	for (int left = cpus - first_bits; left; left -= 32)
		end = stpcpy(end, ",ffffffff");
	sysfs_put(dir, "local_cpus", "%s", mask);
	if (cpus > 1)
		sysfs_put(dir, "local_cpulist", "0-%d", cpus - 1);
	else
		sysfs_put(dir, "local_cpulist", "0");
}

static void put_pci_function(struct sysfs_dir dir, u16 vendor, u16 device, u32 class)
{
	sysfs_put(dir, "vendor", "0x%04x", vendor);
	sysfs_put(dir, "device", "0x%04x", device);
	sysfs_put(dir, "subsystem_vendor", "0x%04x", vendor);
	sysfs_put(dir, "subsystem_device", "0x0007");
	sysfs_put(dir, "class", "0x%06x", class);
	sysfs_put(dir, "revision", "0x00");
	sysfs_put(dir, "numa_node", "-1");
	put_local_cpus(dir);
	sysfs_put(dir, "modalias", "pci:v%08Xd%08Xsv%08Xsd00000007bc%02Xsc%02Xi00", vendor, device,
		  vendor, class >> 16, (class >> 8) & 0xff);
	sysfs_put(dir, "max_link_speed", "16.0 GT/s PCIe");
	sysfs_put(dir, "current_link_speed", "16.0 GT/s PCIe");
	sysfs_put(dir, "max_link_width", "16");
	sysfs_put(dir, "current_link_width", "16");
}

static void build_pci(struct sysfs_dir root, const char *path, const struct identity *identity)
{
	const char *address = strrchr(path, '/') + 1, *from_sys = path + strlen("sys/");
	struct sysfs_dir function = sysfs_open(root, "%s", path);
	struct sysfs_dir bridge = sysfs_open(function, "..");
	struct sysfs_dir devices = sysfs_open(root, "sys/bus/pci/devices");
	struct sysfs_dir buses = sysfs_open(root, "sys/class/pci_bus");
	char bus[8];

	put_pci_function(bridge, 0x8086, 0x2030, 0x060400);
	put_pci_function(function, MELLANOX_PCI_VENDOR, identity->device_id, 0x020700);
	sysfs_close(sysfs_open(root, "sys/bus/pci/drivers/mlx5_core"));
	sysfs_link(function, "driver", "../../../../bus/pci/drivers/mlx5_core");
	sysfs_link(function, "subsystem", "../../../../bus/pci");
	sysfs_link(devices, address, "../../../%s", from_sys);

	snprintf(bus, sizeof(bus), "%.7s", address);
	sysfs_close(sysfs_open(bridge, "pci_bus/%s", bus));
	sysfs_link(buses, bus, "../../%.*s/pci_bus/%s", (int)(address - 1 - from_sys), from_sys,
		   bus);

	sysfs_close(buses);
	sysfs_close(devices);
	sysfs_close(bridge);
	sysfs_close(function);
}

struct sysfs_dir sysfs_open_class_device(struct sysfs_dir root, const char *path, const char *class,
					 const char *name)
{
	struct sysfs_dir dir = sysfs_open(root, "%s/%s/%s", path, class, name);
	struct sysfs_dir listing = sysfs_open(root, "sys/class/%s", class);

	sysfs_link(dir, "device", "../../../%s", strrchr(path, '/') + 1);
	sysfs_link(listing, name, "../../%s/%s/%s", path + strlen("sys/"), class, name);
	sysfs_close(listing);
	return dir;
}

static void put_guid(struct sysfs_dir dir, const char *name, u64 guid)
{
	sysfs_put(dir, name, "%04x:%04x:%04x:%04x", (u16)(guid >> 48), (u16)(guid >> 32),
		  (u16)(guid >> 16), (u16)guid);
}

static void put_node(struct sysfs_dir dir, const struct node *adapter)
{
	put_guid(dir, "node_guid", adapter->guid);
	put_guid(dir, "sys_image_guid", adapter->system_guid);
	sysfs_put(dir, "node_desc", "%s", adapter->description);
}

static void build_adapter(struct sysfs_dir root, const struct node *adapter)
{
	const struct identity *identity = adapter_identity(adapter);
	struct sysfs_path path = sysfs_pci_path(adapter);
	unsigned int index = adapter_index(adapter);
	char name[24], verbs_name[24];
	struct sysfs_dir dir;

	snprintf(name, sizeof(name), "mlx5_%u", index);
	snprintf(verbs_name, sizeof(verbs_name), "uverbs%u", index);
	build_pci(root, path.text, identity);

	dir = sysfs_open_class_device(root, path.text, "infiniband", name);
	put_node(dir, adapter);
	sysfs_put(dir, "node_type", "1: CA");
	sysfs_put(dir, "fw_ver", "%u.%u.%04u", identity->firmware[0], identity->firmware[1],
		  identity->firmware[2]);
	sysfs_put(dir, "hw_rev", "0");
	/* The host memory that the firmware has been lent. */
	sysfs_put(dir, "fw_pages", "0");
	sysfs_put(dir, "hca_type", "MT%u", identity->device_id);
	sysfs_put(dir, "board_id", "%s", identity->board_id);
	sysfs_close(dir);

	dir = sysfs_open_class_device(root, path.text, "infiniband_verbs", verbs_name);
	sysfs_put(dir, "ibdev", "%s", name);
	sysfs_put(dir, "dev", "%u:%u", INFINIBAND_MAJOR, UVERBS_FIRST_MINOR + index);
	sysfs_put(dir, "abi_version", "%u", MLX5_IB_UVERBS_ABI_VERSION);
	sysfs_close(dir);
}

static void build(struct sysfs_dir root, u32 host)
{
	struct sysfs_dir class = sysfs_open(root, "sys/class/infiniband_verbs");

	sysfs_put(class, "abi_version", "%u", IB_USER_VERBS_ABI_VERSION);
	sysfs_close(class);
	for (u32 i = 0; i < host_at(host)->num_adapters; i++)
		build_adapter(root, host_adapter(host_at(host), i));
}

static u64 registered_pages(const struct node *adapter)
{
	u64 bytes = 0;

	list_for_each(const struct hca_context, context, &hca_contexts, link) {
		if (context->adapter != adapter)
			continue;
		list_for_each(struct hca_object, object, &context->objects, link)
			if (object->type == HCA_MR)
				bytes += object->umem.bytes;
	}
	return bytes / PAGE_BYTES;
}

/* A node's GUID can be changed from the console, which tells of it through the ports. */
static void update_port(struct sysfs_dir root, const struct port *port, unsigned int changes)
{
	const struct node *adapter = port_node(port);
	struct sysfs_dir dir;

	dir = sysfs_open(root, "sys/class/infiniband/mlx5_%u", adapter_index(adapter));
	if (changes & SYSFS_COUNTERS)
		sysfs_put(dir, "reg_pages", "%" PRIu64, registered_pages(adapter));
	if (changes & ~SYSFS_COUNTERS)
		put_node(dir, adapter);
	sysfs_close(dir);
}

static const struct sysfs_part adapter_part = { build, update_port };
SYSFS_PART(adapter_part);
