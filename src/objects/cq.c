#include "objects/cq.h"

#include "base/sys.h"
#include "ipc/report.h"
#include "shm/peer_fds.h"

/* If the pipe is full, the program has thousands of events to read already. */
void cq_send_event(struct thread_slot *thread, const struct cq *cq)
{
	int fd = peer_fd(thread, FETCH_CHANNEL, cq->channel);

	if (fd >= 0)
		sys_write(fd, &cq->number, sizeof(cq->number));
}

/* Disarming makes the event one-shot, however many producers come here at once. */
static void fire(struct thread_slot *thread, struct cq *cq)
{
	u32 pi = load_acquire(&cq->ring.pi);

	if (exchange(&cq->arm, CQ_DISARMED) == CQ_DISARMED)
		return;
	store_relaxed(&cq->notified, pi);
	store_relaxed(&cq->moderating, false);
	cq_send_event(thread, cq);
}

/* A moderated CQ holds its event back until enough entries wait, or the period has passed. */
static void fire_when_due(struct thread_slot *thread, struct cq *cq)
{
	u32 waiting = load_acquire(&cq->ring.pi) - load_relaxed(&cq->notified);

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

void cq_notify(struct thread_slot *thread, struct cq *cq, bool solicited)
{
	u32 arm;

	/* Pairs with cq_arm(): either it sees our entry, or we see that it has armed. */
	full_barrier();
	arm = load_relaxed(&cq->arm);
	if (arm == CQ_ARMED_NEXT || (arm == CQ_ARMED_SOLICITED && solicited))
		fire_when_due(thread, cq);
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
	pi = load_acquire(&cq->ring.pi);
	unread = (pi - consumer_index) & CQ_INDEX_MASK;
	if (unread > cq->ring.buffer.nent)
		return;
	unnotified = pi - load_relaxed(&cq->notified);
	news = min(unread, unnotified);

	if (arm == CQ_ARMED_NEXT ? news : pi - load_relaxed(&cq->after_solicited) < news)
		fire_when_due(thread, cq);
}

bool cq_count_event(struct cq *cq)
{
	u32 count;

	do {
		count = load_relaxed(&cq->events_read);
		if (count & CQ_EVENTS_CLOSED)
			return false;
	} while (!compare_exchange(&cq->events_read, count, (count + 1) & ~CQ_EVENTS_CLOSED));
	return true;
}
