/* An adapter in the classes infiniband and infiniband_verbs. */
#include "hca/context.h"
#include "hca/identity.h"
#include "hca/mr.h"
#include "uapi/sysfs/sysfs.h"

#include <inttypes.h>
#include <rdma/ib_user_verbs.h>
#include <rdma/mlx5-abi.h>
#include <stdio.h>
#include <sys/stat.h>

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
	if (!*dir.err)
		fchmodat(dir.fd, "node_desc", 0644, 0);
}

static void build_adapter(struct sysfs_dir root, const struct node *adapter)
{
	const struct identity *identity = adapter_identity(adapter);
	unsigned int index = adapter_index(adapter);
	char verbs_name[24];
	struct sysfs_dir dir;

	snprintf(verbs_name, sizeof(verbs_name), "uverbs%u", index);

	dir = sysfs_open_class_device(root, adapter, "infiniband", adapter->name);
	put_node(dir, adapter);
	sysfs_put(dir, "node_type", "1: CA");
	sysfs_put(dir, "uevent", "NAME=%s", adapter->name);
	sysfs_put(dir, "fw_ver", "%s", adapter_firmware(adapter).text);
	sysfs_put(dir, "hw_rev", "0");
	/* The host memory that the firmware has been lent. */
	sysfs_put(dir, "fw_pages", "0");
	sysfs_put(dir, "hca_type", "MT%u", identity->device_id);
	sysfs_put(dir, "board_id", "%s", identity->board_id);
	sysfs_close(dir);

	dir = sysfs_open_class_device(root, adapter, "infiniband_verbs", verbs_name);
	sysfs_put(dir, "ibdev", "%s", adapter->name);
	sysfs_put_char_device(dir, verbs_name, UVERBS_FIRST_MINOR + index);
	sysfs_put(dir, "abi_version", "%u", MLX5_IB_UVERBS_ABI_VERSION);
	sysfs_close(dir);
}

static void build(struct sysfs_dir root, u32 host)
{
	struct sysfs_dir class = sysfs_open(root, "sys/class/infiniband_verbs");

	sysfs_put(class, "abi_version", "%u", IB_USER_VERBS_ABI_VERSION);
	sysfs_close(class);
}

static u64 registered_pages(const struct node *adapter)
{
	u64 bytes = 0;

	list_for_each(const struct hca_context, context, &hca_contexts, link) {
		if (context->adapter != adapter || context->is_dead)
			continue;
		list_for_each(struct hca_object, object, &context->objects, link)
			if (object->type == HCA_MR)
				bytes += object->umem.bytes;
	}
	return bytes / PAGE_BYTES;
}

/* A change of a node's GUID or description is told through its ports. */
static void update_port(struct sysfs_dir root, const struct port *port, unsigned int changes)
{
	const struct node *adapter = port_node(port);
	struct sysfs_dir dir;

	dir = sysfs_open(root, "%s/infiniband/%s", sysfs_pci_path(adapter).text, adapter->name);
	if (changes & SYSFS_COUNTERS)
		sysfs_put(dir, "reg_pages", "%" PRIu64, registered_pages(adapter));
	if (changes & ~SYSFS_COUNTERS)
		put_node(dir, adapter);
	sysfs_close(dir);
}

static const struct sysfs_part adapter_part = { .build = build,
						.build_adapter = build_adapter,
						.update_port = update_port };
SYSFS_PART(adapter_part);
