#include "mgmt/sa/query.h"

#include "mgmt/sa/sa.h"
#include "mgmt/sm/lids.h"

#include <stdlib.h>
#include <string.h>

void sa_select_components(struct sa_query *query, const struct sa_attribute *attribute)
{
	u64 selected = query->components & ~attribute->special;
	unsigned int bit = 0;

	for (const u16 *width = attribute->widths; width && *width; width++, selected >>= 1)
		for (unsigned int end = bit + *width; bit < end; bit++)
			query->care[bit / 8] |= (selected & 1) << (7 - bit % 8);
}

bool sa_matches(const struct sa_query *query, const void *record, size_t bytes)
{
	const u8 *have = record, *wanted = query->wanted;

	for (size_t i = 0; i < bytes; i++)
		if ((have[i] ^ wanted[i]) & query->care[i])
			return false;
	return true;
}

static bool make_room(struct sa_query *query, size_t bytes)
{
	void *grown;

	if (bytes <= query->capacity)
		return true;
	grown = bytes <= SA_MAX_ANSWER_BYTES ? realloc(query->answer, 2 * query->capacity) : NULL;
	if (grown) {
		query->answer = grown;
		query->capacity *= 2;
	}
	return grown;
}

void sa_add(struct sa_query *query, const void *record)
{
	size_t offset = MAD_SA_HEADER_BYTES + query->count * query->record_bytes;

	query->overflowed |= !make_room(query, offset + query->record_bytes);
	if (query->overflowed)
		return;
	memcpy((u8 *)query->answer + offset, record, query->record_bytes);
	query->count++;
}

void sa_add_if_matching(struct sa_query *query, const void *record)
{
	if (sa_matches(query, record, query->record_bytes))
		sa_add(query, record);
}

bool sa_is_in_partition(const struct port *port, u16 pkey)
{
	return port_match_pkey(port, pkey | IB_PKEY_FULL_MEMBER) >= 0;
}

u16 sa_shared_pkey(const struct port *a, const struct port *b)
{
	for (unsigned int i = 0; i < PORT_PKEYS; i++) {
		u16 pkey = port_pkey(a, i);

		if (pkey & IB_PKEY_PARTITION && port_match_pkey(b, pkey) >= 0)
			return pkey;
	}
	return 0;
}

bool sa_is_visible(const struct sa_query *query, const struct port *port)
{
	return sm_home(port) == query->home &&
	       (port == query->requester || sa_shared_pkey(query->requester, port));
}

struct port *sa_port_by_lid(const struct sa_query *query, u16 lid)
{
	struct port *port = sm_lid_owner(lid);

	return port && sa_is_visible(query, port) ? port : NULL;
}

struct port *sa_next_port(const struct sa_query *query, const struct port *port)
{
	struct port *next = NULL;

	for (u32 lid = port ? port->lid + BIT(port->lmc) : 1; !next && lid <= sm_top_lid(); lid++)
		next = sa_port_by_lid(query, lid);
	return next;
}

struct port *sa_port_by_gid(const struct sa_query *query, const void *gid)
{
	struct ib_gid wanted;

	memcpy(&wanted, gid, sizeof(wanted));
	for (u32 lid = 1; lid <= sm_top_lid(); lid++) {
		struct port *port = sm_lid_owner(lid);

		if (port && (port->gids || port->guid == be64_to_cpu(wanted.guid)) &&
		    port_find_gid(port, &wanted) >= 0 && sa_is_visible(query, port))
			return port;
	}
	return NULL;
}

u16 sa_visit_ports(struct sa_query *query, void (*visit)(struct sa_query *, struct port *))
{
	struct port *port = NULL;

	if (sa_has(query, SA_COMPONENT_LID)) {
		port = sa_port_by_lid(query, be16_to_cpu(*(const __be16 *)query->wanted));
		if (port)
			visit(query, port);
		return 0;
	}
	while (!query->overflowed && (port = sa_next_port(query, port)))
		visit(query, port);
	return 0;
}
