/* What programs write to an adapter's node_desc. It comes on a socket, a value to a datagram. */
#include "base/list.h"
#include "base/sys.h"
#include "net/change.h"
#include "uapi/sysfs/sysfs.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <uv.h>

struct writer {
	struct list link;
	uv_poll_t poll;
	int fd;
	struct node *adapter;
	u32 device_index; /* an adapter that has come back is another */
};

static LIST(writers);

/* Like Linux, it keeps a newline at the end. */
static void store(const struct writer *writer, const char *text)
{
	struct node *adapter = writer->adapter;

	if (adapter->removed || adapter->device_index != writer->device_index)
		return;
	memcpy(adapter->description, text, NODE_DESCRIPTION_BYTES);
	for_each_port(port, adapter)
		port_changed(port, PORT_CHANGED_DESCRIPTION);
}

static void free_writer(uv_handle_t *poll)
{
	free(container_of(poll, struct writer, poll));
}

static void drain(struct writer *writer)
{
	/* First, for an empty datagram reads like the end. */
	bool closed = poll(&(struct pollfd){ .fd = writer->fd }, 1, 0) > 0;

	for (;;) {
		char text[NODE_DESCRIPTION_BYTES] = "";

		if (sys_call(recvfrom, writer->fd, text, sizeof(text), MSG_DONTWAIT, NULL, NULL) <=
		    0)
			break;
		store(writer, text);
	}
	if (!closed)
		return;
	list_del(&writer->link);
	uv_close((uv_handle_t *)&writer->poll, free_writer);
	close(writer->fd);
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
	drain(container_of(poll, struct writer, poll));
}

void sysfs_take_stores(void)
{
	list_for_each_safe(struct writer, writer, &writers, link)
		drain(writer);
}

static struct node *adapter_with_folder(u32 host, u64 device, u64 inode)
{
	for (u32 i = 0; i < host_at(host)->num_adapters; i++) {
		struct node *adapter = host_adapter(host_at(host), i);
		char path[HOST_NAME_BYTES + ADAPTER_NAME_BYTES + 64];
		struct stat status;

		snprintf(path, sizeof(path), SYSFS_FOLDER "/%s/sys/class/infiniband/%s",
			 host_at(host)->name, adapter->name);
		if (!stat(path, &status) && status.st_dev == device && status.st_ino == inode)
			return adapter;
	}
	return NULL;
}

int sysfs_accept_writer(u32 host, u64 device, u64 inode, int fd)
{
	struct node *adapter = adapter_with_folder(host, device, inode);
	struct writer *writer = adapter ? malloc(sizeof(*writer)) : NULL;

	if (!writer)
		return adapter ? -ENOMEM : -ENOENT;
	*writer = (struct writer){ .fd = fd,
				   .adapter = adapter,
				   .device_index = adapter->device_index };
	if (uv_poll_init(uv_default_loop(), &writer->poll, fd)) {
		free(writer);
		return -EINVAL;
	}
	uv_poll_start(&writer->poll, UV_READABLE, on_readable);
	list_add_tail(&writers, &writer->link);
	return 0;
}
