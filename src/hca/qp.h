/* Queue pairs. */
#pragma once

#include "hca/srq.h"
#include "objects/qp.h"

struct hca_qp {
	struct hca_object object;
	struct qp *qp;
	struct list opened; /* all who have the same XRC target open */
	struct ring *ring;
	struct hca_pd *pd;
	struct hca_cq *send_cq, *recv_cq;
	struct hca_srq *srq;
	struct hca_xrcd *xrcd;
	void *groups; /* its multicast attachments: a tree of <search.h> */
	struct ibv_qp_cap cap;
	/* As of the last command. Linux takes a transition to start here, though an error may not.
	 */
	enum ibv_qp_state cached_state;
	bool signal_all;
	/* A DCT's. */
	bool is_armed_for_dc_key;
	u32 dc_key_violations;
};

struct hca_qp_attr {
	struct hca_event_target events;
	enum qp_type type;
	struct hca_pd *pd;
	struct hca_cq *send_cq, *recv_cq;
	struct hca_srq *srq;
	struct hca_xrcd *xrcd;
	struct ibv_qp_cap cap;
	/* The buffer is the receive queue, and then the send queue. From verbs, it is whole pages.
	 */
	u64 address, doorbell;
	u32 rq_entries, rq_stride_shift, sq_wqebbs;
	u32 uar; /* the id of its UAR page, or 0 */
	u32 user_index;
	u64 dc_key;
	bool signal_all, block_loopback, has_signature;
	/* The most payload to put in a completion, if the CQ's entries have room for it. */
	u8 scatter_to_cqe, scatter_to_send_cqe;
};

int hca_create_qp(struct hca_cmd *cmd, const struct hca_qp_attr *attr, struct hca_qp **created);
/* Another handle for the XRC target @qpn. */
int hca_open_qp(struct hca_cmd *cmd, struct hca_xrcd *xrcd, u32 qpn, struct hca_event_target events,
		struct hca_qp **opened);
/* Says how many of its events the program has read. */
int hca_destroy_qp(struct hca_cmd *cmd, struct hca_qp *hqp, u32 *events_read);

/* @mask is of enum ibv_qp_attr_mask. */
int hca_modify_qp(struct hca_cmd *cmd, struct hca_qp *hqp, const struct ibv_qp_attr *attr,
		  u32 mask);

/* What stands for the address vectors of a struct ibv_qp_attr, once they are resolved. */
struct hca_qp_paths {
	struct path av, alt_av;
};

/* The end of that, for values that have been checked. Linux does not learn of the new state. */
int hca_transition_qp(struct hca_cmd *cmd, struct hca_qp *hqp, const struct ibv_qp_attr *attr,
		      u32 mask, const struct hca_qp_paths *paths, enum ibv_qp_state from,
		      enum ibv_qp_state to);
int hca_query_qp(struct hca_cmd *cmd, struct hca_qp *hqp, struct ibv_qp_attr *attr, u32 mask);

int hca_attach_mcast(struct hca_cmd *cmd, struct hca_qp *hqp, const struct ib_gid *mgid, u16 mlid);
int hca_detach_mcast(struct hca_cmd *cmd, struct hca_qp *hqp, const struct ib_gid *mgid, u16 mlid);

/* By its adapter and number; or NULL. */
struct hca_qp *hca_qp_find(u32 node, u32 number);
