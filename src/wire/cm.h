/* Communication management MADs, and the header with which rdma_cm carries IP addresses in them. */
#pragma once

#include "wire/ib.h"

#include <infiniband/umad_cm.h>

#define CM_CLASS_VERSION 2
/* A QP's retry counts have three bits. */
#define CM_MAX_RETRY_COUNT 7

_Static_assert(sizeof(struct umad_packet) == IB_MAD_BYTES, "MAD");

/* @byte counts from the end of the MAD header, and bit 0 is a byte's most significant. */
#define CM_FIELD(byte, bit, width) (((byte)*8 + (bit)) << 8 | (width))

enum cm_field {
	/*
	 * Every message starts with the first. All but REQ and the SIDR pair go on with the second.
	 */
	CM_LOCAL_ID = CM_FIELD(0, 0, 32),
	CM_REMOTE_ID = CM_FIELD(4, 0, 32),

	CM_REQ_VENDOR_ID = CM_FIELD(5, 0, 24),
	CM_REQ_SERVICE_ID = CM_FIELD(8, 0, 64),
	CM_REQ_CA_GUID = CM_FIELD(16, 0, 64),
	CM_REQ_QPN = CM_FIELD(32, 0, 24),
	CM_REQ_RESPONDER_RESOURCES = CM_FIELD(35, 0, 8),
	CM_REQ_INITIATOR_DEPTH = CM_FIELD(39, 0, 8),
	CM_REQ_REMOTE_RESPONSE_TIMEOUT = CM_FIELD(43, 0, 5),
	CM_REQ_TRANSPORT = CM_FIELD(43, 5, 2),
	CM_REQ_FLOW_CONTROL = CM_FIELD(43, 7, 1),
	CM_REQ_STARTING_PSN = CM_FIELD(44, 0, 24),
	CM_REQ_LOCAL_RESPONSE_TIMEOUT = CM_FIELD(47, 0, 5),
	CM_REQ_RETRY_COUNT = CM_FIELD(47, 5, 3),
	CM_REQ_PKEY = CM_FIELD(48, 0, 16),
	CM_REQ_MTU = CM_FIELD(50, 0, 4),
	CM_REQ_RNR_RETRY_COUNT = CM_FIELD(50, 5, 3),
	CM_REQ_MAX_RETRIES = CM_FIELD(51, 0, 4),
	CM_REQ_SRQ = CM_FIELD(51, 4, 1),
	CM_REQ_EXTENDED_TRANSPORT = CM_FIELD(51, 5, 3),
	CM_REQ_LOCAL_LID = CM_FIELD(52, 0, 16),
	CM_REQ_REMOTE_LID = CM_FIELD(54, 0, 16),
	CM_REQ_LOCAL_PREFIX = CM_FIELD(56, 0, 64),
	CM_REQ_LOCAL_GUID = CM_FIELD(64, 0, 64),
	CM_REQ_REMOTE_PREFIX = CM_FIELD(72, 0, 64),
	CM_REQ_REMOTE_GUID = CM_FIELD(80, 0, 64),
	CM_REQ_FLOW_LABEL = CM_FIELD(88, 0, 20),
	CM_REQ_RATE = CM_FIELD(91, 2, 6),
	CM_REQ_TRAFFIC_CLASS = CM_FIELD(92, 0, 8),
	CM_REQ_HOP_LIMIT = CM_FIELD(93, 0, 8),
	CM_REQ_SL = CM_FIELD(94, 0, 4),
	CM_REQ_SUBNET_LOCAL = CM_FIELD(94, 4, 1),
	CM_REQ_ACK_TIMEOUT = CM_FIELD(95, 0, 5),

	CM_MRA_SUBJECT = CM_FIELD(8, 0, 2),
	CM_MRA_SERVICE_TIMEOUT = CM_FIELD(9, 0, 5),

	CM_REJ_SUBJECT = CM_FIELD(8, 0, 2),
	CM_REJ_INFO_LENGTH = CM_FIELD(9, 0, 7),
	CM_REJ_REASON = CM_FIELD(10, 0, 16),
	CM_REJ_CA_GUID = CM_FIELD(12, 0, 64), /* the additional information of CM_REJ_TIMEOUT */

	CM_REP_QPN = CM_FIELD(12, 0, 24),
	CM_REP_VENDOR_ID_HIGH = CM_FIELD(15, 0, 8),
	CM_REP_XRC_QPN = CM_FIELD(16, 0, 24), /* in place of the EE context number */
	CM_REP_VENDOR_ID_MIDDLE = CM_FIELD(19, 0, 8),
	CM_REP_STARTING_PSN = CM_FIELD(20, 0, 24),
	CM_REP_VENDOR_ID_LOW = CM_FIELD(23, 0, 8),
	CM_REP_RESPONDER_RESOURCES = CM_FIELD(24, 0, 8),
	CM_REP_INITIATOR_DEPTH = CM_FIELD(25, 0, 8),
	CM_REP_TARGET_ACK_DELAY = CM_FIELD(26, 0, 5),
	CM_REP_FLOW_CONTROL = CM_FIELD(26, 7, 1),
	CM_REP_RNR_RETRY_COUNT = CM_FIELD(27, 0, 3),
	CM_REP_SRQ = CM_FIELD(27, 3, 1),
	CM_REP_CA_GUID = CM_FIELD(28, 0, 64),

	CM_DREQ_REMOTE_QPN = CM_FIELD(8, 0, 24),

	CM_SIDR_REQ_PKEY = CM_FIELD(4, 0, 16),
	CM_SIDR_REQ_SERVICE_ID = CM_FIELD(8, 0, 64),

	CM_SIDR_REP_STATUS = CM_FIELD(4, 0, 8),
	CM_SIDR_REP_VENDOR_ID_HIGH = CM_FIELD(6, 0, 16),
	CM_SIDR_REP_QPN = CM_FIELD(8, 0, 24),
	CM_SIDR_REP_VENDOR_ID_LOW = CM_FIELD(11, 0, 8),
	CM_SIDR_REP_SERVICE_ID = CM_FIELD(12, 0, 64),
	CM_SIDR_REP_QKEY = CM_FIELD(20, 0, 32),
};

/* Private data takes this many bytes at the end of a message. */
enum {
	CM_REQ_PRIVATE_BYTES = 92,
	CM_REJ_PRIVATE_BYTES = 148,
	CM_REP_PRIVATE_BYTES = 196,
	CM_SIDR_REQ_PRIVATE_BYTES = 216,
	CM_SIDR_REP_PRIVATE_BYTES = 136,
};

enum cm_transport {
	CM_TRANSPORT_RC = 0,
	CM_TRANSPORT_UC = 1,
	CM_TRANSPORT_EXTENDED = 3,
	CM_EXTENDED_TRANSPORT_XRC = 1,
};

/* Which message an MRA or a REJ answers. */
enum cm_subject {
	CM_SUBJECT_REQ,
	CM_SUBJECT_REP,
	CM_SUBJECT_OTHER
};

enum cm_rej_reason {
	CM_REJ_TIMEOUT = 4,
	CM_REJ_INVALID_SERVICE_ID = 8,
	CM_REJ_STALE_CONNECTION = 10,
	CM_REJ_INVALID_GID = 12,
	CM_REJ_CONSUMER = 28,
	CM_REJ_VENDOR_OPTION = 35,
};

enum cm_sidr_status {
	CM_SIDR_SUCCESS,
	CM_SIDR_UNSUPPORTED,
	CM_SIDR_REJECT
};

static inline u64 cm_get(const struct umad_packet *mad, enum cm_field field)
{
	unsigned int first = field >> 8, width = field & 0xff, end = first + width;
	u64 bytes = 0;

	for (unsigned int at = first / 8; at * 8 < end; at++)
		bytes = bytes << 8 | mad->data[at];
	return bytes >> (-end & 7) & UINT64_MAX >> (64 - width);
}

/* The field is zero so far. Bits of @value that do not fit are dropped. */
static inline void cm_set(struct umad_packet *mad, enum cm_field field, u64 value)
{
	unsigned int width = field & 0xff, end = (field >> 8) + width;
	u64 bytes = (value & UINT64_MAX >> (64 - width)) << (-end & 7);

	for (unsigned int at = (end - 1) / 8; bytes; at--, bytes >>= 8)
		mad->data[at] |= bytes;
}

/* It starts the private data of a REQ or a SIDR_REQ. An IPv4 address is the last 4 of its bytes. */
struct cm_ip_header {
	u8 version;
	u8 ip_version; /* in the high 4 bits */
	__be16 source_port;
	u8 source[16];
	u8 destination[16];
};
_Static_assert(sizeof(struct cm_ip_header) == 36, "IP CM header");
