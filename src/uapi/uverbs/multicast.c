/* Attaching QPs to multicast groups. */
#include "hca/qp.h"
#include "uapi/uverbs/uverbs.h"

#include <string.h>

/* The two commands have the same request. */
static int change_group(struct uverbs_call *cmd, bool attaches)
{
	const struct ib_uverbs_attach_mcast *request = cmd->in;
	struct hca_qp *hqp = uobject_get(cmd, HCA_QP, request->qp_handle);
	struct ib_gid mgid;

	if (!hqp)
		return cmd->fault;
	memcpy(&mgid, request->gid, sizeof(mgid));
	return attaches ? hca_attach_mcast(&cmd->hca, hqp, &mgid, request->mlid) :
			  hca_detach_mcast(&cmd->hca, hqp, &mgid, request->mlid);
}

static int attach(struct uverbs_call *cmd)
{
	return change_group(cmd, true);
}
WRITE_COMMAND(IB_USER_VERBS_CMD_ATTACH_MCAST, "ibv_attach_mcast", attach,
	      sizeof(struct ib_uverbs_attach_mcast), 0);

static int detach(struct uverbs_call *cmd)
{
	return change_group(cmd, false);
}
WRITE_COMMAND(IB_USER_VERBS_CMD_DETACH_MCAST, "ibv_detach_mcast", detach,
	      sizeof(struct ib_uverbs_detach_mcast), 0);
