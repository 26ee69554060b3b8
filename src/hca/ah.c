#include "hca/ah.h"

#include "net/eth/gid_table.h"
#include "net/eth/neighbour.h"
#include "wire/roce.h"

/* IBV_RATE_800_GBPS, the last that Linux knows. It has no code of its own, and means no limit. */
#define FASTEST_RATE 23

int hca_check_rate(struct hca_cmd *cmd, u8 rate)
{
	if (rate == IBV_RATE_MAX || (rate >= IBV_RATE_2_5_GBPS && rate <= FASTEST_RATE))
		return 0;
	return hca_refuse(cmd, -EINVAL, "bad-attribute",
			  "static_rate is %u, which is no enum ibv_rate: 0 means the port's rate",
			  rate);
}

int hca_decode_av(struct hca_cmd *cmd, const struct ibv_ah_attr *attr, struct path *av)
{
	const struct port *port = hca_port(cmd, attr->port_num);
	u8 index = attr->grh.sgid_index;

	if (!port)
		return -EINVAL;
	*av = (struct path){
		.flow_label = attr->grh.flow_label & IB_FLOW_LABEL_MASK,
		.static_rate = attr->static_rate == FASTEST_RATE ? 0 : attr->static_rate,
		.sgid_index = index,
		.hop_limit = attr->grh.hop_limit,
		.traffic_class = attr->grh.traffic_class,
		.is_global = attr->is_global,
	};
	memcpy(&av->dgid, &attr->grh.dgid, sizeof(av->dgid));
	if (port_is_ethernet(port)) {
		av->sl = attr->sl & 7;
		return roce_check_source(port, av, &cmd->cause);
	}

	av->dlid = attr->dlid;
	av->sl = attr->sl & 0xf;
	av->path_bits = attr->src_path_bits & 0x7f;
	if (av->is_global && (index >= port->gid_table_len || !port_gid_entry(port, index).valid))
		return hca_refuse(cmd, index < port->gid_table_len ? -ENODATA : -EINVAL,
				  "bad-attribute", "sgid_index is %u, but %s has no such GID",
				  index, port_name(port).text);
	return 0;
}

int hca_resolve_av(struct hca_cmd *cmd, const struct port *port, struct path *av,
		   bool sets_hop_limit)
{
	int err = roce_resolve(port, av, sets_hop_limit, &cmd->cause);

	if (err != -ETIMEDOUT || cmd->range & REQUEST_HAS_WAITED)
		return err;
	cmd->cause = (struct cause){};
	return -ERESTART;
}

static void destroy_ah(struct hca_object *object)
{
	struct hca_ah *ah = (struct hca_ah *)object;

	gid_release(&ah->source);
	hca_unuse(ah->pd);
}

int hca_create_ah(struct hca_cmd *cmd, struct hca_pd *pd, const struct ibv_ah_attr *attr,
		  struct hca_ah **created)
{
	const struct port *port = hca_port(cmd, attr->port_num);
	struct hca_ah *ah;
	struct path av;
	int err = hca_decode_av(cmd, attr, &av);

	if (!err && port_is_ethernet(port))
		err = hca_resolve_av(cmd, port, &av, false);
	err = err ?: hca_check_rate(cmd, attr->static_rate);
	if (err)
		return err;

	ah = hca_object_alloc(cmd, HCA_AH, sizeof(*ah), destroy_ah);
	if (!ah)
		return -ENOMEM;
	ah->pd = hca_use(pd);
	ah->av = av;
	gid_hold(&ah->source, port, av.sgid_index);
	*created = ah;
	return 0;
}
