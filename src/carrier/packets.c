#include "carrier/packets.h"

struct copy_result run_to_packet(struct thread_slot *thread, const struct run *run, u32 index,
				 struct wire_packet *packet)
{
	struct copy_result result;
	struct run one = *run;
	struct spans payload;
	void *bytes;

	run_skip(&one, index, &payload);
	run_keep_first(&one, 1, &payload);
	wire_begin(packet, one.net, &one.hdr);
	bytes = wire_extend(packet, payload.length);
	result = copy_to_buffer(thread, bytes, &payload);
	wire_end(packet);
	return result;
}

int run_from_packet(struct run *run, struct parsed_packet *parsed, const struct wire_packet *packet)
{
	const u8 *payload;
	int length = wire_parse(packet, &parsed->net, &run->hdr, &payload);

	if (length < 0)
		return length;
	spans_of_buffer(&parsed->payload, payload, length);
	run->net = &parsed->net;
	run->payload = &parsed->payload;
	run->packets = 1;
	run->mtu = length;
	return 0;
}
