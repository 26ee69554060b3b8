#include "transport/responder/atomic.h"

#include "mem/copy.h"

/* All mappings of one word agree on its offset in the page, whichever process they are in. */
static struct lock *lock_for(u64 address)
{
	return &objects()->atomic_locks[address / sizeof(u64) % ATOMIC_LOCKS];
}

static u64 compute(const struct wqe *wr, u64 old)
{
	if (wr->opcode == WQE_FETCH_ADD)
		return old + wr->swap_add;
	return old == wr->compare ? wr->swap_add : old;
}

static struct copy_result update(struct request *req, const struct spans *word)
{
	struct copy_result result;
	struct spans buffer;
	u64 value = 0, moved = 0;

	spans_of_buffer(&buffer, &value, sizeof(value));
	result = copy_spans(req->thread, &buffer, word, &moved);
	if (result.err)
		return result;

	req->progress->atomic_result = value;
	value = compute(req->wr, value);
	moved = 0;
	if (value != req->progress->atomic_result)
		result = copy_spans(req->thread, word, &buffer, &moved);
	return result;
}

/*
 * The lock is a claim. If we are stopped and someone takes it, our write is revoked before it
 * reaches the kernel, and we start again from the read.
 */
struct verdict atomic_execute(struct request *req, const struct spans *word)
{
	struct lock *lock = lock_for(word->span[0].address);
	struct copy_result result;

	if (!lock_try(req->thread, lock, RANK_ATOMIC))
		return VERDICT(VERDICT_BUSY, 0);
	lock_make_stealable(lock);
	result = update(req, word);
	lock_drop_claim(req->thread, lock);

	if (!result.err)
		return verdict_ok();
	/* Our own buffer cannot fault, so it is the responder's word in either direction. */
	return copy_verdict(req, result, result.end == COPY_SOURCE ? COPY_TARGET : COPY_SOURCE,
			    IBV_WC_REM_ACCESS_ERR);
}

struct verdict atomic_store_result(struct request *req)
{
	struct copy_result result;
	struct spans buffer;
	u64 moved = 0;

	spans_of_buffer(&buffer, &req->progress->atomic_result, sizeof(u64));
	result = copy_spans(req->thread, &req->local, &buffer, &moved);
	return result.err ? copy_verdict(req, result, COPY_TARGET, IBV_WC_REM_OP_ERR) :
			    verdict_ok();
}
