#include "engine/posting.h"

#include "mlx5/send_queue.h"
#include "mlx5/sizes.h"
#include "transport/qp_error.h"

#include <infiniband/mlx5dv.h>
#include <inttypes.h>
#include <string.h>

/* What set_bind_wr() allows. */
#define WINDOW_MAX_BYTES BIT(31)

/* The bits of queue->reported_full. */
enum full {
	FULL_SEND_QUEUE = 1,
	FULL_BATCH = 2,
	FULL_RECEIVE_QUEUE = 4,
	FULL_TAG_LIST = 8,
};

struct refusal {
	struct queue *queue;
	const char *verb;
	int err;
	const u64 *wr_id; /* or NULL */
};

static void record(const struct refusal *refusal, enum failure_kind kind, const struct cause *cause)
{
	const struct queue *queue = refusal->queue;
	struct failure failure = {
		.wr_id = refusal->wr_id ? *refusal->wr_id : 0,
		.host = self.process->host,
		.pid = self.process->pid,
		.qpn = queue->type == QUEUE_QP ? queue->number : 0,
		.adapter = 1 + adapter_index(node_at(queue->node)),
		.kind = kind,
		.has_wr_id = refusal->wr_id,
		.cause = *cause,
	};
	int saved_errno = errno;

	failure_record(&failure, refusal->verb,
		       refusal->err == ENOMEM ? "Cannot allocate memory" :
		       refusal->err == EINVAL ? "Invalid argument" :
						"Operation not supported");
	errno = saved_errno;
}

#define record_as(kind, refusal, rule, ...)             \
	do {                                            \
		struct cause cause = {};                \
                                                        \
		cause_set(&cause, rule, ##__VA_ARGS__); \
		record(refusal, kind, &cause);          \
	} while (0)
#define refuse(refusal, rule, ...) record_as(FAILURE_REFUSED, refusal, rule, ##__VA_ARGS__)

/* A program may post until there is room, so a queue is reported full only once. */
static bool is_first_time(struct queue *queue, enum full what)
{
	return !(load_relaxed(&queue->reported_full) & what) &&
	       !(__atomic_fetch_or(&queue->reported_full, what, __ATOMIC_RELAXED) & what);
}

/* libmlx5's set_qp_operational_state() goes by the states that the program has asked for. */
static void refuse_state(const struct refusal *refusal, const struct qp *qp, const char *needed)
{
	refuse(refusal, "wrong-qp-state",
	       "the QP is in %s, and takes no such request until it has been moved to %s",
	       qp_state_name(qp_state(qp)), needed);
}

static void refuse_sges(const struct refusal *refusal, int num_sge, const char *limit, u32 most)
{
	refuse(refusal, "too-many-sges", "num_sge is %d, but %s is %u", num_sge, limit, most);
}

/* The QP; or NULL if it is gone, or takes no request at all and that has been recorded. */
static const struct qp *check_send_queue(const struct refusal *refusal)
{
	const struct qp *qp = qp_find(refusal->queue->node, refusal->queue->number);

	if (!qp)
		return NULL;
	if (!qp->sq_wqebbs)
		refuse(refusal, "no-queue", "the QP was made without a send queue");
	else if (!qp->has_been_rts)
		refuse_state(refusal, qp, "RTS");
	else
		return qp;
	return NULL;
}

static bool is_reported_by_strict(struct queue *queue)
{
	return queue->debug.is_strict &&
	       strict_queue_is_full(&queue->debug.strict, &queue->local.sq);
}

static void send_queue_is_full(const struct refusal *refusal, const struct qp *qp)
{
	if (is_reported_by_strict(refusal->queue) ||
	    !is_first_time(refusal->queue, FULL_SEND_QUEUE))
		return;
	record_as(
		FAILURE_FULL, refusal, "send-queue-full",
		"the send queue, made with a max_send_wr of %u, is full: a request keeps its place until its completion, or a later request's, has been polled",
		qp->sq_depth);
}

static void refuse_window(const struct refusal *refusal, const struct ibv_mw_bind_info *info)
{
	refuse(refusal, "limit", "the window is %" PRIu64 " bytes, but can be at most %" PRIu64,
	       (u64)info->length, (u64)WINDOW_MAX_BYTES);
}

static u64 inline_bytes(const struct ibv_send_wr *wr)
{
	u64 bytes = 0;

	for (int i = 0; wr->send_flags & IBV_SEND_INLINE && i < wr->num_sge; i++)
		bytes += wr->sg_list[i].length;
	return bytes;
}

/* As _mlx5_post_send(); but a request that can never fit is blamed before a queue that is full. */
void posting_explain_send(struct queue *queue, int err, const struct ibv_send_wr *wr)
{
	const struct refusal refusal = { queue, "ibv_post_send", err, &wr->wr_id };
	const struct qp *qp = check_send_queue(&refusal);

	if (!qp)
		return;
	if (err == EOPNOTSUPP && wr->opcode == IBV_WR_BIND_MW)
		refuse_window(&refusal, &wr->bind_mw.bind_info);
	else if (err != ENOMEM)
		refuse(&refusal, "unsupported", "libmlx5 does not offer opcode %d", wr->opcode);
	else if (wr->num_sge > qp->max_send_sge)
		refuse_sges(&refusal, wr->num_sge, "the QP's max_send_sge", qp->max_send_sge);
	else if (inline_bytes(wr) > qp->max_inline_data)
		refuse(&refusal, "inline-too-long",
		       "%" PRIu64 " bytes are inline, but the QP's max_inline_data is %u",
		       inline_bytes(wr), qp->max_inline_data);
	else
		send_queue_is_full(&refusal, qp);
}

/* As mlx5_bind_mw(), which then posts a request with no elements. */
void posting_explain_bind(struct queue *queue, int err, const struct ibv_mw_bind *bind)
{
	const struct refusal refusal = { queue, "ibv_bind_mw", err, &bind->wr_id };
	const struct qp *qp;

	if (err == EINVAL) {
		refuse(&refusal, "bad-access-flags",
		       "neither a type 1 window nor its region can have IBV_ACCESS_ZERO_BASED");
	} else if (err != ENOMEM && bind->bind_info.length > WINDOW_MAX_BYTES) {
		refuse_window(&refusal, &bind->bind_info);
	} else if (err != ENOMEM) {
		refuse(&refusal, "unsupported",
		       "a type 1 window cannot be bound to a null or an imported region");
	} else {
		qp = check_send_queue(&refusal);
		if (qp)
			send_queue_is_full(&refusal, qp);
	}
}

/* The calls that built the batch are not hooked, so which of them failed is not always known. */
void posting_explain_batch(struct queue *queue, int err)
{
	const struct refusal refusal = { queue, "ibv_wr_complete", err, NULL };
	const struct qp *qp = check_send_queue(&refusal);

	if (!qp)
		return;
	if (err != ENOMEM)
		refuse(&refusal, err == EINVAL ? "malformed-request" : "unsupported",
		       "libmlx5 has refused the arguments of a call since ibv_wr_start, such as a window of over %" PRIu64
		       " bytes",
		       (u64)WINDOW_MAX_BYTES);
	else if (!send_queue_has_begun_next(qp))
		send_queue_is_full(&refusal, qp);
	else if (!is_reported_by_strict(queue) && is_first_time(queue, FULL_BATCH))
		record_as(
			FAILURE_FULL, &refusal, "batch-too-large",
			"a request has more inline bytes than the QP's max_inline_data of %u, or more elements than its max_send_sge of %u; or there are more requests than the send queue, made with a max_send_wr of %u, has room left for",
			qp->max_inline_data, qp->max_send_sge, qp->sq_depth);
}

/* One segment of an entry may be an SRQ's link, or a signature. */
static u32 sges_of(const struct rq *rq)
{
	return BIT(rq->stride_shift) / sizeof(struct mlx5_wqe_data_seg) -
	       (rq->linked || rq->has_signature);
}

/* As mlx5_post_recv(). */
void posting_explain_recv(struct queue *queue, int err, const struct ibv_recv_wr *wr)
{
	const struct refusal refusal = { queue, "ibv_post_recv", err, &wr->wr_id };
	const struct qp *qp = qp_find(queue->node, queue->number);

	if (!qp)
		return;
	if (qp->srq)
		refuse(&refusal, "no-queue", "the QP has an SRQ: use ibv_post_srq_recv");
	else if (!qp->rq.entries)
		refuse(&refusal, "no-queue", "the QP was made without a receive queue");
	else if (!qp->has_been_init)
		refuse_state(&refusal, qp, "INIT");
	else if (err != ENOMEM)
		refuse_sges(&refusal, wr->num_sge, "the QP's max_recv_sge", sges_of(&qp->rq));
	else if (is_first_time(queue, FULL_RECEIVE_QUEUE))
		record_as(
			FAILURE_FULL, &refusal, "receive-queue-full",
			"the receive queue is full with %u: a receive keeps its place until its completion has been polled",
			qp->rq.entries);
}

/* As mlx5_post_srq_recv(). mlx5_alloc_srq_buf() keeps half the ring back, unless it is too large.
 */
void posting_explain_srq_recv(struct queue *queue, int err, const struct ibv_recv_wr *wr)
{
	const struct refusal refusal = { queue, "ibv_post_srq_recv", err, &wr->wr_id };
	const struct srq *srq = srq_find(queue->node, queue->number);

	if (!srq)
		return;
	if (err != ENOMEM)
		refuse_sges(&refusal, wr->num_sge, "the SRQ's max_sge", sges_of(&srq->rq));
	else if (is_first_time(queue, FULL_RECEIVE_QUEUE))
		record_as(
			FAILURE_FULL, &refusal, "receive-queue-full",
			"the SRQ is full with %s%u: a receive keeps its place until its completion has been polled",
			srq->rq.entries == QUEUE_MAX_WQES ? "at least " : "",
			max(srq->rq.entries / 2, 1) - 1);
}

/* As mlx5_post_srq_ops(). */
void posting_explain_srq_ops(struct queue *queue, int err, const struct ibv_ops_wr *wr)
{
	const struct refusal refusal = { queue, "ibv_post_srq_ops", err, &wr->wr_id };
	const struct srq *srq = srq_find(queue->node, queue->number);

	if (!srq)
		return;
	if (!srq->tags)
		refuse(&refusal, "bad-srq", "the SRQ is not of type IBV_SRQT_TM");
	else if (err != ENOMEM)
		refuse(&refusal, "unsupported", "libmlx5 does not offer opcode %d", wr->opcode);
	else if (is_first_time(queue, FULL_TAG_LIST))
		record_as(
			FAILURE_FULL, &refusal, "tag-list-full",
			"the list has its max_num_tags of %u, or max_ops operations are outstanding: one counts until a signalled one's completion has been polled",
			srq->num_tags - 1);
}
