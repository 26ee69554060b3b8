/* The daemon's side of the objects that others depend on. Each starts with its struct uobject. */
#pragma once

#include "mem/mkey.h"
#include "objects/cq.h"
#include "objects/qp.h"
#include "hca/ring.h"
#include "uapi/uverbs/uverbs.h"

/* The shared record for the object just created; or NULL, with the command refused for -ENOMEM. */
void *uobject_alloc_record(struct uverbs_call *cmd, enum record_type type);

struct upd {
	struct uobject object;
	u32 number;
};

struct uxrcd {
	struct uobject object;
	struct xrc_domain *domain;
	u32 number; /* the same for all who have the domain open */
};

struct udm {
	struct uobject object;
	u32 offset, length; /* in the adapter's device memory */
};

/* Where the block is in the daemon's own memory, which is what a region over it names. */
u64 udm_address(const struct udm *dm);

/* A region or a window. */
struct umr {
	struct uobject object;
	struct mkey *mkey;
	struct upd *pd;
	struct udm *dm;
	u64 locked_bytes;
};

/* A region or a window that is not valid yet; or NULL, for -ENOMEM. */
struct umr *umr_create(struct uverbs_call *cmd, enum mkey_type type, struct upd *pd);
/* Destroys it, unless it is NULL. The caller waits out the copies that use it. */
int umr_remove(struct uverbs_call *cmd, struct umr *mr);

struct ucq {
	struct uobject object;
	struct cq *cq;
	struct ring *ring;
	struct moderation *moderation;
};

/* Drops a CQ's unread events from its channel. */
void channel_forget_cq(u32 channel, u32 cq);

struct usrq {
	struct uobject object;
	struct srq *srq;
	struct ring *ring;
	struct upd *pd;
	struct ucq *cq;
	struct uxrcd *xrcd;
	u32 max_sge;
};

struct uqp {
	struct uobject object;
	struct qp *qp;
	struct list opened; /* all who have the same XRC target open */
	struct ring *ring;
	struct upd *pd;
	struct ucq *send_cq, *recv_cq;
	struct usrq *srq;
	struct uxrcd *xrcd;
	void *groups; /* its multicast attachments: a tree of <search.h> */
	struct ib_uverbs_qp_cap cap;
	bool signal_all;
};

/* Makes a peer that is about to complete for the QP look again at whether it should. */
void uqp_cancel_completions(const struct uqp *qp);
/* Detaches the QP from all its multicast groups. */
void uqp_leave_groups(struct uqp *qp);

/* A receive is made of segments of 16 bytes, one for each scatter element. */
#define SEGMENT_SHIFT 4

/* The geometry of a receive queue, as the driver gives it. */
struct rq_layout {
	u64 address, doorbell;
	u32 entries, stride_shift;
	bool owns_pages; /* nothing else is in the pages that it is in */
};

/* Checks the layout and fills in @rq. Moves the ring to the arena if it can, setting *@ring. */
int rq_set_up(struct uverbs_call *cmd, struct rq *rq, const struct rq_layout *layout,
	      struct ring **ring);

/* Whether a doorbell record of two words is aligned, and the caller's to read. */
int check_doorbell(struct uverbs_call *cmd, u64 address);

/* Has the caller take in the queue that the command has created, and map @ring unless NULL. */
void announce_queue(struct uverbs_call *cmd, enum effect_kind kind, u32 number, struct ring *ring);

/*
 * Destroys a queue, unless it is NULL or in use, and says how many of its events were read. The
 * caller waits out copies to the memory of @owner, unless that is 0.
 */
int remove_queue(struct uverbs_call *cmd, struct uobject *queue, u32 owner, u32 *events_read);

/* By the number of the shared record; or NULL. */
struct ucq *ucq_find(u32 number);
struct usrq *usrq_find(u32 number);
struct uqp *uqp_find(u32 number);
