/* Each transfer registers its buffer, and none deregisters it. */
#include "lib/setup.h"

int main(void)
{
	struct end *end = end_open(IBV_QPT_RC);

	for (int i = 0; i < 20; i++)
		must_register(end->pd, end->buffer, ALL_ACCESS);
	ibv_destroy_qp(end->qp);
	ibv_destroy_cq(end->cq);
	ibv_dereg_mr(end->mr);
	return ibv_close_device(end->context);
}
