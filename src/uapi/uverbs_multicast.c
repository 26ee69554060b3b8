/* Attaching UD QPs to multicast groups. Joining one, so that switches forward it, is the SA's. */
#include "base/heap.h"
#include "objects/retire.h"
#include "uapi/uverbs_objects.h"

#include <string.h>

typedef bool attachment_filter(const struct attachment *entry, const struct attachment *wanted);

static bool is_same(const struct attachment *entry, const struct attachment *wanted)
{
	return entry->qpn == wanted->qpn && entry->mlid == wanted->mlid &&
	       ib_gid_equal(&entry->mgid, &wanted->mgid);
}

static bool is_of_qp(const struct attachment *entry, const struct attachment *wanted)
{
	return entry->qpn == wanted->qpn;
}

static u32 count_matches(u32 node, attachment_filter *matches, const struct attachment *wanted)
{
	const struct attachments *list = attachments_of(node);
	u32 count = 0;

	for (u32 i = 0; list && i < list->count; i++)
		count += matches(&list->entries[i], wanted);
	return count;
}

/* Senders read the list without a lock, so it is replaced: less what matches, plus @wanted if @add.
 */
static int rewrite(u32 node, attachment_filter *matches, const struct attachment *wanted, bool add)
{
	const struct attachments *old = attachments_of(node);
	u32 old_count = old ? old->count : 0;
	u32 count = old_count - count_matches(node, matches, wanted) + add;
	arena_ref ref = count && count <= MAX_MULTICAST_ATTACHMENTS ?
				heap_alloc(attachments_size(count)) :
				0;
	struct attachments *list = arena_at(ref, attachments_size(count));

	if (count && !ref)
		return -ENOMEM;
	for (u32 i = 0; i < old_count; i++)
		if (!matches(&old->entries[i], wanted))
			list->entries[list->count++] = old->entries[i];
	if (add)
		list->entries[list->count++] = *wanted;
	retire(exchange(&objects()->attachments[node], ref), attachments_size(old_count));
	return 0;
}

void uqp_leave_groups(struct uqp *uqp)
{
	if (uqp->object.users)
		rewrite(uqp->qp->node, is_of_qp, &(struct attachment){ .qpn = uqp->qp->number },
			false);
}

/* The two commands have the same request. */
static struct uqp *read_request(struct uverbs_call *cmd, struct attachment *wanted)
{
	const struct ib_uverbs_attach_mcast *request = cmd->in;
	struct uqp *uqp = uobject_get(cmd, UOBJECT_QP, request->qp_handle);

	if (!uqp)
		return NULL;
	*wanted = (struct attachment){ .qpn = uqp->qp->number, .mlid = request->mlid };
	memcpy(&wanted->mgid, request->gid, sizeof(wanted->mgid));
	cmd->call->qpn = wanted->qpn;
	if (uqp->qp->type == QP_UD && ib_gid_is_multicast(&wanted->mgid) &&
	    ib_lid_is_multicast(wanted->mlid))
		return uqp;
	refuse(cmd, -EINVAL, "bad-multicast",
	       "multicast needs a UD QP, a GID that starts with ff, and a LID from 0xc000 to 0xfffe");
	return NULL;
}

static int attach(struct uverbs_call *cmd)
{
	struct attachment wanted;
	struct uqp *uqp = read_request(cmd, &wanted);
	int err;

	if (!uqp)
		return -EINVAL;
	if (count_matches(uqp->qp->node, is_same, &wanted))
		return 0;
	err = rewrite(uqp->qp->node, is_same, &wanted, true);
	if (!err)
		uobject_use(uqp);
	return err;
}
WRITE_COMMAND(IB_USER_VERBS_CMD_ATTACH_MCAST, "ibv_attach_mcast", attach,
	      sizeof(struct ib_uverbs_attach_mcast), 0);

/* librdmacm detaches on leaving a group, whether or not the program has, so that is no mistake. */
static int detach(struct uverbs_call *cmd)
{
	struct attachment wanted;
	struct uqp *uqp = read_request(cmd, &wanted);
	int err;

	if (!uqp || !count_matches(uqp->qp->node, is_same, &wanted))
		return -EINVAL;
	err = rewrite(uqp->qp->node, is_same, &wanted, false);
	if (!err)
		uobject_unuse(uqp);
	return err;
}
WRITE_COMMAND(IB_USER_VERBS_CMD_DETACH_MCAST, "ibv_detach_mcast", detach,
	      sizeof(struct ib_uverbs_detach_mcast), 0);
