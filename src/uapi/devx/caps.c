/* QUERY_HCA_CAP: hca/caps.h in the firmware's words. What is not set here, this adapter lacks. */
#include "uapi/devx/devx.h"

#include "mem/indirect.h"
#include "net/eth/real.h"
#include "wire/roce.h"

enum cap_type {
	CAP_GENERAL,
	CAP_ODP = 2,
	CAP_ATOMIC,
	CAP_ROCE,
	CAP_DEVICE_MEMORY = 0xf,
	CAP_LAST = 0x26 /* that Linux knows */
};

static u32 log_max(enum hca_type type)
{
	return log2_of(hca_caps.max_objects[type]);
}

static void describe_limits(u8 *cap)
{
	SET_FIELD(cap, log_max_srq_sz, 0x80, 8, log2_of(hca_caps.max_wqes));
	SET_FIELD(cap, log_max_qp_sz, 0x88, 8, log2_of(hca_caps.max_wqes));
	SET_FIELD(cap, log_max_qp, 0x9b, 5, log_max(HCA_QP));
	SET_FIELD(cap, log_max_srq, 0xab, 5, log_max(HCA_SRQ));
	SET_FIELD(cap, log_max_cq_sz, 0xc8, 8, log2_of(hca_caps.max_cqe + 1));
	SET_FIELD(cap, log_max_cq, 0xdb, 5, log_max(HCA_CQ));
	SET_FIELD(cap, log_max_mkey, 0xea, 6, log_max(HCA_MR));
	SET_FIELD(cap, max_indirection, 0x100, 8, INDIRECT_MAX_DEPTH);
	SET_FIELD(cap, log_max_mrw_sz, 0x109, 7, 64);
	SET_FIELD(cap, log_max_klm_list_size, 0x11a, 6, log2_of(hca_caps.max_translations));
	SET_FIELD(cap, log_max_ra_req_dc, 0x12a, 6, log2_of(hca_caps.max_rd_atomic));
	SET_FIELD(cap, log_max_ra_res_dc, 0x13a, 6, log2_of(hca_caps.max_rd_atomic));
	SET_FIELD(cap, log_max_ra_req_qp, 0x14a, 6, log2_of(hca_caps.max_rd_atomic));
	SET_FIELD(cap, log_max_ra_res_qp, 0x15a, 6, log2_of(hca_caps.max_rd_atomic));
	SET_FIELD(cap, local_ca_ack_delay, 0x1ab, 5, hca_caps.local_ca_ack_delay);
	SET_FIELD(cap, log_max_msg, 0x1c3, 5, log2_of(hca_caps.max_msg_sz));
	SET_FIELD(cap, log_pg_sz, 0x258, 8, log2_of(PAGE_BYTES));
	SET_FIELD(cap, log_bf_reg_size, 0x26b, 5, log2_of(hca_caps.bf_reg_size));
	SET_FIELD(cap, max_wqe_sz_sq, 0x290, 16, hca_caps.max_sq_desc_sz);
	SET_FIELD(cap, max_wqe_sz_rq, 0x2b0, 16, hca_caps.max_rq_desc_sz);
	SET_FIELD(cap, max_wqe_sz_sq_dc, 0x2d0, 16, hca_caps.max_sq_desc_sz);
	SET_FIELD(cap, max_qp_mcg, 0x2e7, 25, hca_caps.max_mcast_qp_attach);
	SET_FIELD(cap, log_max_mcg, 0x318, 8, log2_of(hca_caps.max_mcast_grp));
	SET_FIELD(cap, log_max_pd, 0x32b, 5, log_max(HCA_PD));
	SET_FIELD(cap, log_max_rmp, 0x383, 5, log_max(HCA_SRQ));
	SET_FIELD(cap, log_max_wq_sz, 0x3db, 5, log2_of(hca_caps.max_wqes));
	SET_FIELD(cap, log_max_uctx, 0x463, 5, 16);
	SET_FIELD(cap, log_max_umem, 0x46b, 5, log_max(HCA_UMEM));
	SET_FIELD(cap, device_frequency_mhz, 0x4c0, 32, hca_caps.core_clock_khz / 1000);
	SET_FIELD(cap, device_frequency_khz, 0x4e0, 32, hca_caps.core_clock_khz);
	SET_FIELD(cap, num_of_uars_per_page, 0x520, 32, 1);
	SET_FIELD(cap, log_max_dci_stream_channels, 0x58b, 5, hca_caps.log_dci_streams);
	SET_FIELD(cap, log_tag_matching_list_sz, 0x5f3, 5, log2_of(hca_caps.max_tags + 1));
	SET_FIELD(cap, log_max_xrq, 0x5fb, 5, log_max(HCA_SRQ));
}

static void describe_features(u8 *cap)
{
	SET_FIELD(cap, dump_fill_mkey, 0xf8, 1, true);
	SET_FIELD(cap, fixed_buffer_size, 0x108, 1, true);
	SET_FIELD(cap, umr_extended_translation_offset, 0x118, 1, true);
	SET_FIELD(cap, null_mkey, 0x119, 1, true);
	SET_FIELD(cap, device_memory, 0x1a8, 1, !!hca_caps.max_dm_size);
	SET_FIELD(cap, cqe_version, 0x1fc, 4, 1);
	SET_FIELD(cap, compact_address_vector, 0x200, 1, true);
	SET_FIELD(cap, wq_signature, 0x214, 1, true);
	SET_FIELD(cap, sctr_data_cqe, 0x215, 1, true);
	SET_FIELD(cap, dct, 0x21a, 1, !network_is_real());
	SET_FIELD(cap, atomic, 0x21e, 1, true);
	SET_FIELD(cap, cq_oi, 0x220, 1, true);
	SET_FIELD(cap, cq_moderation, 0x222, 1, !!hca_caps.max_cq_period);
	SET_FIELD(cap, pg, 0x227, 1, !!hca_caps.odp.general);
	SET_FIELD(cap, block_lb_mc, 0x228, 1, true);
	SET_FIELD(cap, qkv, 0x236, 1, !!(hca_caps.device_flags & IBV_DEVICE_BAD_QKEY_CNTR));
	SET_FIELD(cap, pkv, 0x237, 1, !!(hca_caps.device_flags & IBV_DEVICE_BAD_PKEY_CNTR));
	SET_FIELD(cap, ud, 0x23d, 1, true);
	SET_FIELD(cap, uc, 0x23e, 1, true);
	SET_FIELD(cap, rc, 0x23f, 1, true);
	SET_FIELD(cap, bf, 0x260, 1, true);
	SET_FIELD(cap, tag_matching, 0x5f0, 1, !!hca_caps.max_tags);
	SET_FIELD(cap, rndv_offload_rc, 0x5f1, 1, !!hca_caps.max_rndv_hdr_size);
}

/* The tables' sizes are logarithms, of a multiple of 8 GIDs and of 128 P_Keys. */
static void describe_ports(u8 *cap, const struct node *adapter)
{
	const struct port *port = node_port(adapter, 1);

	SET_FIELD(cap, vhca_id, 0x30, 16, adapter_index(adapter));
	SET_FIELD(cap, gid_table_size, 0x170, 16,
		  log2_of(round_up_power_of_2(port->gid_table_len) / 8));
	SET_FIELD(cap, pkey_table_size, 0x190, 16, log2_of(port_pkey_table_len(port) / 128));
	SET_FIELD(cap, rts2rts_qp_udp_sport, 0x151, 1, port_is_ethernet(port));
	SET_FIELD(cap, port_type, 0x1b6, 2, port_is_ethernet(port));
	SET_FIELD(cap, num_ports, 0x1b8, 8, adapter->num_ports);
	SET_FIELD(cap, roce, 0x21d, 1, port_is_ethernet(port));
	SET_FIELD(cap, apm, 0x22e, 1, !port_is_ethernet(port));
}

/* The firmware has the bits of enum ibv_odp_transport_cap_bits from the top down. */
static u32 odp_bits(u32 caps)
{
	u32 bits = 0;

	for (int bit = 0; bit < 32; bit++)
		bits |= (caps >> bit & 1) << (31 - bit);
	return bits;
}

static void describe_odp(u8 *cap)
{
	SET_FIELD(cap, rc_odp_caps, 0x80, 32, odp_bits(hca_caps.odp.rc));
	SET_FIELD(cap, ud_odp_caps, 0xc0, 32, odp_bits(hca_caps.odp.ud));
	SET_FIELD(cap, xrc_odp_caps, 0xe0, 32, odp_bits(hca_caps.odp.xrc));
	SET_FIELD(cap, dc_odp_caps, 0x100, 32, odp_bits(hca_caps.odp.dc));
}

static void describe_atomics(u8 *cap)
{
	SET_FIELD(cap, atomic_req_8B_endianness_mode, 0x40, 2, 1); /* the host's order */
	SET_FIELD(cap, supported_atomic_req_8B_endianness_mode_1, 0x46, 1, true);
	/* Both, and both masked. A real network carries neither those nor DC. */
	SET_FIELD(cap, atomic_operations, 0x90, 16, network_is_real() ? 0x3 : 0xf);
	SET_FIELD(cap, atomic_size_qp, 0xb0, 16,
		  network_is_real() ? sizeof(u64) : hca_caps.masked_atomic_sizes);
	SET_FIELD(cap, atomic_size_dc, 0xd0, 16,
		  network_is_real() ? 0 : hca_caps.masked_atomic_sizes);
}

static void describe_roce(u8 *cap, const struct port *port)
{
	SET_FIELD(cap, sw_r_roce_src_udp_port, 0x4, 1, true);
	SET_FIELD(cap, l3_type, 0x8c, 4, BIT(0) | BIT(1));	/* IPv4 and IPv6 */
	SET_FIELD(cap, roce_version, 0x98, 8, BIT(0) | BIT(2)); /* 1 and 2 */
	SET_FIELD(cap, r_roce_dest_udp_port, 0xb0, 16, ROCE_V2_UDP_PORT);
	SET_FIELD(cap, r_roce_max_src_udp_port, 0xc0, 16, UINT16_MAX);
	SET_FIELD(cap, r_roce_min_src_udp_port, 0xd0, 16, ROCE_V2_MIN_SOURCE_PORT);
	SET_FIELD(cap, roce_address_table_size, 0xf0, 16, port->gid_table_len);
}

static void describe_device_memory(u8 *cap)
{
	SET_FIELD(cap, memic, 0, 1, true);
	SET_FIELD(cap, memic_bar_size, 0x80, 32, hca_caps.max_dm_size);
	SET_FIELD(cap, max_memic_size, 0xa0, 32, hca_caps.max_dm_size);
}

/* The lowest bit of op_mod chooses between the most and the current, which are the same. */
static int query_hca_cap(struct devx_cmd *cmd)
{
	enum cap_type type = devx_get_within(cmd, cmd->in, in_op_mod, 0, 2 * CAP_LAST + 1) >> 1;
	const struct node *adapter = cmd->hca->context->adapter;
	u8 *cap = field_at(cmd->out, body_answer);

	if (type == CAP_GENERAL) {
		describe_limits(cap);
		describe_features(cap);
		describe_ports(cap, adapter);
	} else if (type == CAP_ODP) {
		describe_odp(cap);
	} else if (type == CAP_ATOMIC) {
		describe_atomics(cap);
	} else if (type == CAP_ROCE && port_is_ethernet(node_port(adapter, 1))) {
		describe_roce(cap, node_port(adapter, 1));
	} else if (type == CAP_DEVICE_MEMORY) {
		describe_device_memory(cap);
	}
	return 0;
}
DEVX_COMMAND(QUERY_HCA_CAP, DEVX_GENERAL, CLASS_NONE, 0, query_hca_cap);
