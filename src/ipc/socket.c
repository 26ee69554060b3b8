#include "ipc/socket.h"

#include "base/log.h"
#include "base/sys.h"
#include "ipc/paths.h"

#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

union control {
	struct cmsghdr header;
	char space[CMSG_SPACE(MESSAGE_MAX_FDS * sizeof(int))];
};

int message_send(int socket, const struct message *message, int flags)
{
	struct iovec parts[] = { { message->head, message->head_size },
				 { message->data, message->data_size } };
	struct msghdr header = { .msg_iov = parts, .msg_iovlen = ARRAY_SIZE(parts) };
	size_t fd_bytes = message->num_fds * sizeof(int);
	union control control;
	long sent;

	if (fd_bytes) {
		memset(&control, 0, sizeof(control));
		control.header.cmsg_len = CMSG_LEN(fd_bytes);
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		memcpy(CMSG_DATA(&control.header), message->fds, fd_bytes);
		header.msg_control = &control;
		header.msg_controllen = CMSG_SPACE(fd_bytes);
	}
	do
		sent = sys_call(sendmsg, socket, &header, flags | MSG_NOSIGNAL);
	while (sent == -EINTR);
	return sent < 0 ? sent : 0;
}

int message_receive(int socket, struct message *message, int flags)
{
	struct iovec parts[] = { { message->head, message->head_size },
				 { message->data, message->data_size } };
	union control control;
	struct msghdr header = {
		.msg_iov = parts,
		.msg_iovlen = ARRAY_SIZE(parts),
		.msg_control = &control,
		.msg_controllen = CMSG_LEN(sizeof(message->fds)),
	};
	long size;

	message->num_fds = 0;
	do
		size = sys_call(recvmsg, socket, &header, flags | MSG_CMSG_CLOEXEC);
	while (size == -EINTR);
	if (size <= 0)
		return size ?: -ECONNRESET;

	if (header.msg_controllen && control.header.cmsg_type == SCM_RIGHTS) {
		message->num_fds = (control.header.cmsg_len - CMSG_LEN(0)) / sizeof(int);
		memcpy(message->fds, CMSG_DATA(&control.header), message->num_fds * sizeof(int));
	}
	if ((size_t)size < message->head_size) {
		message_close_fds(message);
		return -EPROTO;
	}
	message->data_size = size - message->head_size;
	return 0;
}

void message_close_fds(struct message *message)
{
	while (message->num_fds)
		sys_close(message->fds[--message->num_fds]);
}

int message_exchange(int socket, const struct message *request, struct message *reply)
{
	return message_send(socket, request, 0) ?: message_receive(socket, reply, 0);
}

int socket_peer(int socket)
{
	struct ucred peer = {};
	socklen_t size = sizeof(peer);
	int err = sys_call(getsockopt, socket, SOL_SOCKET, SO_PEERCRED, &peer, &size);

	if (err)
		return err;
	return peer.uid == geteuid() ? peer.pid : -EACCES;
}

/* Going through the folder's descriptor lifts the limit of 108 bytes on a socket's path. */
static int connect_in(int socket, const char *folder)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int dir = sys_open(folder, O_PATH | O_DIRECTORY);
	int err = dir;

	if (dir >= 0) {
		snprintf(address.sun_path, sizeof(address.sun_path),
			 "/proc/thread-self/fd/%d/" SOCKET_FILE, dir);
		do
			err = sys_call(connect, socket, &address, sizeof(address));
		while (err == -EINTR);
		sys_close(dir);
	}
	return err == -ENOENT ? -ECONNREFUSED : err;
}

static int greet(int socket, const char *host)
{
	struct rpc_request request = { .op = OP_HELLO };
	struct hello ours = {}, theirs = {};
	struct reply reply;
	struct message out = { &request, sizeof(request), &ours, sizeof(ours), {}, 0 };
	struct message in = { &reply, sizeof(reply), &theirs, sizeof(theirs), {}, 0 };
	int err;

	snprintf(ours.version, sizeof(ours.version), "%s", ibweave_version);
	snprintf(ours.host, sizeof(ours.host), "%s", host);
	/* A refusal may have come before we could speak. */
	err = message_send(socket, &out, 0);
	if ((err && err != -EPIPE) || message_receive(socket, &in, 0))
		return -ECONNREFUSED;
	if (reply.result == -EPROTO)
		log_error("this is version %s, but the fabric runs %.63s; stop it with "
			  "`ibweave down`, and start it again",
			  ibweave_version, theirs.version);
	return reply.result;
}

/* Closing with the greeting unread would give the peer ECONNRESET in place of the reply. */
void socket_refuse(int socket, int err)
{
	struct reply reply = { .result = err };
	struct message out = { &reply, sizeof(reply), NULL, 0, {}, 0 };
	char ignored;

	message_send(socket, &out, MSG_DONTWAIT);
	sys_call(shutdown, socket, SHUT_RD);
	sys_call(recvfrom, socket, &ignored, sizeof(ignored), MSG_DONTWAIT, NULL, NULL);
}

int daemon_connect(const char *folder, const char *host)
{
	int fd = sys_call(socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	int err;

	if (fd < 0)
		return fd;
	err = connect_in(fd, folder);
	if (!err)
		err = socket_peer(fd);
	if (err >= 0)
		err = greet(fd, host);
	if (err)
		sys_close(fd);
	return err ?: fd;
}

const char *daemon_strerror(int err)
{
	if (err == -ENFILE)
		return "Too many open files in system: the daemon has no descriptor left; "
		       "start it under a higher `ulimit -Hn`";
	return strerror(-err);
}

int daemon_pid(const char *folder)
{
	int fd = sys_call(socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	int result = fd < 0 ? fd : connect_in(fd, folder) ?: socket_peer(fd);

	sys_close(fd);
	return result;
}
