#include "mad/rmpp.h"

#include <string.h>

static size_t data_offset(const struct rmpp_sender *sender)
{
	return rmpp_data_offset(sender->message[offsetof(struct umad_hdr, mgmt_class)]);
}

void rmpp_sender_start(struct rmpp_sender *sender, const void *message, size_t length, u32 window,
		       u32 timeout_ms, u32 retries, u64 now)
{
	size_t offset;

	if (!timeout_ms || timeout_ms > RMPP_ACK_TIMEOUT_MS)
		timeout_ms = RMPP_ACK_TIMEOUT_MS;
	*sender = (struct rmpp_sender){
		.message = message,
		.length = length,
		.window = window ?: 1,
		.retries = retries,
		.retries_left = retries,
		.timeout = timeout_ms * NS_PER_MS,
		.deadline = now + timeout_ms * NS_PER_MS,
	};
	offset = data_offset(sender);
	sender->segments = div_round_up(length - offset, IB_MAD_BYTES - offset) ?: 1;
}

/* PayloadLength counts all that follows the RMPP header, so the class's header in each segment. */
static u32 payload_length(const struct rmpp_sender *sender, u32 number)
{
	size_t offset = data_offset(sender);
	u32 padding = sender->segments * (IB_MAD_BYTES - offset) - (sender->length - offset);

	if (number == sender->segments)
		return UMAD_LEN_RMPP_DATA - padding;
	return number == 1 ? sender->segments * UMAD_LEN_RMPP_DATA - padding : 0;
}

bool rmpp_sender_next(struct rmpp_sender *sender, union mad *segment)
{
	size_t offset = data_offset(sender), room = IB_MAD_BYTES - offset;
	size_t start = offset + sender->sent * room, size;
	u32 number = sender->sent + 1;

	if (number > min(sender->window, sender->segments))
		return false;
	sender->sent = number;

	/* The last segment takes only what is left of the message, and zeros after that. */
	size = min(room, sender->length - start);
	memcpy(segment->bytes, sender->message, offset);
	memcpy(segment->bytes + offset, sender->message + start, size);
	memset(segment->bytes + offset + size, 0, room - size);
	segment->rmpp.rmpp_hdr = (struct umad_rmpp_hdr){
		.rmpp_version = UMAD_RMPP_VERSION,
		.rmpp_type = RMPP_DATA,
		.rmpp_rtime_flags = RMPP_ACTIVE | (number == 1 ? RMPP_FIRST : 0) |
				    (number == sender->segments ? RMPP_LAST : 0),
		.seg_num = cpu_to_be32(number),
		.paylen_newwin = cpu_to_be32(payload_length(sender, number)),
	};
	return true;
}

void rmpp_sender_take(struct rmpp_sender *sender, const union mad *packet, u64 now,
		      struct rmpp_step *step)
{
	const struct umad_rmpp_hdr *hdr = &packet->rmpp.rmpp_hdr;
	u32 segment = be32_to_cpu(hdr->seg_num), window = be32_to_cpu(hdr->paylen_newwin);

	step->progress = RMPP_GOING;
	step->has_reply = false;
	if (sender->acked == sender->segments)
		return;
	if (hdr->rmpp_type != RMPP_ACK) {
		step->progress = RMPP_FAILED;
		return;
	}
	if (segment > min(sender->window, sender->segments)) {
		step->progress = RMPP_FAILED;
		step->has_reply = true;
		rmpp_refuse(&step->reply, packet, RMPP_SEGMENT_TOO_BIG);
		return;
	}
	/* An ACK that a later one has overtaken, or that repeats it, is no progress. */
	if (segment < sender->acked || window < sender->window ||
	    (segment == sender->acked && window == sender->window))
		return;

	if (segment > sender->acked)
		sender->retries_left = sender->retries;
	sender->acked = segment;
	sender->sent = max(sender->sent, segment);
	sender->window = window;
	sender->deadline = now + sender->timeout;
	if (segment == sender->segments)
		step->progress = RMPP_COMPLETE;
}

bool rmpp_sender_expire(struct rmpp_sender *sender, u64 now)
{
	if (!sender->retries_left || sender->acked == sender->segments)
		return false;
	sender->retries_left--;
	sender->sent = sender->acked;
	sender->deadline = now + sender->timeout;
	return true;
}
