/* The uverbs device, and what its two dispatchers share. */
#include "uapi/uverbs/uverbs.h"

#include "debug/fault/fault.h"
#include "hca/identity.h"
#include "hca/explain.h"
#include "uapi/uverbs/fault.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

LIST(contexts);

static unsigned int count_adapters(u32 host)
{
	return host_at(host)->num_adapters;
}

static int open_context(struct file *file, struct call *call, unsigned int index)
{
	struct node *adapter = host_adapter(host_at(file->host), index);
	const struct fault *fault = fault_silencing(adapter);
	struct context *context;
	struct cause cause;

	if (fault) {
		fault_cause(&cause, fault, "the adapter is gone until the fault is cleared");
		return call_refuse(call, "ibv_open_device", -ENODEV, cause.rule, "%s",
				   cause.detail);
	}
	context = calloc(1, sizeof(*context));
	if (!context)
		return -ENOMEM;
	context->file = file;
	context->adapter = adapter;
	list_init(&context->objects);
	list_add_tail(&contexts, &context->link);
	file->private = context;
	return 0;
}

static void release_context(struct file *file)
{
	struct context *context = file->private;

	context_record_leaks(context);
	context_destroy_objects(context);
	if (context->device_memory)
		munmap(context->device_memory, MAX_DEVICE_MEMORY);
	list_del(&context->link);
	free(context);
}

static long abandon_object(struct file *file, struct call *call)
{
	struct uobject *object = uobject_find(file->private, call->request.argument);

	if (!object || object->users)
		return -EINVAL;
	uobject_destroy(object);
	return 0;
}

static const struct file_ops uverbs_ops = {
	.kind = FILE_UVERBS,
	.write = uverbs_write,
	.ioctl = uverbs_ioctl,
	.abandon = abandon_object,
	.release = release_context,
};

static const struct device_type uverbs_device = {
	.name = "uverbs",
	.first_minor = UVERBS_FIRST_MINOR,
	.count = count_adapters,
	.open = open_context,
	.ops = &uverbs_ops,
};
DEVICE_TYPE(uverbs_device);

struct port *context_port(struct uverbs_call *cmd, u64 num)
{
	const struct node *adapter = cmd->context->adapter;

	if (num && num <= adapter->num_ports)
		return node_port(adapter, num);
	refuse(cmd, -EINVAL, "bad-port",
	       "mlx5_%u has no port %u: its ports are numbered from 1 to %u",
	       adapter_index(adapter), (u32)num, adapter->num_ports);
	return NULL;
}

void uverbs_undo(struct uverbs_call *cmd)
{
	if (!cmd->created)
		return;
	uobject_destroy(cmd->created);
	cmd->created = NULL;
	cmd->call->reply.num_effects = 0;
}

static int read_buffer(struct uverbs_call *cmd, void *to, struct command_buffer buffer)
{
	return copy_from_caller(cmd->call, to, buffer.address, min(buffer.size, UVERBS_MAX_BYTES));
}

static int write_buffer(struct uverbs_call *cmd, struct command_buffer buffer, const void *from)
{
	return copy_to_caller(cmd->call, buffer.address, from, min(buffer.size, UVERBS_MAX_BYTES));
}

int uverbs_run(struct uverbs_call *cmd, uverbs_handler *handler,
	       const struct command_buffers *buffers, bool needs_context)
{
	static struct {
		u64 in[UVERBS_MAX_BYTES / sizeof(u64)], out[UVERBS_MAX_BYTES / sizeof(u64)];
	} core, driver;
	int err;

	if (cmd->context->is_dead)
		return -EIO;
	if (needs_context && !cmd->context->is_open)
		return -EINVAL;

	err = uverbs_injected_error(cmd);
	if (err)
		return err;

	memset(&core, 0, sizeof(core));
	memset(&driver, 0, sizeof(driver));
	cmd->in = core.in;
	cmd->in_size = buffers->in.size;
	cmd->out = core.out;
	cmd->out_size = buffers->out.size;
	cmd->out_address = buffers->out.address;
	cmd->driver_in = driver.in;
	cmd->driver_in_size = buffers->driver_in.size;
	cmd->driver_out = driver.out;
	cmd->driver_out_size = buffers->driver_out.size;

	err = read_buffer(cmd, core.in, buffers->in) ?:
		      read_buffer(cmd, driver.in, buffers->driver_in);
	err = err ?: handler(cmd) ?: cmd->fault;
	err = err ?: write_buffer(cmd, buffers->out, core.out);
	err = err ?: write_buffer(cmd, buffers->driver_out, driver.out);
	if (err)
		uverbs_undo(cmd);
	return err;
}
