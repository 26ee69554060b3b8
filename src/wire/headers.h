/* The link and transport headers of a packet. The GRH and all sizes are in wire/ib.h. */
#pragma once

#include "wire/ib.h"

#define IB_VL_MANAGEMENT 15
#define IB_MTU_MAX_BYTES 4096

/* The LRH's Link Next Header. */
enum {
	IB_LNH_BTH = 2,
	IB_LNH_GRH = 3,
	IB_LNH_MASK = 3,
};

struct ib_lrh {
	u8 vl_version; /* 4 bits each */
	u8 sl_next;    /* 4 bits, 2 reserved, and the LNH */
	__be16 dlid;
	__be16 words; /* of 4 bytes, from here to the end of the ICRC */
	__be16 slid;
};
_Static_assert(sizeof(struct ib_lrh) == IB_LRH_BYTES, "LRH");

/* An opcode is a service and an operation. */
#define IB_SERVICE_MASK 0xe0

enum ib_service {
	IB_SERVICE_RC = 0x00,
	IB_SERVICE_UC = 0x20,
	IB_SERVICE_UD = 0x60,
	IB_SERVICE_XRC = 0xa0,
	IB_SERVICE_DC = 0xc0, /* our own value, which no packet has */
};

enum ib_operation {
	IB_SEND_FIRST,
	IB_SEND_MIDDLE,
	IB_SEND_LAST,
	IB_SEND_LAST_IMMEDIATE,
	IB_SEND_ONLY,
	IB_SEND_ONLY_IMMEDIATE,
	IB_WRITE_FIRST,
	IB_WRITE_MIDDLE,
	IB_WRITE_LAST,
	IB_WRITE_LAST_IMMEDIATE,
	IB_WRITE_ONLY,
	IB_WRITE_ONLY_IMMEDIATE,
	IB_READ_REQUEST,
	IB_READ_RESPONSE_FIRST,
	IB_READ_RESPONSE_MIDDLE,
	IB_READ_RESPONSE_LAST,
	IB_READ_RESPONSE_ONLY,
	IB_ACKNOWLEDGE,
	IB_ATOMIC_ACKNOWLEDGE,
	IB_COMPARE_SWAP,
	IB_FETCH_ADD,
	IB_SEND_LAST_INVALIDATE = 0x16,
	IB_SEND_ONLY_INVALIDATE,
};

#define IB_BTH_SOLICITED BIT(7)
#define IB_BTH_MIGRATED BIT(6)
#define IB_BTH_PAD_SHIFT 4
#define IB_BTH_VERSION_MASK 0xf
#define IB_BTH_ACK_REQUEST BIT(31)

struct ib_bth {
	u8 opcode;
	u8 flags; /* solicited, migrated, 2 bits of pad count, 4 of version */
	__be16 pkey;
	__be32 dest_qpn; /* under 8 bits that switches may change */
	__be32 ack_psn;	 /* the request for an ACK, 7 reserved bits, and the PSN */
};
_Static_assert(sizeof(struct ib_bth) == IB_BTH_BYTES, "BTH");

/* The AETH has one of these above a 24-bit MSN. */
enum ib_syndrome {
	IB_ACK_WITHOUT_CREDITS = 0x1f,
	IB_RNR_NAK = 0x20, /* with the timer's code */
	IB_NAK_SEQUENCE = 0x60,
	IB_NAK_INVALID_REQUEST,
	IB_NAK_REMOTE_ACCESS,
	IB_NAK_REMOTE_OPERATION,
};

#define IB_RNR_TIMER_MASK 0x1f

enum {
	IB_XRCETH_BYTES = 4,
	IB_VCRC_BYTES = 2,
	/* Room for a tagged Ethernet header, and for IPv6 and UDP: more than an LRH and a GRH. */
	IB_PACKET_MAX_BYTES = 20 + 48 + IB_BTH_BYTES + IB_XRCETH_BYTES + IB_RETH_BYTES +
			      IB_IMMDT_BYTES + IB_MTU_MAX_BYTES + IB_ICRC_BYTES + IB_VCRC_BYTES,
};
