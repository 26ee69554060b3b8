#include "engine/queues.h"

#include "engine/hooks.h"
#include "engine/paused.h"
#include "engine/queue_pool.h"
#include "engine/ring.h"
#include "engine/watcher.h"
#include "mlx5/doorbell.h"
#include "preload/device/link.h"
#include "transport/qp_error.h"

struct queue *queues_by_handle[HANDLE_LIMIT];
u32 queues_lock;
LIST(all_queues);

/* The caller holds queues_lock, which keeps the watcher away. */
static void unlink_queue(struct queue *queue)
{
	store_release(&queues_by_handle[queue->handle], NULL);
	list_del(&queue->link);
	watcher_forget(queue);
	paused_forget(queue);
}

static void free_queue(struct queue *queue)
{
	ring_unmap(&queue->ring, true);
	sq_destroy(&queue->sq);
	spin_lock(&queues_lock);
	queue_release(queue);
	spin_unlock(&queues_lock);
}

/* Another thread of ours may be delivering to the queue, and reading its doorbell record. */
static void destroy(u32 handle)
{
	struct queue *queue;

	spin_lock(&queues_lock);
	queue = queue_of(handle);
	if (queue)
		unlink_queue(queue);
	spin_unlock(&queues_lock);
	if (!queue)
		return;
	sections_synchronize();
	free_queue(queue);
}

static u64 doorbell_to_watch(enum queue_type type, u32 number)
{
	struct thread_slot *thread = section_enter();
	const struct qp *qp = type == QUEUE_QP ? qp_find(number) : NULL;
	const struct cq *cq = type == QUEUE_CQ ? cq_find(number) : NULL;
	u64 doorbell = 0;

	if (qp && qp->sq_wqebbs)
		doorbell = qp->sq_doorbell;
	if (cq && cq->channel) {
		doorbell = cq->doorbell;
		*doorbell_arm_word(doorbell) = DOORBELL_NO_ARM_REQUEST;
	}
	section_leave(thread);
	return doorbell;
}

static int create(u32 file, enum queue_type type, const struct effect *effect)
{
	struct queue *queue;

	spin_lock(&queues_lock);
	queue = queue_alloc();
	spin_unlock(&queues_lock);
	if (!queue)
		return -ENOMEM;
	/* Another process that shares the context may have destroyed the last with this handle. */
	destroy(effect->handle);

	queue->handle = effect->handle;
	queue->number = queue->sq.qpn = effect->value;
	list_init(&queue->paused);
	queue->file = file;
	queue->type = type;
	queue->doorbell = doorbell_to_watch(type, queue->number);
	hooks_install(queue, effect->address);

	spin_lock(&queues_lock);
	list_add_tail(&all_queues, &queue->link);
	watcher_add(queue);
	store_release(&queues_by_handle[queue->handle], queue);
	spin_unlock(&queues_lock);
	return 0;
}

static int share_ring(const struct effect *effect)
{
	struct shared_ring ring = { effect->address, effect->length, effect->value / ARENA_UNIT };
	struct queue *queue = queue_of(effect->handle);
	int err = queue ? ring_map(&ring) : -EINVAL;

	if (err) {
		report_send(REPORT_RING_UNMAPPED, &ring.memory, sizeof(ring.memory));
		return err;
	}
	spin_lock(&queues_lock);
	ring_unmap(&queue->ring, true);
	queue->ring = ring;
	spin_unlock(&queues_lock);
	return 0;
}

static void modified(u32 handle)
{
	struct queue *queue = queue_of(handle);
	struct thread_slot *thread;

	if (!queue)
		return;
	thread = section_enter();
	queue_tend(queue, thread);
	section_leave(thread);
	watcher_expect(queue);
}

static void revoke_copies(u32 space)
{
	struct thread_slot *thread = section_enter();

	memory_revoke(space, true);
	section_leave(thread);
}

static int apply(u32 file, const struct effect *effect)
{
	switch (effect->kind) {
	case EFFECT_CQ_CREATED:
		return create(file, QUEUE_CQ, effect);
	case EFFECT_QP_CREATED:
		return create(file, QUEUE_QP, effect);
	case EFFECT_SRQ_CREATED:
		return create(file, QUEUE_SRQ, effect);
	case EFFECT_SHARE_RING:
		return share_ring(effect);
	case EFFECT_QP_MODIFIED:
		modified(effect->handle);
		return 0;
	case EFFECT_DESTROYED:
		destroy(effect->handle);
		return 0;
	case EFFECT_REVOKE:
		revoke_copies(effect->value);
		return 0;
	default:
		return -EPROTO;
	}
}

int queues_apply(u32 file, const struct effect *effect)
{
	struct rpc abandon = {
		.request = { .op = OP_ABANDON, .file = file, .argument = effect->handle }
	};
	int err = apply(file, effect);

	if (err && !link_call(&abandon))
		destroy(effect->handle);
	return err;
}

void queues_forget_file(u32 file)
{
	LIST(forgotten);

	spin_lock(&queues_lock);
	list_for_each_safe(struct queue, queue, &all_queues, link) {
		if (queue->file != file)
			continue;
		unlink_queue(queue);
		list_add_tail(&forgotten, &queue->link);
	}
	spin_unlock(&queues_lock);

	revoke_copies(self.number);
	sections_synchronize();
	list_for_each_safe(struct queue, queue, &forgotten, link)
		free_queue(queue);
}

void queues_fail_all(void)
{
	struct thread_slot *thread;

	spin_lock(&queues_lock);
	thread = section_enter();
	list_for_each(struct queue, queue, &all_queues, link) {
		struct qp *qp = queue->type == QUEUE_QP ? qp_find(queue->number) : NULL;

		if (!qp)
			continue;
		qp_fail(qp, NO_EVENT);
		queue_tend(queue, thread);
	}
	section_leave(thread);
	spin_unlock(&queues_lock);
}

void queues_before_fork(void)
{
	spin_lock(&queues_lock);
}

void queues_after_fork_in_parent(void)
{
	spin_unlock(&queues_lock);
}

/* The child gets copies of the rings, as of all other memory, and no adapter behind them. */
void queues_after_fork_in_child(void)
{
	watcher_after_fork();
	paused_after_fork();
	list_for_each_safe(struct queue, queue, &all_queues, link) {
		unlink_queue(queue);
		ring_unmap(&queue->ring, false);
		queue_release(queue);
	}
	spin_unlock(&queues_lock);
}
