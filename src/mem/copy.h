/* Moving a payload between two lists of spans, whichever processes they are in. */
#pragma once

#include "transport/request.h"

enum copy_end {
	COPY_SOURCE,
	COPY_TARGET
};

struct copy_result {
	int err;	   /* 0, or an error of mem/access.h */
	enum copy_end end; /* which list it concerns */
	u64 address;
};

/*
 * Copies from byte *@moved to the end of @from, and advances *@moved. @to is at least as long.
 * The last eight bytes land last, since programs poll on them.
 */
struct copy_result copy_spans(struct thread_slot *thread, const struct spans *to,
			      const struct spans *from, u64 *moved);

/* Gives the last eight bytes an entry of their own, and returns the new count. */
int copy_split_last_bytes(struct iovec *iov, int count);

/*
 * The verdict on a copy that failed, between the request's own memory, which is at @local, and the
 * responder's. A fault there is answered with a NAK of @remote_status.
 */
struct verdict copy_verdict(struct request *req, struct copy_result result, enum copy_end local,
			    enum ibv_wc_status remote_status);
