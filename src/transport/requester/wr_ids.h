/*
 * The wr_id of each request in a send queue, for explanations.
 *
 * The adapter never sees one: libmlx5 keeps them to itself. The posting hooks do, and leave a
 * hint. It is written down only if a request fails, or is still there when the hook returns.
 */
#pragma once

#include "objects/qp.h"

struct wr_ids {
	/* The hint: the requests from block @first on are @list; or else the last is *@last_id. */
	const struct ibv_send_wr *list;
	const u64 *last_id;
	u16 first;

	struct wr_id {
		u64 id;
		u32 index; /* of the request, plus one */
	} * table;	   /* one for each block, once needed */
};

/* Writes the hint down, and drops it. */
void wr_ids_keep(struct wr_ids *ids, const struct qp *qp);
bool wr_ids_find(struct wr_ids *ids, const struct qp *qp, u16 index, u64 *id);
void wr_ids_free(struct wr_ids *ids);
