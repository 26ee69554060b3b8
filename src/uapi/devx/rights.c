/* What a QP or a DCT lets its peer do. */
#include "uapi/devx/qp.h"

const struct rights_fields qpc_rights = { &qpc_rre, &qpc_rwe, &qpc_rae, &qpc_atomic_mode };
const struct rights_fields dctc_rights = { &dctc_rre, &dctc_rwe, &dctc_rae, &dctc_atomic_mode };

/* The modes above this allow the wider atomics, which no request here can be. */
#define WIDEST_ATOMIC_MODE 8

struct rights rights_decode(struct devx_cmd *cmd, const u8 *context,
			    const struct rights_fields *fields)
{
	enum qpc_atomic_mode mode =
		devx_get_within(cmd, context, *fields->atomic_mode, 0, WIDEST_ATOMIC_MODE);
	struct rights rights = {};

	if (field_get(context, *fields->read))
		rights.access |= IBV_ACCESS_REMOTE_READ;
	if (field_get(context, *fields->write))
		rights.access |= IBV_ACCESS_REMOTE_WRITE;
	if (field_get(context, *fields->atomic) && mode != ATOMIC_MODE_NONE)
		rights.access |= IBV_ACCESS_REMOTE_ATOMIC;
	if (mode >= ATOMIC_MODE_ONLY_8B)
		rights.masked_atomic_sizes =
			mode == ATOMIC_MODE_ONLY_8B ? sizeof(u64) : hca_caps.masked_atomic_sizes;
	return rights;
}

void rights_encode(u8 *context, const struct rights_fields *fields, const struct qp *qp)
{
	u8 sizes = qp->masked_atomic_sizes;

	field_set(context, *fields->read, !!(qp->access & IBV_ACCESS_REMOTE_READ));
	field_set(context, *fields->write, !!(qp->access & IBV_ACCESS_REMOTE_WRITE));
	if (!(qp->access & IBV_ACCESS_REMOTE_ATOMIC))
		return;
	field_set(context, *fields->atomic, true);
	field_set(context, *fields->atomic_mode,
		  !sizes	       ? ATOMIC_MODE_IB_SPEC :
		  sizes == sizeof(u64) ? ATOMIC_MODE_ONLY_8B :
					 ATOMIC_MODE_UP_TO_8B);
}
