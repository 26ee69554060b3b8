/* What the files of QPs and DCTs share. */
#pragma once

#include "hca/qp.h"
#include "uapi/devx/devx.h"

/* Where a context has the rights that it gives its peer. */
struct rights_fields {
	const struct field *read, *write, *atomic, *atomic_mode;
};

extern const struct rights_fields qpc_rights, dctc_rights;

struct rights {
	u32 access; /* enum ibv_access_flags */
	u8 masked_atomic_sizes;
};

struct rights rights_decode(struct devx_cmd *cmd, const u8 *context,
			    const struct rights_fields *fields);
void rights_encode(u8 *context, const struct rights_fields *fields, const struct qp *qp);

/* cs_res has these values for 32 and 64 bytes, and cs_req has them in both halves of its byte. */
static inline u8 scatter_code(u8 bytes)
{
	return bytes / 32;
}

/* NULL, with the command failed, if the adapter has no port with the field's number. */
const struct port *devx_get_port(struct devx_cmd *cmd, const void *layout, struct field field);
/* Reads the index of one of the port's GIDs. */
u8 devx_get_gid_index(struct devx_cmd *cmd, const struct port *port, const void *layout,
		      struct field field);

/* An address path, as far as struct path has it. */
struct path ads_decode(struct devx_cmd *cmd, const struct port *port, const u8 *ads);
void ads_encode(u8 *ads, const struct qp_path *path);
