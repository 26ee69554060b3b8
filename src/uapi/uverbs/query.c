/* Queries of the device, its ports and their GIDs. P_Keys are read from sysfs. */
#include "hca/identity.h"
#include "net/counters.h"
#include "net/netdev.h"
#include "uapi/uverbs/uverbs.h"

#include <rdma/mlx5_user_ioctl_verbs.h>
#include <string.h>

/* Linux has no alternate paths on Ethernet. */
static u32 device_flags(const struct node *adapter)
{
	return hca_caps.device_flags &
	       ~(port_is_ethernet(node_port(adapter, 1)) ? IBV_DEVICE_AUTO_PATH_MIG : 0);
}

static struct ib_uverbs_query_device_resp describe_device(const struct node *adapter)
{
	const struct identity *identity = adapter_identity(adapter);
	const u16 *firmware = identity->firmware;

	return (struct ib_uverbs_query_device_resp){
		.fw_ver = (u64)firmware[0] << 32 | (u32)firmware[1] << 16 | firmware[2],
		.node_guid = cpu_to_be64(adapter->guid),
		.sys_image_guid = cpu_to_be64(adapter->system_guid),
		.max_mr_size = UINT64_MAX,
		.page_size_cap = ~(PAGE_BYTES - 1),
		.vendor_id = MELLANOX_OUI,
		.vendor_part_id = identity->device_id,
		.device_cap_flags = device_flags(adapter),
		.max_qp = hca_caps.max_objects[HCA_QP],
		.max_qp_wr = hca_caps.max_qp_wr,
		.max_sge = hca_caps.max_sge,
		.max_sge_rd = hca_caps.max_sge,
		.max_cq = hca_caps.max_objects[HCA_CQ],
		.max_cqe = hca_caps.max_cqe,
		.max_mr = hca_caps.max_objects[HCA_MR],
		.max_mw = hca_caps.max_objects[HCA_MW],
		.max_pd = hca_caps.max_objects[HCA_PD],
		.max_qp_rd_atom = hca_caps.max_rd_atomic,
		.max_qp_init_rd_atom = hca_caps.max_rd_atomic,
		.max_res_rd_atom = hca_caps.max_rd_atomic * hca_caps.max_objects[HCA_QP],
		.atomic_cap = IBV_ATOMIC_HCA,
		.max_mcast_grp = hca_caps.max_mcast_grp,
		.max_mcast_qp_attach = hca_caps.max_mcast_qp_attach,
		.max_total_mcast_qp_attach = hca_caps.max_mcast_grp * hca_caps.max_mcast_qp_attach,
		.max_ah = hca_caps.max_objects[HCA_AH],
		.max_srq = hca_caps.max_objects[HCA_SRQ],
		.max_srq_wr = hca_caps.max_wqes - 1,
		.max_srq_sge = hca_caps.max_srq_sge,
		.max_pkeys = PORT_PKEYS,
		.local_ca_ack_delay = hca_caps.local_ca_ack_delay,
		.phys_port_cnt = adapter->num_ports,
	};
}

static int query_device(struct uverbs_call *cmd)
{
	*(struct ib_uverbs_query_device_resp *)cmd->out = describe_device(cmd->context->adapter);
	return 0;
}
WRITE_COMMAND(IB_USER_VERBS_CMD_QUERY_DEVICE, "ibv_query_device", query_device,
	      sizeof(struct ib_uverbs_query_device), sizeof(struct ib_uverbs_query_device_resp));

static int query_device_ex(struct uverbs_call *cmd)
{
	const struct ib_uverbs_ex_query_device *request = cmd->in;
	struct ib_uverbs_ex_query_device_resp *response = cmd->out;
	struct mlx5_ib_query_device_resp *driver = cmd->driver_out;

	if (request->comp_mask || request->reserved)
		return -EINVAL;
	*response = (struct ib_uverbs_ex_query_device_resp){
		.base = describe_device(cmd->context->adapter),
		.response_length = min(sizeof(*response), cmd->out_size),
		.odp_caps.general_caps = hca_caps.odp.general,
		.odp_caps.per_transport_caps = { .rc_odp_caps = hca_caps.odp.rc,
						 .ud_odp_caps = hca_caps.odp.ud },
		.xrc_odp_caps = hca_caps.odp.xrc,
		.timestamp_mask = INT64_MAX,
		.hca_core_clock = hca_caps.core_clock_khz,
		.device_cap_flags_ex = device_flags(cmd->context->adapter),
		.tm_caps = { hca_caps.max_rndv_hdr_size, hca_caps.max_tags, IBV_TM_CAP_RC,
			     hca_caps.max_wqes, hca_caps.max_tm_sge, 0 },
		.cq_moderation_caps = { hca_caps.max_cq_count, hca_caps.max_cq_period, 0 },
		.max_dm_size = hca_caps.max_dm_size,
	};
	/* libmlx5 connects a tag list's own QP by LID, so only InfiniBand can have one. */
	if (port_is_ethernet(node_port(cmd->context->adapter, 1)))
		response->tm_caps = (struct ib_uverbs_tm_caps){};
	driver->response_length = min(sizeof(*driver), cmd->driver_out_size);
	driver->flags = MLX5_IB_QUERY_DEV_RESP_FLAGS_CQE_128B_PAD;
	driver->dci_streams_caps.max_log_num_concurent = hca_caps.log_dci_streams;
	return 0;
}
WRITE_COMMAND(EXTENDED(IB_USER_VERBS_EX_CMD_QUERY_DEVICE), "ibv_query_device_ex", query_device_ex,
	      sizeof(struct ib_uverbs_ex_query_device),
	      offsetofend(struct ib_uverbs_ex_query_device_resp, response_length));

/* One bit for each speed. The old field stops at NDR. */
static struct ib_uverbs_query_port_resp describe_port(const struct port *port)
{
	return (struct ib_uverbs_query_port_resp){
		.port_cap_flags = port->cap_mask,
		.max_msg_sz = hca_caps.max_msg_sz,
		.bad_pkey_cntr = min(counter_read(port, COUNTER_PKEY_VIOLATIONS), UINT16_MAX),
		.qkey_viol_cntr = min(counter_read(port, COUNTER_QKEY_VIOLATIONS), UINT16_MAX),
		.gid_tbl_len = port->gid_table_len,
		.pkey_tbl_len = port_pkey_table_len(port),
		.lid = port->lid,
		.sm_lid = port->sm_lid,
		.state = port->state,
		.max_mtu = IBV_MTU_4096,
		.active_mtu = port->mtu,
		.lmc = port->lmc,
		.max_vl_num = port_is_ethernet(port) ? 0 : 3,
		.sm_sl = port->sm_sl,
		.subnet_timeout = port->subnet_timeout,
		.active_width = link_width_code(port->width),
		.active_speed = BIT(min(port->speed, SPEED_NDR)),
		.phys_state = port_phys_state(port),
		.link_layer = port_is_ethernet(port) ? IBV_LINK_LAYER_ETHERNET :
						       IBV_LINK_LAYER_INFINIBAND,
	};
}

static int query_port_by_write(struct uverbs_call *cmd)
{
	const struct ib_uverbs_query_port *request = cmd->in;
	const struct port *port = context_port(cmd, request->port_num);

	if (!port)
		return -EINVAL;
	*(struct ib_uverbs_query_port_resp *)cmd->out = describe_port(port);
	return 0;
}
WRITE_COMMAND(IB_USER_VERBS_CMD_QUERY_PORT, "ibv_query_port", query_port_by_write,
	      sizeof(struct ib_uverbs_query_port), sizeof(struct ib_uverbs_query_port_resp));

/* struct ib_uverbs_query_port_resp_ex, as Linux 6.7 extended it. */
struct port_response {
	struct ib_uverbs_query_port_resp legacy;
	u16 cap_mask2;
	u8 reserved[2];
	u32 active_speed;
};

static int query_port(struct uverbs_call *cmd)
{
	const struct port *port =
		context_port(cmd, attr_number(cmd, UVERBS_ATTR_QUERY_PORT_PORT_NUM));
	struct port_response response;

	if (!port)
		return -EINVAL;
	response = (struct port_response){
		describe_port(port), port->cap_mask2, {}, BIT(port->speed)
	};
	attr_put(cmd, UVERBS_ATTR_QUERY_PORT_RESP, &response, sizeof(response));
	return 0;
}
IOCTL_METHOD(UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_PORT, "ibv_query_port", query_port,
	     NEEDS(IN, UVERBS_ATTR_QUERY_PORT_PORT_NUM, sizeof(u8)),
	     NEEDS(OUT, UVERBS_ATTR_QUERY_PORT_RESP, sizeof(struct ib_uverbs_query_port_resp)));

/* All that this can tell concerns an Ethernet switch's representors, so it tells nothing. */
static int query_vendor_port(struct uverbs_call *cmd)
{
	struct mlx5_ib_uapi_query_port response = {};

	if (!context_port(cmd, attr_number(cmd, MLX5_IB_ATTR_QUERY_PORT_PORT_NUM)))
		return -EINVAL;
	attr_put(cmd, MLX5_IB_ATTR_QUERY_PORT, &response, sizeof(response));
	return 0;
}
IOCTL_METHOD(UVERBS_OBJECT_DEVICE, MLX5_IB_METHOD_QUERY_PORT, "mlx5dv_query_port",
	     query_vendor_port, NEEDS(IN, MLX5_IB_ATTR_QUERY_PORT_PORT_NUM, sizeof(u32)),
	     NEEDS(OUT, MLX5_IB_ATTR_QUERY_PORT, sizeof(u64)));

static bool describe_gid(const struct port *port, u32 index, struct ib_uverbs_gid_entry *entry)
{
	struct gid_entry found = port_gid_entry(port, index);

	*entry = (struct ib_uverbs_gid_entry){
		.gid_index = index,
		.port_num = port->num,
		.gid_type = found.type,
		.netdev_ifindex = found.netdev ? netdev_at(found.netdev)->index : 0,
	};
	memcpy(entry->gid, &found.gid, sizeof(found.gid));
	return found.valid;
}

static int query_gid(struct uverbs_call *cmd)
{
	const struct port *port =
		context_port(cmd, attr_number(cmd, UVERBS_ATTR_QUERY_GID_ENTRY_PORT));
	u64 index = attr_number(cmd, UVERBS_ATTR_QUERY_GID_ENTRY_GID_INDEX);
	struct ib_uverbs_gid_entry entry;

	if (!port || attr_number(cmd, UVERBS_ATTR_QUERY_GID_ENTRY_FLAGS) ||
	    index >= port->gid_table_len)
		return -EINVAL;
	if (!describe_gid(port, index, &entry))
		return -ENODATA;
	attr_put(cmd, UVERBS_ATTR_QUERY_GID_ENTRY_RESP_ENTRY, &entry, sizeof(entry));
	return 0;
}
IOCTL_METHOD(UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_GID_ENTRY, "ibv_query_gid", query_gid,
	     NEEDS(IN, UVERBS_ATTR_QUERY_GID_ENTRY_PORT, sizeof(u32)),
	     NEEDS(IN, UVERBS_ATTR_QUERY_GID_ENTRY_GID_INDEX, sizeof(u32)),
	     NEEDS(IN, UVERBS_ATTR_QUERY_GID_ENTRY_FLAGS, sizeof(u32)),
	     NEEDS(OUT, UVERBS_ATTR_QUERY_GID_ENTRY_RESP_ENTRY,
		   sizeof(struct ib_uverbs_gid_entry)));

static int query_gid_table(struct uverbs_call *cmd)
{
	const struct ib_uverbs_attr *table =
		attr_find(cmd, UVERBS_ATTR_QUERY_GID_TABLE_RESP_ENTRIES);
	u64 stride = attr_number(cmd, UVERBS_ATTR_QUERY_GID_TABLE_ENTRY_SIZE), count = 0;
	static u8 entries[UINT16_MAX];
	struct ib_uverbs_gid_entry entry;

	if (!stride || !table->len || table->len % stride ||
	    attr_number(cmd, UVERBS_ATTR_QUERY_GID_TABLE_FLAGS))
		return -EINVAL;
	memset(entries, 0, table->len);
	for_each_port(port, cmd->context->adapter) {
		for (u32 index = 0; index < port->gid_table_len; index++) {
			if (!describe_gid(port, index, &entry))
				continue;
			if (count == table->len / stride)
				return -EINVAL;
			memcpy(entries + stride * count++, &entry, min(stride, sizeof(entry)));
		}
	}
	attr_put(cmd, UVERBS_ATTR_QUERY_GID_TABLE_RESP_ENTRIES, entries, stride * count);
	attr_put_value(cmd, UVERBS_ATTR_QUERY_GID_TABLE_RESP_NUM_ENTRIES, u64, count);
	return 0;
}
IOCTL_METHOD(UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_GID_TABLE, "ibv_query_gid_table",
	     query_gid_table, NEEDS(IN, UVERBS_ATTR_QUERY_GID_TABLE_ENTRY_SIZE, sizeof(u64)),
	     TAKES(IN, UVERBS_ATTR_QUERY_GID_TABLE_FLAGS, sizeof(u32)),
	     NEEDS(OUT, UVERBS_ATTR_QUERY_GID_TABLE_RESP_ENTRIES, 0),
	     NEEDS(OUT, UVERBS_ATTR_QUERY_GID_TABLE_RESP_NUM_ENTRIES, sizeof(u64)));
