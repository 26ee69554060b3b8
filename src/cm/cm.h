/*
 * An adapter's connection manager: the protocol of REQ, REP, RTU, REJ, MRA, DREQ, DREP and SIDR.
 *
 * It is an engine, with no I/O and no clock. MADs and expired waits go in; MADs to send, times to
 * wait and events come out through struct cm_ops. Where the specification leaves a choice, it does
 * what Linux does. Alternate paths are not supported, as rdma_cm has no way to load one.
 */
#pragma once

#include "wire/cm.h"

#include <infiniband/sa.h>
#include <rdma/rdma_user_cm.h>

/*
 * A message that needs an answer is sent again this often, 4.096 s apart. The active end of a
 * connection adds twice the path's packet lifetime.
 */
#define CM_MAX_RETRIES 15
#define CM_RESPONSE_TIMEOUT 20
/* What an MRA asks for, 65.5 s, and the delay that a ConnectX admits to before it acknowledges. */
#define CM_SERVICE_TIMEOUT 24
#define CM_ACK_DELAY 16

enum cm_state {
	CM_IDLE,
	CM_REQ_SENT,
	CM_REQ_RCVD,
	CM_REP_SENT,
	CM_REP_RCVD,
	CM_ESTABLISHED,
	CM_DREQ_SENT,
	CM_DREQ_RCVD,
	CM_TIMEWAIT,
	CM_SIDR_REQ_SENT,
	CM_SIDR_REQ_RCVD,
};

/* Where a MAD goes, or came from. */
struct cm_peer {
	u32 port; /* ours */
	u16 lid;
	u16 pkey_index;
	u8 sl;
	u8 path_bits;
	/* On Ethernet these stand for the LID. */
	bool has_grh;
	u8 gid_index; /* ours */
	u8 traffic_class;
	u32 flow_label;
	struct ib_gid gid;
};

/* What one end says of itself. In an event, resources and depth are swapped to suit the reader. */
struct cm_offer {
	struct rdma_ucm_conn_param param;
	struct rdma_ucm_ece ece;
};

struct cm_event {
	enum cm_event_type {
		CM_EVENT_REPLY,
		CM_EVENT_ESTABLISHED,
		CM_EVENT_REJECTED,     /* @status: enum cm_rej_reason */
		CM_EVENT_NO_ANSWER,    /* to a REQ, a REP or a SIDR_REQ */
		CM_EVENT_DISCONNECTED, /* @status: -ETIMEDOUT if the DREQ had no answer */
		CM_EVENT_TIMEWAIT_EXIT,
		CM_EVENT_SIDR_REPLY, /* @status: enum cm_sidr_status */
	} type;
	int status;
	struct cm_offer offer;
};

/* One end of a connection, or of a SIDR exchange. Its owner reads it; only the engine writes. */
struct cm_conn {
	struct cm *cm;
	void *owner; /* the owner's to set */
	enum cm_state state;
	enum ibv_qp_type qp_type;
	struct cm_peer peer;
	struct ibv_path_record path; /* from this end. Of a SIDR_REQ_RCVD, only P_Key and service */
	u64 tid;
	u64 remote_guid;
	u32 local_id, remote_id;
	u32 local_qpn, remote_qpn;
	u32 rq_psn, sq_psn;
	u8 responder_resources, initiator_depth;
	u8 retry_count, rnr_retry_count;
	u8 ack_timeout;	 /* the QP's, which is also the length of the timewait */
	bool peer_known; /* it is in the tables that find it by the peer's numbers */

	/* The message that waits for an answer. */
	struct umad_packet pending;
	u64 response_ms, wait_ms;
	u8 max_retries, retries;
	bool acknowledged; /* by an MRA */
};

#define CM_DROP_REQUEST (-1)

/* None of these may call back into the engine. */
struct cm_ops {
	void (*send)(struct cm *cm, const struct cm_peer *to, const struct umad_packet *mad);
	/* Call cm_expire() in @ms, in place of any earlier wish. 0 means never. */
	void (*wait)(struct cm_conn *conn, u64 ms);
	/*
	 * A new REQ or SIDR_REQ. Returns 0 to become the owner of @conn; or else a reason to reject
	 * it, or CM_DROP_REQUEST to let the peer try again.
	 */
	int (*request)(struct cm_conn *conn, const struct cm_offer *offer);
	void (*event)(struct cm_conn *conn, const struct cm_event *event);
};

struct cm {
	const struct cm_ops *ops;
	u64 guid;
	u32 last_id;
	void *by_local_id, *by_remote_id, *by_remote_qpn; /* trees of <search.h> */
};

void cm_init(struct cm *cm, const struct cm_ops *ops, u64 guid, u64 seed);
void cm_receive(struct cm *cm, const struct cm_peer *from, const struct umad_packet *mad);
void cm_expire(struct cm_conn *conn);
struct cm_conn *cm_find(const struct cm *cm, u32 local_id);

/* Returns NULL if memory has run out. */
struct cm_conn *cm_create(struct cm *cm, enum ibv_qp_type qp_type, void *owner);
/* Tells the peer once, by a REJ, a DREQ or a DREP, and frees @conn. */
void cm_destroy(struct cm_conn *conn);

/*
 * These return -EINVAL in the wrong state, or if the private data does not fit. For a UD QP, the
 * first three send SIDR messages.
 */
int cm_connect(struct cm_conn *conn, const struct cm_peer *peer, const struct ibv_path_record *path,
	       const struct cm_offer *offer);
int cm_accept(struct cm_conn *conn, const struct cm_offer *offer);
int cm_reject(struct cm_conn *conn, enum cm_rej_reason reason, const void *data, size_t size);
/* Answers a REP with an RTU. */
int cm_confirm(struct cm_conn *conn);
/* Data has outrun the RTU. Returns -EISCONN if it has not. */
int cm_notify_established(struct cm_conn *conn);
/* Sends a DREQ, or answers one. */
int cm_disconnect(struct cm_conn *conn);
