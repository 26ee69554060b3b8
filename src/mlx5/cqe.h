/* Completions, as a ConnectX writes them. */
#pragma once

#include "mlx5/wqe.h"
#include "objects/cq.h"

/* A whole 128-byte entry. The completion proper is its second half. */
struct cqe {
	u8 bytes[128] __attribute__((aligned(16)));
	size_t size; /* how much of its end is to be written */
};

static inline const void *cqe_start(const struct cqe *cqe)
{
	return cqe->bytes + sizeof(cqe->bytes) - cqe->size;
}

/* The longest payload that an entry of this CQ can carry. */
static inline u32 cqe_payload_room(const struct cq *cq)
{
	return cq_entry_bytes(&cq->ring.buffer) / 2;
}

void cqe_encode(struct cqe *cqe, const struct cq *cq, const struct completion *completion);

/* The status as ibv_wc_status_str() spells it. */
const char *completion_status_name(enum ibv_wc_status status);
