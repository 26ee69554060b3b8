/* Address paths. Nothing is resolved for the program: on Ethernet it gives the peer's MAC itself.
 */
#include "uapi/devx/qp.h"

#include "wire/roce.h"

/* By stat_rate. */
static const u8 rates[16] = {
	IBV_RATE_MAX,	   IBV_RATE_56_GBPS, IBV_RATE_25_GBPS,	IBV_RATE_100_GBPS,
	IBV_RATE_200_GBPS, IBV_RATE_50_GBPS, IBV_RATE_400_GBPS, IBV_RATE_2_5_GBPS,
	IBV_RATE_10_GBPS,  IBV_RATE_30_GBPS, IBV_RATE_5_GBPS,	IBV_RATE_20_GBPS,
	IBV_RATE_40_GBPS,  IBV_RATE_60_GBPS, IBV_RATE_80_GBPS,	IBV_RATE_120_GBPS,
};

const struct port *devx_get_port(struct devx_cmd *cmd, const void *layout, struct field field)
{
	const struct node *adapter = cmd->hca->context->adapter;
	u8 num = devx_get_within(cmd, layout, field, 1, adapter->num_ports);

	return num ? node_port(adapter, num) : NULL;
}

u8 devx_get_gid_index(struct devx_cmd *cmd, const struct port *port, const void *layout,
		      struct field field)
{
	u32 index = devx_get_within(cmd, layout, field, 0, port->gid_table_len - 1);

	if (!port_gid_entry(port, index).valid)
		devx_fail(cmd, STATUS_BAD_PARAM, "empty-gid", "%s is %u, but %s has no such GID",
			  field.name, index, port_name(port).text);
	return index;
}

/* RoCE v1 has no UDP header, and v2 has the DSCP where v1 has its traffic class. */
static void decode_roce(struct devx_cmd *cmd, const struct port *port, const u8 *ads,
			struct path *av)
{
	av->sl = field_get(ads, ads_eth_prio);
	memcpy(av->dmac, field_at(ads, ads_rmac), sizeof(av->dmac));
	if (port_gid_entry(port, av->sgid_index).type != GID_TYPE_ROCE_V2)
		return;
	av->udp_sport =
		devx_get_within(cmd, ads, ads_udp_sport, ROCE_V2_MIN_SOURCE_PORT, UINT16_MAX);
	av->traffic_class = field_get(ads, ads_dscp) << 2;
}

struct path ads_decode(struct devx_cmd *cmd, const struct port *port, const u8 *ads)
{
	struct path av = {
		.static_rate = rates[field_get(ads, ads_stat_rate)],
		.is_global = field_get(ads, ads_grh) || port_is_ethernet(port),
	};

	if (av.is_global) {
		av.sgid_index = devx_get_gid_index(cmd, port, ads, ads_src_addr_index);
		av.hop_limit = field_get(ads, ads_hop_limit);
		av.traffic_class = field_get(ads, ads_tclass);
		av.flow_label = field_get(ads, ads_flow_label);
		memcpy(&av.dgid, field_at(ads, ads_rgid_rip), sizeof(av.dgid));
	}
	if (port_is_ethernet(port)) {
		decode_roce(cmd, port, ads, &av);
	} else {
		av.dlid = field_get(ads, ads_rlid);
		av.sl = field_get(ads, ads_sl);
		av.path_bits = field_get(ads, ads_mlid);
	}
	return av;
}

void ads_encode(u8 *ads, const struct qp_path *path)
{
	const struct port *port = port_at(path->port);
	const struct path *av = &path->av;

	field_set(ads, ads_vhca_port_num, port->num);
	field_set(ads, ads_pkey_index, path->pkey_index);
	field_set(ads, ads_ack_timeout, path->timeout);
	field_set(ads, ads_src_addr_index, av->sgid_index);
	field_set(ads, ads_hop_limit, av->hop_limit);
	field_set(ads, ads_tclass, av->traffic_class);
	field_set(ads, ads_flow_label, av->flow_label);
	memcpy(field_at(ads, ads_rgid_rip), &av->dgid, sizeof(av->dgid));
	for (size_t code = 0; code < ARRAY_SIZE(rates); code++)
		if (rates[code] == av->static_rate)
			field_set(ads, ads_stat_rate, code);

	if (port_is_ethernet(port)) {
		field_set(ads, ads_eth_prio, av->sl);
		field_set(ads, ads_udp_sport, av->udp_sport);
		field_set(ads, ads_dscp, av->traffic_class >> 2);
		memcpy(field_at(ads, ads_rmac), av->dmac, sizeof(av->dmac));
	} else {
		field_set(ads, ads_grh, av->is_global);
		field_set(ads, ads_rlid, av->dlid);
		field_set(ads, ads_sl, av->sl);
		field_set(ads, ads_mlid, av->path_bits);
	}
}
