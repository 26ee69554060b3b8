/* An adapter in the classes infiniband and infiniband_verbs. */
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
	char verbs_name[24];
	struct sysfs_dir dir;

	snprintf(verbs_name, sizeof(verbs_name), "uverbs%u", index);

	dir = sysfs_open_class_device(root, path.text, "infiniband", adapter->name);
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
	sysfs_put(dir, "ibdev", "%s", adapter->name);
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

	dir = sysfs_open(root, "sys/class/infiniband/%s", adapter->name);
	if (changes & SYSFS_COUNTERS)
		sysfs_put(dir, "reg_pages", "%" PRIu64, registered_pages(adapter));
	if (changes & ~SYSFS_COUNTERS)
		put_node(dir, adapter);
	sysfs_close(dir);
}

static const struct sysfs_part adapter_part = { build, update_port };
SYSFS_PART(adapter_part);
