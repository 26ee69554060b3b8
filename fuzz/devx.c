/*
 * Any DevX commands, in any order, leave the daemon sound, and closing the context gives back all
 * that they took.
 *
 * Each step starts as a plausible command on objects that exist, and the input then flips bits in
 * it. The methods that carry no command are the uverbs target's.
 */
#include "verbs_commands.h"

#include "uapi/devx/eqe.h"

#define SMALL_LOG_SIZE 4

DECLARE_TABLE(devx_commands);

static u32 umem_id;

/* Returns the result. */
static long give(u16 object, u16 method, const struct ib_uverbs_attr *attrs, size_t count)
{
	struct ib_uverbs_ioctl_hdr *header = (void *)memory->command;

	*header = (struct ib_uverbs_ioctl_hdr){ .length = sizeof(*header) + count * sizeof(*attrs),
						.object_id = object,
						.method_id = method,
						.num_attrs = count,
						.driver_id = RDMA_DRIVER_MLX5 };
	memcpy(header->attrs, attrs, count * sizeof(*attrs));
	begin_call(OP_IOCTL, header, header->length);
	return end_call(file_operate(&call));
}

#define ATTR(name, size, value)                                                \
	{                                                                      \
		.attr_id = MLX5_IB_ATTR_##name, .len = (size), .data = (value) \
	}
#define GIVE(object, method, ...)                                                                 \
	({                                                                                        \
		const struct ib_uverbs_attr attrs[] = { __VA_ARGS__ };                            \
		give(MLX5_IB_OBJECT_##object, MLX5_IB_METHOD_##method, attrs, ARRAY_SIZE(attrs)); \
	})

/* The event channel becomes descriptor 2, after the device and its own events. */
static void set_up(void)
{
	u64 answer = ADDRESS(memory->response);

	do_command(IB_USER_VERBS_CMD_GET_CONTEXT, 0);
	do_command(IB_USER_VERBS_CMD_ALLOC_PD, 0);
	do_command(IB_USER_VERBS_CMD_REG_MR, 1);
	do_command(IB_USER_VERBS_CMD_CREATE_CQ, 0);
	do_command(IB_USER_VERBS_CMD_CREATE_QP, QP_RC);
	require(!GIVE(UAR, UAR_OBJ_ALLOC, ATTR(UAR_OBJ_ALLOC_HANDLE, 0, 0),
		      ATTR(UAR_OBJ_ALLOC_TYPE, 8, 0), ATTR(UAR_OBJ_ALLOC_MMAP_OFFSET, 8, answer),
		      ATTR(UAR_OBJ_ALLOC_MMAP_LENGTH, 4, answer),
		      ATTR(UAR_OBJ_ALLOC_PAGE_ID, 4, answer)));
	require(!GIVE(DEVX_UMEM, DEVX_UMEM_REG, ATTR(DEVX_UMEM_REG_HANDLE, 0, 0),
		      ATTR(DEVX_UMEM_REG_ADDR, 8, ADDRESS(memory->queues)),
		      ATTR(DEVX_UMEM_REG_LEN, 8, sizeof(memory->queues)),
		      ATTR(DEVX_UMEM_REG_ACCESS, 4, IBV_ACCESS_LOCAL_WRITE),
		      ATTR(DEVX_UMEM_REG_OUT_ID, 4, answer)));
	umem_id = memory->response[0];
	require(!GIVE(DEVX_ASYNC_EVENT_FD, DEVX_ASYNC_EVENT_FD_ALLOC,
		      ATTR(DEVX_ASYNC_EVENT_FD_ALLOC_HANDLE, 0, 0),
		      ATTR(DEVX_ASYNC_EVENT_FD_ALLOC_FLAGS, 4, 0)));
}

/* The newest of a class, or one before it; or else the PD. */
static struct hca_object *pick_class(enum devx_class class, u8 choice, u32 *number)
{
	struct hca_object *newest[2] = {};

	list_for_each(struct hca_object, object, &context->objects, link) {
		if (devx_class_of(object, number) == class) {
			newest[1] = newest[0];
			newest[0] = object;
		}
	}
	newest[0] = newest[choice % 2] ?: newest[0] ?: pick(HCA_PD, 0);
	devx_class_of(newest[0], number);
	return newest[0];
}

static u32 number_of(enum devx_class class, u8 choice)
{
	u32 number = 0;

	pick_class(class, choice, &number);
	return number;
}

static u32 pdn(void)
{
	return ((struct hca_pd *)pick(HCA_PD, 0))->number;
}

static void draft_cq(u8 *in, u8 choice)
{
	u8 *cqc = field_at(in, body_cqc);

	field_set(in, create_cq_in_cq_umem_id, umem_id);
	field_set(cqc, cqc_log_cq_size, choice % 8);
	field_set(cqc, cqc_cc, choice >> 3 & 1);
	field_set(cqc, cqc_uar_page, 1);
	field_set(cqc, cqc_c_eqn, FIRST_EQN);
	field_set(cqc, cqc_dbr_umem_id, umem_id);
}

/* For creating one, and for all its transitions. */
static void draft_qpc(u8 *in, u8 choice)
{
	u8 *qpc = field_at(in, body_qpc);

	field_set(in, create_qp_in_wq_umem_id, umem_id);
	field_set(in, modify_qp_in_opt_param_mask, choice >> 1);
	field_set(qpc, qpc_st, choice % 8);
	field_set(qpc, qpc_pd, pdn());
	field_set(qpc, qpc_rq_type, choice >> 3 & 3);
	field_set(qpc, qpc_srqn_rmpn_xrqn, number_of(choice & BIT(5) ? CLASS_XRQ : CLASS_RMP, 0));
	field_set(qpc, qpc_log_rq_size, 2L * SMALL_LOG_SIZE);
	field_set(qpc, qpc_log_sq_size, SMALL_LOG_SIZE);
	field_set(qpc, qpc_uar_page, 1);
	field_set(qpc, qpc_cqn_snd, number_of(CLASS_CQ, 0));
	field_set(qpc, qpc_cqn_rcv, number_of(CLASS_CQ, 1));
	field_set(qpc, qpc_dbr_umem_id, umem_id);
	field_set(qpc, qpc_mtu, IBV_MTU_1024);
	field_set(field_at(qpc, qpc_primary_address_path), ads_vhca_port_num, 1);
	field_set(field_at(qpc, qpc_secondary_address_path), ads_vhca_port_num, 1);
}

static void draft_dct(u8 *dctc)
{
	field_set(dctc, dctc_pd, pdn());
	field_set(dctc, dctc_cqn, number_of(CLASS_CQ, 0));
	field_set(dctc, dctc_srqn_xrqn, number_of(CLASS_RMP, 0));
	field_set(dctc, dctc_port, 1);
	field_set(dctc, dctc_mtu, IBV_MTU_1024);
}

static void draft_wq(u8 *wq, u8 choice)
{
	field_set(wq, wq_wq_type, choice % 2);
	field_set(wq, wq_pd, pdn());
	field_set(wq, wq_log_wq_sz, choice >> 5);
	field_set(wq, wq_log_wq_stride, 6);
	field_set(wq, wq_wq_umem_id, umem_id);
	field_set(wq, wq_dbr_umem_id, umem_id);
}

static void draft_xrq(u8 *xrqc, u8 choice)
{
	field_set(xrqc, xrqc_topology, choice >> 1 & 1);
	field_set(xrqc, xrqc_cqn, number_of(CLASS_CQ, 0));
	field_set(xrqc, xrqc_log_matching_list_sz, SMALL_LOG_SIZE);
	draft_wq(field_at(xrqc, xrqc_wq), choice);
}

/* The translations are two of 64 bytes, or a repeat block and its one entry. */
static void draft_mkey(u8 *in, u8 choice)
{
	__be32 *list = (__be32 *)field_at(in, create_mkey_in_klm_pas_mtt);
	u8 *mkc = field_at(in, body_mkc);

	field_set(in, create_mkey_in_mkey_umem_id, umem_id);
	field_set(in, create_mkey_in_translations_octword_actual_size, 2);
	field_set(mkc, mkc_access_mode_1_0, choice % 4);
	field_set(mkc, mkc_pd, pdn());
	field_set(mkc, mkc_qpn, NO_QPN);
	field_set(mkc, mkc_len, 64);
	field_set(mkc, mkc_translations_octword_size, 4);
	field_set(mkc, mkc_log_entity_size, 6);
	list[0] = list[4] = cpu_to_be32(64);
	list[1] = cpu_to_be32(choice & BIT(2) ? 0x400 : MKEY_NULL);
	list[2] = list[3] = cpu_to_be32(1);
}

static void draft(u8 *in, const struct devx_command *command, u8 choice)
{
	if (command->class == CLASS_CQ) {
		draft_cq(in, choice);
	} else if (command->class == CLASS_QP) {
		draft_qpc(in, choice);
	} else if (command->class == CLASS_DCT) {
		draft_dct(field_at(in, body_dctc));
	} else if (command->class == CLASS_XRQ) {
		draft_xrq(field_at(in, body_xrqc), choice);
	} else if (command->class == CLASS_MKEY) {
		draft_mkey(in, choice);
	} else if (command->class == CLASS_RMP) {
		field_set(in, modify_rmp_in_rmp_state, RMPC_STATE_READY);
		field_set(field_at(in, body_rmpc), rmpc_state, RMPC_STATE_READY);
		draft_wq(field_at(field_at(in, body_rmpc), rmpc_wq), choice);
	} else {
		field_set(in, in_op_mod, choice);
	}
	field_set(in, in_opcode, command->opcode);
}

/* The offset of a flip counts pairs of bytes, so that it reaches all of the longest command. */
static void give_command(const struct devx_command *command, const struct step *step,
			 const u8 *bits)
{
	u8 *in = memset(memory->regions[0], 0, REGION_BYTES);
	u64 out = ADDRESS(memory->regions[1]);
	u16 in_size = step->action & BIT(7) ? 2 * step->offset : 512,
	    out_size = step->action & BIT(6) ? step->choice : 4200;
	u32 number = 0, handle = pick_class(command->class, step->choice, &number)->handle;

	draft(in, command, step->choice);
	if (command->method >= DEVX_MODIFY)
		field_set(in, in_number, number);
	flip(in + step->offset, 512, step, bits);

	if (command->method == DEVX_GENERAL)
		GIVE(DEVX, DEVX_OTHER, ATTR(DEVX_OTHER_CMD_IN, in_size, ADDRESS(in)),
		     ATTR(DEVX_OTHER_CMD_OUT, out_size, out));
	else if (command->method == DEVX_CREATE)
		GIVE(DEVX_OBJ, DEVX_OBJ_CREATE, ATTR(DEVX_OBJ_CREATE_HANDLE, 0, 0),
		     ATTR(DEVX_OBJ_CREATE_CMD_IN, in_size, ADDRESS(in)),
		     ATTR(DEVX_OBJ_CREATE_CMD_OUT, out_size, out));
	else if (command->method == DEVX_MODIFY)
		GIVE(DEVX_OBJ, DEVX_OBJ_MODIFY, ATTR(DEVX_OBJ_MODIFY_HANDLE, 0, handle),
		     ATTR(DEVX_OBJ_MODIFY_CMD_IN, in_size, ADDRESS(in)),
		     ATTR(DEVX_OBJ_MODIFY_CMD_OUT, out_size, out));
	else
		GIVE(DEVX_OBJ, DEVX_OBJ_QUERY, ATTR(DEVX_OBJ_QUERY_HANDLE, 0, handle),
		     ATTR(DEVX_OBJ_QUERY_CMD_IN, in_size, ADDRESS(in)),
		     ATTR(DEVX_OBJ_QUERY_CMD_OUT, out_size, out));
}

/* The last two actions destroy an object, and subscribe to its events. */
static void take_step(const struct step *step, const u8 *bits)
{
	size_t commands = __stop_table_devx_commands - __start_table_devx_commands;
	size_t action = step->action % 64 % (commands + 2);
	u32 number,
		handle = pick_class(step->choice % CLASS_PD, step->choice >> 7, &number)->handle;

	if (action < commands)
		give_command(__start_table_devx_commands[action], step, bits);
	else if (action == commands)
		GIVE(DEVX_OBJ, DEVX_OBJ_DESTROY, ATTR(DEVX_OBJ_DESTROY_HANDLE, 0, handle));
	else
		GIVE(DEVX, DEVX_SUBSCRIBE_EVENT, ATTR(DEVX_SUBSCRIBE_EVENT_FD_HANDLE, 0, 2),
		     ATTR(DEVX_SUBSCRIBE_EVENT_OBJ_HANDLE, 0, handle),
		     ATTR(DEVX_SUBSCRIBE_EVENT_TYPE_NUM_LIST, 4,
			  EQE_DCT_DRAINED << 16 | step->offset % 32));
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	const u8 *end = data + size, *bits;
	struct step step;

	if (!memory) {
		map_memory();
		start_fabric(0);
	}
	open_device();
	set_up();
	while ((bits = next_step(&data, end, &step)))
		take_step(&step, bits);
	close_device();
	return 0;
}
