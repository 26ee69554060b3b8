/*
 * UAR pages, on which programs ring doorbells. They are pages of the uverbs file, mapped once more.
 *
 * Many queues share a page, and a ring may be overwritten before anyone has seen it. So it tells
 * only that some queue of the page has news, and their doorbell records tell which.
 */
#pragma once

#include "base/list.h"

struct uar {
	struct list link;
	u32 file, id;
	u32 users;
	u64 *page; /* NULL if it is not known which page it is; then it always counts as rung */

	/* The watcher's. */
	struct list watched;
	struct list unhooked_queues, hooked_queues;
	bool owes_unhooked,
		owes_hooked; /* a ring has been taken, and those are yet to be answered */
};

/* The caller of all these holds queues_lock. */
extern struct list all_uars;

/* Page @id, or 0, of the uverbs file that is open as @fd. NULL means -ENOMEM. */
struct uar *uar_get(u32 file, int fd, u32 id);
void uar_put(struct uar *uar);
/* The child has none of the mappings. */
void uars_after_fork(void);

/* In words: the CQs' register, and both halves of two BlueFlame registers. */
#define UAR_CQ_REGISTER (0x20 / sizeof(u64))
#define UAR_SEND_REGISTER(n) ((0x800 + (n)*0x100) / sizeof(u64))
#define UAR_SEND_REGISTERS 4

static inline bool uar_take_register(u64 *word)
{
	/* A full barrier: the records that were written before the ring are read after it. */
	return unlikely(load_relaxed(word)) && exchange(word, 0);
}

/* Whether a doorbell has rung since the last call. Each names its queue, so none is 0. */
static inline bool uar_take_rings(struct uar *uar)
{
	bool is_rung;

	if (unlikely(!uar->page))
		return true;
	is_rung = uar_take_register(uar->page + UAR_CQ_REGISTER);
	for (int n = 0; n < UAR_SEND_REGISTERS; n++)
		is_rung |= uar_take_register(uar->page + UAR_SEND_REGISTER(n));
	return is_rung;
}
