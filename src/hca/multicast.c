/*
 * Attaching UD QPs to multicast groups. Joining one, so that switches forward it, is the SA's.
 *
 * Senders read an adapter's list without a lock. So each of its entries is used once: it is vacant,
 * with QP number 0, before and after. A list that is used up, or mostly vacant, is replaced.
 */
#include "base/heap.h"
#include "hca/queue.h"
#include "netdev/lanes.h"
#include "shm/retire.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

/* For the whole fabric. Senders search an adapter's list from end to end. */
#define MAX_ATTACHMENTS BIT(18)

/* The adapter tells groups apart by their MGIDs alone. */
struct group {
	struct ib_gid mgid; /* first, as it is the key in its roster's tree */
	u32 members;
};

struct membership {
	struct attachment attachment; /* first, as it is the key in its QP's tree */
	struct attachment *entry;     /* its copy in the shared list */
	struct roster *roster;
	struct group *group;
	struct list in_roster;
};

/* An adapter's memberships, and the list that shows them to senders. */
static struct roster {
	struct list members;
	struct attachments *list;
	void *groups;
	u32 num_members, entries_used;
} rosters[NODE_SLOTS];

static u32 num_attachments;

static int compare_mgids(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct ib_gid));
}

/* Counts one more member. NULL means -ENOMEM. */
static struct group *group_get(struct roster *roster, const struct ib_gid *mgid)
{
	struct group **found = tfind(mgid, &roster->groups, compare_mgids);
	struct group *group = found ? *found : calloc(1, sizeof(*group));

	if (!group)
		return NULL;
	group->mgid = *mgid;
	if (!found && !tsearch(group, &roster->groups, compare_mgids)) {
		free(group);
		return NULL;
	}
	if (!found && fabric()->options.netdev &&
	    lanes_set_membership(roster - rosters, mgid, true)) {
		tdelete(group, &roster->groups, compare_mgids);
		free(group);
		return NULL;
	}
	group->members++;
	num_attachments++;
	return group;
}

static void group_put(struct roster *roster, struct group *group)
{
	num_attachments--;
	if (--group->members)
		return;
	if (fabric()->options.netdev)
		lanes_set_membership(roster - rosters, &group->mgid, false);
	tdelete(group, &roster->groups, compare_mgids);
	free(group);
}

/* Within one QP. */
static int compare(const void *left, const void *right)
{
	const struct attachment *a = left, *b = right;

	return compare_mgids(&a->mgid, &b->mgid) ?: a->mlid - b->mlid;
}

static void publish(struct roster *roster, struct membership *member)
{
	member->entry = &roster->list->entries[roster->entries_used++];
	member->entry->mgid = member->attachment.mgid;
	member->entry->mlid = member->attachment.mlid;
	/* Release: pairs with a sender's acquire, before it reads the group. */
	store_release(&member->entry->qpn, member->attachment.qpn);
}

/* The new list is half vacant. */
static int replace_list(struct roster *roster)
{
	size_t old_size = attachments_size(roster->list ? roster->list->count : 0);
	u32 count = 2 * roster->num_members;
	arena_ref ref = count ? heap_alloc(attachments_size(count)) : 0;

	if (count && !ref)
		return -ENOMEM;
	roster->list = ref ? arena_at(ref, attachments_size(count)) : NULL;
	roster->entries_used = 0;
	if (roster->list) {
		roster->list->count = count;
		list_for_each(struct membership, member, &roster->members, in_roster)
			publish(roster, member);
	}
	retire(exchange(&objects()->attachments[roster - rosters], ref), old_size);
	return 0;
}

static int enrol(struct roster *roster, struct membership *member)
{
	if (!roster->num_members++)
		list_init(&roster->members);
	member->roster = roster;
	list_add_tail(&roster->members, &member->in_roster);
	if (roster->list && roster->entries_used < roster->list->count) {
		publish(roster, member);
	} else if (replace_list(roster)) {
		list_del(&member->in_roster);
		roster->num_members--;
		return -ENOMEM;
	}
	return 0;
}

/* Without memory for a shorter list, the longer one stays. */
static void leave(void *membership)
{
	struct membership *member = membership;
	struct roster *roster = member->roster;

	exchange(&member->entry->qpn, 0);
	list_del(&member->in_roster);
	group_put(roster, member->group);
	free(member);
	if (4 * --roster->num_members < roster->list->count)
		replace_list(roster);
}

void hca_qp_leave_groups(struct hca_qp *hqp)
{
	tdestroy(hqp->groups, leave);
	hqp->groups = NULL;
}

static int check_group(struct hca_cmd *cmd, const struct hca_qp *hqp,
		       const struct attachment *wanted)
{
	const struct port *port = port_at(hqp->qp->path.port);
	const struct net_addr group = { .gid = wanted->mgid, .lid = wanted->mlid };

	cmd->qpn = wanted->qpn;
	if (hqp->qp->type == QP_UD && link_layer_of(port)->is_multicast(&group) &&
	    (port_is_ethernet(port) || ib_gid_is_multicast(&group.gid)))
		return 0;
	return hca_refuse(cmd, -EINVAL, "bad-multicast", "multicast needs a UD QP, %s",
			  port_is_ethernet(port) ?
				  "and a GID that is a multicast IP address" :
				  "a GID that starts with ff, and a LID from 0xc000 to 0xfffe");
}

static int join(struct hca_cmd *cmd, struct hca_qp *hqp, struct roster *roster,
		struct membership *member)
{
	if (member->group->members > hca_caps.max_mcast_qp_attach)
		return hca_refuse(cmd, -ENOMEM, "limit",
				  "the group already has %u of %s's QPs, the most that it can",
				  hca_caps.max_mcast_qp_attach, cmd->context->adapter->name);
	if (num_attachments > MAX_ATTACHMENTS)
		return hca_refuse(
			cmd, -ENOMEM, "limit",
			"the fabric as a whole has no room for another multicast attachment");
	if (!tsearch(member, &hqp->groups, compare) || enrol(roster, member)) {
		tdelete(member, &hqp->groups, compare);
		return -ENOMEM;
	}
	hca_use(hqp);
	return 0;
}

int hca_attach_mcast(struct hca_cmd *cmd, struct hca_qp *hqp, const struct ib_gid *mgid, u16 mlid)
{
	struct roster *roster = &rosters[node_id(cmd->context->adapter)];
	struct attachment wanted = { *mgid, hqp->qp->number, mlid };
	struct membership *member;
	int err = check_group(cmd, hqp, &wanted);

	if (err || tfind(&wanted, &hqp->groups, compare))
		return err;
	member = malloc(sizeof(*member));
	if (!member)
		return -ENOMEM;
	member->attachment = wanted;
	member->group = group_get(roster, mgid);
	err = member->group ? join(cmd, hqp, roster, member) : -ENOMEM;
	if (!err)
		return 0;
	if (member->group)
		group_put(roster, member->group);
	free(member);
	return err;
}

/* librdmacm detaches on leaving a group, whether or not the program has, so that is no mistake. */
int hca_detach_mcast(struct hca_cmd *cmd, struct hca_qp *hqp, const struct ib_gid *mgid, u16 mlid)
{
	struct attachment wanted = { *mgid, hqp->qp->number, mlid };
	void **found =
		check_group(cmd, hqp, &wanted) ? NULL : tfind(&wanted, &hqp->groups, compare);
	void *member = found ? *found : NULL;

	if (!member)
		return -EINVAL;
	tdelete(member, &hqp->groups, compare);
	leave(member);
	hca_unuse(hqp);
	return 0;
}
