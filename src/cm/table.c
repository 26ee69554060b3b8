/* Finding a connection: by its own id, by the peer's id, and by the peer's QP. */
#include "cm/private.h"

#include <search.h>

static int compare(u64 a, u64 b)
{
	return (a > b) - (a < b);
}

static int compare_local_ids(const void *left, const void *right)
{
	const struct cm_conn *a = left, *b = right;

	return compare(a->local_id, b->local_id);
}

/* A SIDR_REQ names no adapter, so its sender is known by its address. */
static u64 sender(const struct cm_conn *conn)
{
	if (conn->qp_type != IBV_QPT_UD)
		return conn->remote_guid;
	return conn->peer.has_grh ? be64_to_cpu(conn->peer.gid.prefix ^ conn->peer.gid.guid) :
				    conn->peer.lid;
}

static int compare_remote_ids(const void *left, const void *right)
{
	const struct cm_conn *a = left, *b = right;

	return compare(a->remote_id, b->remote_id) ?: compare(sender(a), sender(b));
}

static int compare_remote_qpns(const void *left, const void *right)
{
	const struct cm_conn *a = left, *b = right;

	return compare(a->remote_qpn, b->remote_qpn) ?: compare(a->remote_guid, b->remote_guid);
}

static struct cm_conn *found(void *node)
{
	return node ? *(struct cm_conn **)node : NULL;
}

struct cm_conn *cm_find(const struct cm *cm, u32 local_id)
{
	struct cm_conn key = { .local_id = local_id };

	return found(tfind(&key, &cm->by_local_id, compare_local_ids));
}

struct cm_conn *cm_find_same_remote_id(const struct cm_conn *conn)
{
	return found(tfind(conn, &conn->cm->by_remote_id, compare_remote_ids));
}

struct cm_conn *cm_find_same_remote_qpn(const struct cm_conn *conn)
{
	return found(tfind(conn, &conn->cm->by_remote_qpn, compare_remote_qpns));
}

int cm_insert(struct cm_conn *conn)
{
	return tsearch(conn, &conn->cm->by_local_id, compare_local_ids) ? 0 : -ENOMEM;
}

void cm_remove(struct cm_conn *conn)
{
	cm_forget_peer(conn);
	tdelete(conn, &conn->cm->by_local_id, compare_local_ids);
}

int cm_remember_peer(struct cm_conn *conn)
{
	struct cm *cm = conn->cm;

	if (!tsearch(conn, &cm->by_remote_id, compare_remote_ids))
		return -ENOMEM;
	if (conn->qp_type != IBV_QPT_UD &&
	    !tsearch(conn, &cm->by_remote_qpn, compare_remote_qpns)) {
		tdelete(conn, &cm->by_remote_id, compare_remote_ids);
		return -ENOMEM;
	}
	conn->peer_known = true;
	return 0;
}

void cm_forget_peer(struct cm_conn *conn)
{
	if (!conn->peer_known)
		return;
	conn->peer_known = false;
	tdelete(conn, &conn->cm->by_remote_id, compare_remote_ids);
	if (conn->qp_type != IBV_QPT_UD)
		tdelete(conn, &conn->cm->by_remote_qpn, compare_remote_qpns);
}
