#include "transport/migration.h"

#include "transport/qp_error.h"

bool migration_switch(struct qp *qp)
{
	if (!compare_exchange(&qp->migration, IBV_MIG_ARMED, IBV_MIG_MIGRATED))
		return false;
	qp->path = qp->alt_path;
	__atomic_fetch_add(&qp->attr_generation, 1, __ATOMIC_RELEASE);
	raise_event(IBV_EVENT_PATH_MIG, qp->node, qp->number);
	return true;
}

void migration_follow(struct qp *qp, const struct port *at, const struct net_header *net,
		      bool migrated)
{
	if (!migrated)
		migration_arm(qp);
	else if (qp->alt_path.port == port_id(at) &&
		 link_layer_of(at)->is_from(net, at, &qp->alt_path.av))
		migration_switch(qp);
	else if (load_relaxed(&qp->migration) == IBV_MIG_ARMED)
		raise_event(IBV_EVENT_PATH_MIG_ERR, qp->node, qp->number);
}
