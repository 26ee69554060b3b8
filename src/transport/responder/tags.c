#include "transport/responder/tags.h"

#include "transport/responder/receive.h"
#include "transport/responder/respond.h"

static struct verdict read_headers(struct responder *responder, const struct request *req,
				   struct tag_headers *headers)
{
	struct copy_result result;
	struct spans start;

	*headers = (struct tag_headers){};
	spans_slice(&start, req->payload, 0, sizeof(*headers));
	result = copy_to_buffer(responder->thread, headers, &start);
	result.end = COPY_SOURCE;
	if (start.length < sizeof(headers->tmh))
		headers->tmh.opcode = IBV_TMH_NO_TAG;
	return result.err ? copy_verdict(responder, result, COPY_TARGET, 0) : verdict_ok();
}

/*
 * What the adapter cannot finish by itself, it leaves in the buffer for the program. Linux's
 * create_user_qp() offloads the rendezvous only of a QP without a send queue of the program's.
 */
static bool can_offload(const struct delivery *delivery, const struct tag_headers *headers,
			const struct tag *tag)
{
	const struct request *req = delivery->req;

	return delivery->responder->ops->may_rendezvous && req->hdr.service == IB_SERVICE_RC &&
	       !delivery->responder->connection->qp->sq_wqebbs &&
	       req->payload->length >= offsetof(struct tag_headers, private) &&
	       req->payload->length <= sizeof(*headers) &&
	       be32_to_cpu(headers->rvh.len) <= tag->length;
}

/* The buffer gets what follows the tag's header; of a rendezvous request, as much as fits. */
static struct verdict deliver_to_tag(struct delivery *delivery, struct tag *tag)
{
	struct completion *completion = &delivery->completion;
	u32 skip = delivery->req->hdr.first ? sizeof(struct ibv_tmh) : 0;
	u32 offset = delivery->offset + skip - sizeof(struct ibv_tmh);
	u64 most = UINT64_MAX;
	struct spans payload;

	if (completion->tag_event == TAG_MATCHED ||
	    completion->tag_event == TAG_MATCHED_UNFINISHED) {
		offset = min(offset, tag->length);
		most = completion->tag_event == TAG_MATCHED ? 0 : tag->length - offset;
	}
	spans_slice(&payload, delivery->req->payload, skip, most);

	delivery->tag = tag;
	delivery->step.stores[0] = (struct receive_store){ &tag->listed, false };
	delivery->receive.num_sges = 1;
	delivery->receive.sges[0] = (struct sge){ tag->address, tag->length, tag->lkey };
	completion->tag_index = tag - tags_of(delivery->responder->connection->srq);
	completion->data_size = sizeof(struct ibv_tmh);
	completion->length = offset + payload.length;
	return delivery_to_buffer(delivery, &payload);
}

static struct verdict begin_rendezvous(struct delivery *delivery, const struct tag_headers *headers,
				       struct tag *tag)
{
	struct responder *responder = delivery->responder;
	struct verdict verdict;

	rq_make_stealable(&delivery->hold);
	verdict = responder->ops->may_rendezvous(responder);
	if (failed(verdict)) {
		rq_release(&delivery->hold);
		return verdict;
	}
	delivery->completion.kind = COMPLETION_NO_PACKET;
	delivery->completion.tag_event = TAG_MATCHED;
	verdict = deliver_to_tag(delivery, tag);
	if (!failed(verdict))
		*responder->rendezvous =
			(struct rendezvous){ true, delivery->req->payload->length, *headers,
					     delivery->receive.sges[0], delivery->completion };
	return verdict;
}

static struct verdict deliver_unmatched(struct delivery *delivery)
{
	struct srq *srq = delivery->responder->connection->srq;

	if (delivery->completion.tag_event == TAG_UNEXPECTED)
		delivery->step.stores[0] =
			(struct receive_store){ &srq->unexpected, srq->unexpected + 1 };
	return delivery_to_queue(delivery, delivery->req->payload);
}

/* Its first run has chosen the buffer. */
static struct verdict deliver_rest(struct delivery *delivery)
{
	const struct connection *connection = delivery->responder->connection;
	const struct reservation *reserved = &connection->state->reserved;

	delivery->completion.tag_event = reserved->tag_event;
	if (reserved->tag_event != TAG_DATA_ARRIVED)
		delivery->completion.data = reserved->tag_header;
	if (!reserved->is_tag)
		return deliver_unmatched(delivery);
	return deliver_to_tag(
		delivery, &tags_of(connection->srq)[reserved->index % connection->srq->num_tags]);
}

/* The buffer leaves the list with this completion, and is reserved for the message's data. */
static struct verdict complete_match(struct delivery *delivery, struct tag *tag)
{
	const struct connection *connection = delivery->responder->connection;
	struct reservation *reserved = &connection->state->reserved;
	bool is_in_arena = connection->qp->type != QP_DCT;
	const struct request *req = delivery->req;
	struct request header = *req;
	struct verdict verdict;

	*reserved = (struct reservation){ .index = tag - tags_of(connection->srq),
					  .srq = connection->srq->number,
					  .is_tag = true,
					  .tag_event = TAG_DATA_ARRIVED };
	if (is_in_arena)
		delivery->step.stores[1] = (struct receive_store){ &reserved->held, true };
	header.hdr.last = true;
	header.hdr.has_invalidate = false;
	delivery->req = &header;
	delivery->completion.kind = COMPLETION_NO_PACKET;
	delivery->completion.tag_event = TAG_MATCHED;
	delivery->completion.solicited = false;
	verdict = deliver_to_tag(delivery, tag);
	delivery->req = req;
	if (!is_in_arena && !failed(verdict))
		reserved->held = true;
	return verdict;
}

/* An eager message of several packets has one completion for its match, and one for its data. */
static struct verdict deliver_in_two_steps(struct delivery *delivery, struct tag *tag)
{
	struct verdict verdict = complete_match(delivery, tag);

	if (!failed(verdict))
		verdict = delivery_begin(delivery, delivery->responder, delivery->req);
	return failed(verdict) ? verdict : deliver_rest(delivery);
}

/* Whether an earlier attempt at this run got as far as complete_match(). */
static bool has_matched(const struct reservation *reserved)
{
	return reserved->held && reserved->is_tag && reserved->tag_event == TAG_DATA_ARRIVED;
}

struct verdict tags_receive(struct responder *responder, const struct request *req)
{
	struct tag_headers headers = {};
	struct verdict verdict =
		req->hdr.first ? read_headers(responder, req, &headers) : verdict_ok();
	struct delivery delivery;
	bool is_eager = headers.tmh.opcode == IBV_TMH_EAGER;
	struct tag *tag;

	if (!failed(verdict))
		verdict = delivery_begin(&delivery, responder, req);
	if (failed(verdict))
		return verdict;
	if (!req->hdr.first || has_matched(&responder->connection->state->reserved))
		return deliver_rest(&delivery);

	delivery.completion.data = &headers.tmh;
	delivery.completion.tag_event = TAG_ABSENT;
	if (!is_eager && headers.tmh.opcode != IBV_TMH_RNDV)
		return deliver_unmatched(&delivery);
	delivery.completion.tag_event = TAG_UNEXPECTED;
	tag = tag_list_match(responder->connection->srq, be64_to_cpu(headers.tmh.tag));
	if (!tag)
		return deliver_unmatched(&delivery);

	if (!is_eager && can_offload(&delivery, &headers, tag))
		return begin_rendezvous(&delivery, &headers, tag);
	if (is_eager && (req->packets > 1 || !req->hdr.last) &&
	    qp_is_reliable(responder->connection->qp))
		return deliver_in_two_steps(&delivery, tag);
	delivery.completion.tag_event = is_eager ? TAG_MATCHED_WITH_DATA : TAG_MATCHED_UNFINISHED;
	return deliver_to_tag(&delivery, tag);
}
