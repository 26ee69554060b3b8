/*
 * CQs whose ring peers cannot write in place: one that shares a page with other things, one in a
 * file or in shared memory, and one that is collapsed into its first entry. They post to a ring in
 * the arena, which the owner copies out.
 */
#pragma once

#include "objects/cq.h"

/* For the CQ's owner. If another process has the CQ's lock, it calls for attention again. */
void mirror_update(struct thread_slot *thread, struct cq *cq);
