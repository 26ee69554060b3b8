#include "engine/hooks.h"

#include "engine/creation.h"
#include "engine/idle.h"
#include "engine/paused.h"
#include "engine/posting.h"
#include "engine/watcher.h"
#include "mlx5/clock.h"
#include "mlx5/pages.h"
#include "mlx5/recv_queue.h"
#include "mlx5/send_queue.h"

#include <sys/mman.h>

static struct ibv_context_ops stock;
static int (*stock_post_srq_ops)(struct ibv_srq *srq, struct ibv_ops_wr *wr,
				 struct ibv_ops_wr **bad);
static int (*stock_query_clock)(struct ibv_context *context, struct ibv_values_ex *values);

/* Its address names the thread. */
static THREAD_LOCAL char this_thread;

static __cold bool wait_to_post(struct queue *queue)
{
	if (load_relaxed(&queue->poster) == &this_thread)
		return false;
	for (u32 turn = 0; !compare_exchange(&queue->poster, NULL, &this_thread); turn++)
		back_off(turn);
	return true;
}

/*
 * This lock goes round libmlx5's, whichever interface takes that, so a thread that has the send
 * queue's lock never waits inside libmlx5. Returns false if the thread had it already, as it may
 * where a thread domain has done away with libmlx5's.
 */
static inline bool lock_posting(struct queue *queue)
{
	lock_order_check(LEVEL_POST);
	local_sq_prefetch(&queue->local);
	return likely(compare_exchange(&queue->poster, NULL, &this_thread)) || wait_to_post(queue);
}

static inline void unlock_posting(struct queue *queue)
{
	store_release(&queue->poster, NULL);
}

/* The lock is taken before the WQE is written, so that the watcher cannot get to it first. */
static inline void begin_posting(struct queue *queue)
{
	mutex_lock(&queue->sq_lock, LEVEL_SQ);
	store_relaxed(&queue->hooked, true);
	queue->local.sq.wr_ids.first = send_queue_posted(queue->doorbell);
}

/* Enters the section that end_posting() leaves. */
static inline struct thread_slot *run_posted(struct queue *queue)
{
	struct thread_slot *thread = section_enter();

	queue_run(queue, thread);
	return thread;
}

/* A signal that has been held back finds both locks free. */
static inline void end_posting(struct queue *queue, struct thread_slot *thread, bool has_locked)
{
	struct sq *sq = &queue->local.sq;

	if (unlikely(!sq_is_idle(sq)) && sq->qp)
		wr_ids_keep(&sq->wr_ids, sq->qp);
	sq->wr_ids.list = NULL;
	sq->wr_ids.last_id = NULL;
	section_leave(thread);
	if (likely(has_locked))
		unlock_posting(queue);
	mutex_unlock(&queue->sq_lock, LEVEL_SQ);
}

static inline struct queue *send_queue_of(const struct ibv_qp *qp)
{
	struct queue *queue = queue_of(qp->handle);

	return likely(queue && queue->type == QUEUE_QP && queue->doorbell) ? queue : NULL;
}

/* For a QP that has no send queue, or is not this process's own. */
static __cold int post_send_without_queue(struct ibv_qp *qp, struct ibv_send_wr *wr,
					  struct ibv_send_wr **bad)
{
	int result = stock.post_send(qp, wr, bad);
	struct queue *queue = queue_of(qp->handle);
	struct thread_slot *thread;

	if (!result || !queue)
		return result;
	thread = section_enter();
	posting_explain_send(queue, result, *bad);
	section_leave(thread);
	return result;
}

static __flatten int post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad)
{
	struct queue *queue = send_queue_of(qp);
	struct thread_slot *thread;
	bool has_locked;
	int result;

	if (!queue)
		return post_send_without_queue(qp, wr, bad);
	has_locked = lock_posting(queue);
	begin_posting(queue);
	result = stock.post_send(qp, wr, bad);
	queue->local.sq.wr_ids.list = wr;
	thread = run_posted(queue);
	if (unlikely(result))
		posting_explain_send(queue, result, *bad);
	end_posting(queue, thread, has_locked);
	return result;
}

static int bind_mw(struct ibv_qp *qp, struct ibv_mw *window, struct ibv_mw_bind *bind)
{
	struct queue *queue = send_queue_of(qp);
	struct thread_slot *thread;
	bool has_locked;
	int result;

	if (!queue)
		return stock.bind_mw(qp, window, bind);
	has_locked = lock_posting(queue);
	begin_posting(queue);
	result = stock.bind_mw(qp, window, bind);
	queue->local.sq.wr_ids.last_id = &bind->wr_id;
	thread = run_posted(queue);
	if (unlikely(result))
		posting_explain_bind(queue, result, bind);
	end_posting(queue, thread, has_locked);
	return result;
}

static __flatten int wr_complete(struct ibv_qp_ex *qp)
{
	struct queue *queue = send_queue_of(&qp->qp_base);
	struct thread_slot *thread;
	int result;

	if (!queue)
		return EINVAL;
	begin_posting(queue);
	result = queue->wr_complete(qp);
	queue->local.sq.wr_ids.last_id = &qp->wr_id;
	thread = run_posted(queue);
	if (unlikely(result))
		posting_explain_batch(queue, result);
	end_posting(queue, thread, true);
	return result;
}

/* libmlx5 sets wr_complete anew when the QP's state changes, so it is wrapped again each time. */
static void wr_start(struct ibv_qp_ex *qp)
{
	struct queue *queue = send_queue_of(&qp->qp_base);

	if (!queue)
		return;
	lock_posting(queue);
	queue->wr_start(qp);
	if (unlikely(qp->wr_complete != wr_complete)) {
		queue->wr_complete = qp->wr_complete;
		qp->wr_complete = wr_complete;
	}
}

static void wr_abort(struct ibv_qp_ex *qp)
{
	struct queue *queue = send_queue_of(&qp->qp_base);

	if (!queue)
		return;
	queue->wr_abort(qp);
	unlock_posting(queue);
}

/* List operations go on a QP that only libmlx5 knows. */
static int post_srq_ops(struct ibv_srq *srq, struct ibv_ops_wr *wr, struct ibv_ops_wr **bad)
{
	int result = stock_post_srq_ops(srq, wr, bad);
	struct queue *queue = queue_of(srq->handle);
	struct thread_slot *thread;

	watcher_look_now();
	if (likely(!result) || !queue)
		return result;
	thread = section_enter();
	posting_explain_srq_ops(queue, result, *bad);
	section_leave(thread);
	return result;
}

static int post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
	int result = stock.post_recv(qp, wr, bad);
	struct queue *queue = queue_of(qp->handle);
	struct thread_slot *thread;
	struct qp *shared;

	if (unlikely(!queue))
		return result;
	thread = section_enter();
	if (unlikely(result))
		posting_explain_recv(queue, result, *bad);
	shared = qp_find(queue->node, queue->number);
	if (likely(shared && shared->rq.entries)) {
		rq_note_posted(&shared->rq);
		if (unlikely(qp_state(shared) == IBV_QPS_ERR))
			queue_flush_receives(queue, thread, shared);
	}
	section_leave(thread);
	return result;
}

static int post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
	int result = stock.post_srq_recv(srq, wr, bad);
	struct queue *queue = queue_of(srq->handle);
	struct thread_slot *thread;
	struct srq *shared;

	if (unlikely(!queue))
		return result;
	thread = section_enter();
	if (unlikely(result))
		posting_explain_srq_recv(queue, result, *bad);
	shared = srq_find(queue->node, queue->number);
	if (likely(shared))
		rq_note_posted(&shared->rq);
	section_leave(thread);
	return result;
}

static int poll_cq(struct ibv_cq *cq, int most, struct ibv_wc *completions)
{
	int found;

	idle_before_poll();
	found = stock.poll_cq(cq, most, completions);
	idle_note_poll(found);
	return found;
}

static int start_poll(struct ibv_cq_ex *cq, struct ibv_poll_cq_attr *attr)
{
	struct queue *queue = queue_of(cq->handle);
	int result;

	idle_before_poll();
	result = queue ? queue->start_poll(cq, attr) : ENOENT;
	idle_note_poll(result != ENOENT);
	return result;
}

static int req_notify_cq(struct ibv_cq *cq, int solicited_only)
{
	int result = stock.req_notify_cq(cq, solicited_only);
	struct queue *queue = queue_of(cq->handle);
	struct thread_slot *thread;
	struct cq *shared;

	if (!queue || !queue->doorbell)
		return result;
	store_relaxed(&queue->hooked, true);
	thread = section_enter();
	shared = cq_find(queue->number);
	if (shared)
		doorbell_take_arm_request(thread, shared);
	section_leave(thread);
	return result;
}

/* libmlx5 reads the clock from a page of the device file, which does not tick by itself. */
static int query_clock(struct ibv_context *context, struct ibv_values_ex *values)
{
	/* Not pwrite(), which raises SIGXFSZ under a low RLIMIT_FSIZE. */
	__be64 *page = sys_mmap(NULL, PAGE_BYTES, PROT_WRITE, MAP_SHARED, context->cmd_fd,
				CLOCK_PAGE_OFFSET);

	if (!page)
		return ENOMEM;
	*page = cpu_to_be64(device_clock_now());
	sys_call(munmap, page, PAGE_BYTES);
	return stock_query_clock(context, values);
}

static void hook_context(struct ibv_context *context)
{
	struct verbs_context *extended = verbs_get_ctx(context);

	HOOK(context->ops.post_send, stock.post_send, post_send);
	HOOK(context->ops.bind_mw, stock.bind_mw, bind_mw);
	HOOK(context->ops.post_recv, stock.post_recv, post_recv);
	HOOK(context->ops.post_srq_recv, stock.post_srq_recv, post_srq_recv);
	HOOK(context->ops.poll_cq, stock.poll_cq, poll_cq);
	HOOK(context->ops.req_notify_cq, stock.req_notify_cq, req_notify_cq);
	HOOK(extended->post_srq_ops, stock_post_srq_ops, post_srq_ops);
	HOOK(extended->query_rt_values, stock_query_clock, query_clock);
	creation_hook(extended);
}

/* A program that speaks the ABI itself may give any user handle, so nothing is dereferenced. */
static struct ibv_context *context_of(u64 object)
{
	struct thread_slot *thread = section_enter();
	struct ibv_context copy;
	struct stat status;
	u64 context = 0;
	bool readable;

	readable = !memory_access(thread, self.number, object, &context, sizeof(context), INWARD) &&
		   !memory_access(thread, self.number, context, &copy, sizeof(copy), INWARD);
	section_leave(thread);
	if (!readable || copy.abi_compat != __VERBS_ABI_IS_EXTENDED ||
	    sys_fstat(copy.cmd_fd, &status) || status.st_size != UVERBS_FILE_BYTES)
		return NULL;
	return u64_to_ptr(context);
}

/* libmlx5 allocates every CQ and QP at its extended size, zeroed. */
void hooks_install(struct queue *queue, u64 object)
{
	struct ibv_context *context = context_of(object);
	struct ibv_cq_ex *cq = u64_to_ptr(object);
	struct ibv_qp_ex *qp = u64_to_ptr(object);

	if (!context)
		return;
	hook_context(context);
	if (queue->type == QUEUE_CQ)
		HOOK(cq->start_poll, queue->start_poll, start_poll);
	if (queue->type == QUEUE_QP && queue->doorbell) {
		HOOK(qp->wr_start, queue->wr_start, wr_start);
		HOOK(qp->wr_abort, queue->wr_abort, wr_abort);
	}
}
