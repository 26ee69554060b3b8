/* `rdma dev`, `rdma link` and `rdma system`, and the device files that rdma-core asks for. */
#include "hca/caps.h"
#include "hca/identity.h"
#include "net/netdev.h"
#include "uapi/nldev/message.h"
#include "uapi/ucma/ucma.h"
#include "uapi/umad/umad.h"

#include <rdma/ib_user_ioctl_verbs.h>
#include <rdma/mlx5-abi.h>
#include <stdio.h>
#include <string.h>
#include <sys/sysmacros.h>

static void put_device(struct nldev_call *call, const struct node *adapter)
{
	nldev_begin(call, RDMA_NLDEV_CMD_GET, adapter);
	nldev_put_u32(call, RDMA_NLDEV_ATTR_PORT_INDEX, adapter->num_ports);
	nldev_put_u64(call, RDMA_NLDEV_ATTR_CAP_FLAGS, hca_caps.device_flags);
	nldev_put_string(call, RDMA_NLDEV_ATTR_FW_VERSION, adapter_firmware(adapter).text);
	nldev_put_u64(call, RDMA_NLDEV_ATTR_NODE_GUID, adapter->guid);
	nldev_put_u64(call, RDMA_NLDEV_ATTR_SYS_IMAGE_GUID, adapter->system_guid);
	nldev_put_u8(call, RDMA_NLDEV_ATTR_DEV_NODE_TYPE, adapter->type);
	/* mlx5 moderates the kernel's own CQs adaptively. */
	nldev_put_u8(call, RDMA_NLDEV_ATTR_DEV_DIM, true);
	nldev_put_u8(call, NLDEV_ATTR_NAME_ASSIGN_TYPE, 0);
	nldev_put_string(call, RDMA_NLDEV_ATTR_DEV_PROTOCOL,
			 port_is_ethernet(node_port(adapter, 1)) ? "roce" : "ib");
}

static int get_device(struct nldev_call *call)
{
	const struct node *adapter = nldev_device(call);

	if (!adapter)
		return -EINVAL;
	put_device(call, adapter);
	return 0;
}

static int dump_devices(struct nldev_call *call)
{
	for_each_nldev_device(adapter, call)
		put_device(call, adapter);
	return 0;
}
NLDEV_COMMAND(GET, get_device, dump_devices);

static void put_subnet(struct nldev_call *call, const struct port *port)
{
	nldev_put_u64(call, RDMA_NLDEV_ATTR_CAP_FLAGS, port->cap_mask | (u64)port->cap_mask2 << 32);
	nldev_put_u64(call, RDMA_NLDEV_ATTR_SUBNET_PREFIX, port->subnet_prefix);
	nldev_put_u32(call, RDMA_NLDEV_ATTR_LID, port->lid);
	nldev_put_u32(call, RDMA_NLDEV_ATTR_SM_LID, port->sm_lid);
	nldev_put_u8(call, RDMA_NLDEV_ATTR_LMC, port->lmc);
}

/* In Linux 6.12, IPoIB does not tell the core which interface is a port's. */
static void put_port(struct nldev_call *call, u16 op, const struct port *port)
{
	const struct netdev *netdev = port_is_ethernet(port) ? netdev_of_port(port) : NULL;

	nldev_begin(call, op, port_node(port));
	nldev_put_u32(call, RDMA_NLDEV_ATTR_PORT_INDEX, port->num);
	if (!port_is_ethernet(port))
		put_subnet(call, port);
	nldev_put_u8(call, RDMA_NLDEV_ATTR_PORT_STATE, port->state);
	nldev_put_u8(call, RDMA_NLDEV_ATTR_PORT_PHYS_STATE, port_phys_state(port));
	if (netdev) {
		nldev_put_u32(call, RDMA_NLDEV_ATTR_NDEV_INDEX, netdev->index);
		nldev_put_string(call, RDMA_NLDEV_ATTR_NDEV_NAME, netdev->name);
	}
}

/* Linux answers this under another command's number. */
static int get_port(struct nldev_call *call)
{
	const struct port *port = nldev_port(call);

	if (!port)
		return -EINVAL;
	put_port(call, RDMA_NLDEV_CMD_GET, port);
	return 0;
}

static int dump_ports(struct nldev_call *call)
{
	const struct node *adapter = nldev_device(call);

	if (!adapter)
		return -EINVAL;
	for_each_port(port, adapter)
		put_port(call, RDMA_NLDEV_CMD_PORT_GET, port);
	return 0;
}
NLDEV_COMMAND(PORT_GET, get_port, dump_ports);

static int put_chardev(struct nldev_call *call, const char *type, int index, unsigned int minor,
		       u32 abi)
{
	char name[24];

	snprintf(name, sizeof(name), index < 0 ? "%s" : "%s%d", type, index);
	/* For numbers this small, libc's encoding is the kernel's. */
	nldev_put_u64(call, RDMA_NLDEV_ATTR_CHARDEV, makedev(INFINIBAND_MAJOR, minor));
	nldev_put_u64(call, RDMA_NLDEV_ATTR_CHARDEV_ABI, abi);
	nldev_put_string(call, RDMA_NLDEV_ATTR_CHARDEV_NAME, name);
	return 0;
}

static int put_mad_chardev(struct nldev_call *call, const char *type, unsigned int first_minor)
{
	const struct port *port = nldev_port(call);
	int index = 0;

	if (!port)
		return -EINVAL;
	while (umad_port(call->peer->host, index) != port)
		index++;
	return put_chardev(call, type, index, first_minor + index, IB_USER_MAD_ABI_VERSION);
}

static int get_chardev(struct nldev_call *call)
{
	const char *type = nldev_get_string(call, RDMA_NLDEV_ATTR_CHARDEV_TYPE);
	const struct node *adapter = nldev_device(call);
	bool has_port = call->attrs[RDMA_NLDEV_ATTR_PORT_INDEX];

	if (!type || (call->attrs[RDMA_NLDEV_ATTR_DEV_INDEX] && !adapter) ||
	    (has_port && !nldev_port(call)))
		return -EINVAL;
	nldev_begin(call, RDMA_NLDEV_CMD_GET_CHARDEV, NULL);
	if (!adapter)
		return strcmp(type, "rdma_cm") != 0 ?
			       -EOPNOTSUPP :
			       put_chardev(call, type, -1, UCMA_MINOR, RDMA_USER_CM_ABI_VERSION);
	if (!strcmp(type, "umad"))
		return put_mad_chardev(call, type, UMAD_FIRST_MINOR);
	if (!strcmp(type, "issm"))
		return issm_count(adapter->host) ? put_mad_chardev(call, type, ISSM_FIRST_MINOR) :
						   -EOPNOTSUPP;
	if (strcmp(type, "uverbs") != 0)
		return -EOPNOTSUPP;
	if (has_port)
		return -EINVAL;
	nldev_put_u32(call, RDMA_NLDEV_ATTR_UVERBS_DRIVER_ID, RDMA_DRIVER_MLX5);
	return put_chardev(call, type, adapter_index(adapter),
			   UVERBS_FIRST_MINOR + adapter_index(adapter), MLX5_IB_UVERBS_ABI_VERSION);
}
NLDEV_COMMAND(GET_CHARDEV, get_chardev, NULL);

static int get_system(struct nldev_call *call)
{
	nldev_begin(call, RDMA_NLDEV_CMD_SYS_GET, NULL);
	/* Shared: every network namespace sees the adapters. */
	nldev_put_u8(call, RDMA_NLDEV_SYS_ATTR_NETNS_MODE, true);
	nldev_put_u8(call, NLDEV_SYS_ATTR_PRIVILEGED_QKEY_MODE, false);
	nldev_put_u8(call, NLDEV_SYS_ATTR_MONITOR_MODE, false);
	/* A region stays its parent's across fork(), so ibv_fork_init() is not needed. */
	nldev_put_u8(call, RDMA_NLDEV_SYS_ATTR_COPY_ON_FORK, true);
	return 0;
}
NLDEV_COMMAND(SYS_GET, get_system, NULL);
