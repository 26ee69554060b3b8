/* DevX's umem: memory that a program has registered, in which it then places queues and keys. */
#pragma once

#include "hca/object.h"

struct hca_umem {
	struct hca_object object;
	u64 address, length;
	bool writable;
};

/* @access is of enum ibv_access_flags. */
int hca_reg_umem(struct hca_cmd *cmd, u64 address, u64 length, u32 access,
		 struct hca_umem **created);

static inline u32 hca_umem_id(const struct hca_umem *umem)
{
	return umem->object.handle + 1;
}

/* NULL unless the caller has registered one with this id, in the command's context. */
struct hca_umem *hca_umem_find(const struct hca_cmd *cmd, u32 id);
