#include "engine/watcher.h"

#include "engine/devx_memory.h"
#include "engine/helper.h"
#include "engine/mirror.h"
#include "engine/paused.h"
#include "engine/uar.h"
#include "engine/wire.h"
#include "mlx5/send_queue.h"

/*
 * Doorbells are looked at after an eighth of the time for which they have been quiet, within these
 * bounds. So a busy program waits microseconds, and an idle one costs a few wake-ups a second.
 */
#define WATCH_SHORTEST_NS (30 * NS_PER_US)
#define WATCH_ASSISTED_NS NS_PER_MS /* while the program's own threads look as well */
#define WATCH_LONGEST_NS (10 * NS_PER_MS)
#define WATCH_UNUSED_NS (100 * NS_PER_MS) /* until a doorbell is first found rung */

/* A walk is followed by this much rest for each queue, so that its share of a core is bounded. */
#define REST_PER_QUEUE_NS 500

static LIST(watched); /* the UAR pages that have unhooked queues */
static u64 quiet_since, next_watch, next_survey;
static u64 watch_rests_until, survey_rests_until;
static u32 last_watched;
static bool ever_rung, assisted, ever_used;

void watcher_add(struct queue *queue)
{
	struct uar *uar = queue->uar;

	list_init(&queue->on_uar);
	if (uar) {
		list_add_tail(&uar->unhooked_queues, &queue->on_uar);
		list_del(&uar->watched);
		list_add_tail(&watched, &uar->watched);
	}
	if (!exchange(&ever_used, true))
		helper_wake_by(0);
}

void watcher_forget(struct queue *queue)
{
	list_del(&queue->on_uar);
	if (queue->uar && list_empty(&queue->uar->unhooked_queues))
		list_del(&queue->uar->watched);
}

void watcher_after_fork(void)
{
	ever_used = false;
	uars_after_fork();
	list_init(&watched);
	list_for_each(struct queue, queue, &all_queues, link) {
		list_init(&queue->on_uar);
		queue->uar = NULL;
	}
}

void watcher_expect(const struct queue *queue)
{
	u64 now = clock_now();

	if (!queue->doorbell || load_relaxed(&queue->hooked))
		return;
	if (load_relaxed(&quiet_since) < now - 8 * WATCH_ASSISTED_NS)
		store_relaxed(&quiet_since, now - 8 * WATCH_ASSISTED_NS);
	if (load_relaxed(&next_watch) > now + 2 * WATCH_ASSISTED_NS) {
		store_relaxed(&next_watch, now + WATCH_ASSISTED_NS);
		helper_wake_by(now + WATCH_ASSISTED_NS);
	}
}

/* A CQ's request to arm, or a QP's count of what is posted. */
static struct devx_address watched_word(const struct queue *queue)
{
	return (struct devx_address){ queue->node, queue->doorbell_key,
				      queue->type == QUEUE_CQ ?
					      (uintptr_t)doorbell_arm_word(queue->doorbell) :
					      queue->doorbell };
}

static int read_watched_word(const struct queue *queue, u32 *word)
{
	struct thread_slot *thread;
	int err;

	if (!queue->doorbell_key) {
		*word = load_acquire((u32 *)u64_to_ptr(watched_word(queue).address));
		return 0;
	}
	thread = section_enter();
	err = devx_memory_read(thread, watched_word(queue), word);
	section_leave(thread);
	return err;
}

/* Sets *@owed if the record must be looked at again. */
static bool has_news(const struct queue *queue, bool *owed)
{
	u32 word = 0;
	int err = read_watched_word(queue, &word);

	if (unlikely(err)) {
		*owed |= memory_may_retry(err);
		return false;
	}
	if (queue->type == QUEUE_CQ)
		return word != DOORBELL_NO_ARM_REQUEST;
	return (u16)be32_to_cpu((__force __be32)word) != load_relaxed(&queue->local.sq.posted);
}

/* Returns false if it must be tried again. */
static bool take_arm_request(struct thread_slot *thread, const struct queue *queue, struct cq *cq)
{
	u32 word = DOORBELL_NO_ARM_REQUEST;
	int err;

	if (!queue->doorbell_key) {
		doorbell_take_arm_request(thread, cq);
		return true;
	}
	err = devx_memory_exchange(thread, watched_word(queue), &word);
	if (!err)
		doorbell_arm(thread, cq, word);
	return !memory_may_retry(err);
}

/* Returns false if the doorbell may not have been seen, as when another thread has the queue. */
static bool answer(struct queue *queue)
{
	struct thread_slot *thread;
	struct cq *cq;
	bool answered;

	if (!mutex_trylock(&queue->sq_lock, LEVEL_SQ))
		return false;
	thread = section_enter();
	cq = queue->type == QUEUE_CQ ? cq_find(queue->number) : NULL;
	answered = !cq || take_arm_request(thread, queue, cq);
	if (queue->type == QUEUE_QP)
		queue_run(queue, thread);
	section_leave(thread);
	mutex_unlock(&queue->sq_lock, LEVEL_SQ);
	return answered;
}

static inline void take_rings(struct uar *uar)
{
	if (uar_take_rings(uar))
		uar->owes_unhooked = uar->owes_hooked = true;
}

/* Returns whether any had news. */
static bool answer_unhooked(struct uar *uar)
{
	bool news = false;

	uar->owes_unhooked = false;
	list_for_each_safe(struct queue, queue, &uar->unhooked_queues, on_uar) {
		last_watched++;
		if (unlikely(load_relaxed(&queue->hooked))) {
			watcher_forget(queue);
			list_add_tail(&uar->hooked_queues, &queue->on_uar);
		} else if (has_news(queue, &uar->owes_unhooked)) {
			uar->owes_unhooked |= !answer(queue);
			news = true;
		}
	}
	return news;
}

/* The same. A doorbell record counts only once its UAR page has rung. */
static bool watch_doorbells(void)
{
	bool news = false;

	last_watched = 0;
	list_for_each_safe(struct uar, uar, &watched, watched) {
		last_watched++;
		take_rings(uar);
		if (uar->owes_unhooked)
			news |= answer_unhooked(uar);
	}
	return news;
}

/* For a program that uses both hooks and doorbells on one queue. */
static void answer_hooked(struct uar *uar)
{
	if (list_empty(&uar->unhooked_queues))
		take_rings(uar);
	if (!uar->owes_hooked)
		return;
	uar->owes_hooked = false;
	list_for_each(struct queue, queue, &uar->hooked_queues, on_uar)
		if (has_news(queue, &uar->owes_hooked))
			uar->owes_hooked |= !answer(queue);
}

static void update_mirror(const struct queue *queue)
{
	struct thread_slot *thread = section_enter();
	struct cq *cq = cq_find(queue->number);

	if (cq && cq->mirror)
		mirror_update(thread, cq);
	section_leave(thread);
}

static bool has_failed(const struct queue *queue)
{
	struct thread_slot *thread = section_enter();
	const struct qp *qp = qp_find(queue->node, queue->number);
	bool is = qp && qp_state(qp) == IBV_QPS_ERR;

	section_leave(thread);
	return is;
}

/* Flushing reads the doorbell record at its address. */
static bool record_is_unmapped(const struct queue *queue)
{
	struct thread_slot *thread;
	u32 word;
	int err;

	if (!queue->doorbell_key)
		return false;
	thread = section_enter();
	err = memory_access(thread, self.number, queue->doorbell, &word, sizeof(word), INWARD);
	section_leave(thread);
	return err == -EFAULT;
}

/* Every queue: for QPs that have failed, for mirrored CQs, and for doorbells of hooked queues. */
static void survey(void)
{
	u64 rest = 0;

	list_for_each(struct queue, queue, &all_queues, link) {
		rest += REST_PER_QUEUE_NS;
		if (queue->type == QUEUE_QP && has_failed(queue) && !record_is_unmapped(queue))
			queue_tend(queue);
		else if (queue->type == QUEUE_CQ && queue->doorbell)
			update_mirror(queue);
	}
	list_for_each(struct uar, uar, &all_uars, link)
		answer_hooked(uar);
	survey_rests_until = clock_now() + rest;
}

/* The caller holds queues_lock. */
static void do_what_is_due(u64 now)
{
	if (now >= survey_rests_until &&
	    (exchange(&self.process->attention, false) || now >= next_survey)) {
		next_survey = now + WATCH_UNUSED_NS;
		survey();
	}
	if (now >= paused_until())
		paused_resume(now);
}

static u64 watch_interval(u64 now)
{
	u64 interval = (now - min(now, load_relaxed(&quiet_since))) / 8;

	if (exchange(&assisted, false))
		return WATCH_ASSISTED_NS;
	if (list_empty(&watched))
		return WATCH_UNUSED_NS;
	return min(max(interval, WATCH_SHORTEST_NS),
		   ever_rung ? WATCH_LONGEST_NS : WATCH_UNUSED_NS);
}

u64 watcher_round(void)
{
	u64 now = clock_now(), next;
	bool has_packets;

	if (!load_relaxed(&ever_used))
		return NEVER;
	queues_lock();
	has_packets = load_relaxed(&wire_is_used) && wire_serve();
	do_what_is_due(now);
	if (now >= max(load_relaxed(&next_watch), watch_rests_until)) {
		if (watch_doorbells()) {
			ever_rung = true;
			store_relaxed(&quiet_since, now);
		}
		store_relaxed(&next_watch, clock_now() + watch_interval(now));
		watch_rests_until = clock_now() + (u64)last_watched * REST_PER_QUEUE_NS;
	}
	next = load_relaxed(&self.process->attention) ? now : next_survey;
	next = min(max(next, survey_rests_until),
		   max(load_relaxed(&next_watch), watch_rests_until));
	queues_unlock();
	return has_packets ? now : min(next, paused_until());
}

void watcher_look_now(void)
{
	queues_lock();
	watch_doorbells();
	queues_unlock();
}

void watcher_progress(void)
{
	if (!load_relaxed(&ever_used) || !queues_trylock())
		return;
	if (watch_doorbells() && unlikely(!load_relaxed(&assisted))) {
		/* What it posts after its last poll is the helper's to find. */
		store_relaxed(&assisted, true);
		ever_rung = true;
		store_relaxed(&quiet_since, clock_now() - 8 * WATCH_ASSISTED_NS);
		if (load_relaxed(&next_watch) > clock_now() + 2 * WATCH_ASSISTED_NS) {
			store_relaxed(&next_watch, 0);
			helper_wake_by(0);
		}
	}
	queues_unlock();
}

/* The caller holds queues_lock. Queues that have paused for other reasons go on pausing. */
static __cold void release_held_requests(u32 waits)
{
	strict_note_waits(waits);
	paused_resume(NEVER);
}

void watcher_catch_up(void)
{
	if (likely(!load_relaxed(&wire_is_used)))
		return;
	queues_lock();
	wire_serve();
	queues_unlock();
}

void watcher_before_call(void)
{
	watcher_catch_up();
	if (!load_relaxed(&ever_used) || likely(!fabric()->options.strict))
		return;
	queues_lock();
	watch_doorbells();
	release_held_requests(STRICT_WAITS_TO_COMPLETE);
	queues_unlock();
}

bool watcher_is_in_use(void)
{
	return load_relaxed(&ever_used);
}

bool watcher_help_out(u64 now)
{
	if (unlikely(fabric()->options.strict) && paused_until() != NEVER && queues_trylock()) {
		release_held_requests(1);
		queues_unlock();
	}
	if ((now < paused_until() && !load_relaxed(&self.process->attention)) || !queues_trylock())
		return false;
	do_what_is_due(now);
	queues_unlock();
	return true;
}
