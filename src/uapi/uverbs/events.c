/* The file from which a program reads asynchronous events. */
#include "uapi/uverbs/uverbs.h"

static long read_event(struct file *file, struct call *call)
{
	struct hca_event_queue *queue = file->private;
	const struct hca_event *event = hca_events_peek(queue);
	struct ib_uverbs_async_event_desc desc;

	if (!event)
		return queue->is_dead ? -EIO : -EAGAIN;
	if (call->request.length < sizeof(desc))
		return -EINVAL;
	desc = (struct ib_uverbs_async_event_desc){ event->element, event->type, 0 };
	if (copy_to_caller(call, call->request.address, &desc, sizeof(desc)))
		return -EFAULT;
	hca_events_pop(queue);
	return sizeof(desc);
}

static void release_events(struct file *file)
{
	if (file->private)
		hca_events_close(file->private);
}

static const struct file_ops event_ops = {
	.kind = FILE_ASYNC_EVENTS,
	.read = read_event,
	.release = release_events,
};

static void set_readable(void *file, bool readable)
{
	if (readable)
		file_add_readable(file);
	else
		file_set_readable(file, false);
}

int events_open(struct uverbs_call *cmd, u64 address, size_t size)
{
	struct file *file = file_create_for(cmd->call, &event_ops, NULL, address, size);

	if (!file)
		return -ENFILE;
	file->private = hca_events_open(cmd->context, set_readable, file);
	if (file->private)
		return 0;
	file_disconnect(file);
	return -ENOMEM;
}

static int alloc_event_file(struct uverbs_call *cmd)
{
	return events_open(cmd, attr_data_address(cmd, UVERBS_ATTR_ASYNC_EVENT_ALLOC_FD_HANDLE),
			   sizeof(u64));
}
IOCTL_METHOD(UVERBS_OBJECT_ASYNC_EVENT, UVERBS_METHOD_ASYNC_EVENT_ALLOC, "ibv_open_device",
	     alloc_event_file, NEEDS(NEW, UVERBS_ATTR_ASYNC_EVENT_ALLOC_FD_HANDLE, 0));

struct hca_event_queue *attr_event_queue(struct uverbs_call *cmd, u16 id)
{
	const struct file *file =
		attr_find(cmd, id) ? call_get_file(cmd->call, attr_number(cmd, id)) : NULL;

	return file && file->ops == &event_ops ? file->private : NULL;
}
