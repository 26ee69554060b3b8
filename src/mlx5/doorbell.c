#include "mlx5/doorbell.h"

#include <infiniband/mlx5dv.h>

void doorbell_arm(struct thread_slot *thread, struct cq *cq, u32 word)
{
	u32 request = be32_to_cpu((__force __be32)word);

	if (word != DOORBELL_NO_ARM_REQUEST && cq->channel)
		cq_arm(thread, cq,
		       request & MLX5_CQ_DB_REQ_NOT_SOL ? CQ_ARMED_SOLICITED : CQ_ARMED_NEXT,
		       request & CQ_INDEX_MASK);
}

void doorbell_take_arm_request(struct thread_slot *thread, struct cq *cq)
{
	doorbell_arm(thread, cq,
		     exchange(doorbell_arm_word(cq->doorbell), DOORBELL_NO_ARM_REQUEST));
}
