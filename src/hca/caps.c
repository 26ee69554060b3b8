#include "hca/caps.h"

#include "mlx5/clock.h"
#include "mlx5/sizes.h"
#include "mlx5/wqe.h"
#include "transport/responder/tags.h"

#define ODP_XRC                                                                \
	(IBV_ODP_SUPPORT_SEND | IBV_ODP_SUPPORT_WRITE | IBV_ODP_SUPPORT_READ | \
	 IBV_ODP_SUPPORT_SRQ_RECV)

/* What `ibv_devinfo -v` shows for a ConnectX-5 with firmware 16.31, less what we do not offer. */
const struct hca_caps hca_caps = {
	.max_objects = {
		[HCA_PD] = BIT(23),
		[HCA_MR] = BIT(24),
		[HCA_MW] = BIT(24),
		[HCA_CQ] = BIT(24),
		[HCA_QP] = BIT(18),
		[HCA_SRQ] = BIT(23),
		[HCA_XRCD] = BIT(24),
		[HCA_DM] = 2048,
		[HCA_UAR] = 65536,
		[HCA_AH] = INT32_MAX,
		[HCA_UMEM] = BIT(20),
		[HCA_INDIRECT] = BIT(24),
	},
	.device_flags = IBV_DEVICE_BAD_PKEY_CNTR | IBV_DEVICE_BAD_QKEY_CNTR |
			IBV_DEVICE_AUTO_PATH_MIG | IBV_DEVICE_CHANGE_PHY_PORT |
			IBV_DEVICE_PORT_ACTIVE_EVENT | IBV_DEVICE_SYS_IMAGE_GUID |
			IBV_DEVICE_RC_RNR_NAK_GEN | IBV_DEVICE_MEM_WINDOW | IBV_DEVICE_XRC |
			IBV_DEVICE_MEM_MGT_EXTENSIONS | IBV_DEVICE_MEM_WINDOW_TYPE_2B,
	.max_msg_sz = WQE_MAX_MESSAGE,
	.core_clock_khz = DEVICE_CLOCK_KHZ,
	.comp_vectors = 8,
	.bf_reg_size = 512,

	/* mlx5_ib_calc_max_qp_wr() allows each request four WQEBBs. */
	.max_qp_wr = QUEUE_MAX_WQES / 4,
	.max_wqes = QUEUE_MAX_WQES,
	.max_sq_desc_sz = WQE_MAX_BYTES,
	.max_rq_desc_sz = RECEIVE_MAX_BYTES,
	.max_sge = 30,
	.max_srq_sge = 31,
	.max_rd_atomic = 16,
	.masked_atomic_sizes = sizeof(u32) | sizeof(u64),
	.local_ca_ack_delay = 16,
	/* Streams may overtake each other, and need not. An error in any one fails the DCI. */
	.log_dci_streams = 4,

	.max_cqe = CQ_MAX_ENTRIES,
	.max_cq_count = UINT16_MAX,
	.max_cq_period = 4095,

	.max_tags = 127,
	.max_rndv_hdr_size = TAGS_MAX_RENDEZVOUS_BYTES,
	.max_tm_sge = 1,

	.max_mcast_grp = BIT(21),
	.max_mcast_qp_attach = 240,

	.max_dm_size = DEVICE_MEMORY_BYTES,
	.max_translations = BIT(16),

	.odp = {
		.general = IBV_ODP_SUPPORT | IBV_ODP_SUPPORT_IMPLICIT,
		.rc = ODP_XRC | IBV_ODP_SUPPORT_RECV,
		.ud = IBV_ODP_SUPPORT_SEND,
		.xrc = ODP_XRC,
		.dc = ODP_XRC,
	},
};
