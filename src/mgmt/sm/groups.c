#include "mgmt/sm/groups.h"

#include "base/log.h"
#include "mgmt/sm/sm.h"
#include "net/change.h"
#include "net/ib/forwarding.h"
#include "net/ib/route.h"

#include <stdlib.h>
#include <string.h>

#define JOIN_RECEIVES (UMAD_SA_MCM_JOIN_STATE_FULL_MEMBER | UMAD_SA_MCM_JOIN_STATE_NON_MEMBER)

DECLARE_TABLE(group_observers);

LIST(sm_groups);
static bool mlid_taken[MFT_ENTRIES];

struct group *group_find(const void *mgid)
{
	list_for_each(struct group, group, &sm_groups, in_groups)
		if (!memcmp(group->record.mgid, mgid, sizeof(group->record.mgid)))
			return group;
	return NULL;
}

static void tell_observers(const struct group *group, bool exists)
{
	for_each_registered(struct group_observer, observer, group_observers)
		observer->changed(group, exists);
}

struct group *group_create(const struct umad_sa_mcmember_record *record)
{
	bool *slot = memchr(mlid_taken, false, sizeof(mlid_taken));
	struct group *group = slot ? calloc(1, sizeof(*group)) : NULL;

	if (!group)
		return NULL;
	*slot = true;
	group->record = *record;
	group->record.mlid = cpu_to_be16(IB_LID_MULTICAST_MIN + (slot - mlid_taken));
	list_init(&group->members);
	list_add_tail(&sm_groups, &group->in_groups);
	tell_observers(group, true);
	return group;
}

static void destroy(struct group *group)
{
	tell_observers(group, false);
	mlid_taken[be16_to_cpu(group->record.mlid) - IB_LID_MULTICAST_MIN] = false;
	list_del(&group->in_groups);
	free(group);
}

struct member *group_find_member(const struct group *group, const struct ib_gid *gid)
{
	list_for_each(struct member, member, &group->members, in_group)
		if (member->gid.guid == gid->guid)
			return member;
	return NULL;
}

struct member *group_add_member(struct group *group, struct port *port, const struct ib_gid *gid)
{
	struct member *member = malloc(sizeof(*member));

	if (member) {
		*member = (struct member){ .port = port, .gid = *gid };
		list_add_tail(&group->members, &member->in_group);
	}
	return member;
}

static void mark(struct port_mask *masks, const struct port *port)
{
	masks[port->node].words[port->num / 16] |= BIT(port->num % 16);
}

/* The first member in the same island. */
static const struct member *root_for(const struct group *group, const struct member *member)
{
	list_for_each(struct member, root, &group->members, in_group)
		if (sm_home(root->port) == sm_home(member->port))
			return root;
	return member;
}

/*
 * The unicast routes to one LID form a tree, so a member's branch is its route to the root. Every
 * member may send along it, and it is open the other way only for one that receives.
 */
static void add_branch(struct port_mask *masks, const struct member *member,
		       const struct member *root)
{
	bool receives = member->join_state & JOIN_RECEIVES;
	struct route route;

	if (receives && member->port->peer)
		mark(masks, port_at(member->port->peer));
	if (!route_find(&route, member->port, root->port->lid, ROUTE_SMP))
		return;
	for (u32 i = 0; i < route.hops; i++) {
		const struct port *out = port_at(route.out[i]);

		if (!cabled_switch(out))
			continue;
		mark(masks, out);
		if (receives)
			mark(masks, port_at(out->peer));
	}
}

static int write_tree(const struct group *group)
{
	struct port_mask *masks = calloc(fabric()->num_nodes, sizeof(*masks));
	u16 mlid = be16_to_cpu(group->record.mlid);
	int err = 0;

	if (!masks)
		return -ENOMEM;
	list_for_each(struct member, member, &group->members, in_group)
		add_branch(masks, member, root_for(group, member));
	for_each_node(node) {
		struct port_mask old = mft_get(node, mlid);

		if (node->type != NODE_SWITCH || !sm_home(node_port(node, 0)))
			continue;
		node->mft_top = max(node->mft_top, mlid);
		if (!err && memcmp(&old, &masks[node_id(node)], sizeof(old)) != 0)
			err = mft_set(node, mlid, &masks[node_id(node)]);
	}
	fabric_changed();
	free(masks);
	return err;
}

void group_settle(struct group *group)
{
	bool kept = group->permanent;

	list_for_each(struct member, member, &group->members, in_group)
		kept |= sm_home(member->port) && member->join_state & JOIN_FULL;
	list_for_each_safe(struct member, member, &group->members, in_group) {
		if (!kept || !member->join_state || !sm_home(member->port)) {
			list_del(&member->in_group);
			free(member);
		}
	}
	if (write_tree(group))
		log_error("cannot route multicast LID 0x%x: out of memory",
			  be16_to_cpu(group->record.mlid));
	if (!kept)
		destroy(group);
}

/* ff12:401b:ffff::ffff:ffff, with the values that OpenSM gives it. */
static void create_broadcast_group(void)
{
	struct umad_sa_mcmember_record record = {
		.mgid = { 0xff, 0x12, 0x40, 0x1b, 0xff, 0xff, [12] = 0xff, 0xff, 0xff, 0xff },
		.qkey = cpu_to_be32(IPOIB_QKEY),
		.mtu = sa_exactly(IBV_MTU_2048),
		.pkey = cpu_to_be16(IB_PKEY_DEFAULT),
		.rate = sa_exactly(IBV_RATE_10_GBPS),
		.pkt_life = sa_exactly(SM_SUBNET_TIMEOUT),
		.scope_state = umad_sa_mcm_set_scope_state(UMAD_SA_MCM_ADDR_SCOPE_LINK_LOCAL, 0),
	};
	struct group *group = group_create(&record);

	if (group)
		group->permanent = true;
}

void groups_settle_all(void)
{
	if (list_empty(&sm_groups))
		create_broadcast_group();
	list_for_each_safe(struct group, group, &sm_groups, in_groups)
		group_settle(group);
}
