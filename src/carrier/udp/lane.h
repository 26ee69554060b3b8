/*
 * Lanes: how one machine's programs share an interface's UDP port 4791.
 *
 * A process that makes a QP gets a lane on that adapter: one socket of the port's SO_REUSEPORT
 * group, and another to send by. Its QPs' numbers name the lane, and the kernel steers packets by
 * them. So a program reads its own packets and, but for GRO's rare mixtures, nobody else's.
 *
 * The daemon has the same sockets, and reads a lane whenever its owner does not (netdev/serve.c).
 * Lane 0 is its own, for QP1 and multicasts.
 */
#pragma once

#include "net/fabric.h"
#include "shm/process.h"
#include "transport/request.h"

#define LANES 256
#define LANE_OF_DAEMON 0
/* A QP's lane is its number's low byte, mixed with the high one so that its table stays sparse. */
#define LANE_QPN_SHIFT 16

struct lane {
	/* The daemon's. */
	u32 owner;
	u32 node;
	u16 index;
	u16 source_port;
	bool daemon_is_away; /* it has left the socket to the owner, and looks each millisecond */

	bool has_traffic;   /* so it is worth the owner's polling */
	bool look_again;    /* for whoever holds @reader: a packet may have come since it looked */
	bool has_missed;    /* a QP has a missed response */
	bool wants_helper;  /* the daemon has woken it to read */
	bool is_jammed;	    /* the last send found no room in the socket */
	struct lock reader; /* a claim. It only keeps packets in their order */
	u32 polls;	    /* by the owner's threads that poll CQs */
	u32 polled_datagrams;
	u32 waiting;	 /* its send queues that have packets to be answered */
	u64 paced_until; /* when its unreliable packets will have been read, at their pace */

	/* The latest that the kernel or an ICMP message has said of a packet that was sent. */
	struct lane_refusal {
		struct ib_gid to;
		u64 time;
		int err;
	} refusal;

	/*
	 * An ACK that waits to leave with the program's reply. The owner writes it while @state is
	 * even, and whoever makes that even again sends it.
	 */
	struct held_ack {
		u32 state;
		struct net_header net;
		struct headers hdr;
	} held;
} __cacheline;

/* The kinds of arriving packets that are worth a failure record. Each gets one now and then. */
enum arrival {
	ARRIVAL_MALFORMED,
	ARRIVAL_BAD_ICRC,
	ARRIVAL_MISADDRESSED,
	ARRIVAL_BAD_MAD,
	ARRIVAL_REFUSED,
	ARRIVAL_UNEXPECTED,
	ARRIVAL_LOST,
	ARRIVAL_KINDS
};

/* An adapter's. */
struct lanes {
	u32 buffer_bytes; /* of each socket, as the kernel counts them */
	u8 salt;
	bool cannot_segment;
	u64 quiet_since[ARRIVAL_KINDS];
	struct lane lane[LANES];
};

static inline struct lanes *lanes_of(u32 node)
{
	return arena_at(node_at(node)->lanes, sizeof(struct lanes));
}

static inline struct lane *lane_of_qpn(u32 node, u32 qpn)
{
	struct lanes *lanes = lanes_of(node);

	return &lanes->lane[(qpn ^ qpn >> LANE_QPN_SHIFT ^ lanes->salt) % LANES];
}

static inline struct port *lane_port(const struct lane *lane)
{
	return node_port(node_at(lane->node), 1);
}

/* What names its sockets to the daemon. */
static inline u32 lane_number(const struct lane *lane)
{
	return lane->node * LANES + lane->index;
}

/* One of a lane's sockets, for the length of a few calls. */
struct lane_socket {
	int fd; /* or -errno */
	struct guarded_fd *guard;
};

/* @kind is FETCH_RECEIVER or FETCH_SENDER. */
struct lane_socket lane_socket_get(const struct lane *lane, enum fetch_kind kind);
void lane_socket_put(struct lane_socket socket);

/* Has the kernel tell the TTL and the TOS of packets, which only UD needs, and costs time. */
void lane_ask_for_ip_headers(const struct lane *lane);

void lane_hold_ack(struct lane *lane, const struct net_header *net, const struct headers *hdr);
/* Returns whether there was one, which the caller must send. */
bool lane_take_ack(struct lane *lane, struct held_ack *ack);

/* Whether packets for @to have been refused since @since; and if so, why. */
bool lane_was_refused(struct lane *lane, const struct ib_gid *to, u64 since, struct cause *why);
/* Reads the sending socket's queue of errors. Returns whether it had any. */
bool lane_read_errors(struct lane *lane, int fd);
void lane_note_refusal(struct lane *lane, const struct ib_gid *to, int err);

/* A QP's missed ACK or NAK, in one word that is not 0. */
static inline u64 missed_ack_of(u32 psn, u8 syndrome)
{
	return 1ULL << 32 | psn << 8 | syndrome;
}

static inline u32 missed_ack_psn(u64 missed)
{
	return missed >> 8 & IB_PSN_MASK;
}

static inline u8 missed_ack_syndrome(u64 missed)
{
	return missed;
}
