/* Event channels, and subscriptions to the events of objects and of ports. */
#include "base/sys.h"
#include "uapi/devx/eqe.h"
#include "uapi/devx/messages.h"

#include <poll.h>
#include <rdma/mlx5_user_ioctl_verbs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_TYPES 16
/* A program that never reads its events must not make the daemon grow without end. */
#define MAX_BYTES_WAITING BIT(23)

struct channel {
	struct message_file messages;
	struct list on_all, subscriptions;
	bool omits_data;
	bool has_overflowed;
};

/* To one type of event. */
struct subscription {
	struct hca_subscriber subscriber; /* on no list, if it is to a port's events */
	struct list on_channel;
	struct channel *channel;
	enum eqe_type type;
	u64 cookie;
	int eventfd;			/* which gets the events in place of the channel; or -1 */
	struct queued_message *waiting; /* without data, events that are not yet read are one */
};

static LIST(channels);

/* An event that has been queued outlives it. */
static void unsubscribe(struct subscription *subscription)
{
	if (subscription->waiting)
		subscription->waiting->waiting = NULL;
	if (subscription->eventfd >= 0)
		sys_close(subscription->eventfd);
	list_del(&subscription->subscriber.link);
	list_del(&subscription->on_channel);
	free(subscription);
}

/* The descriptor is the program's, and may block when its count is full. */
static void signal_eventfd(int fd)
{
	struct pollfd file = { .fd = fd, .events = POLLOUT };

	if (poll(&file, 1, 0) > 0)
		sys_write(fd, &(u64){ 1 }, sizeof(u64));
}

static void deliver(struct subscription *subscription, const struct eqe *eqe)
{
	struct channel *channel = subscription->channel;

	if (field_get(eqe, eqe_type) != subscription->type || subscription->waiting)
		return;
	if (subscription->eventfd >= 0) {
		signal_eventfd(subscription->eventfd);
	} else if (channel->omits_data) {
		subscription->waiting =
			messages_add(&channel->messages, subscription->cookie, eqe, 0);
		if (subscription->waiting)
			subscription->waiting->waiting = &subscription->waiting;
	} else if (channel->messages.bytes > MAX_BYTES_WAITING ||
		   !messages_add(&channel->messages, subscription->cookie, eqe, sizeof(*eqe))) {
		channel->has_overflowed = true;
	}
}

static void on_object_event(struct hca_subscriber *subscriber, const struct hca_object *object,
			    u32 type)
{
	struct subscription *subscription =
		container_of(subscriber, struct subscription, subscriber);
	struct eqe eqe;

	if (eqe_of_object(&eqe, object, type))
		deliver(subscription, &eqe);
	if (type == EVENT_DESTROYED)
		unsubscribe(subscription);
}

static void on_adapter_event(const struct node *adapter, enum ibv_event_type type, u8 port)
{
	struct eqe eqe;

	if (!eqe_of_port(&eqe, port, type))
		return;
	list_for_each(struct channel, channel, &channels, on_all)
		if (channel->messages.adapter == adapter)
			list_for_each(struct subscription, subscription, &channel->subscriptions,
				      on_channel)
				deliver(subscription, &eqe);
}
ON_ADAPTER_EVENT(on_adapter_event);

static long read_event(struct file *file, struct call *call)
{
	struct channel *channel = file->private;

	if (!channel->has_overflowed)
		return messages_read(file, call);
	channel->has_overflowed = false;
	return -EOVERFLOW;
}

static void release_channel(struct file *file)
{
	struct channel *channel = file->private;

	list_for_each_safe(struct subscription, subscription, &channel->subscriptions, on_channel)
		unsubscribe(subscription);
	list_del(&channel->on_all);
	messages_release(file);
}

static const struct file_ops channel_ops = { .kind = FILE_OTHER,
					     .read = read_event,
					     .release = release_channel };

static int open_channel(struct uverbs_call *call)
{
	u64 flags = attr_number(call, MLX5_IB_ATTR_DEVX_ASYNC_EVENT_FD_ALLOC_FLAGS);
	struct channel *channel;

	if (flags & ~MLX5_IB_UAPI_DEVX_CR_EV_CH_FLAGS_OMIT_DATA)
		return -EINVAL;
	channel = messages_open(call, &channel_ops, MLX5_IB_ATTR_DEVX_ASYNC_EVENT_FD_ALLOC_HANDLE,
				sizeof(*channel));
	if (!channel)
		return -ENFILE;
	channel->messages.short_read = -EINVAL;
	channel->omits_data = flags;
	list_init(&channel->subscriptions);
	list_add_tail(&channels, &channel->on_all);
	return 0;
}
IOCTL_METHOD(MLX5_IB_OBJECT_DEVX_ASYNC_EVENT_FD, MLX5_IB_METHOD_DEVX_ASYNC_EVENT_FD_ALLOC,
	     "mlx5dv_devx_create_event_channel", open_channel,
	     NEEDS(NEW, MLX5_IB_ATTR_DEVX_ASYNC_EVENT_FD_ALLOC_HANDLE, 0),
	     NEEDS(IN, MLX5_IB_ATTR_DEVX_ASYNC_EVENT_FD_ALLOC_FLAGS, sizeof(u32)));

/* Returns how many there are. */
static int read_types(struct uverbs_call *call, const struct hca_object *object, u16 *types)
{
	size_t size = attr_find(call, MLX5_IB_ATTR_DEVX_SUBSCRIBE_EVENT_TYPE_NUM_LIST)->len;
	int err;

	if (size % sizeof(*types) || size > MAX_TYPES * sizeof(*types))
		return refuse(call, -EINVAL, "bad-length",
			      "the list has %zu bytes, but must be 1 to %u types of 2 bytes each",
			      size, MAX_TYPES);
	err = attr_copy_in(call, MLX5_IB_ATTR_DEVX_SUBSCRIBE_EVENT_TYPE_NUM_LIST, types, size);
	for (size_t i = 0; !err && i < size / sizeof(*types); i++)
		if (object ? !eqe_is_affiliated(types[i]) : types[i] != EQE_PORT_CHANGE)
			err = refuse(call, -EINVAL, "bad-attribute",
				     "%#x is no type of event %s an object", types[i],
				     object ? "of" : "without");
	return err ?: (int)(size / sizeof(*types));
}

/* Only /proc tells it from an epoll or a timer. Of all files, only anonymous ones have no type. */
static bool is_eventfd(int fd)
{
	char path[32], name[32] = "";
	struct stat status;

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	if (readlink(path, name, sizeof(name) - 1) > 0)
		return !strcmp(name, "anon_inode:[eventfd]");
	return !sys_fstat(fd, &status) && !(status.st_mode & S_IFMT);
}

/* The caller has to send it first. */
static int check_eventfd(struct uverbs_call *call)
{
	s32 fd = attr_number(call, MLX5_IB_ATTR_DEVX_SUBSCRIBE_EVENT_FD_NUM);

	if (attr_find(call, MLX5_IB_ATTR_DEVX_SUBSCRIBE_EVENT_COOKIE))
		return -EINVAL;
	if (!(call->call->request.flags & REQUEST_HAS_FD)) {
		call_add_effect(call->call, (struct effect){ .kind = EFFECT_PASS_FD, .value = fd });
		return -ERESTART;
	}
	if (!call->call->passed_fd)
		return -ENFILE;
	if (!is_eventfd(*call->call->passed_fd))
		return refuse(call, -EINVAL, "bad-handle", "descriptor %d is no eventfd", fd);
	return 0;
}

static int add_subscription(struct list *to, const struct subscription *model,
			    struct hca_object *object, u16 type, const int *eventfd)
{
	struct subscription *subscription = malloc(sizeof(*subscription));

	if (!subscription)
		return -ENOMEM;
	*subscription = *model;
	subscription->type = type;
	subscription->eventfd = eventfd ? fcntl(*eventfd, F_DUPFD_CLOEXEC, 0) : -1;
	list_init(&subscription->subscriber.link);
	list_add_tail(to, &subscription->on_channel);
	if (object)
		list_add_tail(&object->subscribers, &subscription->subscriber.link);
	return eventfd && subscription->eventfd < 0 ? -ENFILE : 0;
}

static int subscribe(struct uverbs_call *call)
{
	struct hca_object *object = attr_object(call, MLX5_IB_ATTR_DEVX_SUBSCRIBE_EVENT_OBJ_HANDLE);
	bool has_eventfd = attr_find(call, MLX5_IB_ATTR_DEVX_SUBSCRIBE_EVENT_FD_NUM);
	struct subscription model = {
		.subscriber.notify = on_object_event,
		.channel = messages_find(call, &channel_ops,
					 MLX5_IB_ATTR_DEVX_SUBSCRIBE_EVENT_FD_HANDLE),
		.cookie = attr_number(call, MLX5_IB_ATTR_DEVX_SUBSCRIBE_EVENT_COOKIE),
	};
	u16 types[MAX_TYPES] = {};
	LIST(added);
	int count, err;

	if (!model.channel)
		return -EBADF;
	if (object && !object->is_devx)
		return -EINVAL;
	count = devx_check_context(call) ?: read_types(call, object, types);
	err = count < 0 ? count : has_eventfd ? check_eventfd(call) : 0;

	for (int i = 0; !err && i < count; i++)
		err = add_subscription(&added, &model, object, types[i],
				       has_eventfd ? call->call->passed_fd : NULL);
	list_for_each_safe(struct subscription, subscription, &added, on_channel) {
		if (err) {
			unsubscribe(subscription);
		} else {
			list_del(&subscription->on_channel);
			list_add_tail(&model.channel->subscriptions, &subscription->on_channel);
		}
	}
	return err;
}
IOCTL_METHOD(MLX5_IB_OBJECT_DEVX, MLX5_IB_METHOD_DEVX_SUBSCRIBE_EVENT,
	     "mlx5dv_devx_subscribe_devx_event", subscribe,
	     NEEDS(FD, MLX5_IB_ATTR_DEVX_SUBSCRIBE_EVENT_FD_HANDLE, 0),
	     TAKES(HANDLE, MLX5_IB_ATTR_DEVX_SUBSCRIBE_EVENT_OBJ_HANDLE, ANY_OBJECT),
	     NEEDS(IN, MLX5_IB_ATTR_DEVX_SUBSCRIBE_EVENT_TYPE_NUM_LIST, sizeof(u16)),
	     TAKES(IN, MLX5_IB_ATTR_DEVX_SUBSCRIBE_EVENT_COOKIE, sizeof(u64)),
	     TAKES(IN, MLX5_IB_ATTR_DEVX_SUBSCRIBE_EVENT_FD_NUM, sizeof(u32)));
