/* The uverbs device, and what its two dispatchers share. */
#include "uapi/uverbs/uverbs.h"

#include "debug/fault/fault.h"
#include "hca/explain.h"
#include "hca/identity.h"
#include "uapi/uverbs/fault.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static unsigned int count_adapters(u32 host)
{
	return host_at(host)->num_adapters;
}

static int open_context(struct file *file, struct call *call, unsigned int index)
{
	struct node *adapter = host_adapter(host_at(file->host), index);
	const struct fault *fault = fault_silencing(adapter);
	struct uverbs_file *uverbs;
	struct cause cause;

	if (fault) {
		fault_cause(&cause, fault, "the adapter is gone until the fault is cleared");
		return call_refuse(call, "ibv_open_device", -ENODEV, cause.rule, "%s",
				   cause.detail);
	}
	uverbs = calloc(1, sizeof(*uverbs));
	if (!uverbs)
		return -ENOMEM;
	uverbs->file = file;
	hca_context_init(&uverbs->context, adapter);
	file->private = uverbs;
	return 0;
}

static const char *program_name(s32 pid)
{
	list_for_each(const struct client, client, &clients, link)
		if (client->pid == pid)
			return client->name;
	return "the program";
}

static void release_context(struct file *file)
{
	struct uverbs_file *uverbs = file->private;

	hca_record_leaks(&uverbs->context, file->pid, program_name(file->pid));
	hca_context_close(&uverbs->context);
	if (uverbs->context.device_memory)
		munmap(uverbs->context.device_memory, hca_caps.max_dm_size);
	free(uverbs);
}

static long abandon_object(struct file *file, struct call *call)
{
	struct uverbs_file *uverbs = file->private;
	struct hca_object *object = hca_object_find(&uverbs->context, call->request.argument);

	if (!object || object->users)
		return -EINVAL;
	hca_object_free(object);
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

void *uobject_get(struct uverbs_call *cmd, enum hca_type type, u64 handle)
{
	struct hca_object *object = hca_object_find(cmd->context, handle);

	if (object && (type == ANY_OBJECT || (object->type == type && !object->is_devx)))
		return object;
	if (!cmd->fault)
		cmd->fault =
			refuse(cmd, object || (s64)handle < 0 ? -EINVAL : -ENOENT, "bad-handle",
			       "this context has no %s with handle %" PRIu64
			       ": it was destroyed, or is another context's",
			       type == ANY_OBJECT ? "object" : hca_type_name(type), handle);
	return NULL;
}

int uobject_remove(struct uverbs_call *cmd, struct hca_object *object)
{
	return object ? hca_destroy(&cmd->hca, object) : cmd->fault;
}

void uverbs_begin(struct uverbs_call *cmd, struct file *file, struct call *call)
{
	struct uverbs_file *uverbs = file->private;

	*cmd = (struct uverbs_call){
		.call = call,
		.file = uverbs,
		.context = &uverbs->context,
		.hca.context = &uverbs->context,
		.hca.process = call->client->shared->number,
		.hca.range = call->request.flags,
	};
}

void uverbs_undo(struct uverbs_call *cmd)
{
	if (cmd->hca.created)
		cmd->call->reply.num_effects = 0;
	hca_undo(&cmd->hca, 0);
}

/* Passes on to the caller what the adapter has to say. */
static int run_handler(struct uverbs_call *cmd, uverbs_handler *handler)
{
	const struct hca_cmd *hca = &cmd->hca;
	int err = handler(cmd);

	for (u32 i = 0; i < hca->num_effects; i++)
		call_add_effect(cmd->call, hca->effects[i]);
	if (!err || !*hca->cause.rule)
		return err;
	cmd->call->qpn = hca->qpn;
	return refuse(cmd, err, hca->cause.rule, "%s", hca->cause.detail);
}

static int read_buffer(struct uverbs_call *cmd, void *to, struct command_buffer buffer)
{
	return copy_from_caller(cmd->call, to, buffer.address, min(buffer.size, UVERBS_MAX_BYTES));
}

static int write_buffer(struct uverbs_call *cmd, struct command_buffer buffer, const void *from)
{
	return copy_to_caller(cmd->call, buffer.address, from, min(buffer.size, UVERBS_MAX_BYTES));
}

/* These are all that Linux still does for a context whose adapter has been removed. */
static bool destroys(const char *verb)
{
	return strstr(verb, "_destroy") || strstr(verb, "_dealloc_") || strstr(verb, "_dereg") ||
	       strstr(verb, "_free_") || strstr(verb, "_close_");
}

int uverbs_run(struct uverbs_call *cmd, uverbs_handler *handler,
	       const struct command_buffers *buffers, bool needs_context)
{
	static struct {
		u64 in[UVERBS_MAX_BYTES / sizeof(u64)], out[UVERBS_MAX_BYTES / sizeof(u64)];
	} core, driver;
	int err;

	if (cmd->context->is_dead && !destroys(cmd->verb))
		return -EIO;
	if (needs_context && !cmd->file->is_open)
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
	err = err ?: run_handler(cmd, handler) ?: cmd->fault;
	err = err ?: write_buffer(cmd, buffers->out, core.out);
	err = err ?: write_buffer(cmd, buffers->driver_out, driver.out);
	if (err)
		uverbs_undo(cmd);
	return err;
}
