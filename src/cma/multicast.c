/*
 * Multicast groups. The SA counts ports, not programs, so the joins of one port to one group share
 * a membership: the first asks for it, and the last gives it back.
 */
#include "cma/private.h"
#include "net/change.h"

#include <infiniband/umad_sa_mcm.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define JOIN_TIMEOUT_MS 3000

/* An MGID starts with 0xff, flags and scope, a signature, and then a P_Key. */
#define MGID_LINK_LOCAL 0xff12ULL
#define MGID_IPV4 0x401b
#define MGID_IPV6 0x601b
#define MGID_RDMA_CM 0x01 /* in place of the signature's second byte */

struct cma_group {
	struct list link;
	struct port *port;
	struct ib_gid mgid; /* zero until the SA has chosen one */
	struct list joins;
	struct umad_sa_mcmember_record record; /* the SA's */
	int pkey_index;			       /* of the record's P_Key, when it came */
	u8 held;			       /* the join states that the SA has granted */
	u8 asking;			       /* the one that @query asks for, if it is a join */
	struct mad_request query;
};

static LIST(groups);
static const struct cause no_memory = { "no-memory", "the fabric is out of memory" };

struct ib_gid cma_mgid(const struct cma_id *id, const union cma_address *address)
{
	struct ib_gid bytes = cma_address_bytes(address);
	u64 prefix = be64_to_cpu(bytes.prefix), group = be64_to_cpu(bytes.guid);
	u64 signature = address->family == AF_INET ? MGID_IPV4 : MGID_IPV6;

	if (cma_address_is_any(address))
		return (struct ib_gid){ 0 };
	if (address->family == AF_IB ||
	    (prefix >> 32 & 0xfff0ffff) == (0xff100000 | MGID_SIGNATURE_SA))
		return bytes;
	if (id->port_space == RDMA_PS_UDP)
		signature = (signature & 0xff00) | MGID_RDMA_CM;
	/* IPoIB's mapping keeps 28 bits of an IPv4 group, and 80 of an IPv6 one. */
	if (address->family == AF_INET)
		group &= 0x0fffffff;
	prefix = MGID_LINK_LOCAL << 48 | signature << 32 | (u64)id->pkey << 16 | (u16)prefix;
	return (struct ib_gid){ cpu_to_be64(prefix), cpu_to_be64(group) };
}

static void fail_join(struct cma_join *join, int err, const struct cause *cause)
{
	list_del(&join->on_group);
	join->id->cause = *cause;
	cma_fail(join->id, "rdma_join_multicast",
		 &(struct cma_event){ .resp = { .event = CMA_MULTICAST_ERROR, .status = err },
				      .join = join });
	join->group = NULL;
	join->joined = false;
}

static void grant_join(struct cma_join *join)
{
	const struct umad_sa_mcmember_record *record = &join->group->record;
	struct cma_event event = { .resp.event = CMA_MULTICAST_JOIN, .join = join };
	struct rdma_ucm_ud_param *ud = &event.resp.param.ud;
	struct ib_uverbs_ah_attr *ah = &ud->ah_attr;
	struct cause cause;

	ud->qp_num = IB_QPN_MULTICAST;
	ud->qkey = be32_to_cpu(record->qkey);
	if (cma_settle_qkey(join->id, ud->qkey)) {
		cause_set(&cause, "wrong-qkey", "the group's Q_Key is %#x, and the id's is %#x",
			  ud->qkey, join->id->qkey);
		fail_join(join, -EINVAL, &cause);
		return;
	}
	ah->dlid = be16_to_cpu(record->mlid);
	ah->static_rate = umad_sa_get_rate_mtu_or_life(record->rate);
	ah->port_num = join->group->port->num;
	ah->is_global = true;
	ah->grh.traffic_class = record->tclass;
	memcpy(ah->grh.dgid, record->mgid, sizeof(ah->grh.dgid));
	umad_sa_mcm_get_sl_flow_hop(record->sl_flow_hop, &ah->sl, &ah->grh.flow_label,
				    &ah->grh.hop_limit);
	join->mgid = join->group->mgid;
	join->joined = true;
	join->id->handler(join->id, &event);
}

/* @id is NULL to leave. */
static int ask(struct cma_group *group, const struct cma_id *id, u8 join_state)
{
	struct umad_sa_mcmember_record record = { .scope_state = join_state };
	struct ib_gid own = port_gid(group->port, 0);
	struct cma_sa_question question = {
		.method = id ? UMAD_METHOD_SET : UMAD_SA_METHOD_DELETE,
		.attribute = UMAD_SA_ATTR_MCMEMBER_REC,
		.components = UMAD_SA_MCM_COMP_MASK_MGID | UMAD_SA_MCM_COMP_MASK_PORT_GID |
			      UMAD_SA_MCM_COMP_MASK_JOIN_STATE,
		.record = &record,
		.size = sizeof(record),
		.timeout_ms = JOIN_TIMEOUT_MS,
	};

	memcpy(record.mgid, &group->mgid, sizeof(record.mgid));
	memcpy(record.portgid, &own, sizeof(record.portgid));
	if (id) {
		/* With these, the SA creates the group if there is none. */
		record.qkey = cpu_to_be32(id->qkey);
		record.pkey = cpu_to_be16(id->pkey);
		question.components |= UMAD_SA_MCM_COMP_MASK_QKEY | UMAD_SA_MCM_COMP_MASK_PKEY |
				       UMAD_SA_MCM_COMP_MASK_SL | UMAD_SA_MCM_COMP_MASK_FLOW_LABEL |
				       UMAD_SA_MCM_COMP_MASK_TCLASS;
	}
	group->asking = id ? join_state : 0;
	return cma_ask_sa(group->port, &question, &group->query);
}

/* Takes the next step towards what the joins want, one question at a time. May free @group. */
static void advance(struct cma_group *group)
{
	u8 unwanted = group->held;

	if (group->query.pending)
		return;
	list_for_each_safe(struct cma_join, join, &group->joins, on_group) {
		if (!(group->held & join->join_state)) {
			if (!ask(group, join->id, join->join_state))
				return;
			fail_join(join, -ENOMEM, &no_memory);
		} else if (!join->joined) {
			grant_join(join);
		}
		if (join->group)
			unwanted &= ~join->join_state;
	}
	group->held &= ~unwanted;
	if (unwanted && !ask(group, NULL, unwanted))
		return;
	if (list_empty(&group->joins)) {
		list_del(&group->link);
		free(group);
	}
}

static int find_pkey(const struct cma_group *group)
{
	return port_match_pkey(group->port, be16_to_cpu(group->record.pkey) | IB_PKEY_FULL_MEMBER);
}

static void take_answer(struct cma_group *group, int err, const struct mad_message *response)
{
	char subject[sizeof(struct name) + 32];
	struct cause cause;

	snprintf(subject, sizeof(subject), "membership of %s", cma_gid_name(&group->mgid).text);
	err = cma_sa_status(group->port, subject, err, response, &cause);
	if (!err) {
		memcpy(&group->record, cma_sa_record(response), sizeof(group->record));
		memcpy(&group->mgid, group->record.mgid, sizeof(group->mgid));
		group->pkey_index = find_pkey(group);
		group->held |= group->asking;
		return;
	}
	list_for_each_safe(struct cma_join, join, &group->joins, on_group)
		if (join->join_state == group->asking)
			fail_join(join, err, &cause);
}

static void answered(struct mad_request *query, int err, const struct mad_message *response)
{
	struct cma_group *group = container_of(query, struct cma_group, query);

	if (group->asking)
		take_answer(group, err, response);
	advance(group);
}

static struct cma_group *get_group(struct port *port, const struct ib_gid *mgid)
{
	struct cma_group *group;

	/* Each join to the zero MGID asks for a new group. */
	list_for_each(struct cma_group, it, &groups, link)
		if (it->port == port && mgid->prefix && ib_gid_equal(&it->mgid, mgid))
			return it;
	group = malloc(sizeof(*group));
	if (!group)
		return NULL;
	*group = (struct cma_group){ .port = port, .mgid = *mgid, .query.done = answered };
	list_init(&group->joins);
	list_add_tail(&groups, &group->link);
	return group;
}

int cma_check_broadcast(const struct cma_id *id, struct cause *why)
{
	if (!id->netdev)
		return cma_refuse(why, -EADDRNOTAVAIL, "not-own-address",
				  "the id needs an interface: bind it to an IP address of %s",
				  host_netdev(id->host)->name);
	if (!id->netdev->carrier)
		return cma_refuse(why, -EADDRNOTAVAIL, "port-down",
				  "%s is not in its broadcast group, as %s is %s", id->netdev->name,
				  port_name(id->port).text, port_state_name(id->port->state));
	return 0;
}

static void join_group(struct cma_later *later)
{
	struct cma_join *join = container_of(later, struct cma_join, later);

	join->group = get_group(join->id->port, &join->mgid);
	if (!join->group) {
		fail_join(join, -ENOMEM, &no_memory);
		return;
	}
	list_add_tail(&join->group->joins, &join->on_group);
	advance(join->group);
}

int cma_join(struct cma_id *id, struct cma_join *join, const union cma_address *address,
	     u8 join_state, struct cause *why)
{
	*join = (struct cma_join){ .id = id,
				   .mgid = cma_mgid(id, address),
				   .join_state = join_state };
	list_init(&join->on_id);
	list_init(&join->on_group);
	cma_later_init(&join->later, id->pid);
	if (!id->port || (id->state != CMA_BOUND && id->state != CMA_HAS_ADDRESS))
		return cma_wrong_state(id, "have an adapter and no route", why);
	if (id->qp_type != IBV_QPT_UD)
		return cma_refuse(why, -EINVAL, "wrong-qp-type", "only a UD id can join a group");
	if (port_is_ethernet(id->port))
		return cma_roce_join(id, join, address, why);
	if (cma_check_broadcast(id, why))
		return -EADDRNOTAVAIL;
	cma_settle_qkey(id, 0);
	list_add_tail(&id->joins, &join->on_id);
	cma_later_start(&join->later, join_group);
	return 0;
}

void cma_leave(struct cma_join *join)
{
	struct cma_group *group = join->group;

	cma_later_cancel(&join->later);
	list_del(&join->on_id);
	list_del(&join->on_group);
	join->group = NULL;
	if (group)
		advance(group);
}

/* What the port did that ends its membership, or NULL. */
static const char *reason_to_reset(const struct cma_group *group, unsigned int changes)
{
	if ((changes & PORT_CHANGED_ACTIVE) && group->port->state != PORT_ACTIVE)
		return "went down";
	if (changes & PORT_CHANGED_LID)
		return "got a new LID";
	if (changes & PORT_CHANGED_REREGISTER)
		return "was asked to register again";
	if ((changes & PORT_CHANGED_PKEYS) && group->held && find_pkey(group) != group->pkey_index)
		return "has lost or moved the group's P_Key";
	return NULL;
}

/* The SA may have forgotten the port, so programs must join again. */
static void reset_groups(struct port *port, unsigned int changes)
{
	list_for_each_safe(struct cma_group, group, &groups, link) {
		const char *reason = group->port == port ? reason_to_reset(group, changes) : NULL;
		struct cause cause;

		if (!reason)
			continue;
		cause_set(&cause, "membership-lost", "membership of %s ended, as %s %s",
			  cma_gid_name(&group->mgid).text, port_name(port).text, reason);
		list_for_each_safe(struct cma_join, join, &group->joins, on_group)
			if (join->joined)
				fail_join(join, -ENETRESET, &cause);
		group->held = 0;
		advance(group);
	}
}
ON_PORT_CHANGE(reset_groups);
