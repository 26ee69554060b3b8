/* Tag-matching SRQs: the list of tagged buffers, and matching messages against it. */
#pragma once

#include "transport/request.h"

/* The most that a rendezvous request may carry, with its two headers. */
#define TAGS_MAX_RENDEZVOUS_BYTES 64

/* Adds to the list of the QP's SRQ, deletes from it, or synchronises it; and completes that. */
struct verdict tags_operate(struct request *req);

/* The responder's part of a send to a tag-matching SRQ. */
struct verdict tags_receive(struct request *req, struct target *target);
