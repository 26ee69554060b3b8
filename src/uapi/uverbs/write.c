/* The write() interface: a header, the core request, then the driver's. */
#include "uapi/uverbs/uverbs.h"

DECLARE_TABLE(write_commands);

static const struct write_command *find_command(u32 number)
{
	for_each_registered(struct write_command, command, write_commands)
		if (command->number == number)
			return command;
	return NULL;
}

static int run_command(struct uverbs_call *cmd, const struct write_command *command,
		       const struct command_buffers *buffers)
{
	if (buffers->in.size < command->in_size || buffers->out.size < command->out_size)
		return -ENOSPC;
	cmd->verb = command->verb;
	return uverbs_run(cmd, command->handler, buffers,
			  command->number != IB_USER_VERBS_CMD_GET_CONTEXT);
}

int uverbs_invoke_write(struct uverbs_call *cmd, u32 number, const struct command_buffers *buffers)
{
	const struct write_command *command = find_command(number);

	return command ? run_command(cmd, command, buffers) : -EOPNOTSUPP;
}

/* Cuts a buffer in two: the core's part, of at most @core_size bytes, and the driver's. */
static void split(u64 address, u64 size, u64 core_size, struct command_buffer *core,
		  struct command_buffer *driver)
{
	*core = (struct command_buffer){ address, min(size, core_size) };
	*driver = (struct command_buffer){ address + core->size, size - core->size };
}

/*
 * Lengths count words of four bytes. If there is a response, the request starts with its address.
 */
static int locate_plain(struct call *call, const struct ib_uverbs_cmd_hdr *header,
			const struct write_command *command, struct command_buffers *buffers)
{
	u64 body = call->request.address + sizeof(*header), response = 0;
	u64 size = call->request.length - sizeof(*header);

	if (header->in_words * 4ULL != call->request.length)
		return -EINVAL;
	if (size < command->in_size)
		return -ENOSPC;
	if (command->out_size && copy_from_caller(call, &response, body, sizeof(response)))
		return -EFAULT;

	split(body, size, command->in_size, &buffers->in, &buffers->driver_in);
	split(response, command->out_size ? header->out_words * 4 : 0, command->out_size,
	      &buffers->out, &buffers->driver_out);
	return 0;
}

/* Lengths count words of eight bytes, and the core's and the driver's are given apart. */
static int locate_extended(struct call *call, const struct ib_uverbs_cmd_hdr *header,
			   struct command_buffers *buffers)
{
	struct ib_uverbs_ex_cmd_hdr extra;
	u64 body = call->request.address + sizeof(*header) + sizeof(extra);
	u64 size = call->request.length - sizeof(*header) - sizeof(extra), response_size;

	if (call->request.length < sizeof(*header) + sizeof(extra))
		return -EINVAL;
	if (copy_from_caller(call, &extra, body - sizeof(extra), sizeof(extra)))
		return -EFAULT;
	response_size = (header->out_words + extra.provider_out_words) * 8ULL;
	if ((header->in_words + extra.provider_in_words) * 8ULL != size || extra.cmd_hdr_reserved ||
	    !extra.response != !response_size)
		return -EINVAL;

	split(body, size, header->in_words * 8, &buffers->in, &buffers->driver_in);
	split(extra.response, response_size, header->out_words * 8, &buffers->out,
	      &buffers->driver_out);
	return 0;
}

long uverbs_write(struct file *file, struct call *call)
{
	struct uverbs_call cmd;
	const struct write_command *command;
	struct command_buffers buffers;
	struct ib_uverbs_cmd_hdr header;
	int err;

	/* Linux's ib_safe_file_access(): only the process that opened the file may write to it. */
	if (file->pid != call->client->pid)
		return -EACCES;
	if (call->request.length < sizeof(header))
		return -EINVAL;
	err = copy_from_caller(call, &header, call->request.address, sizeof(header));
	if (err)
		return err;
	if (header.command & ~EXTENDED(IB_USER_VERBS_CMD_COMMAND_MASK))
		return -EINVAL;
	command = find_command(header.command);
	if (!command)
		return -EOPNOTSUPP;

	uverbs_begin(&cmd, file, call);
	err = header.command & IB_USER_VERBS_CMD_FLAG_EXTENDED ?
		      locate_extended(call, &header, &buffers) :
		      locate_plain(call, &header, command, &buffers);
	err = err ?: run_command(&cmd, command, &buffers);
	return err ?: (long)call->request.length;
}
