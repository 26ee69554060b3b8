#include "mlx5/wqe.h"

const char *wqe_name(const struct wqe *wqe)
{
	static const char *const names[] = {
		[WQE_SEND] = "send",
		[WQE_WRITE] = "RDMA write",
		[WQE_READ] = "RDMA read",
		[WQE_COMPARE_SWAP] = "compare and swap",
		[WQE_FETCH_ADD] = "fetch and add",
		[WQE_NOP] = "no-op",
		[WQE_DUMP] = "dump",
		[WQE_BIND] = "window bind",
		[WQE_INVALIDATE] = "local invalidate",
		[WQE_TAG_ADD] = "tag add",
		[WQE_TAG_DELETE] = "tag delete",
		[WQE_TAG_SYNC] = "tag sync",
		[WQE_UNKNOWN] = "work request",
	};

	if (wqe->has_immediate)
		return wqe->opcode == WQE_SEND ? "send with immediate" :
						 "RDMA write with immediate";
	return wqe->has_invalidate ? "send with invalidate" : names[wqe->opcode];
}
