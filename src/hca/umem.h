/* The pages that Linux would pin for regions, queues and doorbell records: a count, and its limit.
 */
#pragma once

#include "hca/cmd.h"

struct umem {
	u32 process;
	u64 bytes; /* whole pages; 0 if it holds none */
};

/* Counts the caller's pages in a range. @what, as "the region", is for the explanation. */
int umem_get(struct hca_cmd *cmd, struct umem *umem, u64 address, u64 length, const char *what);
void umem_release(struct umem *umem);

/* Doorbell records share pages, and a context counts each page once. */
struct doorbell_page;

/* Checks that a record of two words is aligned, and the caller's to read. */
int umem_get_doorbell(struct hca_cmd *cmd, u64 address, struct doorbell_page **page);
/* @page may be NULL. */
void umem_put_doorbell(struct doorbell_page *page);
