/*
 * Reports: what the data path tells the daemon, without waiting for it.
 *
 * A program posts them on a ring of its own (ipc/report_ring.h). The daemon reads all rings
 * before it answers any request, so a report is never overtaken by a later call.
 */
#pragma once

#include "base/registry.h"
#include "wire/packet.h"

#define REPORT_MAX_BYTES 512

enum report_type {
	REPORT_FAILURE,	      /* struct failure, cut short after its detail */
	REPORT_EVENT,	      /* struct event_report */
	REPORT_DATAGRAM,      /* struct datagram, for QP1 */
	REPORT_MODERATION,    /* a CQ's number: its moderation period has begun */
	REPORT_VIOLATION,     /* struct violation_report */
	REPORT_UMAD,	      /* struct umad_report */
	REPORT_FAULT,	      /* an injected fault that the daemon must carry out */
	REPORT_CQ_EVENT,      /* a CQ's number: the daemon must send its completion event */
	REPORT_RING_UNMAPPED, /* an arena_ref: the program no longer maps that queue memory */
};

/* Events of which only DevX tells. They follow enum ibv_event_type. */
enum devx_event_type {
	EVENT_COMPLETION = 0x100,
	EVENT_DC_KEY_VIOLATION,
	EVENT_DESTROYED,
};

/* An asynchronous event of a QP, CQ or SRQ, which the event's type tells apart. */
struct event_report {
	u32 type; /* enum ibv_event_type, or enum devx_event_type */
	u32 node, number;
};

/* A port dropped a packet for its P_Key or Q_Key, which may be worth a trap. */
struct violation_report {
	u32 port;
	u32 key;
	u32 source_qpn, dest_qpn;
	u16 slid, dlid;
	u8 sl;
	bool is_qkey;
};

/* A MAD between an ordinary UD QP and QP1, as it arrives at the end of its route. */
struct datagram {
	struct net_header net;
	u32 port;
	u32 source_qpn, dest_qpn;
	u32 qkey;
	u16 pkey;
	u8 mad[IB_MAD_BYTES] __attribute__((aligned(8)));
};

void report_send(enum report_type type, const void *report, size_t size);

/* Where report_send() puts them: a program's ring, or in the daemon report_dispatch(). */
extern void (*report_sink)(enum report_type type, const void *report, size_t size);

/* A handler gets REPORT_MAX_BYTES, zero beyond what was sent. It must check what it reads. */
struct report_handler {
	enum report_type type;
	void (*handle)(const void *report);
};

#define ON_REPORT(type, function)                                                 \
	static const struct report_handler function##_entry = { type, function }; \
	REGISTER(report_handlers, function##_entry)

void report_dispatch(enum report_type type, const void *report, size_t size);
