/*
 * The firmware's commands: the fields that ibweave uses, and where they are.
 *
 * A mailbox is big-endian words of 32 bits. Offsets and widths are in bits, counted from the top of
 * the first word, and the names are those of Linux's mlx5_ifc.h, so that a record can give them.
 */
#pragma once

#include "base/endian.h"

#include <string.h>

struct field {
	const char *name;
	u16 offset, bits; /* it has 64, or lies within one word; or is a context, or an array */
};

#define FIELD(layout, name, offset, bits)         \
	static const struct field layout##_##name \
		__attribute__((unused)) = { #layout "." #name, offset, bits }

static inline u8 *field_at(const void *layout, struct field field)
{
	return (u8 *)layout + field.offset / 8;
}

static inline u64 field_get(const void *layout, struct field field)
{
	const __be32 *word = (const __be32 *)layout + field.offset / 32;

	if (field.bits == 64)
		return (u64)be32_to_cpu(word[0]) << 32 | be32_to_cpu(word[1]);
	return be32_to_cpu(*word) << field.offset % 32 >> (32 - field.bits);
}

static inline void field_set(void *layout, struct field field, u64 value)
{
	__be32 *word = (__be32 *)layout + field.offset / 32;
	u32 shift = -(field.offset + field.bits) % 32U;
	u32 mask = UINT32_MAX >> -field.bits % 32U << shift;

	if (field.bits == 64)
		*word++ = cpu_to_be32(value >> 32);
	*word = cpu_to_be32((be32_to_cpu(*word) & ~mask) | ((u32)value << shift & mask));
}

/* For a field that only one answer has. */
#define SET_FIELD(layout, name, offset, bits, value) \
	field_set(layout, (struct field){ #name, offset, bits }, value)

enum command_opcode {
	CMD_QUERY_HCA_CAP = 0x100,
	CMD_QUERY_ADAPTER = 0x101,
	CMD_QUERY_ISSI = 0x10a,
	CMD_CREATE_MKEY = 0x200,
	CMD_QUERY_MKEY = 0x201,
	CMD_CREATE_CQ = 0x400,
	CMD_QUERY_CQ = 0x402,
	CMD_MODIFY_CQ = 0x403,
	CMD_CREATE_QP = 0x500,
	CMD_RST2INIT_QP = 0x502,
	CMD_INIT2RTR_QP = 0x503,
	CMD_RTR2RTS_QP = 0x504,
	CMD_RTS2RTS_QP = 0x505,
	CMD_SQERR2RTS_QP = 0x506,
	CMD_2ERR_QP = 0x507,
	CMD_2RST_QP = 0x50a,
	CMD_QUERY_QP = 0x50b,
	CMD_INIT2INIT_QP = 0x50e,
	CMD_CREATE_DCT = 0x710,
	CMD_QUERY_DCT = 0x713,
	CMD_ARM_DCT_FOR_KEY_VIOLATION = 0x714,
	CMD_CREATE_XRQ = 0x717,
	CMD_QUERY_XRQ = 0x719,
	CMD_ARM_XRQ = 0x71a,
	CMD_QUERY_VPORT_STATE = 0x750,
	CMD_QUERY_NIC_VPORT_CONTEXT = 0x754,
	CMD_QUERY_ROCE_ADDRESS = 0x760,
	CMD_QUERY_HCA_VPORT_CONTEXT = 0x762,
	CMD_ALLOC_PD = 0x800,
	CMD_NOP = 0x80d,
	CMD_QUERY_LAG = 0x842,
	CMD_CREATE_RMP = 0x90c,
	CMD_MODIFY_RMP = 0x90d,
	CMD_QUERY_RMP = 0x90f,
};

enum command_status {
	STATUS_OK,
	STATUS_BAD_OP = 0x2,
	STATUS_BAD_PARAM = 0x3,
	STATUS_BAD_RESOURCE = 0x5,
	STATUS_EXCEED_LIM = 0x8,
	STATUS_BAD_RES_STATE = 0x9,
	STATUS_BAD_QP_STATE = 0x10,
	STATUS_BAD_INPUT_LEN = 0x50,
};

/* Every command, and every answer, has at least these bytes. */
#define MAILBOX_HEAD_BYTES 16
FIELD(in, opcode, 0, 16);
FIELD(in, vhca_tunnel_id, 0x20, 16);
FIELD(in, op_mod, 0x30, 16);
FIELD(in, number, 0x48, 24); /* of the object: qpn, cqn, rmpn, xrqn, dctn or mkey_index */
FIELD(out, status, 0, 8);
FIELD(out, syndrome, 0x20, 32);
FIELD(out, number, 0x48, 24);

/* Where the commands of an object, and the answers to its query, have its context. */
FIELD(body, cqc, 0x80, 0x200);
FIELD(body, qpc, 0xc0, 0x740);
FIELD(body, dctc, 0x80, 0x200);
FIELD(body, rmpc, 0x100, 0x780);
FIELD(body, xrqc, 0x80, 0xa00);
FIELD(body, mkc, 0x80, 0x200);
FIELD(body, answer, 0x80, 0); /* of a general query */

FIELD(create_cq_in, cq_umem_offset, 0x280, 64);
FIELD(create_cq_in, cq_umem_id, 0x2c0, 32);
FIELD(modify_cq_in, modify_field_select, 0x60, 32);
FIELD(cqc, status, 0, 4);
FIELD(cqc, cqe_sz, 0x8, 3);
FIELD(cqc, cc, 0xb, 1);
FIELD(cqc, oi, 0xe, 1);
FIELD(cqc, cqe_comp_en, 0x11, 1);
FIELD(cqc, dbr_umem_id, 0x20, 32);
FIELD(cqc, log_cq_size, 0x63, 5);
FIELD(cqc, uar_page, 0x68, 24);
FIELD(cqc, cq_period, 0x84, 12);
FIELD(cqc, cq_max_count, 0x90, 16);
FIELD(cqc, c_eqn, 0xa0, 32);
FIELD(cqc, producer_counter, 0x168, 24);
FIELD(cqc, dbr_addr, 0x1c0, 64);

enum qpc_st {
	QPC_ST_RC,
	QPC_ST_UC,
	QPC_ST_UD,
	QPC_ST_XRC,
	QPC_ST_DCI = 5
};

enum qpc_rq_type {
	QPC_RQ_REGULAR,
	QPC_RQ_SRQ,
	QPC_RQ_NONE = 3
};

enum qpc_pm_state {
	PM_ARMED,
	PM_REARM,
	PM_MIGRATED = 3
};

enum qpc_atomic_mode {
	ATOMIC_MODE_NONE,
	ATOMIC_MODE_IB_SPEC,
	ATOMIC_MODE_ONLY_8B,
	ATOMIC_MODE_UP_TO_8B
};

enum qp_optpar {
	OPTPAR_ALT_ADDR_PATH = BIT(0),
	OPTPAR_RRE = BIT(1),
	OPTPAR_RAE = BIT(2),
	OPTPAR_RWE = BIT(3),
	OPTPAR_PKEY_INDEX = BIT(4),
	OPTPAR_Q_KEY = BIT(5),
	OPTPAR_RNR_TIMEOUT = BIT(6),
	OPTPAR_PM_STATE = BIT(10),
	OPTPAR_PRI_PORT = BIT(16),
};

FIELD(create_qp_in, wq_umem_offset, 0x800, 64);
FIELD(create_qp_in, wq_umem_id, 0x840, 32);
FIELD(modify_qp_in, opt_param_mask, 0x80, 32);
FIELD(qpc, state, 0, 4);
FIELD(qpc, st, 0x8, 8);
FIELD(qpc, pm_state, 0x13, 2);
FIELD(qpc, wq_signature, 0x20, 1);
FIELD(qpc, block_lb_mc, 0x21, 1);
FIELD(qpc, pd, 0x28, 24);
FIELD(qpc, mtu, 0x40, 3);
FIELD(qpc, log_msg_max, 0x43, 5);
FIELD(qpc, log_rq_size, 0x49, 4);
FIELD(qpc, log_rq_stride, 0x4d, 3);
FIELD(qpc, no_sq, 0x50, 1);
FIELD(qpc, log_sq_size, 0x51, 4);
FIELD(qpc, uar_page, 0x68, 24);
FIELD(qpc, send_dbr_mode, 0x80, 2);
FIELD(qpc, user_index, 0x88, 24);
FIELD(qpc, remote_qpn, 0xa8, 24);
FIELD(qpc, primary_address_path, 0xc0, 0x160);
FIELD(qpc, secondary_address_path, 0x220, 0x160);
FIELD(qpc, log_sra_max, 0x388, 3);
FIELD(qpc, retry_count, 0x38d, 3);
FIELD(qpc, rnr_retry, 0x390, 3);
FIELD(qpc, next_send_psn, 0x3c8, 24);
FIELD(qpc, log_num_dci_stream_channels, 0x3e3, 5);
FIELD(qpc, cqn_snd, 0x3e8, 24);
FIELD(qpc, log_rra_max, 0x488, 3);
FIELD(qpc, atomic_mode, 0x48c, 4);
FIELD(qpc, rre, 0x490, 1);
FIELD(qpc, rwe, 0x491, 1);
FIELD(qpc, rae, 0x492, 1);
FIELD(qpc, min_rnr_nak, 0x4a3, 5);
FIELD(qpc, next_rcv_psn, 0x4a8, 24);
FIELD(qpc, cqn_rcv, 0x4e8, 24);
FIELD(qpc, dbr_addr, 0x500, 64);
FIELD(qpc, q_key, 0x540, 32);
FIELD(qpc, rq_type, 0x565, 3);
FIELD(qpc, srqn_rmpn_xrqn, 0x568, 24);
FIELD(qpc, rmsn, 0x588, 24);
FIELD(qpc, hw_rq_counter, 0x5c0, 32);
FIELD(qpc, cs_req, 0x630, 8);
FIELD(qpc, cs_res, 0x638, 8);
FIELD(qpc, dbr_umem_id, 0x720, 32);

/* An address path of a QP. */
FIELD(ads, pkey_index, 0x10, 16);
FIELD(ads, grh, 0x28, 1);
FIELD(ads, mlid, 0x29, 7);
FIELD(ads, rlid, 0x30, 16);
FIELD(ads, ack_timeout, 0x40, 5);
FIELD(ads, src_addr_index, 0x48, 8);
FIELD(ads, stat_rate, 0x54, 4);
FIELD(ads, hop_limit, 0x58, 8);
FIELD(ads, tclass, 0x64, 8);
FIELD(ads, flow_label, 0x6c, 20);
FIELD(ads, rgid_rip, 0x80, 128);
FIELD(ads, dscp, 0x10a, 6);
FIELD(ads, udp_sport, 0x110, 16);
FIELD(ads, eth_prio, 0x121, 3);
FIELD(ads, sl, 0x124, 4);
FIELD(ads, vhca_port_num, 0x128, 8);
FIELD(ads, rmac, 0x130, 48);

FIELD(dctc, user_index, 0x28, 24);
FIELD(dctc, cqn, 0x48, 24);
FIELD(dctc, atomic_mode, 0x68, 4);
FIELD(dctc, rre, 0x6c, 1);
FIELD(dctc, rwe, 0x6d, 1);
FIELD(dctc, rae, 0x6e, 1);
FIELD(dctc, cs_res, 0x88, 8);
FIELD(dctc, min_rnr_nak, 0x93, 5);
FIELD(dctc, srqn_xrqn, 0xa8, 24);
FIELD(dctc, pd, 0xc8, 24);
FIELD(dctc, tclass, 0xe0, 8);
FIELD(dctc, flow_label, 0xec, 20);
FIELD(dctc, dc_access_key, 0x100, 64);
FIELD(dctc, mtu, 0x145, 3);
FIELD(dctc, port, 0x148, 8);
FIELD(dctc, pkey_index, 0x150, 16);
FIELD(dctc, my_addr_index, 0x168, 8);
FIELD(dctc, hop_limit, 0x178, 8);
FIELD(dctc, dc_access_key_violation_count, 0x180, 32);

#define RMPC_STATE_READY 1

FIELD(modify_rmp_in, rmp_state, 0x40, 4);
FIELD(modify_rmp_in, bitmask_lwm, 0xbf, 1);
FIELD(rmpc, state, 0x8, 4);
FIELD(rmpc, basic_cyclic_rcv_wqe, 0x20, 1);
FIELD(rmpc, wq, 0x180, 0x600);
FIELD(arm_xrq_in, lwm, 0x70, 16);
FIELD(xrqc, topology, 0x14, 4);
FIELD(xrqc, user_index, 0x28, 24);
FIELD(xrqc, cqn, 0x48, 24);
FIELD(xrqc, dc, 0x7f, 1);
FIELD(xrqc, log_matching_list_sz, 0x100, 4);
FIELD(xrqc, append_next_index, 0x110, 16);
FIELD(xrqc, sw_phase_cnt, 0x120, 16);
FIELD(xrqc, hw_phase_cnt, 0x130, 16);
FIELD(xrqc, wq, 0x400, 0x600);

/* The queue of an RMP or an XRQ. */
FIELD(wq, wq_type, 0, 4);
FIELD(wq, lwm, 0x30, 16);
FIELD(wq, pd, 0x48, 24);
FIELD(wq, dbr_addr, 0x80, 64);
FIELD(wq, hw_counter, 0xc0, 32);
FIELD(wq, log_wq_stride, 0x10c, 4);
FIELD(wq, log_wq_sz, 0x11b, 5);
FIELD(wq, dbr_umem_id, 0x140, 32);
FIELD(wq, wq_umem_id, 0x160, 32);
FIELD(wq, wq_umem_offset, 0x180, 64);

enum mkc_access_mode {
	MKC_MTT = 1,
	MKC_KLM,
	MKC_KSM
};

FIELD(create_mkey_in, input_mkey_index, 0x48, 24);
FIELD(create_mkey_in, translations_octword_actual_size, 0x300, 32);
FIELD(create_mkey_in, mkey_umem_id, 0x320, 32);
FIELD(create_mkey_in, mkey_umem_offset, 0x340, 64);
FIELD(create_mkey_in, klm_pas_mtt, 0x880, 0);
FIELD(mkc, free, 0x1, 1);
FIELD(mkc, access_mode_4_2, 0x3, 3);
FIELD(mkc, umr_en, 0x10, 1);
FIELD(mkc, a, 0x11, 1);
FIELD(mkc, rw, 0x12, 1);
FIELD(mkc, rr, 0x13, 1);
FIELD(mkc, lw, 0x14, 1);
FIELD(mkc, lr, 0x15, 1);
FIELD(mkc, access_mode_1_0, 0x16, 2);
FIELD(mkc, qpn, 0x20, 24);
FIELD(mkc, mkey_7_0, 0x38, 8);
FIELD(mkc, length64, 0x60, 1);
FIELD(mkc, bsf_en, 0x61, 1);
FIELD(mkc, en_rinval, 0x67, 1);
FIELD(mkc, pd, 0x68, 24);
FIELD(mkc, start_addr, 0x80, 64);
FIELD(mkc, len, 0xc0, 64);
FIELD(mkc, translations_octword_size, 0x1a0, 32);
FIELD(mkc, log_entity_size, 0x1da, 6);
