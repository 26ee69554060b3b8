#include "engine/queues.h"

#include "engine/hooks.h"
#include "engine/paused.h"
#include "engine/queue_pool.h"
#include "engine/ring.h"
#include "engine/uar.h"
#include "engine/watcher.h"
#include "engine/wire.h"
#include "ipc/report.h"
#include "mlx5/doorbell.h"
#include "transport/qp_error.h"

#include <sys/mman.h>

struct queue **queues_by_handle;
struct mutex queues_mutex;
LIST(all_queues);

int queues_init(void)
{
	if (!queues_by_handle)
		queues_by_handle = sys_mmap(NULL, HANDLE_LIMIT * sizeof(*queues_by_handle),
					    PROT_READ | PROT_WRITE,
					    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	return queues_by_handle ? 0 : -ENOMEM;
}

/* The caller holds queues_lock, which keeps the watcher away. */
static void unlink_queue(struct queue *queue)
{
	store_release(&queues_by_handle[queue->handle], NULL);
	list_del(&queue->link);
	watcher_forget(queue);
	if (queue->uar)
		uar_put(queue->uar);
	paused_forget(queue);
}

static void free_queue(struct queue *queue)
{
	ring_unmap(&queue->ring, true);
	udp_sq_destroy(queue->udp);
	local_sq_destroy(&queue->local);
	sq_debug_destroy(&queue->debug);
	queues_lock();
	queue_release(queue);
	queues_unlock();
}

/* Another thread of ours may be delivering to the queue, and reading its doorbell record. */
static void destroy(u32 handle)
{
	struct queue *queue;

	queues_lock();
	queue = queue_of(handle);
	if (queue)
		unlink_queue(queue);
	queues_unlock();
	if (!queue)
		return;
	sections_synchronize();
	free_queue(queue);
}

/* Returns the id of its UAR page. */
static u32 find_doorbell(struct queue *queue)
{
	struct thread_slot *thread = section_enter();
	const struct qp *qp = queue->type == QUEUE_QP ? qp_find(queue->node, queue->number) : NULL;
	const struct cq *cq = queue->type == QUEUE_CQ ? cq_find(queue->number) : NULL;
	u32 uar = qp ? qp->uar : cq ? cq->uar : 0;

	queue->doorbell_key = qp ? qp->doorbell_key : cq ? cq->doorbell_key : 0;
	if (qp && qp->sq_wqebbs)
		queue->doorbell = qp->sq_doorbell;
	if (cq && cq->channel) {
		queue->doorbell = cq->doorbell;
		*doorbell_arm_word(cq->doorbell) = DOORBELL_NO_ARM_REQUEST;
	}
	section_leave(thread);
	return uar;
}

static int create(u32 file, int fd, enum queue_type type, const struct effect *effect)
{
	struct queue *queue;
	u32 uar;
	int err;

	queues_lock();
	queue = queue_alloc();
	queues_unlock();
	if (!queue)
		return -ENOMEM;
	/* Another process that shares the context may have destroyed the last with this handle. */
	destroy(effect->handle);

	queue->handle = effect->handle;
	queue->number = queue->local.sq.qpn = effect->value;
	queue->node = queue->local.sq.node = effect->length;
	queue->local.sq.trace = &queue_tracepoints;
	list_init(&queue->paused);
	queue->file = file;
	queue->type = type;
	queue->is_devx = !effect->address;
	uar = find_doorbell(queue);
	err = fabric()->options.netdev ? wire_add_queue(queue) : 0;
	if (err) {
		free_queue(queue);
		return err;
	}
	hooks_install(queue, effect->address);

	queues_lock();
	queue->uar = queue->doorbell ? uar_get(file, fd, uar) : NULL;
	if (queue->doorbell && !queue->uar) {
		queue_release(queue);
		queues_unlock();
		return -ENOMEM;
	}
	list_add_tail(&all_queues, &queue->link);
	watcher_add(queue);
	store_release(&queues_by_handle[queue->handle], queue);
	queues_unlock();
	return 0;
}

static int share_ring(const struct effect *effect)
{
	struct shared_ring ring = { .address = effect->address,
				    .size = effect->length,
				    .memory = effect->value / ARENA_UNIT };
	struct queue *queue = queue_of(effect->handle);
	int err;

	ring.may_have_gone = queue && queue->is_devx;
	err = queue ? ring_map(&ring) : -EINVAL;
	if (err) {
		report_send(REPORT_RING_UNMAPPED, &ring.memory, sizeof(ring.memory));
		return err;
	}
	queues_lock();
	ring_unmap(&queue->ring, true);
	queue->ring = ring;
	queues_unlock();
	return 0;
}

static void modified(u32 handle)
{
	struct queue *queue = queue_of(handle);

	if (!queue)
		return;
	queue_tend(queue);
	watcher_expect(queue);
}

void queues_revoke_copies(u32 space)
{
	struct thread_slot *thread = section_enter();

	memory_revoke(space, true);
	section_leave(thread);
}

int queues_apply(u32 file, int fd, const struct effect *effect)
{
	switch (effect->kind) {
	case EFFECT_CQ_CREATED:
		return create(file, fd, QUEUE_CQ, effect);
	case EFFECT_QP_CREATED:
		return create(file, fd, QUEUE_QP, effect);
	case EFFECT_SRQ_CREATED:
		return create(file, fd, QUEUE_SRQ, effect);
	case EFFECT_SHARE_RING:
		return share_ring(effect);
	case EFFECT_QP_MODIFIED:
		modified(effect->handle);
		return 0;
	case EFFECT_DESTROYED:
		destroy(effect->handle);
		return 0;
	case EFFECT_REVOKE:
		queues_revoke_copies(effect->value);
		return 0;
	default:
		return -EPROTO;
	}
}

/* Its QPs may outlive a CQ here. They must neither complete into it nor read its doorbell record.
 */
void queues_abandon(u32 file, u32 handle)
{
	struct thread_slot *thread = section_enter();
	const struct queue *queue = queue_of(handle);
	bool is_ours = queue && queue->file == file;
	struct cq *cq = is_ours && queue->type == QUEUE_CQ ? cq_find(queue->number) : NULL;

	if (cq) {
		store_release(&cq->overrun, true);
		cq_close_events(cq);
	}
	section_leave(thread);
	if (is_ours)
		destroy(handle);
}

void queues_forget_file(u32 file)
{
	LIST(forgotten);

	queues_lock();
	list_for_each_safe(struct queue, queue, &all_queues, link) {
		if (queue->file != file)
			continue;
		unlink_queue(queue);
		list_add_tail(&forgotten, &queue->link);
	}
	queues_unlock();

	queues_revoke_copies(self.number);
	sections_synchronize();
	list_for_each_safe(struct queue, queue, &forgotten, link)
		free_queue(queue);
}

void queues_fail_all(void)
{
	queues_lock();
	list_for_each(struct queue, queue, &all_queues, link) {
		struct thread_slot *thread = section_enter();
		struct qp *qp =
			queue->type == QUEUE_QP ? qp_find(queue->node, queue->number) : NULL;

		if (qp)
			qp_fail(qp, NO_EVENT);
		section_leave(thread);
		if (qp)
			queue_tend(queue);
	}
	queues_unlock();
}

void queues_before_fork(void)
{
	queues_lock();
}

void queues_after_fork_in_parent(void)
{
	queues_unlock();
}

/* The child gets copies of the rings, as of all other memory, and no adapter behind them. */
void queues_after_fork_in_child(void)
{
	watcher_after_fork();
	paused_after_fork();
	wire_forget_lanes();
	list_for_each_safe(struct queue, queue, &all_queues, link) {
		unlink_queue(queue);
		ring_unmap(&queue->ring, false);
		queue_release(queue);
	}
	queues_unlock();
}
