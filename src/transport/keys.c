#include "transport/keys.h"

#include "mem/indirect.h"
#include "net/names.h"

#include <inttypes.h>
#include <stdio.h>

static const char *key_word(const struct key_use *use)
{
	return use->access & KEY_REMOTE_ACCESS ? "rkey" : "lkey";
}

/* "host1's region (rkey 0x1f03)" */
static struct name describe(const struct key_use *use, const struct mkey *mkey)
{
	struct name name;

	snprintf(name.text, sizeof(name.text), "%s's %s (%s %#x)", host_of(use->node),
		 mkey->type == MKEY_REGION   ? "region" :
		 mkey->type == MKEY_INDIRECT ? "indirect key" :
					       "window",
		 key_word(use), mkey->key);
	return name;
}

static const char *access_name(u32 access)
{
	if (access & IBV_ACCESS_LOCAL_WRITE)
		return "IBV_ACCESS_LOCAL_WRITE";
	if (access & IBV_ACCESS_REMOTE_WRITE)
		return "IBV_ACCESS_REMOTE_WRITE";
	return access & IBV_ACCESS_REMOTE_READ ? "IBV_ACCESS_REMOTE_READ" :
						 "IBV_ACCESS_REMOTE_ATOMIC";
}

static bool covers(const struct mkey *mkey, struct sge sge)
{
	return mkey && mkey->key == sge.key && load_acquire(&mkey->valid) &&
	       range_contains(mkey->iova, mkey->length, sge.address, sge.length);
}

/* Keys belong to an adapter, so one that fits these very bytes on another may be that one's. */
static bool explain_other_adapter(struct cause *cause, const struct key_use *use, struct sge sge)
{
	for_each_node(node) {
		if (node->host == NO_HOST || node_id(node) == use->node ||
		    !covers(mkey_find(node_id(node), sge.key), sge))
			continue;
		cause_set(
			cause, use->access & KEY_REMOTE_ACCESS ? "unknown-rkey" : "unknown-lkey",
			"%s uses %s %#x, which belongs to %s and not to %s: it is the wrong adapter's, or was deregistered here",
			use->what, key_word(use), sge.key, node_name(node).text,
			node_name(node_at(use->node)).text);
		return true;
	}
	return false;
}

static void explain_bounds(struct cause *cause, const struct key_use *use, const struct mkey *mkey,
			   struct sge sge)
{
	u64 end = mkey->iova + mkey->length;
	char how[96];

	if (sge.address < mkey->iova && mkey->iova - sge.address <= sge.length)
		snprintf(how, sizeof(how), "starts %" PRIu64 " bytes before it",
			 mkey->iova - sge.address);
	else if (sge.address >= mkey->iova && sge.address <= end)
		snprintf(how, sizeof(how), "ends %" PRIu64 " bytes past it",
			 sge.address + sge.length - end);
	else if (explain_other_adapter(cause, use, sge))
		return;
	else
		snprintf(how, sizeof(how), "is of %u bytes at 0x%" PRIx64 ", outside it",
			 sge.length, sge.address);
	cause_set(
		cause, "out-of-bounds", "%s covers 0x%" PRIx64 "..0x%" PRIx64 "; %s %s%s",
		describe(use, mkey).text, mkey->iova, end, use->what, how,
		mkey->iova && mkey->access & IBV_ACCESS_ZERO_BASED ?
			" (mlx5 ignores IBV_ACCESS_ZERO_BASED: for offsets, give ibv_reg_mr_iova an iova of 0)" :
			"");
}

static void explain_region(struct cause *cause, enum key_error error, const struct key_use *use,
			   const struct mkey *window)
{
	static const struct {
		const char *rule, *what;
	} reasons[] = {
		[KEY_REGION_GONE] = { "invalid-key", "is gone" },
		[KEY_REGION_WRONG_PD] = { "wrong-pd", "is in another protection domain" },
		[KEY_REGION_READ_ONLY] = { "access-denied", "lacks IBV_ACCESS_LOCAL_WRITE" },
		[KEY_REGION_TOO_SHORT] = { "out-of-bounds", "does not cover these bytes" },
	};

	cause_set(cause, reasons[error].rule, "%s is bound to a region (lkey %#x) that %s",
		  describe(use, window).text, window->parent, reasons[error].what);
}

static __cold void explain(struct cause *cause, enum key_error error, const struct key_use *use,
			   struct sge sge);

static void explain_indirect(struct cause *cause, enum key_error error, const struct key_use *use,
			     const struct mkey *key, struct sge sge)
{
	struct span span = { .address = sge.address - key->iova, .length = sge.length };
	struct bad_piece bad;
	char what[96];

	if (error == KEY_SPLIT_ATOMIC) {
		cause_set(cause, "misaligned-atomic",
			  "%s does not lead the atomic to one aligned word",
			  describe(use, key).text);
	} else if (error == KEY_TOO_DEEP) {
		cause_set(cause, "bad-translations", "%s leads through more than %u indirect keys",
			  describe(use, key).text, INDIRECT_MAX_DEPTH);
	} else if (error == KEY_BAD_PIECE && indirect_check(use, key, &span, &bad) == error) {
		snprintf(what, sizeof(what), "%s through indirect key %#x", use->what, sge.key);
		bad.use.what = what;
		explain(cause, bad.error, &bad.use, bad.sge);
	} else {
		cause_set(cause, "bad-translations",
			  "%s is %" PRIu64 " bytes long, but its translations end before %s does",
			  describe(use, key).text, key->length, use->what);
	}
}

static __cold void explain(struct cause *cause, enum key_error error, const struct key_use *use,
			   struct sge sge)
{
	const struct mkey *mkey = mkey_find(use->node, sge.key);
	const struct qp *qp = qp_find(use->node, use->qpn);

	switch (mkey ? error : KEY_UNKNOWN) {
	case KEY_UNKNOWN:
		if (!explain_other_adapter(cause, use, sge))
			cause_set(
				cause,
				use->access & KEY_REMOTE_ACCESS ? "unknown-rkey" : "unknown-lkey",
				"%s has no region with %s %#x, which %s uses: it was deregistered, or never existed",
				host_of(use->node), key_word(use), sge.key, use->what);
		break;
	case KEY_UNBOUND:
		cause_set(cause, "invalid-key", "%s is not bound: it was invalidated, or never was",
			  describe(use, mkey).text);
		break;
	case KEY_REBOUND:
		cause_set(cause, "invalid-key", "%s has been bound again since it had key %#x",
			  describe(use, mkey).text, sge.key);
		break;
	case KEY_WRONG_PD:
		cause_set(cause, "wrong-pd",
			  "%s is in protection domain %u, but qp %#x is in protection domain %u",
			  describe(use, mkey).text, mkey->pd, use->qpn, use->pd);
		break;
	case KEY_ACCESS_DENIED:
		cause_set(cause, "access-denied", "%s lacks %s, which %s needs",
			  describe(use, mkey).text, access_name(use->access & ~mkey->access),
			  use->what);
		break;
	case KEY_OUT_OF_BOUNDS:
		explain_bounds(cause, use, mkey, sge);
		break;
	case KEY_CANNOT_PAGE:
		cause_set(
			cause, "cannot-page",
			"%s is paged on demand, which a ConnectX-5 does not offer for %s on %s%s QPs: register it without IBV_ACCESS_ON_DEMAND",
			describe(use, mkey).text, use->what, qp && qp->is_devx ? "DevX " : "",
			qp_type_name(qp ? qp->type : QP_RC));
		break;
	case KEY_WRONG_QP:
		cause_set(cause, "wrong-qp", "%s is bound to qp %#x, but was used through qp %#x",
			  describe(use, mkey).text, mkey->qpn, use->qpn);
		break;
	case KEY_WINDOW_IS_REMOTE:
		cause_set(cause, "access-denied", "%s is for remote access, but %s uses it",
			  describe(use, mkey).text, use->what);
		break;
	default:
		if (mkey->type == MKEY_INDIRECT)
			explain_indirect(cause, error, use, mkey, sge);
		else
			explain_region(cause, error, use, mkey);
	}
}

/* As on hardware, a key is checked only for the bytes that are really touched. */
bool key_resolve_any(const struct qp *qp, u32 pd, const struct key_purpose *purpose,
		     const struct sge *sge, struct span *span, struct cause *cause)
{
	struct key_use use = {
		qp->node, pd, qp->number, purpose->access, purpose->what, qp->paging
	};
	enum key_error error = key_check(&use, *sge, span);

	if (error)
		explain(cause, error, &use, *sge);
	return !error;
}

bool keys_resolve(const struct qp *qp, u32 pd, const struct key_purpose *purpose,
		  const struct sge *sges, u32 count, u64 skip, u64 length, struct spans *spans,
		  struct cause *cause)
{
	spans_clear(spans);
	for (u32 i = 0; i < count && spans->length < length; i++) {
		struct sge sge = sges[i];
		u64 skipped = min(skip, sge.length);
		struct span span;

		skip -= skipped;
		sge.address += skipped;
		sge.length = min(sge.length - skipped, length - spans->length);
		if (!sge.length)
			continue;
		if (!key_resolve(qp, pd, purpose, &sge, &span, cause))
			return false;
		spans_add(spans, span);
	}
	return true;
}

bool keys_are_plain(const struct spans *spans, const struct sge *sges, u32 space)
{
	for (u32 i = 0; i < spans->count; i++)
		if (spans->span[i].space != space || spans->span[i].address != sges[i].address)
			return false;
	return true;
}

void copy_explain(struct cause *cause, struct copy_result result, u32 node)
{
	if (result.err == -ESRCH)
		cause_set(cause, "peer-gone",
			  "the process on %s that registered the memory has ended", host_of(node));
	else if (result.err == -EPERM)
		cause_set(
			cause, "no-access-to-process",
			"the process on %s may not be traced and has no /proc, so nothing can reach its memory",
			host_of(node));
	else
		cause_set(cause, "unmapped",
			  "%s's memory at 0x%" PRIx64 " is registered, but is not %s now",
			  host_of(node), result.address,
			  result.end == COPY_SOURCE ? "mapped" : "mapped and writable");
}
