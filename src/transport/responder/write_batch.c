/* A run of short RDMA writes by address, in one system call. They land in order. */
#include "mem/reach.h"
#include "transport/responder/deferred.h"
#include "transport/responder/respond.h"

static bool stage(struct deferred *deferred, struct span *source)
{
	u8 *copy = deferred->stage + deferred->staged;

	if (source->length > sizeof(deferred->stage) - deferred->staged)
		return false;
	deferred->staged += source->length;
	source->address = (uintptr_t)memcpy(copy, u64_to_ptr(source->address), source->length);
	return true;
}

bool write_batch_add(struct responder *responder, const struct request *req,
		     const struct spans *where)
{
	struct deferred *deferred = responder->deferred;
	struct span source = req->payload->span[0], target = where->span[0];

	if (req->payload->count != 1 || span_has_pins(&source) || span_has_pins(&target) ||
	    source.length > BATCH_MOST_BYTES || span_is_indirect(&target) ||
	    (source.space != SPACE_TRUSTED && source.space != self.number))
		return false;
	if (!deferred->num_writes) {
		deferred->space = target.space;
		deferred->revocations = responder->thread->revocations;
		deferred->staged = 0;
	}
	if (deferred->num_writes == BATCH_WRITES || target.space != deferred->space ||
	    (source.space == SPACE_TRUSTED && !stage(deferred, &source)))
		return false;
	deferred->writes[deferred->num_writes++] =
		(struct batched_write){ source.address, target.address, source.length,
					req->packets };
	deferred->packets += req->packets;
	return true;
}

static long copy_writes(struct thread_slot *thread, const struct deferred *deferred,
			const struct batched_write *write)
{
	int num_local = 0, num_remote = 0;
	u64 end = 0;

	for (; write < deferred->writes + deferred->num_writes; write++) {
		num_local = copy_add_last_source(thread, num_local, write->source, write->length);
		if (num_remote && write->target == end)
			thread->remote[num_remote - 1].iov_len += write->length;
		else
			thread->remote[num_remote++] =
				(struct iovec){ u64_to_ptr(write->target), write->length };
		end = write->target + write->length;
	}
	return memory_copy(thread, deferred->space, num_local, num_remote, OUTWARD);
}

/* What a revocation or a fault leaves uncopied was never executed, and the requester sends it
 * again. */
bool write_batch_flush(struct responder *responder)
{
	struct deferred *deferred = responder->deferred;
	struct thread_slot *thread = responder->thread;
	const struct batched_write *write = deferred->writes, *end = write + deferred->num_writes;
	u32 revocations = thread->revocations, packets = 0, done;

	thread->revocations = deferred->revocations;
	for (const struct batched_write *first = NULL; write != end && write != first;) {
		long copied = copy_writes(thread, deferred, first = write);

		for (; write != end && copied >= write->length; write++) {
			copied -= write->length;
			packets += write->packets;
		}
	}
	thread->revocations = revocations;
	deferred->num_writes = deferred->packets = 0;

	done = write - deferred->writes;
	if (done) {
		responder_advance(responder, packets, done);
		count_requests(responder, COUNT_WRITES, done);
		respond_ack(responder, done);
	}
	if (write == end)
		return true;
	deferred->last_failed = true;
	respond_again(responder, expected_psn(responder), false);
	return false;
}
