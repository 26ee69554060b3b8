/* The CQ is destroyed before the QP that uses it. */
#include "lib/setup.h"

int main(void)
{
	struct end *end = end_open(IBV_QPT_RC);

	return report_call("ibv_destroy_cq", ibv_destroy_cq(end->cq));
}
