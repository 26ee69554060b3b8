/* Keys and copies (mem/), with the reasons for which they fail. */
#pragma once

#include "base/cause.h"
#include "mem/copy.h"
#include "mem/key_check.h"
#include "objects/qp.h"

struct key_purpose {
	u32 access;	  /* enum ibv_access_flags; 0 for a local read */
	const char *what; /* "the write", "the receive buffer" */
};

/* Finds the bytes that a key names, for a QP whose queue is in @pd. */
bool key_resolve_any(const struct qp *qp, u32 pd, const struct key_purpose *purpose,
		     const struct sge *sge, struct span *span, struct cause *cause);

/* The same, with no call for a plain region that passes. */
static inline bool key_resolve(const struct qp *qp, u32 pd, const struct key_purpose *purpose,
			       const struct sge *sge, struct span *span, struct cause *cause)
{
	const struct mkey *mkey = mkey_find(qp->node, sge->key);

	return likely(mkey && !key_check_record(mkey, pd, purpose->access, *sge, span) &&
		      mkey_is_plain(mkey)) ||
	       key_resolve_any(qp, pd, purpose, sge, span, cause);
}

/* Resolves the first @length bytes of a list, after @skip. The result is short if the list is. */
bool keys_resolve(const struct qp *qp, u32 pd, const struct key_purpose *purpose,
		  const struct sge *sges, u32 count, u64 skip, u64 length, struct spans *spans,
		  struct cause *cause);

/* Whether libmlx5, which knows nothing of keys, would find the same bytes by the list's addresses.
 */
bool keys_are_plain(const struct spans *spans, const struct sge *sges, u32 space);

/* For a copy that has failed in memory that is registered with adapter @node. */
__cold void copy_explain(struct cause *cause, struct copy_result result, u32 node);
