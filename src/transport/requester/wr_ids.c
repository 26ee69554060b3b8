#include "transport/requester/wr_ids.h"

#include "mlx5/send_queue.h"

#include <stdlib.h>

void wr_ids_keep(struct wr_ids *ids, const struct qp *qp)
{
	u16 posted = send_queue_posted(qp->sq_doorbell), next;
	const struct ibv_send_wr *wr = ids->list;

	if (!wr && !ids->last_id)
		return;
	if (!ids->table)
		ids->table = calloc(qp->sq_wqebbs, sizeof(*ids->table));

	for (u16 index = ids->first; ids->table && (u16)(posted - index - 1) < qp->sq_wqebbs;
	     index = next) {
		struct wr_id *entry = &ids->table[index & (qp->sq_wqebbs - 1)];

		next = index + send_queue_wqebbs(qp, index);
		if (wr)
			*entry = (struct wr_id){ wr->wr_id, index + 1 };
		else if (ids->last_id && next == posted)
			*entry = (struct wr_id){ *ids->last_id, index + 1 };
		else
			entry->index = 0;
		wr = wr ? wr->next : NULL;
	}
	ids->list = NULL;
	ids->last_id = NULL;
}

bool wr_ids_find(struct wr_ids *ids, const struct qp *qp, u16 index, u64 *id)
{
	const struct wr_id *entry;

	wr_ids_keep(ids, qp);
	if (!ids->table)
		return false;
	entry = &ids->table[index & (qp->sq_wqebbs - 1)];
	*id = entry->id;
	return entry->index == index + 1U;
}

void wr_ids_free(struct wr_ids *ids)
{
	free(ids->table);
	ids->table = NULL;
}
