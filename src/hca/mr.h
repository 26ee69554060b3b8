/* Memory regions and windows. Work requests bind the windows (transport/window.h). */
#pragma once

#include "hca/dm.h"
#include "hca/pd.h"
#include "mem/mkey.h"

#include <infiniband/verbs.h>

/* A region or a window. */
struct hca_mr {
	struct hca_object object;
	struct mkey *mkey;
	struct hca_pd *pd;
	struct hca_dm *dm;
	u64 room;      /* the pages that its key can translate; 0 if it is paged on demand */
	bool writable; /* what its pages were taken for, whatever its access is now */
};

struct hca_mr_attr {
	struct hca_pd *pd;
	u64 address, length, iova;
	u32 access;    /* enum ibv_access_flags */
	const u8 *tag; /* for hca_reg_mr(): the key's low byte, if the program has chosen one */
};

int hca_reg_mr(struct hca_cmd *cmd, const struct hca_mr_attr *attr, struct hca_mr **created);
/* attr->address is an offset in @dm. */
int hca_reg_dm_mr(struct hca_cmd *cmd, struct hca_dm *dm, const struct hca_mr_attr *attr,
		  struct hca_mr **created);
/* @flags, of enum ibv_rereg_mr_flags, says which parts of @attr count. */
int hca_rereg_mr(struct hca_cmd *cmd, struct hca_mr *mr, const struct hca_mr_attr *attr, u32 flags);

int hca_alloc_mw(struct hca_cmd *cmd, struct hca_pd *pd, enum ibv_mw_type type,
		 struct hca_mr **created);

/* For a window too. */
int hca_destroy_mr(struct hca_cmd *cmd, struct hca_mr *mr);

/* Prefetches pages of regions that are paged on demand. With @flush, a bad range is an error. */
int hca_advise_mr(struct hca_cmd *cmd, const struct hca_pd *pd, enum ibv_advise_mr_advice advice,
		  bool flush, const struct ibv_sge *sges, size_t count);
