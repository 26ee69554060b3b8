#include "transport/responder/connection.h"

#include "ipc/report.h"
#include "net/counters.h"
#include "shm/process.h"
#include "transport/migration.h"

#include <inttypes.h>

static const u8 responder_types[QP_TYPES] = {
	[QP_RC] = QP_RC,	   [QP_UC] = QP_UC,   [QP_UD] = QP_UD,
	[QP_XRC_INI] = QP_XRC_TGT, [QP_DCI] = QP_DCT,
};

static __cold struct verdict no_such_qp(struct request *req, const struct qp *qp)
{
	if (qp && qp->node != req->to->node)
		return silence(req, "wrong-lid", "LID %u is %s, but qp %#x is on %s", req->av->dlid,
			       port_name(req->to).text, qp->number,
			       node_name(node_at(qp->node)).text);
	return silence(
		req, "no-such-qp",
		"%s (LID %u) has no qp %#x: it was destroyed, its process has ended, or it never existed",
		node_owner_name(port_node(req->to)).text, req->av->dlid, req->dest_qpn);
}

/* The QP must exist on this adapter, offer the same service, and be ready to receive. */
static struct verdict check_qp(struct request *req, const struct qp *qp)
{
	enum ibv_qp_state state;

	if (!qp || qp->node != req->to->node || (qp->owner && !process_find_alive(qp->owner)))
		return no_such_qp(req, qp);
	if (qp->type != responder_types[req->type])
		return silence(req, "wrong-qp-type",
			       "%s's qp %#x is of type %s, which %s QPs cannot reach",
			       host_of(qp->node), qp->number, qp_type_name(qp->type),
			       qp_type_name(req->type));

	state = qp_state(qp);
	if (state == IBV_QPS_ERR)
		return silence(req, "peer-in-error", "%s's qp %#x is in ERR", host_of(qp->node),
			       qp->number);
	if (state < IBV_QPS_RTR)
		return silence(req, "peer-not-ready",
			       "%s's qp %#x is still in %s, and takes nothing before RTR",
			       host_of(qp->node), qp->number, qp_state_name(state));
	return verdict_ok();
}

/* It must be bound to this port, and a GRH must name the port too. */
static struct verdict check_port(struct request *req, const struct qp *qp)
{
	const struct ib_gid *dgid = &req->av->dgid;

	if (qp->path.port != port_id(req->to))
		return silence(req, "wrong-port",
			       "%s's qp %#x is on port %u, but LID %u is port %u",
			       host_of(qp->node), qp->number, port_at(qp->path.port)->num,
			       req->av->dlid, req->to->num);
	if (req->av->is_global && !ib_lid_is_multicast(req->av->dlid) &&
	    port_find_gid(req->to, dgid) < 0)
		return silence(req, "wrong-gid",
			       "the GRH is for GID %016" PRIx64 ":%016" PRIx64
			       ", which %s does not have",
			       be64_to_cpu(dgid->prefix), be64_to_cpu(dgid->guid),
			       port_name(req->to).text);
	return verdict_ok();
}

static __cold void count_violation(const struct request *req, bool is_qkey)
{
	struct violation_report report = {
		.port = port_id(req->to),
		.key = is_qkey ? req->qkey : req->pkey,
		.source_qpn = req->source_qpn,
		.dest_qpn = req->dest_qpn,
		.slid = req->slid,
		.dlid = req->av->dlid,
		.sl = req->av->sl,
		.is_qkey = is_qkey,
	};

	counter_add(req->to, is_qkey ? COUNTER_QKEY_VIOLATIONS : COUNTER_PKEY_VIOLATIONS, 1);
	report_send(REPORT_VIOLATION, &report, sizeof(report));
}

/* Both ends must be in one partition, and one of them a full member. */
static struct verdict check_pkey(struct request *req, const struct qp *qp)
{
	u16 pkey = port_pkey(req->to, qp->path.pkey_index);

	if (likely(ib_pkeys_match(req->pkey, pkey)))
		return verdict_ok();
	count_violation(req, false);
	return silence(req, "pkey-mismatch", "the P_Key is %#06x, but %s's qp %#x has %#06x%s",
		       req->pkey, host_of(qp->node), qp->number, pkey,
		       pkey == req->pkey ? ": both are limited members" : "");
}

static struct verdict check_qkey(struct request *req, const struct qp *qp)
{
	if (likely(req->qkey == qp->qkey))
		return verdict_ok();
	count_violation(req, true);
	return silence(req, "qkey-mismatch", "the Q_Key is %#x, but %s's qp %#x has %#x", req->qkey,
		       host_of(qp->node), qp->number, qp->qkey);
}

/* A connected QP listens only to the port that it is connected to. */
static struct verdict check_source(struct request *req, const struct qp *qp)
{
	if (likely(port_owns_lid(req->from, qp->path.av.dlid)))
		return verdict_ok();
	return silence(req, "wrong-lid",
		       "%s's qp %#x is connected to LID %u, but this side has LID %u",
		       host_of(qp->node), qp->number, qp->path.av.dlid, req->slid);
}

static struct verdict check_sender(struct request *req, const struct qp *qp)
{
	if (qp->type == QP_UD)
		return check_qkey(req, qp);
	return qp->type == QP_DCT ? verdict_ok() : check_source(req, qp);
}

static void aim(struct target *target, struct qp *qp)
{
	target->qp = qp;
	target->srq = qp->srq ? srq_find(qp->srq) : NULL;
	target->rq = target->srq ? &target->srq->rq : &qp->rq;
	target->pd = qp->pd;
	target->cq = qp->recv_cq;
	target->user_index = qp->user_index;
}

struct verdict admit(struct request *req, struct target *target)
{
	struct qp *qp = qp_find(req->dest_qpn);
	struct verdict verdict;

	/* Before the state: if the QP is reset after this, all that we then do to it fails. */
	target->rq_psn = qp ? load_acquire(&qp->rq_psn) : 0;
	target->attr_generation = qp ? load_acquire(&qp->attr_generation) : 0;
	verdict = check_qp(req, qp);
	if (failed(verdict) || !qp)
		return verdict;
	if (unlikely(qp->migration != IBV_MIG_MIGRATED))
		migration_follow(req, qp);

	verdict = check_port(req, qp);
	if (!failed(verdict))
		verdict = check_pkey(req, qp);
	if (!failed(verdict))
		verdict = check_sender(req, qp);
	aim(target, qp);
	return verdict;
}
