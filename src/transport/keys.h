/* Memory protection: from a key and an address to bytes in some process. */
#pragma once

#include "transport/request.h"

/* Who presents a key, and what for. */
struct key_use {
	u32 node, pd, qpn;
	u32 access;	  /* enum ibv_access_flags; 0 for a local read */
	const char *what; /* "the write", "the receive buffer" */
};

bool key_resolve(const struct key_use *use, struct sge sge, struct span *span, struct cause *cause);

/* Resolves the first @length bytes of a list, after @skip. The result is short if the list is. */
bool keys_resolve(const struct key_use *use, const struct sge *sges, u32 count, u64 skip,
		  u64 length, struct spans *spans, struct cause *cause);
