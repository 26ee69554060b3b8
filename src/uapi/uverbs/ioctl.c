/* The ioctl() interface: an object, a method, and a list of attributes. */
#include "uapi/uverbs/uverbs.h"

#include <string.h>

DECLARE_TABLE(ioctl_methods);

static const struct attr_spec driver_attrs[] = {
	TAKES(IN, UVERBS_ATTR_UHW_IN, 0),
	TAKES(OUT, UVERBS_ATTR_UHW_OUT, 0),
	{},
};

const struct ib_uverbs_attr *attr_find(const struct uverbs_call *cmd, u16 id)
{
	for (u32 i = 0; i < cmd->num_attrs; i++)
		if (cmd->attrs[i].attr_id == id)
			return &cmd->attrs[i];
	return NULL;
}

u64 attr_data_address(const struct uverbs_call *cmd, u16 id)
{
	return cmd->attrs_address + (attr_find(cmd, id) - cmd->attrs) * sizeof(*cmd->attrs) +
	       offsetof(struct ib_uverbs_attr, data);
}

/* Input of up to eight bytes stands in place of its address. */
static struct command_buffer input_buffer(const struct uverbs_call *cmd, u16 id)
{
	const struct ib_uverbs_attr *attr = attr_find(cmd, id);

	if (!attr)
		return (struct command_buffer){};
	return (struct command_buffer){ attr->len > sizeof(attr->data) ? attr->data :
									 attr_data_address(cmd, id),
					attr->len };
}

static struct command_buffer output_buffer(const struct uverbs_call *cmd, u16 id)
{
	struct ib_uverbs_attr *attr = (struct ib_uverbs_attr *)attr_find(cmd, id);

	if (!attr)
		return (struct command_buffer){};
	attr->flags |= UVERBS_ATTR_F_VALID_OUTPUT;
	return (struct command_buffer){ attr->data, attr->len };
}

/* A descriptor has no length, and fills the word. */
u64 attr_number(const struct uverbs_call *cmd, u16 id)
{
	const struct ib_uverbs_attr *attr = attr_find(cmd, id);
	u64 value = 0;

	if (attr)
		memcpy(&value, &attr->data, min(attr->len ?: sizeof(value), sizeof(value)));
	return value;
}

void *attr_object(const struct uverbs_call *cmd, u16 id)
{
	const struct ib_uverbs_attr *attr = attr_find(cmd, id);

	return attr ? hca_object_find(cmd->context, attr->data) : NULL;
}

int attr_copy_in(struct uverbs_call *cmd, u16 id, void *to, size_t size)
{
	struct command_buffer buffer = input_buffer(cmd, id);

	memset(to, 0, size);
	return copy_from_caller(cmd->call, to, buffer.address, min(size, buffer.size));
}

void attr_put(struct uverbs_call *cmd, u16 id, const void *from, size_t size)
{
	struct command_buffer buffer = output_buffer(cmd, id);

	if (!cmd->fault)
		cmd->fault =
			copy_to_caller(cmd->call, buffer.address, from, min(size, buffer.size));
}

static const struct attr_spec *find_spec(const struct attr_spec *specs, u16 id)
{
	for (; specs->kind != ATTR_END; specs++)
		if (specs->id == id)
			return specs;
	return NULL;
}

static int check_attr(struct uverbs_call *cmd, const struct ioctl_method *method,
		      const struct ib_uverbs_attr *attr)
{
	const struct attr_spec *spec =
		find_spec(method->attrs, attr->attr_id) ?: find_spec(driver_attrs, attr->attr_id);

	if (!spec)
		return attr->flags & UVERBS_ATTR_F_MANDATORY ? -EPROTONOSUPPORT : 0;
	if (attr_find(cmd, attr->attr_id) != attr || attr->attr_data.reserved)
		return -EINVAL;
	if (spec->kind == ATTR_IN || spec->kind == ATTR_OUT)
		return attr->len < spec->size ? -EINVAL : 0;
	if (attr->len)
		return -EINVAL;
	return spec->kind != ATTR_HANDLE || uobject_get(cmd, spec->size, attr->data) ? 0 :
										       cmd->fault;
}

static int check_attrs(struct uverbs_call *cmd, const struct ioctl_method *method)
{
	for (u32 i = 0; i < cmd->num_attrs; i++) {
		int err = check_attr(cmd, method, &cmd->attrs[i]);

		if (err)
			return err;
	}
	for (const struct attr_spec *spec = method->attrs; spec->kind != ATTR_END; spec++)
		if (spec->required && !attr_find(cmd, spec->id))
			return -EINVAL;
	return 0;
}

static const struct ioctl_method invoke_write = {
	.object = UVERBS_OBJECT_DEVICE,
	.method = UVERBS_METHOD_INVOKE_WRITE,
	.attrs = (const struct attr_spec[]){ NEEDS(IN, UVERBS_ATTR_WRITE_CMD, sizeof(u32)),
					     TAKES(IN, UVERBS_ATTR_CORE_IN, 0),
					     TAKES(OUT, UVERBS_ATTR_CORE_OUT, 0),
					     {} },
};
REGISTER(ioctl_methods, invoke_write);

static int run_method(struct uverbs_call *cmd, const struct ioctl_method *method)
{
	bool opens = method->object == UVERBS_OBJECT_DEVICE &&
		     method->method == UVERBS_METHOD_GET_CONTEXT;
	struct command_buffers buffers = {};

	/* A method with attributes of the driver's own gives these two numbers to those. */
	if (!find_spec(method->attrs, UVERBS_ATTR_UHW_IN)) {
		buffers.driver_in = input_buffer(cmd, UVERBS_ATTR_UHW_IN);
		buffers.driver_out = output_buffer(cmd, UVERBS_ATTR_UHW_OUT);
	}
	if (method != &invoke_write)
		return uverbs_run(cmd, method->handler, &buffers, !opens);
	buffers.in = input_buffer(cmd, UVERBS_ATTR_CORE_IN);
	buffers.out = output_buffer(cmd, UVERBS_ATTR_CORE_OUT);
	return uverbs_invoke_write(cmd, attr_number(cmd, UVERBS_ATTR_WRITE_CMD), &buffers);
}

/* The attributes go back with their output flags, and the handle of a new object. */
static int return_attrs(struct uverbs_call *cmd, const struct ioctl_method *method)
{
	for (u32 i = 0; cmd->hca.created && i < cmd->num_attrs; i++) {
		const struct attr_spec *spec = find_spec(method->attrs, cmd->attrs[i].attr_id);

		if (spec && spec->kind == ATTR_NEW)
			cmd->attrs[i].data = cmd->hca.created->handle;
	}
	if (!copy_to_caller(cmd->call, cmd->attrs_address, cmd->attrs,
			    cmd->num_attrs * sizeof(*cmd->attrs)))
		return 0;
	uverbs_undo(cmd);
	return -EFAULT;
}

static const struct ioctl_method *find_method(const struct ib_uverbs_ioctl_hdr *header)
{
	for_each_registered(struct ioctl_method, method, ioctl_methods)
		if (method->object == header->object_id && method->method == header->method_id)
			return method;
	return NULL;
}

long uverbs_ioctl(struct file *file, struct call *call)
{
	struct ib_uverbs_attr attrs[UVERBS_MAX_ATTRS];
	struct uverbs_call cmd;
	const struct ioctl_method *method;
	struct ib_uverbs_ioctl_hdr header;
	int err;

	if (call->request.argument != RDMA_VERBS_IOCTL)
		return -ENOTTY;
	if (copy_from_caller(call, &header, call->request.address, sizeof(header)))
		return -EFAULT;
	if (header.length != sizeof(header) + header.num_attrs * sizeof(*attrs))
		return -EINVAL;
	if (header.reserved1 || header.reserved2)
		return -EPROTONOSUPPORT;
	if (header.driver_id != RDMA_DRIVER_MLX5)
		return -EINVAL;
	method = find_method(&header);
	if (!method)
		return -EPROTONOSUPPORT;
	if (header.num_attrs > ARRAY_SIZE(attrs))
		return -EINVAL;

	uverbs_begin(&cmd, file, call);
	cmd.verb = method->verb;
	cmd.attrs = attrs;
	cmd.num_attrs = header.num_attrs;
	cmd.attrs_address = call->request.address + sizeof(header);
	err = copy_from_caller(call, attrs, cmd.attrs_address, cmd.num_attrs * sizeof(*attrs));
	err = err ?: check_attrs(&cmd, method);
	err = err ?: run_method(&cmd, method);
	return err ?: return_attrs(&cmd, method);
}
