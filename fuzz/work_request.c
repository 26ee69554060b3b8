/*
 * Whatever is in its send and receive queues, the adapter stays sound, comes to rest, and writes
 * only where a key allows.
 *
 * The first byte picks the service, the SRQ and the size of completions. Each step then posts a
 * plausible entry to one of two connected QPs, and the input flips bits in it.
 */
#include "verbs_commands.h"

#include "base/clock.h"
#include "carrier/local.h"
#include "hca/indirect.h"
#include "mlx5/send_queue.h"
#include "transport/qp_error.h"

#include <infiniband/mlx5dv.h>
#include <infiniband/tm_types.h>

#define FULL_ACCESS 0x1f
/* Of the four regions, the first and the last are not registered. */
#define WRITABLE 1
#define READ_ONLY 2
#define TRIES 4

static const u8 opcodes[] = {
	MLX5_OPCODE_NOP,
	MLX5_OPCODE_SEND,
	MLX5_OPCODE_SEND_IMM,
	MLX5_OPCODE_SEND_INVAL,
	MLX5_OPCODE_RDMA_WRITE,
	MLX5_OPCODE_RDMA_WRITE_IMM,
	MLX5_OPCODE_RDMA_READ,
	MLX5_OPCODE_ATOMIC_CS,
	MLX5_OPCODE_ATOMIC_FA,
	MLX5_OPCODE_UMR,
	MLX5_OPCODE_TAG_MATCHING,
	MLX5_OPCODE_ATOMIC_MASKED_CS,
	MLX5_OPCODE_ATOMIC_MASKED_FA,
};

enum {
	POST_RECEIVE = ARRAY_SIZE(opcodes),
	POLL,
	RING_WILDLY,
	ACTIONS
};

static struct qp *qps[2];
static struct local_sq sqs[2];
static struct srq *srq;
static struct cq *cq;
/* The writable region, the read-only one, two windows or an indirect key, and no memory at all. */
#define NULL_KEY 4
static u32 keys[] = { [NULL_KEY] = MKEY_NULL };

static u32 create_key(u32 command, enum hca_type type, u8 choice)
{
	do_command(command, choice);
	return ((struct hca_mr *)pick(type, 0))->mkey->key;
}

static u32 create_indirect_key(void)
{
	struct hca_cmd cmd = { .context = context, .process = self.number, .is_devx = true };
	struct hca_indirect_attr attr = { .pd = pick(HCA_PD, 0),
					  .qpn = NO_QPN,
					  .is_free = true,
					  .allows_umr = true,
					  .allows_remote_invalidation = true,
					  .capacity = 4 };
	struct hca_indirect *key;

	require(!hca_create_indirect(&cmd, &attr, &key));
	return key->mkey->key;
}

static struct qp *create_qp(enum qp_type type)
{
	do_command(IB_USER_VERBS_CMD_CREATE_QP, type | (srq && !srq->xrcd ? BIT(3) : 0));
	return ((struct hca_qp *)pick(HCA_QP, 0))->qp;
}

/* The other target fuzzes ibv_modify_qp(), whose masks differ for each type. */
static void connect_to(struct qp *qp, const struct qp *peer)
{
	qp->state = IBV_QPS_RTS;
	qp->access = FULL_ACCESS;
	qp->dest_qpn = peer->number;
	qp->path.av.dlid = port_at(peer->path.port)->lid;
	qp->path.timeout = qp->retry_count = qp->rnr_retry = 1;
	qp->max_rd_atomic = qp->max_dest_rd_atomic = 1;
	qp->mtu = IBV_MTU_1024;
}

static void set_up(u8 choice)
{
	static const u8 services[][2] = { { QP_RC, QP_RC },
					  { QP_UC, QP_UC },
					  { QP_UD, QP_UD },
					  { QP_XRC_INI, QP_XRC_TGT },
					  { QP_DCI, QP_DCT } };
	const u8 *types = services[choice % 8 % ARRAY_SIZE(services)];
	bool has_srq = choice & BIT(3) || types[0] != types[1];

	do_command(IB_USER_VERBS_CMD_GET_CONTEXT, 0);
	do_command(IB_USER_VERBS_CMD_ALLOC_PD, 0);
	do_command(IB_USER_VERBS_CMD_OPEN_XRCD, 0);
	do_command(IB_USER_VERBS_CMD_CREATE_CQ, choice >> 7);
	cq = ((struct hca_cq *)pick(HCA_CQ, 0))->cq;
	keys[0] = create_key(IB_USER_VERBS_CMD_REG_MR, HCA_MR, WRITABLE << 6 | FULL_ACCESS);
	keys[1] = create_key(IB_USER_VERBS_CMD_REG_MR, HCA_MR,
			     READ_ONLY << 6 | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_MW_BIND);
	keys[2] = choice & BIT(6) ? create_indirect_key() :
				    create_key(IB_USER_VERBS_CMD_ALLOC_MW, HCA_MW, IBV_MW_TYPE_1);
	keys[3] = create_key(IB_USER_VERBS_CMD_ALLOC_MW, HCA_MW, IBV_MW_TYPE_2);

	if (has_srq)
		do_command(IB_USER_VERBS_CMD_CREATE_XSRQ,
			   types[1] == QP_XRC_TGT		? IB_UVERBS_SRQT_XRC :
			   types[1] == QP_RC && choice & BIT(4) ? IB_UVERBS_SRQT_TM :
								  IB_UVERBS_SRQT_BASIC);
	srq = has_srq ? ((struct hca_srq *)pick(HCA_SRQ, 0))->srq : NULL;
	for (int i = 0; i < 2; i++) {
		qps[i] = create_qp(types[i]);
		sqs[i] = (struct local_sq){ .sq = { .node = qps[i]->node, .qpn = qps[i]->number } };
	}
	connect_to(qps[0], qps[1]);
	connect_to(qps[1], qps[0]);
	if (types[1] == QP_UD)
		do_command(IB_USER_VERBS_CMD_ATTACH_MCAST, 0);
	memset(memory->regions[WRITABLE], 0xa5, REGION_BYTES);
}

static u8 *append(u8 *at, const void *segment, size_t size)
{
	return mempcpy(at, segment, size);
}

#define APPEND(at, type, ...) ((at) = append(at, &(type){ __VA_ARGS__ }, sizeof(type)))

static u8 *append_buffer(u8 *at, unsigned int key, u32 length)
{
	return APPEND(at, struct mlx5_wqe_data_seg, cpu_to_be32(length), cpu_to_be32(keys[key]),
		      cpu_to_be64(ADDRESS(memory->regions[WRITABLE + key % 2])));
}

static u8 *append_window(u8 *at, const struct qp *qp, u8 choice)
{
	/* The mask has the length, the address, the rights, and whether the key is free. */
	APPEND(at, struct mlx5_wqe_umr_ctrl_seg, .flags = MLX5_WQE_UMR_CTRL_FLAG_INLINE,
	       .klm_octowords = cpu_to_be16(2), .mkey_mask = cpu_to_be64(0x203c0041));
	APPEND(at, struct mlx5_wqe_mkey_context_seg,
	       .free = choice & BIT(4) ? MLX5_WQE_MKEY_CONTEXT_FREE : 0, .access_flags = choice,
	       .qpn_mkey = cpu_to_be32((choice & 1 ? qp->number : NO_QPN) << 8 |
				       (u8)keys[2 + choice % 2]),
	       .start_addr = cpu_to_be64(ADDRESS(memory->regions[WRITABLE + choice % 2])),
	       .len = cpu_to_be64(REGION_BYTES));
	return append_buffer(
		append_buffer(at, choice >> 1 & 1, choice & BIT(7) ? 16 : REGION_BYTES), 0,
		REGION_BYTES);
}

/* Inline data starts as the header of a tagged message, and a rendezvous request. */
static u8 *append_payload(u8 *at, u8 choice)
{
	if (!(choice & BIT(4)))
		return append_buffer(append_buffer(at, choice & BIT(3) ? NULL_KEY : 0, 8),
				     choice >> 2 & 1, (choice >> 5) * 1000);
	APPEND(at, __be32, cpu_to_be32(MLX5_INLINE_SEG | (choice & BIT(7) ? 44 : 32)));
	APPEND(at, struct ibv_tmh, .opcode = choice >> 5 & 3);
	APPEND(at, struct ibv_rvh, cpu_to_be64(ADDRESS(memory->regions[READ_ONLY])),
	       cpu_to_be32(keys[1]), cpu_to_be32(100));
	return at + 12;
}

static u8 *append_segments(u8 *at, const struct qp *qp, u8 opcode, u8 choice)
{
	if (opcode == MLX5_OPCODE_UMR)
		return append_window(at, qp, choice);
	if (opcode == MLX5_OPCODE_TAG_MATCHING) {
		APPEND(at, struct mlx5_wqe_tm_seg, .opcode = choice & 0x30, .flags = choice,
		       .index = cpu_to_be16(choice % 4));
		return append_buffer(at, 0, REGION_BYTES);
	}
	if (qp->type == QP_UD || qp->type == QP_DCI)
		APPEND(at, struct mlx5_wqe_av,
		       .dqp_dct = cpu_to_be32(MLX5_EXTENDED_UD_AV |
					      (choice & BIT(3) ? IB_QPN_MULTICAST : qp->dest_qpn)),
		       .rlid = cpu_to_be16(choice & BIT(3) ? 0xc000 : qp->path.av.dlid),
		       .grh_gid_fl = cpu_to_be32(choice & BIT(3) ? BIT(30) : 0), .rgid = { 0xff });
	if (srq && qp->type == QP_XRC_INI)
		APPEND(at, struct mlx5_wqe_data_seg, .byte_count = cpu_to_be32(srq->number));
	if (opcode != MLX5_OPCODE_SEND && opcode != MLX5_OPCODE_SEND_IMM &&
	    opcode != MLX5_OPCODE_SEND_INVAL)
		APPEND(at, struct mlx5_wqe_raddr_seg,
		       .raddr = cpu_to_be64(ADDRESS(memory->regions[WRITABLE + choice % 2])),
		       .rkey = cpu_to_be32(keys[choice % 4]));
	if (opcode == MLX5_OPCODE_ATOMIC_MASKED_CS)
		APPEND(at, struct mlx5_wqe_atomic_seg, .swap_add = cpu_to_be64(1));
	if (opcode >= MLX5_OPCODE_ATOMIC_CS)
		APPEND(at, struct mlx5_wqe_atomic_seg, .swap_add = cpu_to_be64(1));
	return append_payload(at, choice);
}

static void ring(u64 doorbell, u32 more)
{
	*(__be32 *)u64_to_ptr(doorbell) = cpu_to_be32(doorbell_read_own(doorbell) + more);
}

static void post_send(const struct qp *qp, u8 opcode, const struct step *step, const u8 *bits)
{
	u8 entry[4 * WQEBB_BYTES] __attribute__((aligned(16))) = {};
	size_t size = append_segments(entry + sizeof(struct mlx5_wqe_ctrl_seg), qp, opcode,
				      step->choice) -
		      entry;
	u16 index = send_queue_posted(qp->sq_doorbell);
	u32 opmod =
		opcode == MLX5_OPCODE_ATOMIC_MASKED_CS || opcode == MLX5_OPCODE_ATOMIC_MASKED_FA ?
			9 :
			0;
	u32 blocks = div_round_up(size, WQEBB_BYTES);

	*(struct mlx5_wqe_ctrl_seg *)entry = (struct mlx5_wqe_ctrl_seg){
		.opmod_idx_opcode = cpu_to_be32(opmod << 24 | index << 8 | opcode),
		.qpn_ds = cpu_to_be32(qp->number << 8 | size / 16),
		.fm_ce_se = MLX5_WQE_CTRL_CQ_UPDATE,
		.imm = cpu_to_be32(keys[2 + step->choice % 2]),
	};
	flip(entry, sizeof(entry), step, bits);
	for (size_t i = 0; i < blocks; i++)
		memcpy(u64_to_ptr(qp->sq_address + (index + i) % qp->sq_wqebbs * WQEBB_BYTES),
		       entry + i * WQEBB_BYTES, WQEBB_BYTES);
	ring(qp->sq_doorbell, blocks);
}

static void post_receive(const struct rq *rq, const struct step *step, const u8 *bits)
{
	size_t stride = BIT(rq->stride_shift), index = doorbell_read_own(rq->doorbell);
	u8 *entries = rq->ring ? arena_at(rq->ring, PAGE_BYTES) : u64_to_ptr(rq->address);
	u8 *entry = entries + index % rq->entries * stride, *at = entry;

	if (rq->linked)
		APPEND(at, struct mlx5_wqe_srq_next_seg, .next_wqe_index = cpu_to_be16(index + 1));
	at = append_buffer(at, step->choice >> 7, step->choice % 128);
	at = append_buffer(at, 0, REGION_BYTES);
	APPEND(at, struct mlx5_wqe_data_seg, .lkey = cpu_to_be32(MLX5_INVALID_LKEY));
	flip(entry, stride, step, bits);
	ring(rq->doorbell, 1);
}

static void take_step(const struct step *step, const u8 *bits)
{
	struct qp *qp = qps[step->action >> 7];
	const struct rq *rq = srq ? &srq->rq : &qp->rq;
	u8 action = step->action % 128 % ACTIONS;

	if (action < POST_RECEIVE && qp->sq_wqebbs)
		post_send(qp, opcodes[action], step, bits);
	else if (action == POST_RECEIVE)
		post_receive(rq, step, bits);
	else if (action == POLL)
		memcpy(u64_to_ptr(cq->doorbell),
		       &(__be32){ cpu_to_be32(cq->ring.pi + step->offset) }, sizeof(__be32));
	else if (action == RING_WILDLY)
		ring(step->offset % 2 && qp->sq_wqebbs ? qp->sq_doorbell : rq->doorbell,
		     step->choice);
}

static void expire_timers(struct sq *sq)
{
	sq->ack_deadline = !!sq->ack_deadline;
	sq->rnr_until = !!sq->rnr_until;
	sq->busy_until = !!sq->busy_until;
}

static void run_queues(void)
{
	struct thread_slot *thread = section_enter();

	for (int i = 0; i < 2; i++) {
		for (int tries = 0; tries < TRIES && local_sq_run(&sqs[i], thread) != NEVER;
		     tries++)
			expire_timers(&sqs[i].sq);
		if (qp_state(qps[i]) == IBV_QPS_ERR && qps[i]->rq.entries)
			require(qp_flush_receives(thread, qps[i]));
		require(!qps[i]->rq.lock.word);
	}
	require(!cq->lock.word && !(srq && srq->rq.lock.word));
	section_leave(thread);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	static const u8 zeros[REGION_BYTES];
	const u8 *end = data + size, *bits;
	struct step step;

	if (!memory) {
		map_memory();
		start_fabric(0);
	}
	if (!size)
		return 0;
	open_device();
	set_up(*data++);
	while ((bits = next_step(&data, end, &step))) {
		take_step(&step, bits);
		run_queues();
	}
	for (int i = 0; i < REGIONS; i++)
		require(i == WRITABLE || !memcmp(memory->regions[i], zeros, REGION_BYTES));
	local_sq_destroy(&sqs[0]);
	local_sq_destroy(&sqs[1]);
	close_device();
	return 0;
}
