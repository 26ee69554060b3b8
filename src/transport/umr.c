#include "transport/umr.h"

#include "mlx5/umr.h"
#include "transport/keys.h"

#include <inttypes.h>
#include <stdlib.h>

#define UMR_ERROR VERDICT(VERDICT_ERROR, IBV_WC_MW_BIND_ERR)

struct mkey *umr_find_key(const struct qp *qp, const struct wqe *wqe)
{
	struct mkey *key = mkey_find(qp->node, wqe->umr.key);

	return key && key->type == MKEY_INDIRECT ? key : NULL;
}

static bool check_pd(const struct mkey *key, const struct qp *qp, u32 pd, struct cause *cause)
{
	if (key->pd == pd)
		return true;
	cause_set(
		cause, "wrong-pd",
		"the indirect key %#x is in protection domain %u, but qp %#x is in protection domain %u",
		key->key, key->pd, qp->number, pd);
	return false;
}

static struct verdict check(const struct mkey *key, const struct qp *qp, const struct umr *umr,
			    struct cause *cause)
{
	if (!check_pd(key, qp, qp->pd, cause))
		return UMR_ERROR;
	if (!translations_of(key)->allows_umr)
		return because(cause, UMR_ERROR, "access-denied",
			       "the indirect key %#x was created without mkc.umr_en", key->key);
	if (umr->changes & UMR_OTHER)
		return because(
			cause, UMR_ERROR, "unsupported",
			"the UMR's mkey_mask changes the PD, remote invalidation or a signature of key %#x, which a program cannot",
			key->key);
	if (umr->must_be_free && load_acquire(&key->valid))
		return because(cause, UMR_ERROR, "window-in-use",
			       "the indirect key %#x must be invalidated before it is set again",
			       key->key);
	if (umr->must_be_valid && !load_acquire(&key->valid))
		return because(cause, UMR_ERROR, "invalid-key",
			       "the indirect key %#x is free, and the UMR asks to fail then",
			       key->key);
	if (umr->must_match_qp && mkey_is_bound_elsewhere(key, qp->number))
		return because(cause, UMR_ERROR, "wrong-qp",
			       "the indirect key %#x is bound to qp %#x, not to qp %#x", key->key,
			       key->qpn, qp->number);
	return verdict_ok();
}

/* Translations that are not in the WQE are in registered memory. */
static struct verdict fetch_list(struct thread_slot *thread, const struct qp *qp,
				 const struct wqe *wqe, void *list, struct cause *cause)
{
	static const struct key_purpose purpose = { 0, "the UMR's list" };
	struct sge sge = { wqe->sges[0].address, wqe->umr.octwords * OCTWORD_BYTES,
			   wqe->sges[0].key };
	struct copy_result result;
	struct spans where;

	if (!keys_resolve(qp, qp->pd, &purpose, &sge, 1, 0, sge.length, &where, cause))
		return VERDICT(VERDICT_ERROR, IBV_WC_LOC_PROT_ERR);
	result = copy_to_buffer(thread, list, &where);
	if (result.err == -EAGAIN)
		return VERDICT(VERDICT_AGAIN, 0);
	if (!result.err)
		return verdict_ok();
	copy_explain(cause, result, qp->node);
	return VERDICT(VERDICT_ERROR, IBV_WC_LOC_PROT_ERR);
}

static void set_context(struct mkey *key, const struct umr *umr)
{
	key->access = (key->access & ~umr->access_changes) | (umr->access & umr->access_changes);
	if (umr->changes & UMR_LENGTH)
		key->length = umr->length;
	if (umr->changes & UMR_IOVA)
		key->iova = umr->iova;
	if (umr->changes & UMR_TAG)
		key->key = key->number << 8 | umr->new_tag;
	if (umr->changes & UMR_QPN)
		key->qpn = umr->qpn;
}

static struct verdict apply(struct mkey *key, const struct wqe *wqe, const void *given,
			    struct cause *cause)
{
	struct translations *list = translations_of(key);
	const struct umr *umr = &wqe->umr;
	bool is_valid = exchange(&key->valid, false);

	if (is_valid)
		memory_revoke(key->space, true);
	if (umr->changes & UMR_ENTITY_SIZE)
		list->log_entity_size = umr->log_entity_size;
	if ((umr->octwords || umr->changes & UMR_ENTITY_SIZE) &&
	    !umr_set_translations(list, umr->first_octword, given, umr->octwords))
		return because(
			cause, UMR_ERROR, "bad-translations",
			"the indirect key %#x has room for %u translations, and the UMR's %u from number %" PRIu64
			" on do not fit that, or their own repeat block",
			key->key, list->capacity, umr->octwords, umr->first_octword);
	set_context(key, umr);
	if (umr->changes & UMR_FREE)
		is_valid = wqe->opcode != WQE_INVALIDATE;
	store_release(&key->valid, is_valid);
	return verdict_ok();
}

struct verdict umr_execute(struct thread_slot *thread, const struct qp *qp, struct mkey *key,
			   const struct wqe *wqe, struct cause *cause)
{
	struct verdict verdict = check(key, qp, &wqe->umr, cause);
	void *list;

	if (failed(verdict))
		return verdict;
	if (wqe->umr.inline_list || !wqe->umr.octwords)
		return apply(key, wqe, wqe->umr.inline_list, cause);

	list = calloc(wqe->umr.octwords, OCTWORD_BYTES);
	verdict = list ? fetch_list(thread, qp, wqe, list, cause) : VERDICT(VERDICT_BUSY, 0);
	if (!failed(verdict))
		verdict = apply(key, wqe, list, cause);
	free(list);
	return verdict;
}

bool umr_may_invalidate(const struct mkey *key, const struct qp *qp, u32 pd, u32 rkey,
			struct cause *cause)
{
	if (!translations_of(key)->allows_remote_invalidation)
		cause_set(
			cause, "access-denied",
			"the indirect key %#x was created without MLX5DV_MKEY_INIT_ATTR_FLAGS_REMOTE_INVALIDATE",
			rkey);
	else if (key->key != rkey)
		cause_set(cause, "invalid-key", "the indirect key is %#x now, and not %#x",
			  key->key, rkey);
	else
		return check_pd(key, qp, pd, cause);
	return false;
}
