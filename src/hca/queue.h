/* What the files of CQs, QPs and SRQs share. Decoders have no use for it. */
#pragma once

#include "hca/qp.h"
#include "hca/ring.h"

/* A receive is made of segments of 16 bytes, one for each scatter element. */
#define SEGMENT_SHIFT 4

/* The geometry of a receive queue, as the driver gives it. */
struct rq_layout {
	u64 address, doorbell;
	u32 entries, stride_shift;
	bool owns_pages; /* nothing else is in the pages that it is in */
};

/* Checks the layout and fills in @rq. Moves the ring to the arena if it can, setting *@ring. */
int queue_set_up_rq(struct hca_cmd *cmd, struct rq *rq, const struct rq_layout *layout,
		    struct ring **ring);

/* Counts the buffer and the doorbell record of the queue that the command has created as locked.
 * Those of a DevX queue are counted with their umems. */
int queue_lock_pages(struct hca_cmd *cmd, u64 address, u64 size, u64 doorbell);

/* Has the caller take in the queue that the command has created, and map @ring unless NULL. */
void queue_announce(struct hca_cmd *cmd, enum effect_kind kind, u32 number, struct ring *ring);

/*
 * Destroys a queue, unless it is in use, and says how many of its events were read. The caller
 * waits out copies to the memory of @owner, unless that is 0.
 */
int queue_remove(struct hca_cmd *cmd, struct hca_object *queue, u32 owner, u32 *events_read);

/* Notes the state that the driver believes the QP to be in, for all who have it open. */
void hca_qp_cache_state(struct hca_qp *hqp, enum ibv_qp_state state);
/* Makes a peer that is about to complete for the QP look again at whether it should. */
void hca_qp_cancel_completions(const struct hca_qp *hqp);
/* Detaches the QP from all its multicast groups. */
void hca_qp_leave_groups(struct hca_qp *hqp);
