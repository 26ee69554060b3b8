/* WQEs and completions, decoded from the ConnectX's formats or yet to be encoded in them. */
#pragma once

#include "mem/key_check.h"
#include "objects/qp.h"
#include "wire/atomic.h"

/* The firmware's log_max_msg is 30. */
#define WQE_MAX_MESSAGE BIT(30)
/* The most payload that a CQE of 128 bytes carries. */
#define CQE_MAX_PAYLOAD 64

/* What fits in the largest send request, of 63 data segments (DS) of 16 bytes. */
#define WQE_MAX_SGES 62
#define WQE_MAX_BYTES 1024
#define RECEIVE_MAX_BYTES 512

enum wqe_opcode {
	WQE_SEND = OPERATION_SEND,
	WQE_WRITE = OPERATION_WRITE,
	WQE_READ = OPERATION_READ,
	WQE_COMPARE_SWAP = OPERATION_COMPARE_SWAP,
	WQE_FETCH_ADD = OPERATION_FETCH_ADD,
	/* The rest put nothing on the wire. */
	WQE_NOP,
	WQE_DUMP, /* reads its buffer, and throws the bytes away */
	WQE_BIND,
	WQE_INVALIDATE,
	WQE_TAG_ADD,
	WQE_TAG_DELETE,
	WQE_TAG_SYNC,
	WQE_UNKNOWN,
};

/* What a UMR changes, besides the access flags and the translations. */
enum umr_change {
	UMR_LENGTH = BIT(0),
	UMR_IOVA = BIT(1),
	UMR_TAG = BIT(2),
	UMR_QPN = BIT(3),
	UMR_FREE = BIT(4),
	UMR_ENTITY_SIZE = BIT(5),
	UMR_OTHER = BIT(6),
};

/* Binding or invalidating @key. The first translation, or the address of them all, is in sges[0].
 */
struct umr {
	u32 key, qpn, access;
	u64 iova;
	u8 new_tag;
	bool must_be_free, must_be_valid, must_match_qp;

	/* Only an indirect key has a use for the rest. */
	u8 changes; /* enum umr_change */
	u8 log_entity_size;
	u32 access_changes;
	u32 octwords;
	u64 first_octword;
	u64 length;
	const void *inline_list; /* in the WQE's @raw; or NULL */
};

struct wqe {
	/* These four are good even for a request that is malformed. */
	u16 index; /* of its first WQEBB */
	u8 wqebbs;
	u8 device_opcode;
	u8 opcode;

	bool signaled, solicited, fenced;
	bool has_immediate, has_invalidate;
	__be32 immediate; /* or the key to invalidate */

	u64 remote_address;
	u32 rkey;
	u32 srqn; /* XRC */
	u64 swap_add, compare;

	/* UD and DC name their destination in each request. */
	struct path av;
	u32 dest_qpn, qkey;
	u64 dc_key;

	union {
		struct atomic_masks masks;
		struct umr umr;
		/* The buffer is in sges[0]. */
		struct {
			u64 tag, mask;
			u16 index, handled;
			bool has_handled;
		} list;
	};

	u64 length;
	u64 inline_sges; /* a bit for each that points into @raw, and needs no key */
	u32 num_sges;
	struct sge sges[WQE_MAX_SGES];
	/* The request as it was read, once, from the program's queue. */
	u8 raw[WQE_MAX_BYTES] __attribute__((aligned(16)));
};

static inline bool wqe_is_atomic(const struct wqe *wqe)
{
	return operation_is_atomic(wqe->opcode);
}

/* Whether its data comes back from the responder. */
static inline bool wqe_is_rd_atomic(const struct wqe *wqe)
{
	return operation_is_rd_atomic(wqe->opcode);
}

static inline bool wqe_is_local(const struct wqe *wqe)
{
	return wqe->opcode >= WQE_NOP;
}

/* "RDMA write with immediate", and so on. */
const char *wqe_name(const struct wqe *wqe);

struct receive {
	u16 index; /* what its completion names it by */
	u16 next;  /* the slot that follows it, in an SRQ */
	u32 num_sges;
	struct sge sges[RECEIVE_MAX_BYTES / sizeof(struct sge)];
};

enum completion_kind {
	COMPLETION_SEND_QUEUE,
	COMPLETION_RECEIVE,
	COMPLETION_RECEIVE_IMMEDIATE,
	COMPLETION_RECEIVE_INVALIDATE,
	COMPLETION_WRITE_IMMEDIATE,
	COMPLETION_NO_PACKET, /* of tag matching */
};

enum tag_event {
	TAG_EVENT_NONE,
	TAG_ADDED,
	TAG_DELETED,
	TAG_SYNCED,
	TAG_ABSENT, /* the message has none */
	TAG_UNEXPECTED,
	TAG_MATCHED_WITH_DATA,
	TAG_MATCHED,		/* a rendezvous has begun... */
	TAG_DATA_ARRIVED,	/* ...and ended */
	TAG_MATCHED_UNFINISHED, /* a rendezvous that the program must finish itself */
};

struct completion {
	u8 kind;
	u8 status;	  /* enum ibv_wc_status */
	u8 device_opcode; /* of a send request */
	bool solicited;
	u16 index;
	u16 slid;
	u32 qpn, user_index;
	u32 length;
	__be32 immediate; /* or the invalidated key, or the P_Key's index */
	u32 source_qpn;
	u8 sl, path_bits;
	bool has_grh;

	/* What the entry carries in place of the sender's address: a payload, or a tag header. */
	u8 data_size;
	bool data_is_payload;
	const void *data;

	u8 tag_event;
	bool tag_found;
	u16 tag_index, tag_phase;
};

static inline void completion_carry(struct completion *completion, const void *payload, u8 size)
{
	completion->data = payload;
	completion->data_size = size;
	completion->data_is_payload = true;
}
