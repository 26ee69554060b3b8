/* Keys and copies (mem/), with the reasons for which they fail. */
#pragma once

#include "base/cause.h"
#include "mem/copy.h"
#include "mem/key_check.h"
#include "objects/qp.h"

static inline struct key_use key_use_of(const struct qp *qp, u32 pd, u32 access, const char *what)
{
	return (struct key_use){ qp->node, pd, qp->number, access, what, qp->paging };
}

__cold void key_explain(struct cause *cause, enum key_error error, const struct key_use *use,
			struct sge sge);

static inline bool key_resolve(const struct key_use *use, struct sge sge, struct span *span,
			       struct cause *cause)
{
	enum key_error error = key_check(use, sge, span);

	if (unlikely(error))
		key_explain(cause, error, use, sge);
	return !error;
}

/* Resolves the first @length bytes of a list, after @skip. The result is short if the list is. */
bool keys_resolve(const struct key_use *use, const struct sge *sges, u32 count, u64 skip,
		  u64 length, struct spans *spans, struct cause *cause);

/* Whether libmlx5, which knows nothing of keys, would find the same bytes by the list's addresses.
 */
bool keys_are_plain(const struct spans *spans, const struct sge *sges, u32 space);

/* For a copy that has failed in memory that is registered with adapter @node. */
__cold void copy_explain(struct cause *cause, struct copy_result result, u32 node);
