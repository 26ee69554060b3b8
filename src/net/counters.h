/*
 * Port counters. Any process adds to them. All are 64 bits wide here: whoever reports one
 * stops it at the width that it has there.
 */
#pragma once

#include "net/fabric.h"

enum counter {
	/* The PMA's. Data is in bytes here. */
	COUNTER_XMIT_BYTES,
	COUNTER_XMIT_PACKETS,
	COUNTER_RCV_BYTES,
	COUNTER_RCV_PACKETS,
	COUNTER_MULTICAST_XMIT_PACKETS, /* also counted in XMIT_PACKETS */
	COUNTER_MULTICAST_RCV_PACKETS,
	COUNTER_SYMBOL_ERRORS,
	COUNTER_LINK_ERROR_RECOVERY,
	COUNTER_LINK_DOWNED,
	COUNTER_RCV_ERRORS,
	COUNTER_RCV_REMOTE_PHYSICAL_ERRORS,
	COUNTER_RCV_SWITCH_RELAY_ERRORS,
	COUNTER_XMIT_DISCARDS,
	COUNTER_XMIT_CONSTRAINT_ERRORS,
	COUNTER_RCV_CONSTRAINT_ERRORS,
	COUNTER_LOCAL_LINK_INTEGRITY_ERRORS,
	COUNTER_EXCESSIVE_BUFFER_OVERRUNS,
	COUNTER_VL15_DROPPED,
	COUNTER_XMIT_WAIT,
	/* PortInfo's. */
	COUNTER_PKEY_VIOLATIONS,
	COUNTER_QKEY_VIOLATIONS,
	/* mlx5's hw_counters, on an adapter. */
	COUNTER_RX_WRITE_REQUESTS,
	COUNTER_RX_READ_REQUESTS,
	COUNTER_RX_ATOMIC_REQUESTS,
	COUNTER_RX_DCT_CONNECT,
	COUNTER_OUT_OF_BUFFER,
	COUNTER_OUT_OF_SEQUENCE,
	COUNTER_DUPLICATE_REQUEST,
	COUNTER_RNR_NAK_RETRY_ERR,
	COUNTER_PACKET_SEQ_ERR,
	COUNTER_LOCAL_ACK_TIMEOUT_ERR,
	COUNTER_REQ_CQE_ERROR,
	COUNTER_REQ_CQE_FLUSH_ERROR,
	COUNTER_REQ_REMOTE_ACCESS_ERRORS,
	COUNTER_REQ_REMOTE_INVALID_REQUEST,
	COUNTER_REQ_TRANSPORT_RETRIES_EXCEEDED,
	COUNTER_REQ_RNR_RETRIES_EXCEEDED,
	COUNTER_RESP_CQE_ERROR,
	COUNTER_RESP_CQE_FLUSH_ERROR,
	COUNTER_RESP_LOCAL_LENGTH_ERROR,
	COUNTER_RESP_REMOTE_ACCESS_ERRORS,
	COUNTER_COUNT
};

extern const struct counter_type {
	const char *name; /* as in sysfs */
	u8 bits;	  /* on hardware */
	bool is_error; /* flushes are none: programs cause them on purpose when they disconnect */
} counter_types[COUNTER_COUNT];

struct port_counters {
	u64 value[COUNTER_COUNT];
};

/* Hardware counts data in words of four bytes. */
static inline u64 counter_unit(enum counter counter)
{
	return counter == COUNTER_XMIT_BYTES || counter == COUNTER_RCV_BYTES ? 4 : 1;
}

static inline u64 *counter_at(const struct port *port, enum counter counter)
{
	struct port_counters *all = (void *)(arena_base + arena_offset(fabric()->counters));

	return &all[port_id(port)].value[counter];
}

static inline void counter_add(const struct port *port, enum counter counter, u64 n)
{
	add_relaxed(counter_at(port, counter), n);
}

/* Verbs traffic shows only after pending_counters_fold_all() (objects/pending_counters.h). */
static inline u64 counter_read(const struct port *port, enum counter counter)
{
	return load_relaxed(counter_at(port, counter));
}

/* Sets a counter, as a PMA's Set does, without losing what is added meanwhile. */
static inline void counter_set(const struct port *port, enum counter counter, u64 value)
{
	counter_add(port, counter, value - counter_read(port, counter));
}

/* Counts packets that leave @out and so enter the port at the far end of its cable. */
static inline void counters_cross(const struct port *out, u64 packets, u64 bytes)
{
	const struct port *in = port_at(out->peer);

	counter_add(out, COUNTER_XMIT_PACKETS, packets);
	counter_add(out, COUNTER_XMIT_BYTES, bytes);
	counter_add(in, COUNTER_RCV_PACKETS, packets);
	counter_add(in, COUNTER_RCV_BYTES, bytes);
}
