#include "transport/responder/rd_atomic.h"

#include "mem/reach.h"
#include "transport/responder/deferred.h"
#include "transport/responder/respond.h"

static u32 response_packets(const struct connection *connection, u32 length)
{
	return length ? (length - 1) / connection->mtu + 1 : 1;
}

static bool is_still_connected(const struct connection *connection)
{
	const struct qp *qp = connection->qp;

	return qp_exists(qp) &&
	       load_acquire(&qp->reset_generation) == connection->reset_generation &&
	       qp_is_receiving(qp);
}

static struct copy_result send_data(struct responder *responder,
				    const struct pending_response *pending,
				    const struct spans *data)
{
	struct response resp;

	response_init(&resp, responder, pending->psn);
	resp.hdr.msn = pending->msn;
	resp.hdr.operation = OPERATION_ATOMIC_ACK;
	resp.hdr.atomic_original = pending->atomic_original;
	if (pending->operation == OPERATION_READ) {
		resp.hdr.operation = OPERATION_READ_RESPONSE;
		resp.packets = response_packets(responder->connection, data->length);
		resp.payload = data;
	}
	return responder->ops->respond(responder, &resp);
}

/* A read fetches its data now, so its key is checked again unless @data is known to be current. */
static bool send_response(struct responder *responder, const struct pending_response *pending,
			  const struct spans *data)
{
	struct verdict verdict = VERDICT(VERDICT_AGAIN, 0);
	struct spans where;

	for (; verdict.kind == VERDICT_AGAIN; data = NULL) {
		struct copy_result result;

		if (!data) {
			memory_begin(responder->thread);
			if (!is_still_connected(responder->connection))
				return false;
			responder->connection->pd = pending->pd;
			verdict = VERDICT(VERDICT_NAK, IB_NAK_REMOTE_ACCESS);
			if (!check_rkey(responder, OPERATION_READ, pending->range, &where))
				break;
		}
		result = send_data(responder, pending, data ?: &where);
		if (likely(!result.err))
			return true;
		verdict = copy_verdict(responder, result, COPY_SOURCE, IB_NAK_REMOTE_ACCESS);
	}
	if (verdict.kind == VERDICT_BUSY)
		respond_again(responder, pending->psn, true);
	if (verdict.kind == VERDICT_NAK && is_still_connected(responder->connection))
		responder_refuse(responder, pending->psn, verdict.code, false);
	return false;
}

bool rd_atomic_flush(struct responder *responder)
{
	struct deferred *deferred = responder->deferred;
	u32 revocations = responder->thread->revocations, pd = responder->connection->pd;
	bool sent = true;

	for (u32 i = 0; sent && i < deferred->num_responses; i++)
		sent = send_response(responder, &deferred->responses[i], NULL);
	if (sent && deferred->owes_ack)
		respond_ack(responder, 1);
	deferred->num_responses = deferred->owes_ack = false;
	responder->thread->revocations = revocations;
	responder->connection->pd = pd;
	return sent;
}

static u64 compute(const void *arg, u64 old)
{
	const struct request *req = arg;

	return atomic_apply(&req->hdr, &req->masks, old);
}

static struct copy_result update_by_copies(struct thread_slot *thread, const struct request *req,
					   const struct spans *word, u64 *original)
{
	struct copy_result result = copy_to_buffer(thread, original, word);
	u64 value = compute(req, *original), moved = 0;
	struct spans buffer;

	spans_of_buffer(&buffer, &value, word->length);
	return result.err || value == *original ? result :
						  copy_spans(thread, word, &buffer, &moved);
}

/*
 * A pinned word gets a processor's atomic. Any other is read and then written, so all take a lock:
 * another key may reach the same word the other way. All mappings of one word agree on its offset
 * in the page, which picks the lock. That is a claim: if we are stopped and someone steals it, our
 * write is revoked, and we start again from the read.
 */
static struct lock *claim_word(struct thread_slot *thread, u64 address)
{
	struct lock *lock = &objects()->atomic_locks[address / sizeof(u64) % ATOMIC_LOCKS];

	if (!lock_try(thread, lock, RANK_ATOMIC))
		return NULL;
	lock_make_stealable(lock);
	return lock;
}

static struct verdict execute_atomic(struct responder *responder, const struct request *req,
				     const struct spans *word, u64 *original)
{
	struct thread_slot *thread = responder->thread;
	struct lock *lock = claim_word(thread, word->span[0].address);
	struct copy_result result = {};

	if (!lock)
		return VERDICT(VERDICT_BUSY, 0);
	result.err = span_update(thread, word->span, compute, req, original);
	if (result.err == -ENOSYS)
		result = update_by_copies(thread, req, word, original);
	lock_drop_claim(thread, lock);

	/* Our own buffer cannot fault, so it is the word in either direction. */
	return result.err ? copy_verdict(responder, result, result.end, IB_NAK_REMOTE_ACCESS) :
			    verdict_ok();
}

static struct verdict check_resources(struct responder *responder)
{
	const struct qp *qp = responder->connection->qp;
	u32 in_flight = responder->deferred ? responder->deferred->num_responses : 0;

	if (likely(in_flight < min(qp->max_dest_rd_atomic, RESPONDER_RESOURCES)))
		return verdict_ok();
	if (!in_flight)
		return nak(responder->cause, IB_NAK_INVALID_REQUEST, "no-responder-resources",
			   "%s has a max_dest_rd_atomic of 0, so it serves no reads or atomics",
			   qp_name(qp).text);
	return nak(
		responder->cause, IB_NAK_INVALID_REQUEST, "no-responder-resources",
		"%s has a max_dest_rd_atomic of %u, but more reads and atomics were in flight: this side's max_rd_atomic must be no higher",
		qp_name(qp).text, qp->max_dest_rd_atomic);
}

static struct verdict check_word(struct responder *responder, const struct request *req,
				 struct sge word)
{
	const struct qp *qp = responder->connection->qp;

	if (unlikely(req->masks.bytes & ~qp->masked_atomic_sizes))
		return nak(responder->cause, IB_NAK_INVALID_REQUEST, "qp-access-denied",
			   "the atomic_mode of %s allows no masked atomics of %u bytes",
			   qp_name(qp).text, word.length);
	if (unlikely(word.address & (word.length - 1)))
		return nak(responder->cause, IB_NAK_INVALID_REQUEST, "misaligned-atomic",
			   "an atomic's address must be a multiple of %u, and %#llx is not",
			   word.length, (unsigned long long)word.address);
	return verdict_ok();
}

static bool has_deferred_read(const struct deferred *deferred)
{
	for (u32 i = 0; deferred && i < deferred->num_responses; i++)
		if (deferred->responses[i].operation == OPERATION_READ)
			return true;
	return false;
}

static struct pending_response pending_of(const struct responder *responder,
					  const struct headers *hdr)
{
	return (struct pending_response){
		.psn = hdr->psn,
		.msn = responder->connection->state->msn,
		.operation = hdr->operation,
		.pd = responder->connection->pd,
		.range = { hdr->address, hdr->operation == OPERATION_READ ? hdr->length : 0,
			   hdr->rkey },
	};
}

static void take_resource(struct responder *responder, bool is_read, u32 length, u64 original)
{
	struct responder_state *state = responder->connection->state;
	u32 packets = response_packets(responder->connection, length);

	state->resources[state->num_resources++ % RESPONDER_RESOURCES] =
		(struct resource){ expected_psn(responder), is_read ? packets : 0, original };
	responder_advance(responder, packets, 1);
}

__flatten void rd_atomic_note_read(struct responder *responder, u32 length)
{
	take_resource(responder, true, length, 0);
	count_requests(responder, COUNT_READS, 1);
}

__flatten bool rd_atomic_execute_at(struct responder *responder, const struct request *req,
				    void *word, u64 *original)
{
	struct lock *lock = claim_word(responder->thread, (uintptr_t)word);
	int err;

	if (!lock)
		return false;
	err = direct_update(responder->thread, word, sizeof(u64), compute, req, original);
	lock_drop_claim(responder->thread, lock);
	if (err)
		return false;
	take_resource(responder, false, 0, *original);
	count_requests(responder, COUNT_ATOMICS, 1);
	return true;
}

struct verdict rd_atomic_execute(struct responder *responder, const struct request *req)
{
	struct pending_response pending = pending_of(responder, &req->hdr);
	bool is_read = req->hdr.operation == OPERATION_READ;
	struct sge range = { req->hdr.address,
			     is_read ? req->hdr.length : atomic_bytes(&req->masks), req->hdr.rkey };
	struct deferred *deferred = responder->deferred;
	struct verdict verdict = check_resources(responder);
	struct spans where;

	if (!failed(verdict) && !is_read)
		verdict = check_word(responder, req, range);
	if (failed(verdict))
		return verdict;
	if (unlikely(!check_rkey(responder, req->hdr.operation, range, &where)))
		return VERDICT(VERDICT_NAK, IB_NAK_REMOTE_ACCESS);
	if (!is_read) {
		if (!req->may_pass_reads && has_deferred_read(deferred) &&
		    !rd_atomic_flush(responder))
			return VERDICT(VERDICT_AGAIN, 0);
		verdict = execute_atomic(responder, req, &where, &pending.atomic_original);
		if (failed(verdict))
			return verdict;
	}

	if (likely(!req->unsequenced)) {
		take_resource(responder, is_read, pending.range.length, pending.atomic_original);
		pending.msn++;
	}
	count_requests(responder, is_read ? COUNT_READS : COUNT_ATOMICS, 1);
	if (deferred && (req->more || deferred->num_responses)) {
		deferred->responses[deferred->num_responses++] = pending;
		deferred->owes_ack = false;
	} else {
		send_response(responder, &pending, &where);
	}
	return verdict_ok();
}

/* Only the last max_dest_rd_atomic are remembered. */
static const struct resource *find_resource(const struct connection *connection,
					    const struct headers *hdr)
{
	const struct responder_state *state = connection->state;
	u32 kept = min(connection->qp->max_dest_rd_atomic, RESPONDER_RESOURCES);

	for (u32 age = 1; age <= min(kept, state->num_resources); age++) {
		const struct resource *resource =
			&state->resources[(state->num_resources - age) % RESPONDER_RESOURCES];

		if (hdr->operation == OPERATION_READ ?
			    ib_psn_distance(resource->psn, hdr->psn) < resource->packets :
			    resource->psn == hdr->psn && !resource->packets)
			return resource;
	}
	return NULL;
}

struct verdict rd_atomic_replay(struct responder *responder, const struct request *req)
{
	const struct resource *resource = find_resource(responder->connection, &req->hdr);
	struct pending_response pending = pending_of(responder, &req->hdr);
	const struct qp *qp = responder->connection->qp;

	if (!resource)
		return drop(
			responder->cause, "no-responder-resources",
			"the response was lost, and %s, with a max_dest_rd_atomic of %u, no longer remembers the request",
			qp_name(qp).text, qp->max_dest_rd_atomic);
	pending.atomic_original = resource->atomic_original;
	send_response(responder, &pending, NULL);
	return verdict_ok();
}
