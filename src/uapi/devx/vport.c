/* General queries: of the adapter, its ports and their addresses. */
#include "uapi/devx/qp.h"

#include "hca/identity.h"
#include "net/counters.h"
#include "net/eth/gid_table.h"

FIELD(vport_in, other_vport, 0x40, 1);
FIELD(query_hca_vport_context_in, port_num, 0x4c, 4);
FIELD(query_roce_address_in, roce_address_index, 0x40, 16);
FIELD(query_roce_address_in, vhca_port_num, 0x5c, 4);

#define VPORT_UP 1

/* Port 0 stands for the first. */
static const struct port *port_of(struct devx_cmd *cmd, struct field field)
{
	return field_get(cmd->in, field) ? devx_get_port(cmd, cmd->in, field) :
					   node_port(cmd->hca->context->adapter, 1);
}

/* Both kinds of context have these in the same places. */
static void describe_guids(u8 *context, const struct port *port)
{
	SET_FIELD(context, system_image_guid, 0x140, 64, port_node(port)->system_guid);
	SET_FIELD(context, port_guid, 0x180, 64, port->guid);
	SET_FIELD(context, node_guid, 0x1c0, 64, port_node(port)->guid);
	SET_FIELD(context, qkey_violation_counter, 0x340, 16,
		  min(counter_read(port, COUNTER_QKEY_VIOLATIONS), UINT16_MAX));
}

static int query_hca_vport(struct devx_cmd *cmd)
{
	const struct port *port = port_of(cmd, query_hca_vport_context_in_port_num);
	u8 *context = field_at(cmd->out, body_answer);

	devx_expect_clear(cmd, cmd->in, vport_in_other_vport, "a virtual function's port");
	if (cmd->status)
		return 0;
	describe_guids(context, port);
	SET_FIELD(context, has_smi, 0x101, 1, !port_is_ethernet(port));
	SET_FIELD(context, port_physical_state, 0x110, 4, port->phys_state);
	SET_FIELD(context, port_state, 0x118, 4, port->state);
	SET_FIELD(context, vport_state, 0x11c, 4, port->state);
	SET_FIELD(context, cap_mask1, 0x200, 32, port->cap_mask);
	SET_FIELD(context, cap_mask2, 0x240, 32, port->cap_mask2);
	SET_FIELD(context, lid, 0x300, 16, port->lid);
	SET_FIELD(context, lmc, 0x318, 3, port->lmc);
	SET_FIELD(context, subnet_timeout, 0x31b, 5, port->subnet_timeout);
	SET_FIELD(context, sm_lid, 0x320, 16, port->sm_lid);
	SET_FIELD(context, sm_sl, 0x330, 4, port->sm_sl);
	SET_FIELD(context, pkey_violation_counter, 0x350, 16,
		  min(counter_read(port, COUNTER_PKEY_VIOLATIONS), UINT16_MAX));
	return 0;
}
DEVX_COMMAND(QUERY_HCA_VPORT_CONTEXT, DEVX_GENERAL, CLASS_NONE, 0, query_hca_vport);

static int query_nic_vport(struct devx_cmd *cmd)
{
	const struct port *port = node_port(cmd->hca->context->adapter, 1);
	u8 *context = field_at(cmd->out, body_answer);

	devx_expect_clear(cmd, cmd->in, vport_in_other_vport, "a virtual function's port");
	describe_guids(context, port);
	if (!port_is_ethernet(port))
		return 0;
	SET_FIELD(context, roce_en, 0x1f, 1, true);
	SET_FIELD(context, mtu, 0x130, 16, netdev_of_port(port)->mtu);
	memcpy(field_at(context, (struct field){ "permanent_address", 0x7b0, 48 }),
	       netdev_of_port(port)->hardware, ETH_MAC_BYTES);
	return 0;
}
DEVX_COMMAND(QUERY_NIC_VPORT_CONTEXT, DEVX_GENERAL, CLASS_NONE, 0, query_nic_vport);

static int query_vport_state(struct devx_cmd *cmd)
{
	const struct port *port = node_port(cmd->hca->context->adapter, 1);

	devx_expect_clear(cmd, cmd->in, vport_in_other_vport, "a virtual function's port");
	SET_FIELD(cmd->out, admin_state, 0x78, 4, VPORT_UP);
	SET_FIELD(cmd->out, state, 0x7c, 4, port->state == PORT_DOWN ? 0 : VPORT_UP);
	return 0;
}
DEVX_COMMAND(QUERY_VPORT_STATE, DEVX_GENERAL, CLASS_NONE, 0, query_vport_state);

/* An empty entry is all zeros. */
static int query_roce_address(struct devx_cmd *cmd)
{
	const struct port *port = port_of(cmd, query_roce_address_in_vhca_port_num);
	u8 *address = field_at(cmd->out, body_answer);
	struct gid_entry entry;
	struct in6_addr ip;

	if (!port)
		return 0;
	if (!port_is_ethernet(port))
		return devx_fail(cmd, STATUS_BAD_OP, "unsupported", "%s is InfiniBand",
				 port_name(port).text);
	entry = port_gid_entry(port, devx_get_within(cmd, cmd->in,
						     query_roce_address_in_roce_address_index, 0,
						     port->gid_table_len - 1));
	if (!entry.valid)
		return 0;
	ip = ip_of_gid(&entry.gid);
	memcpy(address, &entry.gid, sizeof(entry.gid));
	memcpy(field_at(address, (struct field){ "source_mac", 0x90, 48 }),
	       netdev_of_port(port)->hardware, ETH_MAC_BYTES);
	SET_FIELD(address, vlan_valid, 0x83, 1, !!entry.vlan);
	SET_FIELD(address, vlan_id, 0x84, 12, entry.vlan);
	SET_FIELD(address, roce_l3_type, 0xd4, 4,
		  entry.type == GID_TYPE_ROCE_V2 && ip_family(&ip) == AF_INET6);
	SET_FIELD(address, roce_version, 0xd8, 8, entry.type == GID_TYPE_ROCE_V2 ? 2 : 0);
	return 0;
}
DEVX_COMMAND(QUERY_ROCE_ADDRESS, DEVX_GENERAL, CLASS_NONE, 0, query_roce_address);

static int query_adapter(struct devx_cmd *cmd)
{
	const char *board_id = adapter_identity(cmd->hca->context->adapter)->board_id;
	u8 *block = field_at(cmd->out, body_answer);

	SET_FIELD(block, ieee_vendor_id, 0xc8, 24, MELLANOX_OUI);
	SET_FIELD(block, vsd_vendor_id, 0xf0, 16, MELLANOX_PCI_VENDOR);
	memcpy(field_at(block, (struct field){ "vsd_contd_psid", 0x780, 128 }), board_id,
	       strnlen(board_id, 16));
	return 0;
}
DEVX_COMMAND(QUERY_ADAPTER, DEVX_GENERAL, CLASS_NONE, 0, query_adapter);

static int query_issi(struct devx_cmd *cmd)
{
	SET_FIELD(cmd->out, current_issi, 0x50, 16, 1);
	SET_FIELD(cmd->out, supported_issi_dw0, 0x360, 32, BIT(1));
	return 0;
}
DEVX_COMMAND(QUERY_ISSI, DEVX_GENERAL, CLASS_NONE, 0, query_issi);

/* A lag_state of 0 says that the ports are not bonded. */
static int answer_with_zeros(struct devx_cmd *cmd)
{
	return 0;
}
DEVX_COMMAND(QUERY_LAG, DEVX_GENERAL, CLASS_NONE, 0, answer_with_zeros);
DEVX_COMMAND(NOP, DEVX_GENERAL, CLASS_NONE, 0, answer_with_zeros);
