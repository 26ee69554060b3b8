/* What an adapter offers. Queries answer from this table, and checks enforce it. */
#pragma once

#include "base/util.h"

#define DEVICE_MEMORY_BYTES (128 << 10)

enum hca_type {
	HCA_PD,
	HCA_MR,
	HCA_MW,
	HCA_CQ,
	HCA_QP,
	HCA_SRQ,
	HCA_XRCD,
	HCA_DM,
	HCA_UAR,
	HCA_AH,
	HCA_UMEM,
	HCA_INDIRECT,
	HCA_TYPES
};

extern const struct hca_caps {
	u32 max_objects[HCA_TYPES];
	u32 device_flags; /* enum ibv_device_cap_flags */
	u32 max_msg_sz;
	u32 core_clock_khz;
	u32 comp_vectors;
	u32 bf_reg_size;

	u32 max_qp_wr;
	u32 max_wqes; /* the WQEBBs of a send queue; the entries of a receive queue or an SRQ */
	u32 max_sq_desc_sz, max_rq_desc_sz;
	u32 max_sge, max_srq_sge;
	u32 max_rd_atomic;
	u32 masked_atomic_sizes; /* in bytes, as bits */
	u32 local_ca_ack_delay;
	u32 log_dci_streams;

	u32 max_cqe;
	u32 max_cq_count, max_cq_period; /* moderation: completions, and microseconds */

	u32 max_tags, max_rndv_hdr_size, max_tm_sge;

	u32 max_mcast_grp, max_mcast_qp_attach;

	u32 max_dm_size;
	u32 max_translations; /* of an indirect key */

	struct {
		u32 general;	     /* enum ibv_odp_general_caps */
		u32 rc, ud, xrc, dc; /* enum ibv_odp_transport_cap_bits */
	} odp;
} hca_caps;
