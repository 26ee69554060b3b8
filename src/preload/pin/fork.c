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

#include "engine/helper.h"
#include "mem/access.h"
#include "preload/pin/hold.h"
#include "preload/pin/move.h"
#include "preload/pin/region.h"

#include <sys/mman.h>

#define THAW_TRIES 3

/* It closes when the child has its own pages, or has died, or was never made. */
static int child_is_ready[2];
static bool has_pins, is_frozen;

static void set_frozen(bool frozen)
{
	for (u32 id = 1; id <= books->refs_used; id++) {
		struct mkey *region = region_of(id);

		if (region && frozen)
			__atomic_fetch_or(&region->pins.count, PINS_FROZEN, __ATOMIC_SEQ_CST);
		else if (region)
			__atomic_fetch_and(&region->pins.count, ~PINS_FROZEN, __ATOMIC_SEQ_CST);
	}
}

/* The parked mapping has what the program has said of fork(), and this page of it shows that. */
static volatile char *witness_of(const struct mapping *mapping)
{
	const struct extent *extent = extent_of(mapping);

	return u64_to_ptr(
		min(parked_address(mapping), extent->parked + extent->parked_length - PAGE_BYTES));
}

static void freeze(void *unused)
{
	for_each_pinned(mapping) {
		*witness_of(&mapping) = true;
		map_again(&mapping, MAP_PRIVATE);
	}
}

static void thaw(void *unused)
{
	int pagemap = sys_open("/proc/thread-self/pagemap", O_RDONLY);

	for_each_pinned(mapping) {
		if (mapping.shared)
			continue;
		sys_call(madvise, witness_of(&mapping), PAGE_BYTES, MADV_DONTNEED);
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

/* Unfrozen, the child copies pages that the parent's other threads may still be changing. */
void pins_before_fork(void)
{
	struct thread_slot *thread;

	helper_pause();
	has_pins = books && has_moved_pages();
	if (!has_pins)
		return;
	if (sys_call(pipe2, child_is_ready, O_CLOEXEC))
		child_is_ready[0] = child_is_ready[1] = -1;
	thread = section_enter();
	if (books_lock()) {
		set_frozen(true);
		memory_revoke(self.number, true);
		is_frozen = hold_is_allowed() && !hold_and_run(0, UINT64_MAX, freeze, NULL);
		books_unlock();
	}
	section_leave(thread);
}

void pins_after_fork_in_parent(void)
{
	struct thread_slot *thread;
	char byte;

	if (has_pins) {
		sys_close(child_is_ready[1]);
		while (sys_read(child_is_ready[0], &byte, 1) == -EINTR)
			;
		sys_close(child_is_ready[0]);

		thread = section_enter();
		if (books_lock()) {
			for (int i = 0; is_frozen && i < THAW_TRIES; i++)
				is_frozen = hold_and_run(0, UINT64_MAX, thaw, NULL);
			/* A debugger has come, or the daemon has gone, in this very moment. */
			if (is_frozen)
				run_on_own_stack(thaw, NULL);
			set_frozen(is_frozen = false);
			books_unlock();
		}
		section_leave(thread);
	}
	helper_resume();
}

/* The witness is missing after MADV_DONTFORK, and blank after MADV_WIPEONFORK. */
static void take_copy(const struct mapping *mapping)
{
	volatile char *witness = witness_of(mapping);
	bool is_wiped;

	if (sys_call(msync, witness, PAGE_BYTES, MS_ASYNC)) {
		sys_call(munmap, mapping->start, mapping_length(mapping));
		return;
	}
	is_wiped = !mapping->shared && !*witness && witness == u64_to_ptr(parked_address(mapping));
	sys_call(madvise, witness, PAGE_BYTES, MADV_DONTNEED);
	if (is_wiped ? move_back_empty(mapping) : move_back(mapping, false))
		return;
	if (!mapping->shared || map_again(mapping, MAP_PRIVATE))
		sys_call(madvise, mapping->start, mapping_length(mapping), MADV_POPULATE_WRITE);
}

static void take_copies(void *unused)
{
	for_each_pinned(mapping)
		take_copy(&mapping);
}

void pins_after_fork_in_child(void)
{
	if (has_pins) {
		if (books_after_fork())
			run_on_own_stack(take_copies, NULL);
		sys_close(child_is_ready[0]);
		sys_close(child_is_ready[1]);
	} else if (books) {
		books->maps.text.fd = -1;
	}
	is_frozen = false;
	books_forget();
	helper_resume();
}
