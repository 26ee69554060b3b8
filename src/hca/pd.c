#include "hca/pd.h"

/* The firmware's have 24 bits. */
static u32 next_number(u32 *last)
{
	return *last = *last % (BIT(24) - 1) + 1;
}

int hca_alloc_pd(struct hca_cmd *cmd, struct hca_pd **created)
{
	static u32 last;
	struct hca_pd *pd = hca_object_alloc(cmd, HCA_PD, sizeof(*pd), NULL);

	if (!pd)
		return -ENOMEM;
	pd->number = next_number(&last);
	*created = pd;
	return 0;
}

static void close_xrcd(struct hca_object *object)
{
	struct hca_shared_xrcd *shared = ((struct hca_xrcd *)object)->shared;

	if (shared && !--shared->opens)
		shared->release(shared);
}

int hca_open_xrcd(struct hca_cmd *cmd, struct hca_shared_xrcd *shared, struct hca_xrcd **opened)
{
	static u32 last;
	struct hca_xrcd *xrcd = hca_object_alloc(cmd, HCA_XRCD, sizeof(*xrcd), close_xrcd);

	if (!xrcd)
		return -ENOMEM;
	if (shared && !shared->opens++)
		shared->number = next_number(&last);
	xrcd->shared = shared;
	xrcd->number = shared ? shared->number : next_number(&last);
	*opened = xrcd;
	return 0;
}
