/* The rdma_cm commands that read an id: its addresses, adapter, path and QP attributes. */
#include "uapi/ucma/ucma.h"

#include <infiniband/umad_sa.h>
#include <string.h>

/* What comes before the records in a response that has a list. */
struct list_header {
	u32 count;
	u32 reserved;
};

static u64 wire_node_guid(const struct cma_id *id)
{
	return id->port ? (__force u64)cpu_to_be64(port_node(id->port)->guid) : 0;
}

/* By this, librdmacm tells an adapter that has come back from the one that it had open. */
static u32 device_index(const struct cma_id *id)
{
	return id->port ? port_node(id->port)->device_index : 0;
}

static int respond_addresses(struct ucma_call *c, const union cma_address *src,
			     const union cma_address *dst)
{
	const struct cma_id *id = c->id->cma;
	struct rdma_ucm_query_addr_resp resp = {
		.node_guid = wire_node_guid(id),
		.port_num = id->port ? id->port->num : 0,
		.pkey = id->port ? (__force u16)cpu_to_be16(id->pkey) : 0,
		.src_size = cma_address_size(src->family),
		.dst_size = cma_address_size(dst->family),
		.ibdev_index = device_index(id),
	};

	if (c->room < offsetof(struct rdma_ucm_query_addr_resp, ibdev_index))
		return -ENOSPC;
	memcpy(&resp.src_addr, src, resp.src_size);
	memcpy(&resp.dst_addr, dst, resp.dst_size);
	return ucma_respond(c, c->query.response, &resp, sizeof(resp));
}

static union cma_address as_ib(const struct cma_id *id, const union cma_address *address,
			       const struct ib_gid *gid)
{
	union cma_address ib = { .ib = { .sib_family = AF_IB,
					 .sib_sid = cpu_to_be64(cma_service_id(id, address)) } };

	if (address->family == AF_IB)
		return *address;
	if (id->port) {
		ib.ib.sib_pkey = cpu_to_be16(id->pkey);
		cma_address_set_bytes(&ib, gid);
	}
	return ib;
}

static int query_gids(struct ucma_call *c)
{
	const struct cma_id *id = c->id->cma;
	union cma_address src = as_ib(id, &id->src, &id->sgid);
	union cma_address dst = as_ib(id, &id->dst, &id->dgid);

	return respond_addresses(c, &src, &dst);
}

static int query_path(struct ucma_call *c)
{
	const struct cma_id *id = c->id->cma;
	struct {
		struct list_header header;
		struct ibv_path_data data;
	} resp = {
		.header.count = id->has_path,
		.data = { .flags = IB_PATH_GMP | IB_PATH_PRIMARY | IB_PATH_BIDIRECTIONAL,
			  .path = id->path },
	};

	if (c->room < sizeof(resp.header))
		return -ENOSPC;
	return ucma_respond(c, c->query.response, &resp,
			    id->has_path && c->room >= sizeof(resp) ? sizeof(resp) :
								      sizeof(resp.header));
}

static int query_services(struct ucma_call *c)
{
	const struct cma_id *id = c->id->cma;
	const struct list_header header = { .count = id->num_services };
	size_t fitting;

	if (c->room < sizeof(header))
		return -ENOSPC;
	if (!id->services)
		return -ENODATA;
	fitting = min(id->num_services, (c->room - sizeof(header)) / sizeof(*id->services));
	return ucma_respond(c, c->query.response, &header, sizeof(header)) ?:
		       ucma_respond(c, c->query.response + sizeof(header), id->services,
				    fitting * sizeof(*id->services));
}

int ucma_query(struct ucma_call *c)
{
	switch (c->query.option) {
	case RDMA_USER_CM_QUERY_ADDR:
		return respond_addresses(c, &c->id->cma->src, &c->id->cma->dst);
	case RDMA_USER_CM_QUERY_PATH:
		return query_path(c);
	case RDMA_USER_CM_QUERY_GID:
		return query_gids(c);
	case UCMA_QUERY_IB_SERVICE:
		return query_services(c);
	default:
		return -ENOSYS;
	}
}

static struct ib_user_path_rec unpack_path(const struct ibv_path_record *path)
{
	u32 flow_hop = be32_to_cpu(path->flowlabel_hoplimit);
	struct ib_user_path_rec record = {
		.dlid = path->dlid,
		.slid = path->slid,
		.flow_label = cpu_to_be32(flow_hop >> 8 & 0xfffff),
		.hop_limit = flow_hop,
		.traffic_class = path->tclass,
		.reversible = !!(path->reversible_numpath & IBV_PATH_RECORD_REVERSIBLE),
		.numb_path = path->reversible_numpath & ~IBV_PATH_RECORD_REVERSIBLE,
		.pkey = path->pkey,
		.sl = be16_to_cpu(path->qosclass_sl) & 0xf,
		.mtu_selector = path->mtu >> UMAD_SA_SELECTOR_SHIFT,
		.mtu = umad_sa_get_rate_mtu_or_life(path->mtu),
		.rate_selector = path->rate >> UMAD_SA_SELECTOR_SHIFT,
		.rate = umad_sa_get_rate_mtu_or_life(path->rate),
		.packet_life_time_selector = path->packetlifetime >> UMAD_SA_SELECTOR_SHIFT,
		.packet_life_time = umad_sa_get_rate_mtu_or_life(path->packetlifetime),
		.preference = path->preference,
	};

	memcpy(record.dgid, &path->dgid, sizeof(record.dgid));
	memcpy(record.sgid, &path->sgid, sizeof(record.sgid));
	return record;
}

/* All of the queries in one, from before AF_IB. */
int ucma_query_route(struct ucma_call *c)
{
	const struct cma_id *id = c->id->cma;
	struct rdma_ucm_query_route_resp resp = {
		.node_guid = wire_node_guid(id),
		.num_paths = id->has_path,
		.port_num = id->port ? id->port->num : 0,
		.ibdev_index = device_index(id),
	};

	memcpy(&resp.src_addr, &id->src, sizeof(resp.src_addr));
	memcpy(&resp.dst_addr, &id->dst, sizeof(resp.dst_addr));
	if (id->has_path) {
		resp.ib_route[0] = unpack_path(&id->path);
	} else if (id->port) {
		memcpy(resp.ib_route[0].sgid, &id->sgid, sizeof(id->sgid));
		memcpy(resp.ib_route[0].dgid, &id->dgid, sizeof(id->dgid));
		resp.ib_route[0].pkey = cpu_to_be16(id->pkey);
	}
	return ucma_respond(c, c->query.response, &resp, sizeof(resp));
}

int ucma_init_qp_attr(struct ucma_call *c)
{
	struct ib_uverbs_qp_attr attr = { .qp_state = c->init_qp_attr.qp_state };

	if (attr.qp_state > IBV_QPS_ERR)
		return -EINVAL;
	return cma_qp_attributes(c->id->cma, &attr, &c->why) ?:
		       ucma_respond(c, c->init_qp_attr.response, &attr, sizeof(attr));
}
