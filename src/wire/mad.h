/* Management datagrams. rdma-core has their layouts and numbers; this adds what it lacks. */
#pragma once

#include "wire/ib.h"

#include <infiniband/umad_sm.h>
#include <infiniband/umad_types.h>

/* Our own limit, which is above any table of a subnet of 49,151 ports but that of all paths. */
#define MAD_MAX_MESSAGE_BYTES (256U << 20)

enum {
	MAD_HEADER_BYTES = 24,
	RMPP_HEADER_BYTES = 36, /* the common header and RMPP's */
	MAD_VENDOR_HEADER_BYTES = 40,
	MAD_SA_HEADER_BYTES = 56,
	MAD_DEVICE_HEADER_BYTES = 64,
};

/* One packet's payload, and the ways to look at it. */
union mad {
	struct umad_hdr hdr;
	struct umad_smp smp;
	struct umad_rmpp_packet rmpp;
	struct umad_vendor_packet vendor;
	u8 bytes[IB_MAD_BYTES];
};
_Static_assert(sizeof(union mad) == IB_MAD_BYTES, "MAD");

enum rmpp_type {
	RMPP_DATA = 1,
	RMPP_ACK,
	RMPP_STOP,
	RMPP_ABORT
};

/* The low three bits of rmpp_rtime_flags. */
enum rmpp_flags {
	RMPP_ACTIVE = BIT(0),
	RMPP_FIRST = BIT(1),
	RMPP_LAST = BIT(2),
};

enum rmpp_status {
	RMPP_RESOURCES_EXHAUSTED = 1, /* the only one for STOP; the rest are for ABORT */
	RMPP_TOTAL_TIME_TOO_LONG = 118,
	RMPP_INCONSISTENT_LENGTH,
	RMPP_INCONSISTENT_FIRST,
	RMPP_BAD_TYPE,
	RMPP_WINDOW_TOO_SMALL,
	RMPP_SEGMENT_TOO_BIG,
	RMPP_ILLEGAL_STATUS,
	RMPP_UNSUPPORTED_VERSION,
	RMPP_TOO_MANY_RETRIES,
	RMPP_UNSPECIFIED,
};

/* The classes of QP0. All others belong to QP1. */
static inline bool mad_class_is_smp(u8 mgmt_class)
{
	return mgmt_class == UMAD_CLASS_SUBN_LID_ROUTED ||
	       mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE;
}

static inline bool mad_class_has_oui(u8 mgmt_class)
{
	return mgmt_class >= UMAD_CLASS_VENDOR_RANGE2_START &&
	       mgmt_class <= UMAD_CLASS_VENDOR_RANGE2_END;
}

/* The bytes that each RMPP segment of a class repeats before its data; 0 if it has no RMPP. */
static inline unsigned int rmpp_data_offset(u8 mgmt_class)
{
	switch (mgmt_class) {
	case UMAD_CLASS_SUBN_ADM:
		return MAD_SA_HEADER_BYTES;
	case UMAD_CLASS_DEVICE_MGMT:
	case UMAD_CLASS_DEVICE_ADM:
	case UMAD_CLASS_BIS:
		return MAD_DEVICE_HEADER_BYTES;
	default:
		return mad_class_has_oui(mgmt_class) ? MAD_VENDOR_HEADER_BYTES : 0;
	}
}

static inline bool mad_is_rmpp(const union mad *mad)
{
	return rmpp_data_offset(mad->hdr.mgmt_class) &&
	       (mad->rmpp.rmpp_hdr.rmpp_rtime_flags & RMPP_ACTIVE);
}

/* Baseboard management marks its responses in the attribute modifier. */
static inline bool mad_is_response(const struct umad_hdr *hdr)
{
	return (hdr->method & UMAD_METHOD_RESP_MASK) || hdr->method == UMAD_METHOD_TRAP_REPRESS ||
	       (hdr->mgmt_class == UMAD_CLASS_BM && (be32_to_cpu(hdr->attr_mod) & 1));
}
