/* What the adapters hold of one process's memory. */
#pragma once

#include "base/list.h"

struct hca_process {
	u32 number;
	u32 num_rings;
	struct list rings; /* the queue memory that it has mapped (hca/ring.h) */
	u64 locked_bytes;  /* counted against its memlock limit */
};

/* For a process that is giving a command. */
struct hca_process *hca_process_get(u32 number);
/* NULL if it has gone. */
struct hca_process *hca_process_find(u32 number);
/* For a process none of whose threads can run any more. */
void hca_process_forget(u32 number);
