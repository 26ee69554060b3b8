/* Runs as real packets, for captures and for carriers that have a wire. */
#pragma once

#include "mem/copy.h"
#include "transport/request.h"

/* Builds one packet of a run, without its CRCs. It fails if the payload cannot be read. */
struct copy_result run_to_packet(struct thread_slot *thread, const struct run *run, u32 index,
				 struct wire_packet *packet);

/* What a run of one packet points to, beside the packet's own bytes. */
struct parsed_packet {
	struct net_header net;
	struct spans payload;
};

/* Returns -EBADMSG if it is no packet of ours. */
int run_from_packet(struct run *run, struct parsed_packet *parsed,
		    const struct wire_packet *packet);
