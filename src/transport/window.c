#include "transport/window.h"

#include "mem/access.h"
#include "mem/mkey.h"
#include "transport/keys.h"
#include "transport/responder/receive.h"

static struct mkey *find_window(struct request *req, const struct qp *qp, u32 pd, u32 key)
{
	struct mkey *window = mkey_find(key);

	if (!window || window->node != qp->node)
		cause_set(req->cause, "unknown-rkey", "%s has no window with rkey %#x",
			  host_of(qp->node), key);
	else if (window->type == MKEY_REGION)
		cause_set(req->cause, "not-a-window",
			  "key %#x is a region's, and only a window can be bound or invalidated",
			  key);
	else if (window->pd != pd)
		cause_set(
			req->cause, "wrong-pd",
			"the window (rkey %#x) is in protection domain %u, but qp %#x is in protection domain %u",
			key, window->pd, qp->number, pd);
	else
		return window;
	return NULL;
}

/* Only a type 2 window can be invalidated by its key, and only through the QP that bound it. */
static bool check_invalidation(struct request *req, const struct mkey *window, const struct qp *qp,
			       u32 key)
{
	bool bound = load_acquire(&window->valid);

	if (window->type != MKEY_WINDOW_2)
		cause_set(
			req->cause, "wrong-window-type",
			"the window (rkey %#x) is of type 1, which is unbound by a bind of no bytes",
			key);
	else if (bound && window->key != key)
		cause_set(req->cause, "invalid-key", "the window has rkey %#x now, and not %#x",
			  window->key, key);
	else if (bound && window->qpn != qp->number)
		cause_set(req->cause, "wrong-qp",
			  "the window (rkey %#x) is bound to qp %#x, not to qp %#x", key,
			  window->qpn, qp->number);
	else
		return true;
	return false;
}

static void unbind(struct mkey *window)
{
	if (exchange(&window->valid, false))
		memory_revoke(window->space, true);
}

/* A region must allow binding, and local writes if the window is to allow remote ones. */
static bool check_region(struct request *req, struct span *span)
{
	const struct wqe *wr = req->wr;
	bool writes = wr->window.access & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC);
	struct key_use use = { req->qp->node, req->qp->pd, req->qp->number,
			       IBV_ACCESS_MW_BIND | (writes ? IBV_ACCESS_LOCAL_WRITE : 0),
			       "the bind" };

	return key_resolve(&use, wr->sges[0], span, req->cause);
}

struct verdict window_bind(struct request *req)
{
	const struct wqe *wr = req->wr;
	struct mkey *window = find_window(req, req->qp, req->qp->pd, wr->window.key);
	struct span span;

	if (!window || !check_region(req, &span))
		return VERDICT(VERDICT_LOCAL, IBV_WC_MW_BIND_ERR);
	if ((window->type == MKEY_WINDOW_1) != (wr->window.qpn == NO_QPN))
		return local_error(req, IBV_WC_MW_BIND_ERR, "wrong-window-type",
				   "the window (rkey %#x) was bound as the other type",
				   wr->window.key);
	if (wr->window.must_be_free && load_acquire(&window->valid))
		return local_error(
			req, IBV_WC_MW_BIND_ERR, "window-in-use",
			"the type 2 window (rkey %#x) must be invalidated before it is bound again",
			window->key);

	unbind(window);
	window->key = window->number << 8 | wr->window.new_tag;
	window->access = wr->window.access;
	window->qpn = wr->window.qpn;
	window->parent = wr->sges[0].key;
	window->address = wr->sges[0].address;
	window->length = wr->sges[0].length;
	window->iova = wr->window.iova;
	window->space = span.space;
	store_release(&window->valid, true);
	return verdict_ok();
}

struct verdict window_invalidate(struct request *req)
{
	const struct wqe *wr = req->wr;
	struct mkey *window = find_window(req, req->qp, req->qp->pd, wr->window.key);

	if (!window ||
	    (wr->window.must_match_qp && !check_invalidation(req, window, req->qp, wr->window.key)))
		return VERDICT(VERDICT_LOCAL, IBV_WC_MW_BIND_ERR);
	unbind(window);
	return verdict_ok();
}

static void mark_unbound(void *window)
{
	store_release(&((struct mkey *)window)->valid, false);
}

/*
 * The window must be invalid by the time the completion shows, yet stay valid if the message is
 * turned away. A type 2 window serves this connection alone, so no other copy can be under way.
 */
struct verdict window_receive_and_invalidate(struct request *req, struct target *target)
{
	u32 key = req->wr->invalidate_key;
	struct mkey *window = find_window(req, target->qp, target->pd, key);
	struct delivery delivery;
	struct verdict verdict;

	if (!window || !check_invalidation(req, window, target->qp, key))
		return VERDICT(VERDICT_NAK, IBV_WC_REM_ACCESS_ERR);
	verdict = delivery_begin(&delivery, req, target);
	if (failed(verdict))
		return verdict;
	delivery.step.prepare = mark_unbound;
	delivery.step.arg = window;
	return delivery_to_queue(&delivery, &req->local);
}
