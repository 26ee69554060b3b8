#include "objects/cq.h"

#include "base/sys.h"
#include "ipc/report.h"
#include "shm/process.h"

static bool begin_event(struct cq *cq)
{
	u64 begun;

	do {
		begun = load_relaxed(&cq->events_begun);
		if (begun & CQ_EVENTS_CLOSED)
			return false;
	} while (!compare_exchange(&cq->events_begun, begun, begun + 1));
	return true;
}

/* The event is a pointer to the program's CQ, so destroying that must be able to revoke it. */
static long write_once(struct thread_slot *thread, struct cq *cq, int fd)
{
	u32 revocations = load_acquire(&objects()->revocations);
	long result = -EINVAL;

	if (!begin_event(cq))
		return 0;
	slot_set_local(thread, 0, (uintptr_t)&cq->user_handle, sizeof(cq->user_handle));
	if (slot_begin_copy(thread, cq->owner, revocations))
		result = sys_call(writev, fd, thread->local, 1);
	if (result > 0)
		__atomic_fetch_add(&cq->events_written, 1, __ATOMIC_RELEASE);
	else
		__atomic_fetch_sub(&cq->events_begun, 1, __ATOMIC_RELEASE);
	slot_end_copy(thread);
	return result;
}

int cq_write_event(struct thread_slot *thread, struct cq *cq)
{
	struct guarded_fd *channel = self.borrow_fd(FETCH_CHANNEL, cq->channel);
	long result;

	if (!channel)
		return -EAGAIN;
	result = write_once(thread, cq, load_relaxed(&channel->fd));
	guarded_fd_put(channel);
	return result < 0 ? -EAGAIN : 0;
}

void cq_send_event(struct thread_slot *thread, struct cq *cq)
{
	struct event_report event = { EVENT_COMPLETION, cq->node, cq->number };

	if (cq->channel == CQ_SUBSCRIBERS)
		report_send(REPORT_EVENT, &event, sizeof(event));
	else if (cq_write_event(thread, cq))
		report_send(REPORT_CQ_EVENT, &cq->number, sizeof(cq->number));
}

bool cq_close_events(struct cq *cq)
{
	u64 begun = __atomic_fetch_or(&cq->events_begun, CQ_EVENTS_CLOSED, __ATOMIC_SEQ_CST);

	return (begun & ~CQ_EVENTS_CLOSED) != load_acquire(&cq->events_written);
}

/* The index that follows the entries which the program can see. */
static u32 shown(const struct cq *cq)
{
	return load_acquire(cq->mirror ? &cq->mirrored : &cq->ring.pi);
}

/* Disarming makes the event one-shot, however many producers come here at once. */
static void fire(struct thread_slot *thread, struct cq *cq)
{
	u32 pi = shown(cq);

	if (exchange(&cq->arm, CQ_DISARMED) == CQ_DISARMED)
		return;
	store_relaxed(&cq->notified, pi);
	store_relaxed(&cq->moderating, false);
	cq_send_event(thread, cq);
}

/* A moderated CQ holds its event back until enough entries wait, or the period has passed. */
static void fire_when_due(struct thread_slot *thread, struct cq *cq)
{
	u32 waiting = shown(cq) - load_relaxed(&cq->notified);

	if (!cq->moderation_us || waiting >= cq->moderation_count)
		fire(thread, cq);
	else if (!exchange(&cq->moderating, true))
		report_send(REPORT_MODERATION, &cq->number, sizeof(cq->number));
}

void cq_end_moderation(struct thread_slot *thread, struct cq *cq)
{
	if (exchange(&cq->moderating, false))
		fire(thread, cq);
}

void cq_notify_shown(struct thread_slot *thread, struct cq *cq, bool solicited)
{
	u32 arm;

	/* Pairs with cq_arm(): either it sees our entry, or we see that it has armed. */
	full_barrier();
	arm = load_relaxed(&cq->arm);
	if (arm == CQ_ARMED_NEXT || (arm == CQ_ARMED_SOLICITED && solicited))
		fire_when_due(thread, cq);
}

void cq_notify(struct thread_slot *thread, struct cq *cq, bool solicited)
{
	if (unlikely(cq->mirror))
		process_call(cq->owner);
	else
		cq_notify_shown(thread, cq, solicited);
}

void cq_arm(struct thread_slot *thread, struct cq *cq, enum cq_arm arm, u32 consumer_index)
{
	u32 pi, unread, unnotified, news;

	/* A request for any entry is not narrowed by a later one for solicited entries. */
	if (arm == CQ_ARMED_NEXT)
		exchange(&cq->arm, arm);
	else
		compare_exchange(&cq->arm, CQ_DISARMED, arm);

	/* The consumer can be one ahead: a producer publishes an entry, and then counts it. */
	pi = shown(cq);
	unread = (pi - consumer_index) & CQ_INDEX_MASK;
	if (unread > cq->ring.buffer.nent)
		return;
	unnotified = pi - load_relaxed(&cq->notified);
	news = min(unread, unnotified);

	if (arm == CQ_ARMED_NEXT ? news : pi - load_relaxed(&cq->after_solicited) < news)
		fire_when_due(thread, cq);
}
