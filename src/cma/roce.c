/* What rdma_cm does on Ethernet, where there is no SA: an id's GIDs are its IP addresses. */
#include "wire/roce.h"
#include "cma/private.h"
#include "net/change.h"
#include "net/eth/gid_table.h"
#include "net/eth/neighbour.h"

#include <infiniband/umad_sa.h>

/* Linux's CMA_IBOE_PACKET_LIFETIME: 0.27 s. */
#define PACKET_LIFETIME 16

struct ib_gid cma_roce_gid(const union cma_address *address)
{
	struct in6_addr ip = cma_address_ip(address);

	return gid_of_ip(&ip);
}

/* Linux prefers RoCE v2 wherever the adapter has it. */
int cma_roce_attach(struct cma_id *id, const struct netdev *netdev, struct cause *why)
{
	struct port *port = port_at(netdev->port);
	struct ib_gid gid = cma_roce_gid(&id->src);
	int index = roce_gid_find(port, &gid, GID_TYPE_ROCE_V2, netdev->vlan);

	if (id->port_space == RDMA_PS_IPOIB)
		return cma_refuse(why, -EINVAL, "wrong-port-space",
				  "RDMA_PS_IPOIB needs InfiniBand, and %s is Ethernet",
				  netdev->name);
	if (index < 0)
		return cma_refuse(why, -ENODEV, "not-own-address",
				  "the GID table of %s has no entry for %s on %s",
				  port_name(port).text, cma_address_name(&id->src).text,
				  netdev->name);
	id->netdev = netdev;
	gid_hold(&id->source, port, index);
	cma_attach(id, port, &gid, IB_PKEY_DEFAULT);
	return 0;
}

int cma_roce_check_interface(const struct cma_id *id, struct cause *why)
{
	if (!id->source.port)
		return cma_refuse(
			why, -ENODEV, "loopback-address",
			"the id, from %s, is on no Ethernet interface; use the name %s, or an address of %s",
			cma_address_name(&id->src).text, host_at(id->host)->name,
			host_netdev(id->host)->name);
	if (!id->netdev)
		return cma_refuse(why, -ENODEV, "stale-gid",
				  "the VLAN of %s has been deleted since the id was bound to it",
				  cma_address_name(&id->src).text);
	return 0;
}

int cma_roce_check_source(const struct cma_id *id, struct cause *why)
{
	if (port_gid_entry(id->port, id->source.index).valid)
		return 0;
	return cma_refuse(why, -EINVAL, "stale-gid",
			  "%s has left sgid_index %u since the id was bound to it",
			  cma_address_name(&id->src).text, id->source.index);
}

/* cma_netevent_callback(), which knows the ids that have resolved a route. */
void cma_roce_update_neighbour(const struct cma_id *finder, const struct netdev *owner)
{
	if (!fabric()->ip.is_altered || !owner || owner->host == finder->host)
		return;
	list_for_each(struct cma_id, id, &cma_ids, link) {
		if (!id->has_path || !id->binding || id->netdev != finder->netdev ||
		    !ib_gid_equal(&id->dgid, &finder->dgid) ||
		    !memcmp(id->dmac, finder->dmac, ETH_MAC_BYTES))
			continue;
		memcpy(id->dmac, finder->dmac, ETH_MAC_BYTES);
		cause_set(&id->cause, "neighbour-moved",
			  "%s has moved to %s since the id resolved its route",
			  cma_address_name(&id->dst).text, host_at(owner->host)->name);
		cma_fail(id, "rdma_cm id", CMA_EVENT(CMA_UNREACHABLE, -ETIMEDOUT));
	}
}

static u32 flow_label_of(const struct cma_id *id)
{
	u32 given = id->src.family == AF_INET6 ? ntohl(id->src.in6.sin6_flowinfo) : 0;

	return (given & IB_FLOW_LABEL_MASK) ?:
		       (cma_address_port(&id->src) * 31U + cma_address_port(&id->dst)) &
			       IB_FLOW_LABEL_MASK;
}

/* No interface maps priorities to traffic classes, so the SL is 0 whatever the type of service. */
struct ibv_path_record cma_roce_path(const struct cma_id *id)
{
	struct ibv_path_record path = {
		.flowlabel_hoplimit = cpu_to_be32(flow_label_of(id) << 8 | IP_DEFAULT_HOP_LIMIT),
		.tclass = id->tos,
		.reversible_numpath = IBV_PATH_RECORD_REVERSIBLE,
		.pkey = cpu_to_be16(IB_PKEY_DEFAULT),
		.mtu = sa_exactly(roce_mtu_of(id->netdev->mtu)),
		.rate = sa_exactly(IBV_RATE_MAX),
		.packetlifetime =
			sa_exactly(id->ack_timeout_set && id->ack_timeout ? id->ack_timeout - 1 :
									    PACKET_LIFETIME),
	};

	memcpy(&path.sgid, &id->sgid, sizeof(path.sgid));
	memcpy(&path.dgid, &id->dgid, sizeof(path.dgid));
	return path;
}

/* cma_make_mc_event() looks the source up afresh, and leaves the status 0 if it has gone. */
static void joined(struct cma_later *later)
{
	struct cma_join *join = container_of(later, struct cma_join, later);
	struct cma_event event = { .resp.event = CMA_MULTICAST_JOIN, .join = join };
	struct rdma_ucm_ud_param *ud = &event.resp.param.ud;
	struct cma_id *id = join->id;
	int index = id->netdev ?
			    roce_gid_find(id->port, &id->sgid, GID_TYPE_ROCE_V2, id->netdev->vlan) :
			    -ENOENT;

	if (index < 0) {
		event.resp.event = CMA_MULTICAST_ERROR;
		cause_set(&id->cause, "stale-gid",
			  "%s has left its interface, so the id cannot send to %s",
			  cma_address_name(&id->src).text, roce_gid_name(&join->mgid).text);
		cma_fail(id, "rdma_join_multicast", &event);
		return;
	}
	ud->qp_num = IB_QPN_MULTICAST;
	ud->qkey = id->qkey;
	ud->ah_attr.port_num = id->port->num;
	ud->ah_attr.is_global = true;
	ud->ah_attr.grh.sgid_index = index;
	ud->ah_attr.grh.hop_limit = IP_DEFAULT_HOP_LIMIT;
	memcpy(ud->ah_attr.grh.dgid, &join->mgid, sizeof(join->mgid));
	join->joined = true;
	id->handler(id, &event);
}

/* Linux's own ENOTSUPP, which it lets out to programs here. */
#define KERNEL_ENOTSUPP 524

int cma_roce_join(struct cma_id *id, struct cma_join *join, const union cma_address *address,
		  struct cause *why)
{
	int err;

	if (cma_address_is_wildcard(address))
		return cma_refuse(why, -EINVAL, "bad-multicast",
				  "no SA picks a group on Ethernet: give a multicast address");
	err = cma_roce_check_interface(id, why);
	if (err)
		return err;
	if (address->family != AF_INET)
		return cma_refuse(why, -KERNEL_ENOTSUPP, "bad-multicast",
				  "Linux joins only IPv4 groups with RoCE v2");
	join->mgid = cma_roce_gid(address);
	cma_settle_qkey(id, 0);
	list_add_tail(&id->joins, &join->on_id);
	cma_later_start(&join->later, joined);
	return 0;
}

void cma_announce_failover(const struct netdev *netdev)
{
	list_for_each(struct cma_id, id, &cma_ids, link)
		if (id->netdev == netdev && id->port && id->state != CMA_REMOVED)
			cma_tell(id, CMA_ADDR_CHANGE);
}

/* The record of a VLAN that has been deleted will be used again. */
static void forget_deleted_netdevs(struct port *port, unsigned int changes)
{
	if (!(changes & PORT_CHANGED_NETDEVS))
		return;
	list_for_each(struct cma_id, id, &cma_ids, link)
		if (id->netdev && !id->netdev->port)
			id->netdev = NULL;
}
ON_PORT_CHANGE(forget_deleted_netdevs);
