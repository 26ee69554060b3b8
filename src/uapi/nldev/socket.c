/* The daemon's end of a socket. It reads no request until the last one's replies are out. */
#include "base/sys.h"
#include "ipc/netlink.h"
#include "shm/pid.h"
#include "uapi/client.h"
#include "uapi/nldev/nldev.h"

#include <stdlib.h>
#include <uv.h>

/* What is beyond this in a datagram is lost. Requests have a few dozen bytes. */
#define REQUEST_BYTES 32768

struct nldev_socket {
	uv_poll_t poll;
	int fd;
	struct nldev_peer peer;
	struct list replies;
};

static void free_socket(uv_handle_t *poll)
{
	struct nldev_socket *socket = container_of(poll, struct nldev_socket, poll);

	list_for_each_safe(struct nldev_datagram, reply, &socket->replies, link)
		free(reply);
	free(socket);
}

static int receive(struct nldev_socket *socket, bool is_closed)
{
	static u32 request[REQUEST_BYTES / sizeof(u32)];
	struct netlink_name from = {};
	long size = sys_call(recvfrom, socket->fd, request, sizeof(request), MSG_DONTWAIT, &from,
			     &(socklen_t){ sizeof(from) });

	if (size <= 0)
		return is_closed ? -ECONNRESET : size;
	/* Linux binds a socket that sends, to its process's id. */
	socket->peer.port_id = from.port ?: (u32)pid_local(socket->peer.pid);
	clients_read_reports();
	nldev_receive(&socket->peer, request, size, &socket->replies);
	return 0;
}

static int send_replies(struct nldev_socket *socket)
{
	list_for_each_safe(struct nldev_datagram, reply, &socket->replies, link) {
		long sent = sys_call(sendto, socket->fd, reply->bytes, (size_t)reply->size,
				     MSG_DONTWAIT | MSG_NOSIGNAL, NULL, 0);

		if (sent < 0)
			return sent;
		list_del(&reply->link);
		free(reply);
	}
	return 0;
}

static void on_ready(uv_poll_t *poll, int status, int events)
{
	struct nldev_socket *socket = container_of(poll, struct nldev_socket, poll);
	int err = status;

	if (!err && list_empty(&socket->replies))
		err = receive(socket, events & UV_DISCONNECT);
	err = err ?: send_replies(socket);
	if (err && err != -EAGAIN) {
		uv_close((uv_handle_t *)poll, free_socket);
		close(socket->fd);
		return;
	}
	uv_poll_start(poll,
		      list_empty(&socket->replies) ? UV_READABLE | UV_DISCONNECT : UV_WRITABLE,
		      on_ready);
}

int nldev_accept(u32 host, s32 pid, int fd)
{
	struct nldev_socket *socket = malloc(sizeof(*socket));

	if (!socket)
		return -ENOMEM;
	*socket = (struct nldev_socket){ .fd = fd, .peer = { .host = host, .pid = pid } };
	list_init(&socket->replies);
	if (uv_poll_init(uv_default_loop(), &socket->poll, fd)) {
		free(socket);
		return -EINVAL;
	}
	uv_poll_start(&socket->poll, UV_READABLE | UV_DISCONNECT, on_ready);
	return 0;
}
