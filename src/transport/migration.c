#include "transport/migration.h"

#include "transport/qp_error.h"

bool migration_switch(struct qp *qp)
{
	if (!compare_exchange(&qp->migration, IBV_MIG_ARMED, IBV_MIG_MIGRATED))
		return false;
	qp->path = qp->alt_path;
	__atomic_fetch_add(&qp->attr_generation, 1, __ATOMIC_RELEASE);
	raise_event(IBV_EVENT_PATH_MIG, qp->number);
	return true;
}

static bool came_by(const struct request *req, const struct qp_path *path)
{
	return path->port == port_id(req->to) && path->av.dlid == req->slid;
}

/* Each packet's MigReq bit says whether its sender is in the migrated state. */
void migration_follow(const struct request *req, struct qp *responder)
{
	struct qp *requester = req->qp;

	if (!requester || responder->dest_qpn != requester->number)
		return;
	if (load_relaxed(&requester->migration) != IBV_MIG_MIGRATED) {
		compare_exchange(&responder->migration, IBV_MIG_REARM, IBV_MIG_ARMED);
		compare_exchange(&requester->migration, IBV_MIG_REARM, IBV_MIG_ARMED);
	} else if (came_by(req, &responder->alt_path)) {
		migration_switch(responder);
	} else if (load_relaxed(&responder->migration) == IBV_MIG_ARMED) {
		raise_event(IBV_EVENT_PATH_MIG_ERR, responder->number);
	}
}
