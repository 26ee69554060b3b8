/* Attaching QPs to multicast groups. */
#include "hca/qp.h"
#include "uapi/uverbs/uverbs.h"

#include <string.h>

/* The two commands have the same request. */
static int change_group(struct uverbs_call *cmd, __typeof__(hca_attach_mcast) *change)
{
	const struct ib_uverbs_attach_mcast *request = cmd->in;
	struct hca_qp *hqp = uobject_get(cmd, HCA_QP, request->qp_handle);
	struct ib_gid mgid;

	memcpy(&mgid, request->gid, sizeof(mgid));
	return hqp ? change(&cmd->hca, hqp, &mgid, request->mlid) : cmd->fault;
}

static int attach(struct uverbs_call *cmd)
{
	return change_group(cmd, hca_attach_mcast);
}
WRITE_COMMAND(IB_USER_VERBS_CMD_ATTACH_MCAST, "ibv_attach_mcast", attach,
	      sizeof(struct ib_uverbs_attach_mcast), 0);

static int detach(struct uverbs_call *cmd)
{
	return change_group(cmd, hca_detach_mcast);
}
WRITE_COMMAND(IB_USER_VERBS_CMD_DETACH_MCAST, "ibv_detach_mcast", detach,
	      sizeof(struct ib_uverbs_detach_mcast), 0);
