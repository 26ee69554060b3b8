/* Shared receive queues: basic, XRC and tag-matching. */
#pragma once

#include "hca/cq.h"
#include "hca/pd.h"
#include "objects/rq.h"

struct hca_srq {
	struct hca_object object;
	struct srq *srq;
	struct ring *ring;
	struct hca_pd *pd;
	struct hca_cq *cq;
	struct hca_xrcd *xrcd;
	u32 max_sge;
	bool is_xrq; /* to the firmware. Any other but one of XRC is an RMP */
};

struct hca_srq_attr {
	struct hca_event_target events;
	enum ibv_srq_type type;
	struct hca_pd *pd;
	struct hca_cq *cq;
	struct hca_xrcd *xrcd;
	u64 address, doorbell;
	u32 max_wr, max_sge, max_tags;
	u32 user_index;
	bool is_xrq;	/* even though it matches no tags */
	bool is_cyclic; /* its entries are taken in order, whatever their links say */
};

int hca_create_srq(struct hca_cmd *cmd, const struct hca_srq_attr *attr, struct hca_srq **created);
int hca_modify_srq(struct hca_cmd *cmd, struct hca_srq *hsrq, const struct ibv_srq_attr *attr,
		   u32 mask);
struct ibv_srq_attr hca_query_srq(const struct hca_srq *hsrq);
/* Says how many of its events the program has read. */
int hca_destroy_srq(struct hca_cmd *cmd, struct hca_srq *hsrq, u32 *events_read);

/* By its adapter and number; or NULL. */
struct hca_srq *hca_srq_find(u32 node, u32 number);
