#include "uapi/devx/messages.h"

#include <stdlib.h>

static LIST(files);

void *messages_open(struct uverbs_call *call, const struct file_ops *ops, u16 id, size_t size)
{
	struct message_file *opened = calloc(1, size);

	if (!opened)
		return NULL;
	list_init(&opened->messages);
	opened->file =
		file_create_for(call->call, ops, opened, attr_data_address(call, id), sizeof(u64));
	if (!opened->file) {
		free(opened);
		return NULL;
	}
	opened->adapter = call->context->adapter;
	list_add_tail(&files, &opened->on_all);
	return opened;
}

/* Whoever waits for a message must hear that none will come. */
static void on_adapter_event(const struct node *adapter, enum ibv_event_type type, u8 port)
{
	list_for_each_safe(struct message_file, from, &files, on_all)
		if (from->adapter == adapter && type == IBV_EVENT_DEVICE_FATAL)
			file_disconnect(from->file);
}
ON_ADAPTER_EVENT(on_adapter_event);

void *messages_find(struct uverbs_call *call, const struct file_ops *ops, u16 id)
{
	const struct file *file = call_get_file(call->call, attr_number(call, id));

	if (file && file->ops == ops && file->parent == call->file->file->id)
		return file->private;
	refuse(call, -EBADF, "bad-handle",
	       "descriptor %d is not a channel of this context, of the kind that the call needs",
	       (int)attr_number(call, id));
	return NULL;
}

struct queued_message *messages_add(struct message_file *to, u64 word, const void *data,
				    size_t size)
{
	struct queued_message *message = malloc(sizeof(*message) + sizeof(word) + size);

	if (!message)
		return NULL;
	*message = (struct queued_message){ .size = sizeof(word) + size };
	memcpy(message->bytes, &word, sizeof(word));
	memcpy(message->bytes + sizeof(word), data, size);
	list_add_tail(&to->messages, &message->link);
	to->bytes += message->size;
	file_add_readable(to->file);
	return message;
}

static void drop(struct message_file *from, struct queued_message *message)
{
	if (message->waiting)
		*message->waiting = NULL;
	from->bytes -= message->size;
	list_del(&message->link);
	free(message);
}

long messages_read(struct file *file, struct call *call)
{
	struct message_file *from = file->private;
	struct queued_message *message = list_first(&from->messages, struct queued_message, link);
	long result;

	if (!message)
		return -EAGAIN;
	if (message->size > call->request.length)
		return from->short_read;
	result = copy_to_caller(call, call->request.address, message->bytes, message->size) ?:
			 (long)message->size;
	drop(from, message);
	file_set_readable(file, from->bytes);
	return result;
}

void messages_release(struct file *file)
{
	struct message_file *from = file->private;

	list_for_each_safe(struct queued_message, message, &from->messages, link)
		drop(from, message);
	list_del(&from->on_all);
	free(from);
}
