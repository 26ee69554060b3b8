/* MCMemberRecords: joining, leaving and listing multicast groups. */
#include "mgmt/sa/query.h"
#include "mgmt/sa/selector.h"
#include "mgmt/sm/groups.h"

#include <string.h>

#define MCM(name) UMAD_SA_MCM_COMP_MASK_##name
#define TO_JOIN (MCM(MGID) | MCM(PORT_GID) | MCM(JOIN_STATE))
#define TO_CREATE (MCM(QKEY) | MCM(TCLASS) | MCM(PKEY) | MCM(SL) | MCM(FLOW_LABEL))
#define MTU (MCM(MTU_SEL) | MCM(MTU))
#define RATE (MCM(RATE_SEL) | MCM(RATE))
#define LIFETIME (MCM(LIFE_TIME_SEL) | MCM(LIFE_TIME))

#define JOIN_STATE_MASK 0xf
#define PROXY_JOIN 0x80
#define MGID_FLAGS_RESERVED 0xe0
#define MGID_FLAG_TRANSIENT 0x10
#define MGID_SCOPE_MASK 0xf

static u8 mtu_demand(const struct sa_query *query)
{
	return sa_demand(sa_has(query, MTU),
			 ((const struct umad_sa_mcmember_record *)query->wanted)->mtu);
}

static u8 rate_demand(const struct sa_query *query)
{
	return sa_demand(sa_has(query, RATE),
			 ((const struct umad_sa_mcmember_record *)query->wanted)->rate);
}

static bool demands_are_valid(const struct sa_query *query)
{
	return sa_demand_is_valid(SA_MTU, mtu_demand(query)) &&
	       sa_demand_is_valid(SA_RATE, rate_demand(query));
}

/* Whether the group has the properties that the request names. */
static bool group_suits(const struct sa_query *query, const struct group *group)
{
	const struct umad_sa_mcmember_record *wanted = query->wanted;
	struct umad_sa_mcmember_record record = group->record;

	memcpy(record.portgid, wanted->portgid, sizeof(record.portgid));
	return sa_matches(query, &record, offsetof(struct umad_sa_mcmember_record, scope_state)) &&
	       (!sa_has(query, MCM(PKEY)) ||
		ib_pkeys_match(be16_to_cpu(wanted->pkey), be16_to_cpu(record.pkey))) &&
	       sa_satisfies(SA_MTU, record.mtu, mtu_demand(query)) &&
	       sa_satisfies(SA_RATE, record.rate, rate_demand(query));
}

static struct umad_sa_mcmember_record record_of(const struct group *group,
						const struct member *member)
{
	struct umad_sa_mcmember_record record = group->record;

	memcpy(record.portgid, &member->gid, sizeof(record.portgid));
	umad_sa_mcm_set_join_state(&record, member->join_state);
	record.proxy_join = member->by_proxy ? PROXY_JOIN : 0;
	return record;
}

/* Only a trusted requester learns who the members are. Others get one record for the group. */
static void add_group(struct sa_query *query, const struct group *group)
{
	bool listed = !query->trusted && !(query->components & (MCM(PORT_GID) | MCM(JOIN_STATE)));

	if (listed)
		sa_add_if_matching(query, &group->record);
	list_for_each(struct member, member, &group->members, in_group) {
		struct umad_sa_mcmember_record record = record_of(group, member);

		if (listed || sm_home(member->port) != query->home ||
		    !sa_matches(query, &record, sizeof(record)))
			continue;
		sa_add(query, query->trusted ? &record : &group->record);
		listed = !query->trusted;
	}
}

static u16 get_members(struct sa_query *query)
{
	if (!demands_are_valid(query))
		return SA_STATUS(REQ_INVALID);
	list_for_each(struct group, group, &sm_groups, in_groups)
		if (sa_is_in_partition(query->requester, be16_to_cpu(group->record.pkey)) &&
		    group_suits(query, group))
			add_group(query, group);
	return 0;
}

static bool mgid_is_valid(const u8 *mgid)
{
	u16 signature = mgid[2] << 8 | mgid[3];

	return mgid[0] == 0xff && !(mgid[1] & MGID_FLAGS_RESERVED) &&
	       !(signature == MGID_SIGNATURE_SA &&
		 (mgid[1] & MGID_SCOPE_MASK) == UMAD_SA_MCM_ADDR_SCOPE_LINK_LOCAL);
}

static void make_up_mgid(u8 *mgid, u8 scope, u64 subnet_prefix)
{
	static u32 serial;
	u64 head = (u64)(0xff00 | MGID_FLAG_TRANSIENT | scope) << 16 | MGID_SIGNATURE_SA;
	struct ib_gid gid = { .prefix = cpu_to_be64(head << 32 | subnet_prefix >> 32) };

	do
		gid.guid = cpu_to_be64(subnet_prefix << 32 | ++serial);
	while (group_find(&gid));
	memcpy(mgid, &gid, sizeof(gid));
}

static bool port_can_join(const struct port *port, const struct umad_sa_mcmember_record *group)
{
	return port->mtu >= umad_sa_get_rate_mtu_or_life(group->mtu) &&
	       link_rate(port) >= sa_rate(umad_sa_get_rate_mtu_or_life(group->rate)) &&
	       sa_is_in_partition(port, be16_to_cpu(group->pkey));
}

static u16 create_group(const struct sa_query *query, const struct port *port, struct group **group)
{
	const struct umad_sa_mcmember_record *wanted = query->wanted;
	u8 scope = sa_has(query, MCM(SCOPE)) ? wanted->scope_state >> 4 :
					       UMAD_SA_MCM_ADDR_SCOPE_LINK_LOCAL;
	struct umad_sa_mcmember_record record = {
		.qkey = wanted->qkey,
		.mtu = sa_choose(SA_MTU, port->mtu, mtu_demand(query)),
		.tclass = wanted->tclass,
		.pkey = wanted->pkey,
		.rate = sa_choose(SA_RATE, sa_rate_code(link_rate(port)), rate_demand(query)),
		.pkt_life = sa_exactly(sa_has(query, MCM(LIFE_TIME)) ? wanted->pkt_life :
								       SM_SUBNET_TIMEOUT),
		.sl_flow_hop = wanted->sl_flow_hop,
	};

	if (!(wanted->scope_state & JOIN_FULL))
		return SA_STATUS(REQ_INVALID);
	if (!sa_has(query, TO_CREATE))
		return SA_STATUS(INSUF_COMPS);
	if (!record.mtu || !record.rate || !port_can_join(port, &record))
		return SA_STATUS(REQ_INVALID);
	if (!memcmp(wanted->mgid, record.mgid, sizeof(record.mgid)))
		make_up_mgid(record.mgid, scope, port->subnet_prefix);
	else if (mgid_is_valid(wanted->mgid))
		memcpy(record.mgid, wanted->mgid, sizeof(record.mgid));
	else
		return SA_STATUS(REQ_INVALID);

	record.scope_state = umad_sa_mcm_set_scope_state(record.mgid[1] & MGID_SCOPE_MASK, 0);
	*group = group_create(&record);
	return *group ? 0 : SA_STATUS(NO_RESOURCES);
}

/* Checks what a join and a leave have in common, and finds the port that they are for. */
static u16 find_port(const struct sa_query *query, struct ib_gid *gid, struct port **port)
{
	const struct umad_sa_mcmember_record *wanted = query->wanted;
	u64 prefix;

	memcpy(gid, wanted->portgid, sizeof(*gid));
	prefix = be64_to_cpu(gid->prefix);
	if (!sa_has(query, TO_JOIN))
		return SA_STATUS(INSUF_COMPS);
	if (prefix != IB_DEFAULT_SUBNET_PREFIX && prefix != query->home->subnet_prefix)
		return SA_STATUS(INVALID_GID);
	*port = sa_port_by_gid(query, gid);
	if (!*port || !demands_are_valid(query) || !(wanted->scope_state & JOIN_STATE_MASK))
		return SA_STATUS(REQ_INVALID);
	return 0;
}

/* A port's own membership is its own business. One made by proxy is the whole partition's. */
static bool may_change(const struct sa_query *query, const struct group *group,
		       const struct member *member)
{
	if (!member->by_proxy)
		return member->port == query->requester;
	return sa_is_in_partition(query->requester, be16_to_cpu(group->record.pkey));
}

static u16 add_member(struct sa_query *query, struct group *group, struct port *port,
		      const struct ib_gid *gid)
{
	const struct umad_sa_mcmember_record *wanted = query->wanted;
	struct member *member = group_find_member(group, gid);
	struct umad_sa_mcmember_record record;

	if (member && !may_change(query, group, member))
		return SA_STATUS(REQ_INVALID);
	if (!member) {
		member = group_add_member(group, port, gid);
		if (!member)
			return SA_STATUS(NO_RESOURCES);
		member->by_proxy = port != query->requester;
	}
	member->join_state |= wanted->scope_state & JOIN_STATE_MASK;
	record = record_of(group, member);
	sa_add(query, &record);
	return 0;
}

static u16 join(struct sa_query *query)
{
	struct group *group = group_find(query->wanted);
	struct ib_gid gid;
	struct port *port;
	u16 status = find_port(query, &gid, &port);

	if (status)
		return status;
	if (!group)
		status = create_group(query, port, &group);
	else if (!group_suits(query, group) || !port_can_join(port, &group->record))
		status = SA_STATUS(REQ_INVALID);
	if (status)
		return status;
	status = add_member(query, group, port, &gid);
	group_settle(group);
	return status;
}

static u16 leave(struct sa_query *query)
{
	u8 leaving = ((const struct umad_sa_mcmember_record *)query->wanted)->scope_state &
		     JOIN_STATE_MASK;
	struct group *group = group_find(query->wanted);
	struct member *member;
	struct ib_gid gid;
	struct port *port;
	struct umad_sa_mcmember_record record;
	u16 status = find_port(query, &gid, &port);

	if (status)
		return status;
	member = group ? group_find_member(group, &gid) : NULL;
	if (!member || leaving & ~member->join_state || !may_change(query, group, member))
		return SA_STATUS(REQ_INVALID);
	member->join_state &= ~leaving;
	record = record_of(group, member);
	sa_add(query, &record);
	group_settle(group);
	return 0;
}

const struct sa_attribute sa_member_attributes[] = {
	{ UMAD_SA_ATTR_MCMEMBER_REC, sizeof(struct umad_sa_mcmember_record),
	  WIDTHS(128, 128, 32, 16, 2, 6, 8, 16, 2, 6, 2, 6, 4, 20, 8, 4, 4, 1),
	  MTU | RATE | LIFETIME | MCM(PKEY), .get = get_members, .set = join, .remove = leave },
	{},
};
