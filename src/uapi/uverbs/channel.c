/* Completion channels. Peers write to the pipe and its owner reads it, all without the daemon. */
#include "base/sys.h"
#include "uapi/uverbs/uverbs.h"

static const struct file_ops channel_ops = { .kind = FILE_COMP_CHANNEL };

static int create_channel(struct uverbs_call *cmd)
{
	struct file *file =
		file_create_for(cmd->call, &channel_ops, NULL, cmd->out_address, sizeof(u32));

	return file ? 0 : -ENFILE;
}
WRITE_COMMAND(IB_USER_VERBS_CMD_CREATE_COMP_CHANNEL, "ibv_create_comp_channel", create_channel,
	      sizeof(struct ib_uverbs_create_comp_channel),
	      sizeof(struct ib_uverbs_create_comp_channel_resp));

void channel_forget_cq(u32 channel, u32 cq)
{
	static u32 events[(64 << 10) / sizeof(u32)];
	const struct file *file = file_find(channel);
	long size = file ? sys_read(file->fd, events, sizeof(events)) : 0;
	size_t kept = 0;

	for (long i = 0; i < size / (long)sizeof(*events); i++)
		if (events[i] != cq)
			events[kept++] = events[i];
	if (kept)
		sys_write(file->fd, events, kept * sizeof(*events));
}
