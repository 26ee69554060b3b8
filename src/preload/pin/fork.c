/*
 * A child must get a snapshot of pinned pages, as of all other private memory.
 *
 * So across fork() they are frozen: the program maps them privately, and no request may touch
 * them. The kernel then takes the snapshot, over a file that does not change. Once the child has
 * copied them, what the parent has stored meanwhile is written back.
 *
 * The books are not locked in between, since fork() waits for allocators, which call madvise().
 */
#include "preload/pin/pin.h"

#include "base/clock.h"
#include "engine/helper.h"
#include "mem/access.h"
#include "preload/pin/hold.h"
#include "preload/pin/move.h"
#include "preload/pin/region.h"

#include <sys/mman.h>
#include <sys/wait.h>

/* For a child to begin. No handler is told whether fork() has failed, but errno hints at it. */
#define PATIENCE_NS (60 * NS_PER_S)
#define PATIENCE_AFTER_ERROR_NS NS_PER_S

/* A shared page, and not a pipe: the program may have no descriptor free. */
static struct child {
	s32 pid;
	u32 has_copied;
} * child;

static bool has_pins;
static int programs_errno;

static void for_each_region(void (*change)(struct pins *pins))
{
	for (u32 id = 1; id <= books->refs_used; id++) {
		struct mkey *region = region_of(id);

		if (region)
			change(&region->pins);
	}
}

static void close_to_requests(struct pins *pins)
{
	__atomic_fetch_or(&pins->count, PINS_FROZEN, __ATOMIC_SEQ_CST);
}

static void open_to_requests(struct pins *pins)
{
	__atomic_fetch_and(&pins->count, ~PINS_FROZEN, __ATOMIC_SEQ_CST);
}

static void leave_to_addresses(struct pins *pins)
{
	pins->unpinned = UNPINNED_THREADS;
	store_release(&pins->count, 0);
}

static void freeze(void *unused)
{
	for_each_pinned(mapping)
		if (mapping.shared)
			map_again(&mapping, MAP_PRIVATE);
}

static void thaw(void *unused)
{
	int pagemap = sys_open("/proc/thread-self/pagemap", O_RDONLY);

	for_each_pinned(mapping) {
		if (mapping.shared)
			continue;
		write_back(&mapping, pagemap);
		map_again(&mapping, MAP_SHARED);
	}
	if (pagemap >= 0)
		sys_close(pagemap);
}

static bool has_moved_pages(void)
{
	for (u32 slot = 0; slot < books->slots_used; slot++)
		if (books->extents[slot].parked && !books->extents[slot].is_alias)
			return true;
	return false;
}

/* Freezing loses no store, so it can do without a hold. */
void pins_before_fork(void)
{
	struct thread_slot *thread;

	helper_pause();
	has_pins = books && has_moved_pages();
	if (!has_pins)
		return;
	child = sys_mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
			 0);
	thread = section_enter();
	if (books_lock()) {
		for_each_region(close_to_requests);
		if (hold_and_run(0, UINT64_MAX, freeze, NULL))
			run_unheld(freeze, NULL);
		books_unlock();
	}
	section_leave(thread);
	programs_errno = errno;
	errno = 0;
}

static bool has_ended(s32 pid)
{
	siginfo_t info = {};

	return sys_call(waitid, P_PID, pid, &info, WEXITED | WNOHANG | WNOWAIT, NULL) ||
	       info.si_pid;
}

static void await_child(void)
{
	u64 deadline = clock_now() + (errno ? PATIENCE_AFTER_ERROR_NS : PATIENCE_NS);
	struct timespec pause = ns_to_timespec(10 * NS_PER_MS);

	while (!load_acquire(&child->has_copied)) {
		s32 pid = load_relaxed(&child->pid);

		if (pid ? has_ended(pid) : clock_now() > deadline)
			return;
		sys_call(futex, &child->has_copied, FUTEX_WAIT, 0, &pause);
	}
}

static void end_fork(void)
{
	if (child)
		sys_call(munmap, child, PAGE_BYTES);
	errno = errno ?: programs_errno;
}

/* Pages that cannot be thawed serve the program as they are, and its keys follow their addresses.
 */
void pins_after_fork_in_parent(void)
{
	struct thread_slot *thread;

	if (has_pins) {
		if (child)
			await_child();
		thread = section_enter();
		if (books_lock()) {
			for_each_region(hold_and_run(0, UINT64_MAX, thaw, NULL) ?
						leave_to_addresses :
						open_to_requests);
			books_unlock();
		}
		section_leave(thread);
		end_fork();
	}
	helper_resume();
}

static void take_copies(void *unused)
{
	for_each_pinned(mapping)
		if (!move_back(&mapping, false))
			sys_call(madvise, mapping.start, mapping_length(&mapping),
				 MADV_POPULATE_WRITE);
}

void pins_after_fork_in_child(void)
{
	if (has_pins) {
		/* In a new PID namespace, its pid is not the one that its parent knows. */
		if (child && sys_call(getppid))
			store_relaxed(&child->pid, sys_call(getpid));
		if (books_after_fork())
			run_unheld(take_copies, NULL);
		if (child) {
			store_release(&child->has_copied, true);
			sys_call(futex, &child->has_copied, FUTEX_WAKE, 1);
		}
		end_fork();
	} else if (books) {
		books->maps.text.fd = -1;
	}
	books_forget();
	helper_resume();
}
