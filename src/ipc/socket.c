#include "ipc/socket.h"

#include "base/log.h"
#include "base/proc.h"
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

static int connect_to(int socket, const struct sockaddr_un *address)
{
	int err;

	do
		err = sys_call(connect, socket, address, sizeof(*address));
	while (err == -EINTR);
	return err == -ENOENT ? -ECONNREFUSED : err;
}

/* A socket's path has at most 108 bytes. A longer one goes through the folder's descriptor. */
static int connect_in(int socket, const char *folder)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	const int room = sizeof(address.sun_path);
	int dir, err;

	if (snprintf(address.sun_path, room, "%s/" SOCKET_FILE, folder) < room)
		return connect_to(socket, &address);
	dir = sys_open(folder, O_PATH | O_DIRECTORY);
	if (dir < 0)
		return dir == -ENOENT ? -ECONNREFUSED : dir;
	snprintf(address.sun_path, room, "/proc/thread-self/fd/%d/" SOCKET_FILE, dir);
	err = connect_to(socket, &address);
	sys_close(dir);
	return err;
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

/* A caller that has no /proc of its own can still give commands. */
static int introduce(int socket)
{
	struct rpc_request request = { .op = OP_INTRODUCE, .address = sys_call(getpid) };
	struct reply reply;
	struct message out = { &request, sizeof(request), NULL, 0, { proc_open() }, 0 };
	struct message in = { &reply, sizeof(reply), NULL, 0, {}, 0 };
	int err = out.fds[0] == -EMFILE || out.fds[0] == -ENFILE ? out.fds[0] : 0;

	if (out.fds[0] >= 0) {
		request.argument = proc_pid_namespace(out.fds[0], "self");
		out.fds[1] = sys_call(pidfd_open, request.address, 0);
		request.length = out.num_fds = out.fds[1] < 0 ? 1 : 2;
	}
	err = err ?: message_exchange(socket, &out, &in) ?: reply.result;
	message_close_fds(&out);
	return err;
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
	int daemon, err;

	if (fd < 0)
		return fd;
	daemon = connect_in(fd, folder) ?: socket_peer(fd);
	err = daemon < 0 ? daemon : greet(fd, host);
	/* Two processes see each other only if they are in the same PID namespace. */
	if (err > 0 || (!err && !daemon))
		err = introduce(fd);
	if (err)
		sys_close(fd);
	return err ?: fd;
}

const char *daemon_strerror(int err)
{
	if (err == -ENFILE)
		return "Too many open files in system: the daemon has no descriptor left; "
		       "start it under a higher `ulimit -Hn`";
	if (err == -EUSERS)
		return "it has programs in too many PID namespaces";
	return strerror(-err);
}

int daemon_pid(const char *folder)
{
	int fd = sys_call(socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	int result = fd < 0 ? fd : connect_in(fd, folder) ?: socket_peer(fd);

	sys_close(fd);
	return result;
}
