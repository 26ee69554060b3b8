/* Making indirect keys (mem/indirect.h). UMR work requests change them (transport/umr.h). */
#pragma once

#include "hca/pd.h"
#include "mem/indirect.h"

struct hca_indirect {
	struct hca_object object;
	struct mkey *mkey;
	struct hca_pd *pd;
	u32 capacity;
};

struct hca_indirect_attr {
	struct hca_pd *pd;
	u64 iova, length;
	u32 access; /* enum ibv_access_flags */
	u32 qpn;
	u8 tag;
	bool is_free, allows_umr, allows_remote_invalidation;
	bool is_fixed_size;
	u8 log_entity_size;
	u32 capacity;
	/* In the adapter's own format (mlx5/umr.h). */
	const void *translations;
	u32 num_translations;
};

int hca_create_indirect(struct hca_cmd *cmd, const struct hca_indirect_attr *attr,
			struct hca_indirect **created);
int hca_destroy_indirect(struct hca_cmd *cmd, struct hca_indirect *key);
