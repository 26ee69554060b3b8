/* PathRecords, found by following the forwarding tables there and back. */
#include "mgmt/sa/query.h"
#include "mgmt/sa/sa.h"
#include "mgmt/sa/selector.h"
#include "mgmt/sm/groups.h"
#include "net/ib/route.h"

#include <limits.h>
#include <string.h>

#define PATH_NUMBER_MASK 0x7f
#define PATH_IS_RAW BIT(31)
#define MAX_PAIRS (SA_MAX_ANSWER_BYTES / sizeof(struct ibv_path_record))

static const struct sa_attribute *const path_attribute = &sa_path_attributes[0];

/* One end of a path. */
struct end {
	const struct port *port;
	struct ib_gid gid;
	u16 lid;
	u16 num_lids;
};

static struct end end_at(const struct port *port)
{
	return (struct end){ port, port_gid(port, 0), port->lid, BIT(port->lmc) };
}

struct limits {
	unsigned int rate;
	u8 mtu;
};

static bool follow(struct limits *limits, const struct port *from, u16 dlid, u16 pkey)
{
	struct route route;

	if (!route_find(&route, from, dlid, pkey))
		return false;
	limits->mtu = min(limits->mtu, route.mtu);
	if (!route.hops)
		limits->rate = link_rate(from);
	for (u32 i = 0; i < route.hops; i++)
		limits->rate = min(limits->rate, link_rate(port_at(route.out[i])));
	return true;
}

static u16 choose_pkey(const struct sa_query *query, const struct port *a, const struct port *b)
{
	const struct ibv_path_record *wanted = query->wanted;
	u16 pkey = be16_to_cpu(wanted->pkey);
	int index = port_match_pkey(a, pkey | IB_PKEY_FULL_MEMBER);

	if (!sa_has(query, PATH_PKEY))
		return sa_shared_pkey(a, b);
	return index >= 0 && port_match_pkey(b, port_pkey(a, index)) >= 0 ? pkey : 0;
}

/* Any SL, class, flow label and hop limit will do, so a record repeats those of the request. */
static struct ibv_path_record start_record(const struct sa_query *query)
{
	struct ibv_path_record record;

	for (size_t i = 0; i < sizeof(record); i++)
		((u8 *)&record)[i] = ((const u8 *)query->wanted)[i] & query->care[i];
	record.reversible_numpath = IBV_PATH_RECORD_REVERSIBLE;
	return record;
}

static bool add_path(struct sa_query *query, const struct port *from, const struct port *to,
		     struct ibv_path_record *record)
{
	const struct ibv_path_record *wanted = query->wanted;
	struct limits limits = { UINT_MAX, IBV_MTU_4096 };
	u16 pkey = choose_pkey(query, from, to);

	if (!pkey || !follow(&limits, from, be16_to_cpu(record->dlid), pkey) ||
	    !follow(&limits, to, be16_to_cpu(record->slid), pkey))
		return false;
	record->pkey = cpu_to_be16(pkey);
	record->mtu =
		sa_choose(SA_MTU, limits.mtu, sa_demand(sa_has(query, PATH_MTU), wanted->mtu));
	record->rate = sa_choose(SA_RATE, sa_rate_code(limits.rate),
				 sa_demand(sa_has(query, PATH_RATE), wanted->rate));
	record->packetlifetime =
		sa_choose(SA_LIFETIME, from == to ? 0 : SM_SUBNET_TIMEOUT,
			  sa_demand(sa_has(query, PATH_LIFETIME), wanted->packetlifetime));
	if (!record->mtu || !record->rate || !record->packetlifetime)
		return false;
	sa_add(query, record);
	return true;
}

/* Adds up to @limit paths: first those that have no LID in common, which are preferred. */
static void add_pair(struct sa_query *query, const struct end *from, const struct end *to,
		     unsigned int limit)
{
	struct ibv_path_record record = start_record(query);

	memcpy(&record.sgid, &from->gid, sizeof(record.sgid));
	memcpy(&record.dgid, &to->gid, sizeof(record.dgid));
	for (unsigned int shift = 0; shift < to->num_lids; shift++) {
		for (unsigned int i = 0; limit && !query->overflowed && i < from->num_lids; i++) {
			record.slid = cpu_to_be16(from->lid + i);
			record.dlid = cpu_to_be16(to->lid + (i + shift) % to->num_lids);
			record.preference = shift || i >= to->num_lids;
			limit -= add_path(query, from->port, to->port, &record);
		}
	}
}

static unsigned int path_limit(const struct sa_query *query)
{
	const struct ibv_path_record *wanted = query->wanted;

	if (query->method == UMAD_METHOD_GET)
		return 1;
	return sa_has(query, PATH_NUMB_PATH) ? wanted->reversible_numpath & PATH_NUMBER_MASK :
					       UINT_MAX;
}

/* Reads the end that a GID, a LID or both name. Returns false if there is none such. */
static bool find_end(const struct sa_query *query, struct end *end, const void *gid,
		     const __be16 *lid)
{
	const struct port *port =
		gid ? sa_port_by_gid(query, gid) : sa_port_by_lid(query, be16_to_cpu(*lid));

	if (!port || (lid && !port_owns_lid(port, be16_to_cpu(*lid))))
		return false;
	*end = end_at(port);
	if (gid)
		memcpy(&end->gid, gid, sizeof(end->gid));
	if (lid) {
		end->lid = be16_to_cpu(*lid);
		end->num_lids = 1;
	}
	return true;
}

/* Steps @end, which starts empty, through every port; or just to @only, if that has a port. */
static bool next_end(const struct sa_query *query, const struct end *only, struct end *end)
{
	const struct port *next;

	if (query->overflowed || (query->method == UMAD_METHOD_GET && query->count))
		return false;
	if (only->port) {
		next = end->port ? NULL : only->port;
		*end = *only;
	} else if ((next = sa_next_port(query, end->port))) {
		*end = end_at(next);
	}
	return next;
}

static u64 count_ends(const struct sa_query *query, const struct end *only)
{
	struct end end = {};
	u64 lids = 0;

	while (next_end(query, only, &end))
		lids += end.num_lids;
	return lids;
}

static void add_group_path(struct sa_query *query, const struct end *from)
{
	const struct ibv_path_record *wanted = query->wanted;
	const struct group *group = group_find(&wanted->dgid);
	struct ibv_path_record record = start_record(query);
	u32 sl_flow_hop;

	if (!group || !sa_is_in_partition(query->requester, be16_to_cpu(group->record.pkey)))
		return;
	sl_flow_hop = be32_to_cpu(group->record.sl_flow_hop);
	memcpy(&record.sgid, &from->gid, sizeof(record.sgid));
	record.slid = cpu_to_be16(from->lid);
	record.dlid = group->record.mlid;
	record.flowlabel_hoplimit = cpu_to_be32(sl_flow_hop & 0xfffffff);
	record.tclass = group->record.tclass;
	record.pkey = group->record.pkey;
	record.qosclass_sl = cpu_to_be16(sl_flow_hop >> 28);
	record.mtu = group->record.mtu;
	record.rate = group->record.rate;
	record.packetlifetime = group->record.pkt_life;
	sa_add_if_matching(query, &record);
}

static u16 check_request(const struct sa_query *query)
{
	const struct ibv_path_record *wanted = query->wanted;

	if (!sa_demand_is_valid(SA_MTU, sa_demand(sa_has(query, PATH_MTU), wanted->mtu)) ||
	    !sa_demand_is_valid(SA_RATE, sa_demand(sa_has(query, PATH_RATE), wanted->rate)) ||
	    (sa_has(query, PATH_RAW_TRAFFIC) &&
	     be32_to_cpu(wanted->flowlabel_hoplimit) & PATH_IS_RAW))
		return SA_STATUS(REQ_INVALID);
	if (query->components & PATH_SERVICE_ID && !sa_has(query, PATH_SERVICE_ID))
		return SA_STATUS(INSUF_COMPS);
	return 0;
}

static u16 get_paths(struct sa_query *query)
{
	const struct ibv_path_record *wanted = query->wanted;
	const void *sgid = sa_has(query, PATH_SGID) ? &wanted->sgid : NULL;
	const void *dgid = sa_has(query, PATH_DGID) ? &wanted->dgid : NULL;
	const __be16 *slid = sa_has(query, PATH_SLID) ? &wanted->slid : NULL;
	const __be16 *dlid = sa_has(query, PATH_DLID) ? &wanted->dlid : NULL;
	struct end source = {}, destination = {};
	u16 status = check_request(query);

	if (status || ((sgid || slid) && !find_end(query, &source, sgid, slid)))
		return status;
	if (dgid && ib_gid_is_multicast(dgid)) {
		add_group_path(query, &source);
		return 0;
	}
	if ((dgid || dlid) && !find_end(query, &destination, dgid, dlid))
		return 0;
	/* This bounds the search too, which may find far fewer paths than it tries. */
	if (count_ends(query, &source) * count_ends(query, &destination) > MAX_PAIRS)
		return SA_STATUS(NO_RESOURCES);

	for (struct end from = {}; next_end(query, &source, &from);)
		for (struct end to = {}; next_end(query, &destination, &to);)
			add_pair(query, &from, &to, path_limit(query));
	return 0;
}

/* Rewrites the query as the one for PathRecords that asks the same of each pair. */
static void translate(struct sa_query *query, struct ibv_path_record *path)
{
	const struct sa_multipath_record *wanted = query->wanted;
	u8 *service_id = (u8 *)&path->service_id;

	memcpy((u8 *)path + offsetof(struct ibv_path_record, flowlabel_hoplimit), wanted->shared,
	       sizeof(wanted->shared));
	service_id[0] = wanted->service_id_high;
	memcpy(service_id + 1, wanted->service_id_low, sizeof(wanted->service_id_low));
	query->components = (u16)query->components * PATH_RAW_TRAFFIC |
			    (sa_has(query, MULTIPATH_SERVICE_ID) ? PATH_SERVICE_ID : 0);
	query->wanted = path;
	sa_select_components(query, path_attribute);
}

static u16 get_multipaths(struct sa_query *query)
{
	const struct sa_multipath_record *wanted = query->wanted;
	unsigned int sources = wanted->sgid_count, destinations = wanted->dgid_count, limit;
	struct ibv_path_record path = {};
	struct end ends[2 * UINT8_MAX] = {};
	u16 status;

	if (!sa_has(query, MULTIPATH_COUNTS))
		return SA_STATUS(INSUF_COMPS);
	if (!sources || !destinations ||
	    sizeof(*wanted) + (sources + destinations) * sizeof(*wanted->gids) >
		    query->wanted_bytes)
		return SA_STATUS(REQ_INVALID);
	for (unsigned int i = 0; i < sources + destinations; i++)
		if (!find_end(query, &ends[i], &wanted->gids[i], NULL))
			return SA_STATUS(INVALID_GID);

	translate(query, &path);
	status = check_request(query);
	limit = min(path_limit(query), PATH_NUMBER_MASK);
	/* Pairs that have no port in common come first. */
	for (unsigned int shift = 0; !status && shift < destinations; shift++)
		for (unsigned int i = 0; i < sources && query->count < limit; i++)
			add_pair(query, &ends[i], &ends[sources + (i + shift) % destinations],
				 limit - query->count);
	query->wanted = wanted;
	return status;
}

const struct sa_attribute sa_path_attributes[] = {
	{ UMAD_SA_ATTR_PATH_REC, sizeof(struct ibv_path_record),
	  WIDTHS(8, 56, 128, 128, 16, 16, 1, 3, 20, 8, 8, 1, 7, 16, 12, 4),
	  PATH_NUMB_PATH | PATH_REVERSIBLE, .get = get_paths },
	{ UMAD_SA_ATTR_MULTI_PATH_REC, sizeof(struct ibv_path_record),
	  .get_multi = get_multipaths },
	{},
};
