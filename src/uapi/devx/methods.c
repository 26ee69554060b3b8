/* Which commands a program may give, and about which objects: Linux's devx.c. */
#include "uapi/devx/methods.h"

DECLARE_TABLE(devx_commands);

/* Linux passes these on too. They are of things that this adapter lacks. */
static const struct {
	u16 opcode;
	enum devx_method method;
	const char *name;
} lacking[] = {
	{ 0x600, DEVX_CREATE, "CREATE_PSV" },
	{ 0x700, DEVX_CREATE, "CREATE_SRQ" },
	{ 0x705, DEVX_CREATE, "CREATE_XRC_SRQ" },
	{ 0x707, DEVX_QUERY, "QUERY_XRC_SRQ" },
	{ 0x708, DEVX_MODIFY, "ARM_XRC_SRQ" },
	{ 0x725, DEVX_QUERY, "QUERY_XRQ_DC_PARAMS_ENTRY" },
	{ 0x726, DEVX_MODIFY, "SET_XRQ_DC_PARAMS_ENTRY" },
	{ 0x727, DEVX_QUERY, "QUERY_XRQ_ERROR_PARAMS" },
	{ 0x729, DEVX_MODIFY, "RELEASE_XRQ_ERROR" },
	{ 0x72a, DEVX_MODIFY, "MODIFY_XRQ" },
	{ 0x740, DEVX_GENERAL, "QUERY_ESW_FUNCTIONS" },
	{ 0x752, DEVX_GENERAL, "QUERY_ESW_VPORT_CONTEXT" },
	{ 0x76f, DEVX_GENERAL, "QUERY_VNIC_ENV" },
	{ 0x770, DEVX_GENERAL, "QUERY_VPORT_COUNTER" },
	{ 0x771, DEVX_CREATE, "ALLOC_Q_COUNTER" },
	{ 0x782, DEVX_CREATE, "CREATE_SCHEDULING_ELEMENT" },
	{ 0x806, DEVX_CREATE, "ATTACH_TO_MCG" },
	{ 0x80a, DEVX_GENERAL, "GET_DROPPED_PACKET_LOG" },
	{ 0x80e, DEVX_CREATE, "ALLOC_XRCD" },
	{ 0x816, DEVX_CREATE, "ALLOC_TRANSPORT_DOMAIN" },
	{ 0x822, DEVX_GENERAL, "QUERY_CONG_STATUS" },
	{ 0x824, DEVX_GENERAL, "QUERY_CONG_PARAMS" },
	{ 0x826, DEVX_GENERAL, "QUERY_CONG_STATISTICS" },
	{ 0x827, DEVX_CREATE, "ADD_VXLAN_UDP_DPORT" },
	{ 0x829, DEVX_CREATE, "SET_L2_TABLE_ENTRY" },
	{ 0x900, DEVX_CREATE, "CREATE_TIR" },
	{ 0x904, DEVX_CREATE, "CREATE_SQ" },
	{ 0x908, DEVX_CREATE, "CREATE_RQ" },
	{ 0x912, DEVX_CREATE, "CREATE_TIS" },
	{ 0x916, DEVX_CREATE, "CREATE_RQT" },
	{ 0x930, DEVX_CREATE, "CREATE_FLOW_TABLE" },
	{ 0x933, DEVX_CREATE, "CREATE_FLOW_GROUP" },
	{ 0x936, DEVX_CREATE, "SET_FLOW_TABLE_ENTRY" },
	{ 0x939, DEVX_CREATE, "ALLOC_FLOW_COUNTER" },
	{ 0x93d, DEVX_CREATE, "ALLOC_PACKET_REFORMAT_CONTEXT" },
	{ 0x940, DEVX_CREATE, "ALLOC_MODIFY_HEADER_CONTEXT" },
	{ 0xa00, DEVX_CREATE, "CREATE_GENERAL_OBJECT" },
};

/* It takes all of this range for general commands. */
#define FIRST_GENERAL_OPCODE 0xb00
#define END_GENERAL_OPCODES 0xd00

static int refuse_opcode(struct devx_cmd *cmd)
{
	return devx_fail(cmd, STATUS_BAD_OP, "unsupported", "this adapter lacks opcode %#x",
			 (u32)field_get(cmd->in, in_opcode));
}

/* It has no handler if Linux would not pass it on. */
static struct devx_command find_command(u16 opcode, enum devx_method method)
{
	for_each_registered(struct devx_command, command, devx_commands)
		if (command->opcode == opcode && command->method == method)
			return *command;
	for (size_t i = 0; i < ARRAY_SIZE(lacking); i++)
		if (lacking[i].opcode == opcode && lacking[i].method == method)
			return (struct devx_command){ .name = lacking[i].name,
						      .handler = refuse_opcode };
	if (method == DEVX_GENERAL && opcode >= FIRST_GENERAL_OPCODE &&
	    opcode < END_GENERAL_OPCODES)
		return (struct devx_command){ .name = "the command", .handler = refuse_opcode };
	return (struct devx_command){};
}

int devx_check_context(struct uverbs_call *call)
{
	return call->file->has_devx ?
		       0 :
		       refuse(call, -EINVAL, "unsupported", "the context was opened without DevX");
}

static int check_command(struct uverbs_call *call, const struct devx_command *command,
			 const struct devx_cmd *cmd)
{
	bool is_for_all = command->opcode == CMD_QUERY_HCA_CAP ||
			  command->opcode == CMD_QUERY_HCA_VPORT_CONTEXT;
	int err = is_for_all ? 0 : devx_check_context(call);
	u32 number;

	if (err)
		return err;
	if (!command->handler)
		return refuse(call, -EINVAL, "bad-field",
			      "in.opcode is %#x, which Linux does not take in this call",
			      (u32)field_get(cmd->in, in_opcode));
	if (command->method != DEVX_GENERAL && field_get(cmd->in, in_vhca_tunnel_id))
		return refuse(call, -EINVAL, "bad-field", "in.vhca_tunnel_id must be 0");
	if (command->opcode == CMD_CREATE_MKEY &&
	    cmd->in_size < (body_mkc.offset + body_mkc.bits) / 8U)
		return refuse(call, -EINVAL, "bad-length",
			      "CREATE_MKEY has %zu bytes, and ends before mkc does", cmd->in_size);
	if (!cmd->object || !command->class)
		return 0;
	if (devx_class_of(cmd->object, &number) != command->class)
		return refuse(call, -EINVAL, "bad-handle", "%s is no command for this %s",
			      command->name, hca_type_name(cmd->object->type));
	if (field_get(cmd->in, in_number) != number)
		return refuse(call, -EINVAL, "bad-field",
			      "%s has the number %#x in it, but the %s has %#x", command->name,
			      (u32)field_get(cmd->in, in_number), hca_type_name(cmd->object->type),
			      number);
	return 0;
}

static const char *status_name(enum command_status status)
{
	switch (status) {
	case STATUS_BAD_OP:
		return "bad operation";
	case STATUS_BAD_RESOURCE:
		return "bad resource";
	case STATUS_EXCEED_LIM:
		return "limits exceeded";
	case STATUS_BAD_RES_STATE:
		return "bad resource state";
	case STATUS_BAD_QP_STATE:
		return "bad QP state";
	case STATUS_BAD_INPUT_LEN:
		return "bad input length";
	default:
		return "bad parameter";
	}
}

/* The firmware's syndromes are not public. Ours is the opcode, above the status. */
static int fail_with_status(struct devx_cmd *cmd, const struct devx_command *command,
			    size_t out_size)
{
	struct cause cause = cmd->hca->cause;

	memset(cmd->out, 0, out_size);
	field_set(cmd->out, out_status, cmd->status);
	field_set(cmd->out, out_syndrome, field_get(cmd->in, in_opcode) << 8 | cmd->status);
	cause_set(&cmd->hca->cause, *cause.rule ? cause.rule : "bad-field",
		  "%s has status %#x (%s)%s%s", command->name, cmd->status,
		  status_name(cmd->status), *cause.rule ? ": " : "", cause.detail);
	return hca_undo(cmd->hca, -EREMOTEIO);
}

int devx_execute(struct uverbs_call *call, enum devx_method method, struct hca_object *object,
		 u16 in_id, const u8 **out, size_t out_size)
{
	static u64 in[MAILBOX_BYTES / sizeof(u64)], answer[MAILBOX_BYTES / sizeof(u64)];
	struct devx_cmd cmd = { &call->hca,   object,	(u8 *)in, attr_find(call, in_id)->len,
				(u8 *)answer, STATUS_OK };
	struct devx_command command;
	int err = attr_copy_in(call, in_id, in, cmd.in_size);

	if (err)
		return err;
	command = find_command(field_get(in, in_opcode), method);
	err = check_command(call, &command, &cmd);
	if (err)
		return err;

	*out = memset(answer, 0, out_size);
	call->hca.is_devx = true;
	if (cmd.in_size < command.in_bits / 8)
		devx_fail(&cmd, STATUS_BAD_INPUT_LEN, "bad-length",
			  "it has %zu bytes, but needs %u", cmd.in_size, command.in_bits / 8);
	else
		err = command.handler(&cmd);
	if (err == -ERESTART)
		return err;
	if (err && !cmd.status)
		cmd.status = err == -ENOMEM ? STATUS_EXCEED_LIM : STATUS_BAD_PARAM;
	return cmd.status ? fail_with_status(&cmd, &command, out_size) : 0;
}

/* Every method has its answer in the attribute after its command. */
static int pass_on(struct uverbs_call *call, enum devx_method method, struct hca_object *object,
		   u16 in_id)
{
	size_t out_size = attr_find(call, in_id + 1)->len;
	const u8 *out = NULL;
	int err = devx_execute(call, method, object, in_id, &out, out_size);

	if (!err || err == -EREMOTEIO)
		attr_put(call, in_id + 1, out, out_size);
	return err;
}

static int general_command(struct uverbs_call *call)
{
	return pass_on(call, DEVX_GENERAL, NULL, MLX5_IB_ATTR_DEVX_OTHER_CMD_IN);
}
IOCTL_METHOD(MLX5_IB_OBJECT_DEVX, MLX5_IB_METHOD_DEVX_OTHER, "mlx5dv_devx_general_cmd",
	     general_command, NEEDS(IN, MLX5_IB_ATTR_DEVX_OTHER_CMD_IN, MAILBOX_HEAD_BYTES),
	     NEEDS(OUT, MLX5_IB_ATTR_DEVX_OTHER_CMD_OUT, MAILBOX_HEAD_BYTES));

static int create_object(struct uverbs_call *call)
{
	return pass_on(call, DEVX_CREATE, NULL, MLX5_IB_ATTR_DEVX_OBJ_CREATE_CMD_IN);
}
IOCTL_METHOD(MLX5_IB_OBJECT_DEVX_OBJ, MLX5_IB_METHOD_DEVX_OBJ_CREATE, "mlx5dv_devx_obj_create",
	     create_object, NEEDS(NEW, MLX5_IB_ATTR_DEVX_OBJ_CREATE_HANDLE, 0),
	     NEEDS(IN, MLX5_IB_ATTR_DEVX_OBJ_CREATE_CMD_IN, MAILBOX_HEAD_BYTES),
	     NEEDS(OUT, MLX5_IB_ATTR_DEVX_OBJ_CREATE_CMD_OUT, MAILBOX_HEAD_BYTES));

static int modify_object(struct uverbs_call *call)
{
	return pass_on(call, DEVX_MODIFY, attr_object(call, MLX5_IB_ATTR_DEVX_OBJ_MODIFY_HANDLE),
		       MLX5_IB_ATTR_DEVX_OBJ_MODIFY_CMD_IN);
}
IOCTL_METHOD(MLX5_IB_OBJECT_DEVX_OBJ, MLX5_IB_METHOD_DEVX_OBJ_MODIFY, "mlx5dv_devx_obj_modify",
	     modify_object, NEEDS(HANDLE, MLX5_IB_ATTR_DEVX_OBJ_MODIFY_HANDLE, ANY_OBJECT),
	     NEEDS(IN, MLX5_IB_ATTR_DEVX_OBJ_MODIFY_CMD_IN, MAILBOX_HEAD_BYTES),
	     NEEDS(OUT, MLX5_IB_ATTR_DEVX_OBJ_MODIFY_CMD_OUT, MAILBOX_HEAD_BYTES));

static int query_object(struct uverbs_call *call)
{
	return pass_on(call, DEVX_QUERY, attr_object(call, MLX5_IB_ATTR_DEVX_OBJ_QUERY_HANDLE),
		       MLX5_IB_ATTR_DEVX_OBJ_QUERY_CMD_IN);
}
IOCTL_METHOD(MLX5_IB_OBJECT_DEVX_OBJ, MLX5_IB_METHOD_DEVX_OBJ_QUERY, "mlx5dv_devx_obj_query",
	     query_object, NEEDS(HANDLE, MLX5_IB_ATTR_DEVX_OBJ_QUERY_HANDLE, ANY_OBJECT),
	     NEEDS(IN, MLX5_IB_ATTR_DEVX_OBJ_QUERY_CMD_IN, MAILBOX_HEAD_BYTES),
	     NEEDS(OUT, MLX5_IB_ATTR_DEVX_OBJ_QUERY_CMD_OUT, MAILBOX_HEAD_BYTES));
