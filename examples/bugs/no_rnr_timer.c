/* min_rnr_timer is set in the attributes, but its bit is missing from the mask. */
#include "lib/setup.h"

int main(void)
{
	struct end *a = end_open(IBV_QPT_RC), *b = end_open(IBV_QPT_RC);
	int mask = IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
		   IBV_QP_MAX_DEST_RD_ATOMIC;

	a->attr.qp_state = IBV_QPS_RTR;
	a->attr.ah_attr.dlid = b->lid;
	a->attr.dest_qp_num = b->qp->qp_num;
	return report_call("ibv_modify_qp", ibv_modify_qp(a->qp, &a->attr, mask));
}
