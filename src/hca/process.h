/* What the adapters know of a process: the memory that they hold, and what it is allowed. */
#pragma once

#include "base/list.h"

struct hca_process {
	u32 number;
	u32 num_rings;
	struct list rings;   /* the queue memory that it has mapped (hca/ring.h) */
	u64 locked_bytes;    /* counted against its memlock limit */
	u64 machine_memlock; /* the RLIMIT_MEMLOCK that `ibweave run` had */
};

/* For a process that is giving a command. */
struct hca_process *hca_process_get(u32 number);
/* NULL if it has gone. */
struct hca_process *hca_process_find(u32 number);
/* As Linux's capable(): a capability in a user namespace of its own does not count. */
bool pid_is_capable(s32 pid, int capability);
bool hca_process_is_capable(const struct hca_process *process, int capability);
/* Its RLIMIT_MEMLOCK if it has lowered that, or else UINT64_MAX. */
u64 hca_process_memlock(const struct hca_process *process);

/* For a process none of whose threads can run any more. */
void hca_process_forget(u32 number);
