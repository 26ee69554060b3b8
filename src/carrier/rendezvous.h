/* Tag matching's rendezvous: the responder's adapter fetches the data, and answers with a FIN. */
#pragma once

#include "transport/responder/receive.h"
#include "transport/responder/tags.h"

#include <infiniband/tm_types.h>

/* The start of a send to a tag-matching SRQ. */
struct tag_headers {
	struct ibv_tmh tmh;
	struct ibv_rvh rvh;
	u8 private[TAGS_MAX_RENDEZVOUS_BYTES - sizeof(struct ibv_tmh) - sizeof(struct ibv_rvh)];
};

/* What the adapter cannot finish by itself, it leaves in the buffer for the program. */
bool rendezvous_is_possible(const struct request *req, const struct tag_headers *headers,
			    const struct tag *tag);
/* The FIN cannot wait for a receive, so the request that would lead to it does. */
struct verdict rendezvous_check_room(struct request *req, const struct target *target);
/* Follows the completion that tells of the match. */
void rendezvous_finish(struct request *req, struct target *target, struct tag_headers *headers,
		       struct delivery *matched);
