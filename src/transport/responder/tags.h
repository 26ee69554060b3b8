/* Sends to a tag-matching SRQ. */
#pragma once

#include "transport/responder/responder.h"
#include "transport/tag_list.h"

#include <infiniband/tm_types.h>

/* The start of such a send. */
struct tag_headers {
	struct ibv_tmh tmh;
	struct ibv_rvh rvh;
	u8 private[TAGS_MAX_RENDEZVOUS_BYTES - sizeof(struct ibv_tmh) - sizeof(struct ibv_rvh)];
};

/* A request that has matched, and whose data the adapter is to fetch. The carrier does that. */
struct rendezvous {
	bool has_matched;
	u32 length; /* of @headers */
	struct tag_headers headers;
	struct sge buffer;
	struct completion completion; /* that has told of the match */
};

struct verdict tags_receive(struct responder *responder, const struct request *req);
