#include "transport/memory_window.h"

#include "mem/access.h"
#include "transport/umr.h"

#define BIND_ERROR VERDICT(VERDICT_ERROR, IBV_WC_MW_BIND_ERR)

static struct mkey *find_window(const struct qp *qp, u32 pd, u32 key, struct cause *cause)
{
	struct mkey *window = mkey_find(qp->node, key);

	if (!window)
		cause_set(cause, "unknown-rkey", "%s has no window with rkey %#x",
			  host_of(qp->node), key);
	else if (window->type == MKEY_REGION)
		cause_set(cause, "not-a-window",
			  "key %#x is a region's, and only a window can be bound or invalidated",
			  key);
	else if (window->pd != pd)
		cause_set(
			cause, "wrong-pd",
			"the window (rkey %#x) is in protection domain %u, but qp %#x is in protection domain %u",
			key, window->pd, qp->number, pd);
	else
		return window;
	return NULL;
}

/* Only a type 2 window can be invalidated by its key, and only through the QP that bound it. */
static bool check_invalidation(const struct mkey *window, const struct qp *qp, u32 key,
			       struct cause *cause)
{
	bool bound = load_acquire(&window->valid);

	if (window->type != MKEY_WINDOW_2)
		cause_set(
			cause, "wrong-window-type",
			"the window (rkey %#x) is of type 1, which is unbound by a bind of no bytes",
			key);
	else if (bound && window->key != key)
		cause_set(cause, "invalid-key", "the window has rkey %#x now, and not %#x",
			  window->key, key);
	else if (bound && window->qpn != qp->number)
		cause_set(cause, "wrong-qp",
			  "the window (rkey %#x) is bound to qp %#x, not to qp %#x", key,
			  window->qpn, qp->number);
	else
		return true;
	return false;
}

struct mkey *window_to_invalidate(const struct qp *qp, u32 pd, u32 key, struct cause *cause)
{
	struct mkey *window = mkey_find(qp->node, key);

	if (window && window->type == MKEY_INDIRECT)
		return umr_may_invalidate(window, qp, pd, key, cause) ? window : NULL;
	window = find_window(qp, pd, key, cause);
	return window && check_invalidation(window, qp, key, cause) ? window : NULL;
}

static void unbind(struct mkey *window)
{
	if (exchange(&window->valid, false))
		memory_revoke(window->space, true);
}

/* The adapter writes the region's key into the window, and looks at the region only on a use. */
struct verdict window_bind(const struct qp *qp, const struct wqe *wqe, struct cause *cause)
{
	struct mkey *window = find_window(qp, qp->pd, wqe->umr.key, cause);
	const struct mkey *region = mkey_find(qp->node, wqe->sges[0].key);

	if (!window)
		return BIND_ERROR;
	if ((window->type == MKEY_WINDOW_1) != (wqe->umr.qpn == NO_QPN))
		return because(cause, BIND_ERROR, "wrong-window-type",
			       "the window (rkey %#x) was bound as the other type", wqe->umr.key);
	if (wqe->umr.must_be_free && load_acquire(&window->valid))
		return because(
			cause, BIND_ERROR, "window-in-use",
			"the type 2 window (rkey %#x) must be invalidated before it is bound again",
			window->key);

	unbind(window);
	window->key = window->number << 8 | wqe->umr.new_tag;
	window->access = wqe->umr.access & KEY_REMOTE_ACCESS;
	window->qpn = wqe->umr.qpn;
	window->parent = wqe->sges[0].key;
	window->address = wqe->sges[0].address;
	window->length = wqe->sges[0].length;
	window->iova = wqe->umr.iova;
	window->space = region ? region->space : self.number;
	store_release(&window->valid, true);
	return verdict_ok();
}

/* For a type 2 window libmlx5 has the adapter compare its QP, and one that is not bound has none.
 */
struct verdict window_invalidate(const struct qp *qp, const struct wqe *wqe, struct cause *cause)
{
	struct mkey *window = find_window(qp, qp->pd, wqe->umr.key, cause);

	if (!window ||
	    (wqe->umr.must_match_qp && !check_invalidation(window, qp, wqe->umr.key, cause)))
		return BIND_ERROR;
	if (wqe->umr.must_match_qp && !load_acquire(&window->valid))
		return because(
			cause, BIND_ERROR, "invalid-key",
			"the type 2 window (rkey %#x) is not bound, so it can be neither invalidated nor bound to no bytes",
			wqe->umr.key);
	unbind(window);
	return verdict_ok();
}
