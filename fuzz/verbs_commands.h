/* Plausible uverbs commands on the objects that exist, and the steps that call for them. */
#pragma once

#include "verbs_program.h"

DECLARE_TABLE(write_commands);

/* The input is a series of these, each followed by .size bytes to XOR in at .offset. */
struct step {
	u8 action, choice, offset, size;
};

/* A write command's core request, and the driver's part of any. */
union core_request {
	u64 response;
	u32 handle;
	struct ib_uverbs_reg_mr reg_mr;
	struct ib_uverbs_rereg_mr rereg_mr;
	struct ib_uverbs_alloc_mw alloc_mw;
	struct ib_uverbs_create_cq create_cq;
	struct ib_uverbs_ex_create_cq create_cq_ex;
	struct ib_uverbs_resize_cq resize_cq;
	struct ib_uverbs_create_qp create_qp;
	struct ib_uverbs_open_qp open_qp;
	struct ib_uverbs_modify_qp modify_qp;
	struct ib_uverbs_create_srq create_srq;
	struct ib_uverbs_create_xsrq create_xsrq;
	struct ib_uverbs_open_xrcd open_xrcd;
	struct ib_uverbs_attach_mcast attach;
	struct {
		u64 response;
		u32 handle;
	} query;
	u8 bytes[UVERBS_MAX_BYTES];
};

union driver_request {
	struct mlx5_ib_alloc_ucontext_req_v2 context;
	struct mlx5_ib_create_cq cq;
	struct mlx5_ib_resize_cq resize;
	struct mlx5_ib_create_qp qp;
	struct mlx5_ib_create_srq srq;
	u8 bytes[96];
};

/* The newest object of a type, or one before it by the top two bits of @choice; or NULL. */
static void *pick(enum hca_type type, u8 choice)
{
	struct hca_object *newest[4] = {};

	list_for_each(struct hca_object, object, &context->objects, link) {
		if (object->type == type) {
			memmove(newest + 1, newest, sizeof(newest) - sizeof(*newest));
			newest[0] = object;
		}
	}
	return newest[choice >> 6] ?: newest[0];
}

static u32 pick_handle(enum hca_type type, u8 choice)
{
	const struct hca_object *object = pick(type, choice);

	return object ? object->handle : 0;
}

/* In the order of enum qp_type. */
static u8 qp_type_for(u8 choice)
{
	static const u8 types[QP_TYPES] = { IB_UVERBS_QPT_RC,	   IB_UVERBS_QPT_UC,
					    IB_UVERBS_QPT_UD,	   IB_UVERBS_QPT_XRC_INI,
					    IB_UVERBS_QPT_XRC_TGT, IB_UVERBS_QPT_DRIVER,
					    IB_UVERBS_QPT_DRIVER };

	return types[choice % 8 % QP_TYPES];
}

/* For a QP, the low three bits of @choice are its type, and the next gives it an SRQ. */
static void draft_driver(union driver_request *driver, enum hca_type type, u8 choice)
{
	unsigned int queue = num_queues++ % QUEUES;
	u64 buffer = ADDRESS(memory->queues[queue]), doorbell = ADDRESS(memory->doorbells[queue]);

	if (type == HCA_CQ)
		driver->cq = (struct mlx5_ib_create_cq){ .buf_addr = buffer,
							 .db_addr = doorbell,
							 .cqe_size = choice & 1 ? 128 : 64 };
	else if (type == HCA_SRQ)
		driver->srq =
			(struct mlx5_ib_create_srq){ .buf_addr = buffer, .db_addr = doorbell };
	else
		driver->qp = (struct mlx5_ib_create_qp){
			.buf_addr = buffer,
			.db_addr = doorbell,
			.sq_wqe_count = QUEUE_ENTRIES,
			.rq_wqe_count =
				choice & BIT(3) || choice % 8 == QP_XRC_INI ? 0 : QUEUE_ENTRIES,
			.rq_wqe_shift = 6,
			.flags = MLX5_QP_FLAG_SCATTER_CQE |
				 (choice % 8 == QP_DCI ? MLX5_QP_FLAG_TYPE_DCI : 0) |
				 (choice % 8 == QP_DCT ? MLX5_QP_FLAG_TYPE_DCT : 0),
		};
}

static void draft_qp(struct ib_uverbs_create_qp *request, u8 choice)
{
	*request = (struct ib_uverbs_create_qp){
		.pd_handle = pick_handle(choice % 8 == QP_XRC_TGT ? HCA_XRCD : HCA_PD, 0),
		.send_cq_handle = pick_handle(HCA_CQ, 0),
		.recv_cq_handle = pick_handle(HCA_CQ, choice),
		.srq_handle = pick_handle(HCA_SRQ, 0),
		.qp_type = qp_type_for(choice),
		.is_srq = !!(choice & BIT(3)),
	};
}

/* What an RC QP needs to enter the state that @choice names; or with bit 3, a UD QP. */
static struct ib_uverbs_modify_qp draft_transition(u8 choice)
{
	static const u32 masks[2][8] = {
		{ [IBV_QPS_INIT] = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
		  [IBV_QPS_RTR] = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
				  IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
		  [IBV_QPS_RTS] = IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
				  IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC },
		{ [IBV_QPS_INIT] = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY,
		  [IBV_QPS_RTS] = IBV_QP_SQ_PSN },
	};

	return (struct ib_uverbs_modify_qp){
		.dest = { .dlid = 1, .port_num = 1 },
		.alt_dest = { .dlid = 1, .port_num = 1 },
		.qp_handle = pick_handle(HCA_QP, choice),
		.attr_mask = IBV_QP_STATE | masks[choice >> 3 & 1][choice % 8],
		.qp_state = choice % 8,
		.path_mtu = IBV_MTU_1024,
		.port_num = 1,
		.alt_port_num = 1,
	};
}

static void draft_write(union core_request *core, union driver_request *driver, u32 number,
			u8 choice)
{
	u64 region = ADDRESS(memory->regions[choice >> 6]);
	const struct hca_qp *hqp = pick(HCA_QP, choice);
	u32 pd = pick_handle(HCA_PD, 0);

	switch (number) {
	case IB_USER_VERBS_CMD_GET_CONTEXT:
		driver->context.max_cqe_version = 1;
		driver->context.flags = MLX5_IB_ALLOC_UCTX_DEVX;
		break;
	case IB_USER_VERBS_CMD_REG_MR:
		core->reg_mr = (struct ib_uverbs_reg_mr){ 0,	  region, REGION_BYTES,
							  region, pd,	  choice % 64 };
		break;
	case IB_USER_VERBS_CMD_REREG_MR:
		core->rereg_mr = (struct ib_uverbs_rereg_mr){
			0, pick_handle(HCA_MR, choice), choice % 8, region, 1, region, pd, 1
		};
		break;
	case IB_USER_VERBS_CMD_ALLOC_MW:
		core->alloc_mw = (struct ib_uverbs_alloc_mw){ .pd_handle = pd, .mw_type = choice };
		break;
	case IB_USER_VERBS_CMD_CREATE_CQ:
		core->create_cq = (struct ib_uverbs_create_cq){ .cqe = QUEUE_ENTRIES - 1,
								.comp_channel = choice / 2 - 1 };
		draft_driver(driver, HCA_CQ, choice);
		break;
	case EXTENDED(IB_USER_VERBS_EX_CMD_CREATE_CQ):
		core->create_cq_ex =
			(struct ib_uverbs_ex_create_cq){ .cqe = 1, .comp_channel = -1 };
		draft_driver(driver, HCA_CQ, choice);
		break;
	case IB_USER_VERBS_CMD_RESIZE_CQ:
		core->resize_cq = (struct ib_uverbs_resize_cq){ .cqe = choice % 64 };
		core->resize_cq.cq_handle = pick_handle(HCA_CQ, choice);
		driver->resize = (struct mlx5_ib_resize_cq){ .buf_addr = region, .cqe_size = 64 };
		break;
	case IB_USER_VERBS_CMD_CREATE_QP:
	case EXTENDED(IB_USER_VERBS_EX_CMD_CREATE_QP):
		draft_qp(&core->create_qp, choice);
		if (number != IB_USER_VERBS_CMD_CREATE_QP)
			memmove(core->bytes, core->bytes + sizeof(u64), sizeof(core->create_qp));
		draft_driver(driver, HCA_QP, choice);
		break;
	case IB_USER_VERBS_CMD_OPEN_QP:
		core->open_qp = (struct ib_uverbs_open_qp){ .qpn = hqp ? hqp->qp->number : 0,
							    .qp_type = IB_UVERBS_QPT_XRC_TGT };
		core->open_qp.pd_handle = pick_handle(HCA_XRCD, 0);
		break;
	case IB_USER_VERBS_CMD_MODIFY_QP:
	case EXTENDED(IB_USER_VERBS_EX_CMD_MODIFY_QP):
		core->modify_qp = draft_transition(choice);
		break;
	case IB_USER_VERBS_CMD_CREATE_SRQ:
		core->create_srq =
			(struct ib_uverbs_create_srq){ .pd_handle = pd, .max_wr = choice };
		draft_driver(driver, HCA_SRQ, choice);
		break;
	case IB_USER_VERBS_CMD_CREATE_XSRQ:
		core->create_xsrq = (struct ib_uverbs_create_xsrq){
			.srq_type = choice % 4,
			.pd_handle = pd,
			.max_wr = QUEUE_ENTRIES - 1,
			.max_sge = 3,
			.max_num_tags = 3,
			.xrcd_handle = pick_handle(HCA_XRCD, 0),
			.cq_handle = pick_handle(HCA_CQ, 0),
		};
		draft_driver(driver, HCA_SRQ, choice);
		break;
	case IB_USER_VERBS_CMD_OPEN_XRCD:
		core->open_xrcd =
			(struct ib_uverbs_open_xrcd){ .fd = choice - 1, .oflags = O_CREAT };
		break;
	case IB_USER_VERBS_CMD_ATTACH_MCAST:
	case IB_USER_VERBS_CMD_DETACH_MCAST:
		core->attach = (struct ib_uverbs_attach_mcast){ .gid = { 0xff, choice % 4 },
								.mlid = 0xc000 };
		core->attach.qp_handle = pick_handle(HCA_QP, choice);
		break;
	default:
		core->handle = core->query.handle = pick_handle(choice % 16, choice);
	}
}

/* Lays a write command out in memory->command, and returns its length. */
static size_t compose_write(const struct write_command *command, u8 choice)
{
	struct ib_uverbs_ex_cmd_hdr extra = { ADDRESS(memory->response),
					      sizeof(union driver_request) / 8, 16, 0 };
	bool extended = command->number & IB_USER_VERBS_CMD_FLAG_EXTENDED;
	size_t core_size = extended ? align_up(command->in_size, 8) : command->in_size;
	struct ib_uverbs_cmd_hdr *header = (void *)memory->command;
	u8 *at = (u8 *)(header + 1);
	union driver_request driver;
	union core_request core;

	memset(&core, 0, sizeof(core));
	memset(&driver, 0, sizeof(driver));
	draft_write(&core, &driver, command->number, choice);
	if (extended)
		at = mempcpy(at, &extra, sizeof(extra));
	else if (command->out_size)
		core.response = extra.response;
	at = mempcpy(mempcpy(at, &core, core_size), &driver, sizeof(driver));
	*header = (struct ib_uverbs_cmd_hdr){ command->number,
					      extended ? core_size / 8 :
							 (size_t)(at - (u8 *)header) / 4,
					      extended ? 64 : 128 };
	return at - (u8 *)header;
}

static long send_command(u32 op, size_t length)
{
	begin_call(op, memory->command, length);
	return end_call(file_operate(&call));
}

/* A write command as it is drafted, which must succeed. */
static void do_command(u32 number, u8 choice)
{
	for_each_registered(struct write_command, command, write_commands)
		if (command->number == number)
			require(send_command(OP_WRITE, compose_write(command, choice)) > 0);
}

/* Takes the next step off the input, and returns its bits; or NULL at the end. */
static inline const u8 *next_step(const u8 **data, const u8 *end, struct step *step)
{
	const u8 *bits;

	if ((size_t)(end - *data) < sizeof(*step))
		return NULL;
	memcpy(step, *data, sizeof(*step));
	bits = *data + sizeof(*step);
	step->size = min(step->size % 16, end - bits);
	*data = bits + step->size;
	return bits;
}

static inline void flip(void *message, size_t size, const struct step *step, const u8 *bits)
{
	for (size_t i = 0; i < step->size && step->offset + i < size; i++)
		((u8 *)message)[step->offset + i] ^= bits[i];
}
