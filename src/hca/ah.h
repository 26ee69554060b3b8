/* Address vectors, and the address handles that libmlx5 asks for on Ethernet. */
#pragma once

#include "hca/pd.h"
#include "net/link_layer.h"

#include <infiniband/verbs.h>

struct hca_ah {
	struct hca_object object;
	struct hca_pd *pd;
	struct path av;
	struct gid_hold source;
};

/* Checks an address as far as its source GID, and decodes it. */
int hca_decode_av(struct hca_cmd *cmd, const struct ibv_ah_attr *attr, struct path *av);
/* roce_resolve(), which is tried again by -ERESTART for as long as Linux waits for a neighbour. */
int hca_resolve_av(struct hca_cmd *cmd, const struct port *port, struct path *av,
		   bool sets_hop_limit);
int hca_check_rate(struct hca_cmd *cmd, u8 rate);

/* hca_destroy() destroys it. */
int hca_create_ah(struct hca_cmd *cmd, struct hca_pd *pd, const struct ibv_ah_attr *attr,
		  struct hca_ah **created);
