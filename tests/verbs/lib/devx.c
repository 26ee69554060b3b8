#include "devx.h"

#include "work.h"

#include <sys/mman.h>

u8 *command_begin(struct command *command, u16 opcode, u32 number, struct field body)
{
	*command = (struct command){};
	field_set(command->in, in_opcode, opcode);
	field_set(command->in, in_number, number);
	return field_at(command->in, body);
}

struct object command_try_create(struct command *command, const struct side *side)
{
	struct mlx5dv_devx_obj *handle =
		mlx5dv_devx_obj_create(side->context, command->in, sizeof(command->in),
				       command->out, sizeof(command->out));

	return (struct object){ handle, field_get(command->out, out_number) };
}

struct object command_create(struct command *command, const struct side *side)
{
	struct object object = command_try_create(command, side);

	assert_int_equal(field_get(command->out, out_status), STATUS_OK);
	assert_non_null(object.handle);
	return object;
}

u8 command_modify(struct command *command, struct object object)
{
	int err = mlx5dv_devx_obj_modify(object.handle, command->in, sizeof(command->in),
					 command->out, sizeof(command->out));
	u8 status = field_get(command->out, out_status);

	assert_int_equal(err, status ? EREMOTEIO : 0);
	return status;
}

const u8 *command_query(struct command *command, struct object object, u16 opcode,
			struct field body)
{
	command_begin(command, opcode, object.number, body);
	assert_int_equal(mlx5dv_devx_obj_query(object.handle, command->in, MAILBOX_HEAD_BYTES,
					       command->out, sizeof(command->out)),
			 0);
	return field_at(command->out, body);
}

void object_destroy(struct object *object)
{
	if (object->handle)
		assert_int_equal(mlx5dv_devx_obj_destroy(object->handle), 0);
	*object = (struct object){};
}

u32 side_pdn(const struct side *side)
{
	struct mlx5dv_pd pd = {};
	struct mlx5dv_obj object = { .pd = { side->pd, &pd } };

	assert_int_equal(mlx5dv_init_obj(&object, MLX5DV_OBJ_PD), 0);
	return pd.pdn;
}

void devx_open(struct devx_side *devx, struct side *side)
{
	*devx = (struct devx_side){
		.side = side,
		.memory = mmap(NULL, sizeof(*devx->memory), PROT_READ | PROT_WRITE,
			       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
		.uar = mlx5dv_devx_alloc_uar(side->context, MLX5DV_UAR_ALLOC_TYPE_BF),
	};
	devx->umem = mlx5dv_devx_umem_reg(side->context, devx->memory, sizeof(*devx->memory),
					  IBV_ACCESS_LOCAL_WRITE);
	assert_non_null(devx->umem);
	assert_non_null(devx->uar);
}

void devx_close(struct devx_side *devx)
{
	object_destroy(&devx->qp);
	object_destroy(&devx->rmp);
	object_destroy(&devx->cq);
	assert_int_equal(mlx5dv_devx_umem_dereg(devx->umem), 0);
	mlx5dv_devx_free_uar(devx->uar);
	munmap(devx->memory, sizeof(*devx->memory));
}

u8 *draft_cq(struct command *command, struct devx_side *devx)
{
	u8 *cqc = command_begin(command, CMD_CREATE_CQ, 0, body_cqc);
	u32 eqn;

	assert_int_equal(mlx5dv_devx_query_eqn(devx->side->context, 0, &eqn), 0);
	memset(devx->memory->cq, 0xff, sizeof(devx->memory->cq));
	field_set(command->in, create_cq_in_cq_umem_id, devx->umem->umem_id);
	field_set(command->in, create_cq_in_cq_umem_offset,
		  offsetof(struct devx_memory, cq) + devx->cq_offset);
	field_set(cqc, cqc_log_cq_size, DEVX_LOG_ENTRIES);
	field_set(cqc, cqc_uar_page, devx->uar->page_id);
	field_set(cqc, cqc_c_eqn, eqn);
	field_set(cqc, cqc_dbr_umem_id, devx->umem->umem_id);
	field_set(cqc, cqc_dbr_addr, offsetof(struct devx_memory, cq_record));
	return cqc;
}

u8 *draft_qp(struct command *command, const struct devx_side *devx, enum qpc_st type)
{
	u8 *qpc = command_begin(command, CMD_CREATE_QP, 0, body_qpc);
	bool has_rq = !devx->rmp.handle && type != QPC_ST_DCI;

	field_set(command->in, create_qp_in_wq_umem_id, devx->umem->umem_id);
	field_set(command->in, create_qp_in_wq_umem_offset,
		  has_rq ? offsetof(struct devx_memory, rq) : offsetof(struct devx_memory, sq));
	field_set(qpc, qpc_st, type);
	field_set(qpc, qpc_pd, side_pdn(devx->side));
	field_set(qpc, qpc_rq_type,
		  has_rq	   ? QPC_RQ_REGULAR :
		  devx->rmp.handle ? QPC_RQ_SRQ :
				     QPC_RQ_NONE);
	field_set(qpc, qpc_srqn_rmpn_xrqn, devx->rmp.number);
	field_set(qpc, qpc_log_rq_size, DEVX_LOG_ENTRIES);
	field_set(qpc, qpc_log_sq_size, DEVX_LOG_ENTRIES);
	field_set(qpc, qpc_uar_page, devx->uar->page_id);
	field_set(qpc, qpc_cqn_snd, devx->cq.number);
	field_set(qpc, qpc_cqn_rcv, devx->cq.number);
	field_set(qpc, qpc_dbr_umem_id, devx->umem->umem_id);
	field_set(qpc, qpc_dbr_addr, offsetof(struct devx_memory, qp_record));
	return qpc;
}

/* A list is linked backwards. */
u8 *draft_rmp(struct command *command, struct devx_side *devx, bool is_cyclic)
{
	u8 *rmpc = command_begin(command, CMD_CREATE_RMP, 0, body_rmpc),
	   *wq = field_at(rmpc, rmpc_wq);

	for (int i = 0; i < DEVX_ENTRIES; i++) {
		struct mlx5_wqe_srq_next_seg *link = (void *)devx->memory->rmp[i];
		struct mlx5_wqe_data_seg *segments = (void *)(link + 1);

		link->next_wqe_index = htobe16((i + DEVX_ENTRIES - 1) % DEVX_ENTRIES);
		segments[0] =
			data_segment(devx->side->buffer + 1024L * i, 1024, devx->side->mr->lkey);
		segments[1].lkey = htobe32(MLX5_INVALID_LKEY);
	}
	field_set(rmpc, rmpc_state, RMPC_STATE_READY);
	field_set(wq, wq_wq_type, is_cyclic);
	field_set(wq, wq_pd, side_pdn(devx->side));
	field_set(wq, wq_log_wq_sz, DEVX_LOG_ENTRIES);
	field_set(wq, wq_log_wq_stride, 6);
	field_set(wq, wq_wq_umem_id, devx->umem->umem_id);
	field_set(wq, wq_dbr_umem_id, devx->umem->umem_id);
	field_set(wq, wq_dbr_addr, offsetof(struct devx_memory, rmp_record));
	return rmpc;
}

/* It has the fields of all transitions, since each reads only its own. */
u8 *draft_transition(struct command *command, const struct devx_side *devx, u16 opcode,
		     struct contact peer)
{
	u8 *qpc = command_begin(command, opcode, devx->qp.number, body_qpc);
	u8 *ads = field_at(qpc, qpc_primary_address_path);
	const struct ibv_qp_attr *attr = &devx->side->attr;

	field_set(ads, ads_vhca_port_num, 1);
	field_set(ads, ads_rlid, peer.port.lid);
	field_set(ads, ads_ack_timeout, attr->timeout);
	field_set(qpc, qpc_rre, true);
	field_set(qpc, qpc_rwe, true);
	field_set(qpc, qpc_rae, true);
	field_set(qpc, qpc_atomic_mode, ATOMIC_MODE_UP_TO_8B);
	field_set(qpc, qpc_q_key, attr->qkey);
	field_set(qpc, qpc_mtu, attr->path_mtu);
	field_set(qpc, qpc_log_msg_max, 30);
	field_set(qpc, qpc_remote_qpn, peer.qpn);
	field_set(qpc, qpc_next_rcv_psn, attr->rq_psn);
	field_set(qpc, qpc_next_send_psn, attr->sq_psn);
	field_set(qpc, qpc_log_rra_max, 4);
	field_set(qpc, qpc_log_sra_max, 4);
	field_set(qpc, qpc_min_rnr_nak, attr->min_rnr_timer);
	field_set(qpc, qpc_retry_count, attr->retry_cnt);
	field_set(qpc, qpc_rnr_retry, attr->rnr_retry);
	return qpc;
}

void devx_connect(struct devx_side *devx, struct contact peer)
{
	struct command command;

	for (int opcode = CMD_RST2INIT_QP; opcode <= CMD_RTR2RTS_QP; opcode++) {
		draft_transition(&command, devx, opcode, peer);
		assert_int_equal(command_modify(&command, devx->qp), STATUS_OK);
	}
}

struct contact devx_contact(const struct devx_side *devx)
{
	struct contact contact = side_contact(devx->side);

	contact.qpn = devx->qp.number;
	return contact;
}

void devx_open_connected(struct devx_side *devx, struct side *side, struct side *peer)
{
	struct command command;

	devx_open(devx, side);
	draft_cq(&command, devx);
	devx->cq = command_create(&command, side);
	draft_qp(&command, devx, QPC_ST_RC);
	devx->qp = command_create(&command, side);
	devx_connect(devx, side_contact(peer));
	side_connect(peer, devx_contact(devx));
}

void devx_post(struct devx_side *devx, u8 opcode, u8 opmod, u32 immediate, const void *segments,
	       size_t size)
{
	u8 wqe[1024] __attribute__((aligned(16))) = {};
	size_t bytes = sizeof(struct mlx5_wqe_ctrl_seg) + size;

	mlx5dv_set_ctrl_seg((void *)wqe, devx->posted, opcode, opmod, devx->qp.number,
			    MLX5_WQE_CTRL_CQ_UPDATE, div_round_up(bytes, 16), 0,
			    htobe32(immediate));
	memcpy(wqe + sizeof(struct mlx5_wqe_ctrl_seg), segments, size);
	for (size_t done = 0; done < bytes; done += MLX5_SEND_WQE_BB)
		memcpy(devx->memory->sq[devx->posted++ % DEVX_ENTRIES], wqe + done,
		       MLX5_SEND_WQE_BB);
	store_release(&devx->memory->qp_record[MLX5_SND_DBR], htobe32(devx->posted));
}

void devx_ring(struct devx_side *devx)
{
	store_release((u64 *)devx->uar->reg_addr,
		      htobe64((u64)devx->posted << 40 | devx->qp.number << 8));
}

void devx_post_receive(struct devx_side *devx, size_t offset, u32 length)
{
	devx->memory->rq[devx->received++ % DEVX_ENTRIES] =
		data_segment(devx->side->buffer + offset, length, devx->side->mr->lkey);
	store_release(&devx->memory->qp_record[MLX5_RCV_DBR], htobe32(devx->received));
}

void devx_arm(struct devx_side *devx)
{
	store_release(&devx->memory->cq_record[1], htobe32(devx->polled));
	store_release((u64 *)((u8 *)devx->uar->base_addr + MLX5_CQ_DOORBELL),
		      htobe64((u64)devx->polled << 32 | devx->cq.number));
}

const struct mlx5_cqe64 *devx_poll(struct devx_side *devx)
{
	const struct mlx5_cqe64 *cqe = (struct mlx5_cqe64 *)(devx->memory->cq + devx->cq_offset) +
				       devx->polled % DEVX_ENTRIES;

	if ((load_acquire(&cqe->op_own) & MLX5_CQE_OWNER_MASK) != !!(devx->polled & DEVX_ENTRIES))
		return NULL;
	store_release(&devx->memory->cq_record[0], htobe32(++devx->polled));
	return cqe;
}

const struct mlx5_cqe64 *devx_expect(struct devx_side *devx, u8 opcode)
{
	const struct mlx5_cqe64 *cqe;

	for (u64 deadline = patience(); !(cqe = devx_poll(devx)); check_patience(deadline))
		;
	assert_int_equal(cqe->op_own >> 4, opcode);
	return cqe;
}

void devx_expect_error(struct devx_side *devx, u8 syndrome)
{
	assert_int_equal(
		((const struct mlx5_err_cqe *)devx_expect(devx, MLX5_CQE_REQ_ERR))->syndrome,
		syndrome);
}

struct mlx5_wqe_raddr_seg remote_segment(const void *address, u32 rkey)
{
	return (struct mlx5_wqe_raddr_seg){ htobe64((uintptr_t)address), htobe32(rkey), 0 };
}

struct mlx5_wqe_data_seg data_segment(const void *address, u32 length, u32 lkey)
{
	return (struct mlx5_wqe_data_seg){ htobe32(length), htobe32(lkey),
					   htobe64((uintptr_t)address) };
}
