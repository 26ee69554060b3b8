/*
 * Pinning this process's pages, as Linux does when it registers them (mem/pinned.h).
 *
 * The program must notice nothing but that its keys keep their pages. What cannot be moved safely
 * is left alone, and is reached by address.
 */
#pragma once

#include "base/mappings.h"
#include "ipc/message.h"
#include "ipc/tracer.h"

/* @start_tracer returns the tracer's socket once the threads are held, or -errno. */
void pins_init(int (*start_tracer)(const struct hold_request *request));

/* For EFFECT_PIN and EFFECT_UNPIN. */
void pins_apply(const struct effect *effect);
/* Unpins the regions that have gone with no effect to say so; or @all, once the daemon has gone. */
void pins_release_dead(bool all);

/* Whether a mapping is of pages that have been pinned. */
bool pins_are_in(const struct mapping *mapping);

/* Something else in the program holds its pages, or watches them, so none may move from now on. */
void pins_forbid(bool is_watcher);
/* The program has given a range MADV_WIPEONFORK, which the kernel cannot cheaply be asked about. */
void pins_note_wiped(u64 start, u64 length);
/* The program has named this process with PR_SET_PTRACER. */
void pins_note_ptracer(unsigned long pid);

/* The first comes before queues_before_fork(), and the others after their counterparts. */
void pins_before_fork(void);
void pins_after_fork_in_parent(void);
/* But this comes first of all, since the child's heap may be among those pages. */
void pins_after_fork_in_child(void);

/* Whether the first of the calls below is needed; and the second, which a child needs too. */
extern bool pins_have_been_made, pins_have_split_mappings;

/* madvise() and mremap(), with results as libc's. They call @real, which others may have patched.
 */
int pins_advise(void *address, size_t length, int advice, int (*real)(void *, size_t, int));
void *pins_remap(void *old, size_t old_length, size_t new_length, int flags, void *new,
		 void *(*real)(void *, size_t, size_t, int, ...));
