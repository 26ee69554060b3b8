/* What RMPP's two ends share: checking packets, and making the ones that carry no data. */
#include "mad/rmpp.h"

#include <string.h>

enum rmpp_status rmpp_check(const union mad *packet)
{
	const struct umad_rmpp_hdr *hdr = &packet->rmpp.rmpp_hdr;
	bool first = hdr->rmpp_rtime_flags & RMPP_FIRST;
	u32 segment = be32_to_cpu(hdr->seg_num);
	u8 status = hdr->rmpp_status;

	if (hdr->rmpp_version != UMAD_RMPP_VERSION)
		return RMPP_UNSUPPORTED_VERSION;

	switch (hdr->rmpp_type) {
	case RMPP_DATA:
		if (status)
			return RMPP_ILLEGAL_STATUS;
		return first == (segment == 1) ? 0 : RMPP_INCONSISTENT_FIRST;
	case RMPP_ACK:
		if (status)
			return RMPP_ILLEGAL_STATUS;
		return be32_to_cpu(hdr->paylen_newwin) >= segment ? 0 : RMPP_WINDOW_TOO_SMALL;
	case RMPP_STOP:
		return status == RMPP_RESOURCES_EXHAUSTED ? 0 : RMPP_ILLEGAL_STATUS;
	case RMPP_ABORT:
		if (status < RMPP_TOTAL_TIME_TOO_LONG || status > RMPP_UNSPECIFIED)
			return RMPP_ILLEGAL_STATUS;
		return 0;
	default:
		return RMPP_BAD_TYPE;
	}
}

/* A reply repeats the packet's headers, going the other way. */
static void start_reply(union mad *reply, const union mad *packet, enum rmpp_type type)
{
	memset(reply, 0, sizeof(*reply));
	memcpy(reply, packet, rmpp_data_offset(packet->hdr.mgmt_class));
	reply->hdr.method ^= UMAD_METHOD_RESP_MASK;
	reply->rmpp.rmpp_hdr = (struct umad_rmpp_hdr){
		.rmpp_version = UMAD_RMPP_VERSION,
		.rmpp_type = type,
		.rmpp_rtime_flags = RMPP_ACTIVE,
	};
}

void rmpp_ack(union mad *reply, const union mad *packet, u32 segment, u32 window)
{
	start_reply(reply, packet, RMPP_ACK);
	reply->rmpp.rmpp_hdr.seg_num = cpu_to_be32(segment);
	reply->rmpp.rmpp_hdr.paylen_newwin = cpu_to_be32(window);
}

void rmpp_refuse(union mad *reply, const union mad *packet, enum rmpp_status status)
{
	start_reply(reply, packet, status == RMPP_RESOURCES_EXHAUSTED ? RMPP_STOP : RMPP_ABORT);
	reply->rmpp.rmpp_hdr.rmpp_status = status;
}
