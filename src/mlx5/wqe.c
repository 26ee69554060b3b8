#include "mlx5/wqe.h"

const char *work_name(const struct work_request *wr)
{
	static const char *const names[] = {
		[WORK_SEND] = "send",
		[WORK_WRITE] = "RDMA write",
		[WORK_READ] = "RDMA read",
		[WORK_COMPARE_SWAP] = "compare and swap",
		[WORK_FETCH_ADD] = "fetch and add",
		[WORK_NOP] = "no-op",
		[WORK_BIND] = "window bind",
		[WORK_INVALIDATE] = "local invalidate",
		[WORK_TAG_ADD] = "tag add",
		[WORK_TAG_DELETE] = "tag delete",
		[WORK_TAG_SYNC] = "tag sync",
		[WORK_UNKNOWN] = "work request",
	};

	if (wr->has_immediate)
		return wr->opcode == WORK_SEND ? "send with immediate" :
						 "RDMA write with immediate";
	return wr->has_invalidate ? "send with invalidate" : names[wr->opcode];
}
