/* Protection domains and XRC domains. Each is only a number that keys and queues must agree on. */
#pragma once

#include "hca/object.h"

struct hca_pd {
	struct hca_object object;
	u32 number;
};

int hca_alloc_pd(struct hca_cmd *cmd, struct hca_pd **created);

/* An XRC domain that several contexts may open. It starts as zeros, but for @release. */
struct hca_shared_xrcd {
	u32 number;
	u32 opens;
	void (*release)(struct hca_shared_xrcd *shared); /* the last has closed it */
};

struct hca_xrcd {
	struct hca_object object;
	struct hca_shared_xrcd *shared;
	u32 number;
};

/* @shared is NULL for a domain of the caller's own. */
int hca_open_xrcd(struct hca_cmd *cmd, struct hca_shared_xrcd *shared, struct hca_xrcd **opened);
