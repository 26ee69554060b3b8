#include "mad/rmpp.h"

#include <stdlib.h>
#include <string.h>

_Static_assert(RMPP_WINDOW <= 64, "a bit of .early for each segment of a window");

void rmpp_receiver_start(struct rmpp_receiver *receiver, const union mad *first, u64 now)
{
	*receiver = (struct rmpp_receiver){
		.first = *first,
		.window = 1,
		.deadline = now + RMPP_TOTAL_TIMEOUT_NS,
	};
}

/* Memory follows the segments that come, not the length that the first one claims. */
static bool make_room(struct rmpp_receiver *receiver, size_t end)
{
	size_t capacity = round_up_power_of_2(end);
	u8 *message;

	if (end <= receiver->capacity)
		return true;
	message = realloc(receiver->message, capacity);
	if (!message)
		return false;
	receiver->message = message;
	receiver->capacity = capacity;
	return true;
}

/* Puts a new segment in its place. Returns why the transfer cannot go on, or 0. */
static enum rmpp_status store(struct rmpp_receiver *receiver, const union mad *packet, u32 number)
{
	const struct umad_rmpp_hdr *hdr = &packet->rmpp.rmpp_hdr;
	size_t offset = rmpp_data_offset(receiver->first.hdr.mgmt_class);
	size_t room = IB_MAD_BYTES - offset, start = offset + (number - 1) * room;
	size_t end = start + room;

	if (hdr->rmpp_rtime_flags & RMPP_LAST) {
		/* Like Linux, take an excessive length for a full segment. */
		u32 payload = min(be32_to_cpu(hdr->paylen_newwin), UMAD_LEN_RMPP_DATA);
		bool overtaken = receiver->early >> (number - receiver->received - 1);

		if (receiver->last || overtaken || RMPP_HEADER_BYTES + payload < offset)
			return RMPP_INCONSISTENT_LENGTH;
		end -= UMAD_LEN_RMPP_DATA - payload;
		receiver->length = end;
		receiver->last = number;
	} else if (receiver->last && number > receiver->last) {
		return RMPP_INCONSISTENT_LENGTH;
	}

	if (end > MAD_MAX_MESSAGE_BYTES || !make_room(receiver, start + room))
		return RMPP_RESOURCES_EXHAUSTED;
	if (number == 1)
		memcpy(receiver->message, packet, offset);
	memcpy(receiver->message + start, packet->bytes + offset, room);

	receiver->early |= 1ULL << (number - receiver->received - 1);
	for (; receiver->early & 1; receiver->early >>= 1)
		receiver->received++;
	return 0;
}

static void acknowledge(struct rmpp_receiver *receiver, struct rmpp_step *step)
{
	receiver->acked = receiver->received;
	rmpp_ack(&step->reply, &receiver->first, receiver->acked, receiver->window);
	step->has_reply = true;
}

void rmpp_receiver_take(struct rmpp_receiver *receiver, const union mad *packet, u64 now,
			struct rmpp_step *step)
{
	u32 number = be32_to_cpu(packet->rmpp.rmpp_hdr.seg_num);
	enum rmpp_status status;

	step->progress = RMPP_GOING;
	step->has_reply = false;
	if (number > receiver->window)
		return;
	if (number <= receiver->acked || rmpp_receiver_complete(receiver)) {
		acknowledge(receiver, step);
		return;
	}
	if (number <= receiver->received ||
	    (receiver->early >> (number - receiver->received - 1) & 1))
		return;

	status = store(receiver, packet, number);
	if (status) {
		step->progress = RMPP_FAILED;
		step->has_reply = true;
		rmpp_refuse(&step->reply, &receiver->first, status);
	} else if (rmpp_receiver_complete(receiver)) {
		step->progress = RMPP_COMPLETE;
		receiver->deadline = now + RMPP_LINGER_NS;
		acknowledge(receiver, step);
	} else if (receiver->received == receiver->window) {
		receiver->window += RMPP_WINDOW;
		acknowledge(receiver, step);
	}
}

void rmpp_receiver_expire(const struct rmpp_receiver *receiver, struct rmpp_step *step)
{
	step->has_reply = !rmpp_receiver_complete(receiver);
	step->progress = step->has_reply ? RMPP_FAILED : RMPP_GOING;
	if (step->has_reply)
		rmpp_refuse(&step->reply, &receiver->first, RMPP_TOTAL_TIME_TOO_LONG);
}

void rmpp_receiver_release(struct rmpp_receiver *receiver)
{
	free(receiver->message);
	receiver->message = NULL;
	receiver->capacity = 0;
}
