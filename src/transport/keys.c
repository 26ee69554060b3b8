#include "transport/keys.h"

#include <inttypes.h>
#include <stdio.h>

#define REMOTE_ACCESS (IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)

static bool is_remote(const struct key_use *use)
{
	return use->access & REMOTE_ACCESS;
}

static const char *key_word(const struct key_use *use)
{
	return is_remote(use) ? "rkey" : "lkey";
}

/* "host1's region (rkey 0x1f03)" */
static __cold struct name describe(const struct key_use *use, const struct mkey *mkey)
{
	struct name name;

	snprintf(name.text, sizeof(name.text), "%s's %s (%s %#x)", host_of(use->node),
		 mkey->type == MKEY_REGION ? "region" : "window", key_word(use), mkey->key);
	return name;
}

/* The key must name a live region or a bound window of this adapter. */
static bool check_exists(const struct key_use *use, const struct mkey *mkey, u32 key,
			 struct cause *cause)
{
	const char *rule = is_remote(use) ? "unknown-rkey" : "unknown-lkey";

	if (!mkey || (mkey->type == MKEY_REGION && mkey->key != key))
		cause_set(
			cause, rule,
			"%s has no region with %s %#x, which %s uses: it was deregistered, or never existed",
			host_of(use->node), key_word(use), key, use->what);
	else if (mkey->node != use->node)
		cause_set(cause, rule, "%s uses %s %#x, which belongs to %s and not to %s",
			  use->what, key_word(use), key, node_name(node_at(mkey->node)).text,
			  node_name(node_at(use->node)).text);
	else if (!load_acquire(&mkey->valid))
		cause_set(cause, "invalid-key", "%s is not bound: it was invalidated, or never was",
			  describe(use, mkey).text);
	else if (mkey->key != key)
		cause_set(cause, "invalid-key", "%s has been bound again since it had key %#x",
			  describe(use, mkey).text, key);
	else
		return true;
	return false;
}

/* It must be of the queue's protection domain; and a type 2 window serves one QP. */
static bool check_domain(const struct key_use *use, const struct mkey *mkey, struct cause *cause)
{
	if (mkey->pd != use->pd)
		cause_set(cause, "wrong-pd",
			  "%s is in protection domain %u, but qp %#x is in protection domain %u",
			  describe(use, mkey).text, mkey->pd, use->qpn, use->pd);
	else if (mkey->qpn != NO_QPN && mkey->qpn != use->qpn)
		cause_set(cause, "wrong-qp", "%s is bound to qp %#x, but was used through qp %#x",
			  describe(use, mkey).text, mkey->qpn, use->qpn);
	else
		return true;
	return false;
}

static const char *access_name(u32 access)
{
	if (access & IBV_ACCESS_LOCAL_WRITE)
		return "IBV_ACCESS_LOCAL_WRITE";
	if (access & IBV_ACCESS_REMOTE_WRITE)
		return "IBV_ACCESS_REMOTE_WRITE";
	if (access & IBV_ACCESS_REMOTE_READ)
		return "IBV_ACCESS_REMOTE_READ";
	return access & IBV_ACCESS_REMOTE_ATOMIC ? "IBV_ACCESS_REMOTE_ATOMIC" :
						   "IBV_ACCESS_MW_BIND";
}

/* It must allow the access. A window allows only remote ones. */
static bool check_access(const struct key_use *use, const struct mkey *mkey, struct cause *cause)
{
	if (use->access & ~mkey->access)
		cause_set(cause, "access-denied", "%s lacks %s, which %s needs",
			  describe(use, mkey).text, access_name(use->access & ~mkey->access),
			  use->what);
	else if (mkey->type != MKEY_REGION && !is_remote(use))
		cause_set(cause, "access-denied", "%s is for remote access, but %s uses it",
			  describe(use, mkey).text, use->what);
	else
		return true;
	return false;
}

/* A ConnectX-5 serves a page fault for some uses alone, which ibv_query_device_ex() lists. */
static __cold bool check_paging(const struct key_use *use, const struct mkey *mkey,
				struct cause *cause)
{
	const struct qp *qp = qp_find(use->qpn);
	enum qp_type type = qp ? qp->type : QP_RC;

	if (type != QP_UC && !(type == QP_UD && use->access) &&
	    !(use->access & IBV_ACCESS_REMOTE_ATOMIC))
		return true;
	cause_set(
		cause, "cannot-page",
		"%s is paged on demand, which a ConnectX-5 does not offer for %s on %s QPs: register it without IBV_ACCESS_ON_DEMAND",
		describe(use, mkey).text, use->what, qp_type_name(type));
	return false;
}

static __cold bool out_of_bounds(const struct key_use *use, const struct mkey *mkey, struct sge sge,
				 struct cause *cause)
{
	u64 end = mkey->iova + mkey->length;
	char how[96];

	if (sge.address < mkey->iova && mkey->iova - sge.address <= sge.length)
		snprintf(how, sizeof(how), "starts %" PRIu64 " bytes before it",
			 mkey->iova - sge.address);
	else if (sge.address >= mkey->iova && sge.address <= end)
		snprintf(how, sizeof(how), "ends %" PRIu64 " bytes past it",
			 sge.address + sge.length - end);
	else
		snprintf(how, sizeof(how), "is of %u bytes at 0x%" PRIx64 ", outside it",
			 sge.length, sge.address);
	cause_set(
		cause, "out-of-bounds", "%s covers 0x%" PRIx64 "..0x%" PRIx64 "; %s %s%s",
		describe(use, mkey).text, mkey->iova, end, use->what, how,
		mkey->iova && mkey->access & IBV_ACCESS_ZERO_BASED ?
			" (mlx5 ignores IBV_ACCESS_ZERO_BASED: for offsets, give ibv_reg_mr_iova an iova of 0)" :
			"");
	return false;
}

/* A window is a view of its region, which can be deregistered under it. */
static bool resolve_in_region(const struct key_use *use, const struct mkey *window,
			      struct span *span, struct cause *cause)
{
	const struct mkey *region = mkey_find(window->parent);

	if (!region || !load_acquire(&region->valid) ||
	    !range_contains(region->iova, region->length, span->address, span->length)) {
		cause_set(cause, "invalid-key", "%s is bound to a region (lkey %#x) that is gone",
			  describe(use, window).text, window->parent);
		return false;
	}
	span->address = region->address + (span->address - region->iova);
	span->space = region->space;
	return true;
}

bool key_resolve(const struct key_use *use, struct sge sge, struct span *span, struct cause *cause)
{
	const struct mkey *mkey = mkey_find(sge.key);

	if (unlikely(sge.key == MKEY_NULL && !(use->access & ~IBV_ACCESS_LOCAL_WRITE))) {
		*span = (struct span){ 0, sge.length, SPACE_NULL };
		return true;
	}
	if (unlikely(!check_exists(use, mkey, sge.key, cause) || !check_domain(use, mkey, cause) ||
		     !check_access(use, mkey, cause)))
		return false;
	if (unlikely(!range_contains(mkey->iova, mkey->length, sge.address, sge.length)))
		return out_of_bounds(use, mkey, sge, cause);
	if (unlikely(mkey->access & IBV_ACCESS_ON_DEMAND) && !check_paging(use, mkey, cause))
		return false;

	*span = (struct span){ mkey->address + (sge.address - mkey->iova), sge.length,
			       mkey->space };
	return likely(mkey->type == MKEY_REGION) || resolve_in_region(use, mkey, span, cause);
}

/* As on hardware, a key is checked only for the bytes that are really touched. */
bool keys_resolve(const struct key_use *use, const struct sge *sges, u32 count, u64 skip,
		  u64 length, struct spans *spans, struct cause *cause)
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
		if (!key_resolve(use, sge, &span, cause))
			return false;
		spans_add(spans, span);
	}
	return true;
}
