/* What the daemon makes of a process that died at each step of completing a receive. */
#include "objects/recover.h"
#include "base/heap.h"
#include "cq/driver.h"
#include "mem/copy.h"
#include "objects/cq.h"
#include "objects/qp.h"
#include "shm/retire.h"
#include "transport/complete.h"

#include <setjmp.h>
#include <stdarg.h>
#include <sys/time.h>
#include <unistd.h>
/* After the four that it needs. */
#include <cmocka.h>

enum step {
	CLAIMED,
	LOCKED,
	NOTED,
	PUBLISHED,
	COUNTED,
	TAKEN,
	STEPS
};

static void deliver_until(enum step last, struct thread_slot *thread, struct rq *rq, struct cq *cq)
{
	u8 entry[64] = {};

	thread->epoch = objects()->epoch;
	assert_true(lock_try(thread, &rq->lock, RANK_RQ));
	lock_make_stealable(&rq->lock);
	if (last == CLAIMED)
		return;
	assert_true(lock_make_firm(thread, &rq->lock));
	assert_true(lock_try(thread, &cq->lock, RANK_CQ));
	if (last >= NOTED) {
		thread->redo[0] = (struct redo){ (char *)&rq->taken - arena_base, 1 };
		thread->redo[1] = (struct redo){ (char *)&rq->head - arena_base, 7 };
		thread->redo_cq_index = cq->ring.pi;
		thread->num_redo = 2;
	}
	if (last >= PUBLISHED)
		assert_true(cq_publish(&cq->ring, cq_prepare(&cq->ring), entry, sizeof(entry)));
	if (last == PUBLISHED)
		cq->ring.pi--;
	if (last >= TAKEN)
		rq->taken = 1;
}

static void a_receive_is_consumed_exactly_if_its_completion_shows(void **state)
{
	for (enum step last = CLAIMED; last < STEPS; last++) {
		struct process *dead = process_create(0, 1, 1);
		struct qp *qp = record_alloc(RECORD_QP, 0);
		struct cq *cq = record_alloc(RECORD_CQ, 0);
		bool shows = last >= PUBLISHED;

		assert_int_equal(cq_buffer_alloc(&cq->ring.buffer, 4, 64, 4096), 0);
		dead->slots_used = 1;
		deliver_until(last, &dead->slots[0], &qp->rq, cq);
		process_recover(dead);
		record_remove(RECORD_PROCESS, dead);

		assert_int_equal(cq_is_published(&cq->ring.buffer, 0), shows);
		assert_int_equal(cq->ring.pi, shows);
		assert_int_equal(qp->rq.taken, shows);
		assert_int_equal(qp->rq.head, shows ? 7 : 0);
		assert_int_equal(qp->rq.lock.word, 0);
		assert_int_equal(cq->lock.word, 0);
	}
}

static jmp_buf death;

static void die(void *unused)
{
	longjmp(death, 1);
}

/* An unexpected message is counted, and a tag is unlisted, by these stores. */
static void tag_counts_change_exactly_if_the_completion_shows(void **state)
{
	for (volatile int shows = 0; shows < 2; shows++) {
		struct process *dead = process_create(0, 1, 1);
		struct qp *qp = record_alloc(RECORD_QP, 0);
		struct cq *cq = record_alloc(RECORD_CQ, 0);
		struct srq *srq = record_alloc(RECORD_SRQ, 0);
		struct receive_step step = { .stores = { { &srq->unexpected, 1 } },
					     .prepare = die };
		struct rq_hold hold;
		u8 entry[64] = {};

		assert_int_equal(cq_buffer_alloc(&cq->ring.buffer, 4, 64, 4096), 0);
		record_publish(RECORD_QP, qp);
		dead->slots_used = 1;
		dead->slots[0].epoch = objects()->epoch;
		assert_true(rq_acquire(&hold, &dead->slots[0], &srq->rq));
		if (!setjmp(death)) {
			complete_receive(&hold, &(struct recipient){ qp, 0, cq },
					 &(struct completion){ .kind = COMPLETION_RECEIVE }, &step);
			fail();
		}
		if (shows)
			assert_true(
				cq_publish(&cq->ring, cq_prepare(&cq->ring), entry, sizeof(entry)));
		process_recover(dead);
		record_remove(RECORD_PROCESS, dead);

		assert_int_equal(srq->unexpected, shows);
		assert_int_equal(srq->rq.lock.word, 0);
	}
}

static struct thread_slot *copier;

static void poison(int signal)
{
	slot_stop_copy(copier, 0, false);
}

/* A revoker that is late poisons whichever copy the thread is preparing by then. */
static void poison_at_any_moment_only_makes_a_copy_start_again(void **state)
{
	static u8 source[SPANS_MAX][16], target[sizeof(source)];
	struct spans from = {}, to;

	for (u32 i = 0; i < SPANS_MAX; i++)
		spans_add(&from, (struct span){ (uintptr_t)source[i], sizeof(*source), self.number,
						NULL });
	spans_of_span(&to, (struct span){ (uintptr_t)target, sizeof(target), self.number, NULL });
	copier = section_enter();
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = poison }, NULL);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 50 }, { 0, 50 } }, NULL);
	for (u32 poisoned = 0, round = 0; poisoned < 200; round++) {
		u64 moved = 0;
		int err;

		from.count = round % 2 ? SPANS_MAX : 1;
		from.length = from.count * sizeof(*source);
		memory_begin(copier);
		err = copy_spans(copier, &to, &from, &moved).err;
		assert_true(!err || err == -EAGAIN);
		poisoned += !!err;
	}
	setitimer(ITIMER_REAL, &(struct itimerval){}, NULL);
	section_leave(copier);
}

static void a_claim_is_taken_from_a_thread_that_is_not_running_but_a_hard_lock_is_not(void **state)
{
	struct process *absent = process_create(0, INT32_MAX, INT32_MAX);
	struct thread_slot *theirs = &absent->slots[0], *ours = section_enter();
	struct lock *lock = &objects()->atomic_locks[0];
	u32 revocations = objects()->revocations;

	theirs->tid = INT32_MAX;
	assert_true(lock_try(theirs, lock, RANK_ATOMIC));
	assert_false(lock_try(ours, lock, RANK_ATOMIC));

	lock_make_stealable(lock);
	assert_true(lock_try(ours, lock, RANK_ATOMIC));
	assert_int_not_equal(objects()->revocations, revocations);
	assert_false(lock_make_firm(theirs, lock));
	lock_release(lock);
	section_leave(ours);
}

static void a_record_is_freed_only_once_no_section_can_see_it(void **state)
{
	struct qp *qp = record_alloc(RECORD_QP, 0);
	u32 number = qp->number;
	struct thread_slot *thread;
	u64 with_record;

	record_publish(RECORD_QP, qp);
	assert_false(retire_reclaim());
	with_record = heap_in_use();

	thread = section_enter();
	record_remove(RECORD_QP, qp);
	assert_null(qp_find(0, number));
	assert_true(retire_reclaim());
	assert_int_equal(qp->number, number);
	section_leave(thread);

	thread = section_enter();
	assert_false(retire_reclaim());
	assert_true(heap_in_use() < with_record);
	section_leave(thread);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_receive_is_consumed_exactly_if_its_completion_shows),
		cmocka_unit_test(tag_counts_change_exactly_if_the_completion_shows),
		cmocka_unit_test(poison_at_any_moment_only_makes_a_copy_start_again),
		cmocka_unit_test(
			a_claim_is_taken_from_a_thread_that_is_not_running_but_a_hard_lock_is_not),
		cmocka_unit_test(a_record_is_freed_only_once_no_section_can_see_it),
	};

	if (arena_create() < 0)
		return 1;
	objects()->epoch = 1;
	self.process = process_create(0, getpid(), gettid());
	self.number = self.process->number;
	return cmocka_run_group_tests(tests, NULL, NULL);
}
