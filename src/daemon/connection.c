/* Connections to the daemon: one for each process, and a reply for each request. */
#include "base/heap.h"
#include "base/sys.h"
#include "daemon/command.h"
#include "daemon/daemon.h"
#include "daemon/followers.h"
#include "daemon/reserve.h"
#include "daemon/tracer.h"
#include "daemon/watch.h"
#include "hca/pins.h"
#include "ipc/socket.h"
#include "mem/access.h"
#include "net/names.h"
#include "shm/thread_state.h"
#include "uapi/file.h"
#include "uapi/nldev/nldev.h"
#include "uapi/sysfs/sysfs.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <uv.h>

#define LINGER_CHECK_MS 2

/* Checked first, so that no request takes effect and then fails for want of a descriptor. */
#define FDS_TO_ATTACH 1	  /* a pidfd */
#define FDS_FOR_COMMAND 4 /* at most a pair, one more, and the reply */

struct connection {
	struct watch *socket, *process;
	uv_timer_t linger;
	struct client *client; /* once attached */
	struct caller caller;
	int fd;
	u32 host;
	bool greeted;
};

static void on_linger_closed(uv_handle_t *handle)
{
	free(container_of(handle, struct connection, linger));
}

static void destroy(void *arg)
{
	struct connection *connection = arg;

	watch_stop(connection->socket);
	watch_stop(connection->process);
	uv_close((uv_handle_t *)&connection->linger, on_linger_closed);
	if (connection->client) {
		followers_note_end(connection->client);
		client_destroy(connection->client);
		users_check();
	}
	caller_release(&connection->caller);
}

/*
 * A socket closes on exit and on exec, but a program can also close it by a raw system call and
 * run on. Its helper thread ends in all three cases, and only then are its records free to go.
 */
static void destroy_when_gone(uv_timer_t *timer)
{
	struct connection *connection = container_of(timer, struct connection, linger);
	const struct client *client = connection->client;

	if (client && process_find_alive(client->shared->number) &&
	    thread_is_listed(client->pid, client->tid))
		uv_timer_start(timer, destroy_when_gone, LINGER_CHECK_MS, 0);
	else
		destroy(connection);
}

static void hang_up(struct connection *connection)
{
	watch_stop(connection->socket);
	connection->socket = NULL;
	destroy_when_gone(&connection->linger);
}

static long greet(struct connection *connection, struct call *call)
{
	struct hello theirs = {}, ours = {};
	int host;

	memcpy(&theirs, call->data, min(call->data_size, sizeof(theirs) - 1));
	snprintf(ours.version, sizeof(ours.version), "%s", ibweave_version);
	memcpy(call->reply_data, &ours, sizeof(ours));
	call->reply_size = sizeof(ours);
	if (strncmp(theirs.version, ours.version, sizeof(ours.version)) != 0)
		return -EPROTO;

	host = theirs.host[0] ? host_find(theirs.host) : 0;
	if (host < 0)
		return -ENODEV;
	connection->host = host;
	connection->greeted = true;
	return !connection->caller.visible_pid;
}

static long attach(struct connection *connection, struct call *call, struct message *in,
		   struct message *out)
{
	const struct caller *caller = &connection->caller;
	const struct attach *request = call->data;
	struct attach_reply reply = {};

	if (connection->client || call->data_size != sizeof(*request))
		return -EINVAL;
	/* Nobody could tell whether its threads are halted. */
	if (!caller->pid)
		return -EXDEV;
	if (!descriptors_available(FDS_TO_ATTACH))
		return -ENFILE;
	connection->client = client_create(connection->host, caller->pid, caller->visible_pid,
					   request, in->num_fds ? in->fds[0] : -1);
	if (!connection->client)
		return -ENOMEM;
	connection->client->connection = connection;
	if (in->num_fds)
		in->fds[0] = -1;
	connection->process = watch_process(caller, destroy, connection);
	followers_note_process(connection->client);

	reply.heap_end = heap_end();
	reply.process = connection->client->shared->number;
	memcpy(call->reply_data, &reply, sizeof(reply));
	call->reply_size = sizeof(reply);
	out->fds[ATTACH_FD_ARENA] = daemon_state.arena_fd;
	out->fds[ATTACH_FD_DAEMON_BELL] = daemon_state.bell;
	out->num_fds = ATTACH_FDS;
	return 0;
}

static long serve_client(struct call *call)
{
	switch (call->request.op) {
	case OP_OPEN:
		return file_open(call);
	case OP_IDENTIFY:
		return file_identify(call);
	case OP_CLOSED:
		return file_closed(call);
	case OP_READ:
	case OP_WRITE:
	case OP_IOCTL:
	case OP_ABANDON:
		return file_operate(call);
	case OP_FETCH_FD:
		call->reply_fd = client_fetch_fd(call->request.argument, call->request.address);
		return min(call->reply_fd, 0);
	case OP_SET_HELPER:
		return client_set_helper(call->client, call->request.address);
	case OP_PIN_LIST:
		return hca_pins_make_room(call->client->shared->number, call->request.address >> 32,
					  call->request.address, call->request.argument);
	case OP_HOLD_THREADS:
		if (call->data_size != sizeof(struct hold_request))
			return -EINVAL;
		call->reply_fd = tracer_start(call->client, call->data);
		return min(call->reply_fd, 0);
	case OP_COPY:
		return memory_copy_for(call->client->shared, call->request.address,
				       call->request.argument);
	case OP_THREAD_IS_HALTED:
		return thread_is_halted(call->request.address);
	case OP_IS_SOLE_SURVIVOR:
		return thread_is_sole_survivor(call->request.address);
	case OP_GROW_REPORTS:
		report_reader_grow(&call->client->reports);
		report_reader_drain(&call->client->reports);
		return 0;
	default:
		return -EINVAL;
	}
}

/* The descriptor is missing if there was no room to receive it. */
static long take_over(const struct connection *connection, const struct call *call,
		      struct message *in)
{
	const struct rpc_request *request = &call->request;
	int err;

	if (!in->num_fds)
		return -ENFILE;
	if (request->op == OP_NETLINK)
		err = nldev_accept(connection->host, connection->caller.pid, in->fds[0]);
	else
		err = sysfs_accept_writer(connection->host, request->address, request->argument,
					  in->fds[0]);
	if (!err)
		in->fds[0] = -1;
	return err;
}

static long serve(struct connection *connection, struct call *call, struct message *in,
		  struct message *out, int *extra_fd)
{
	if (call->request.op != OP_GROW_REPORTS)
		clients_read_reports();
	sysfs_take_stores();
	if (!connection->greeted)
		return call->request.op == OP_HELLO ? greet(connection, call) : -EPROTO;

	switch (call->request.op) {
	case OP_INTRODUCE:
		return call->client ? -EINVAL :
				      caller_introduce(&connection->caller, &call->request, in);
	case OP_ATTACH:
		return attach(connection, call, in, out);
	case OP_COMMAND:
		/* What a dead process held must be gone for whoever looks next. */
		files_release_closed();
		if (!descriptors_available(FDS_FOR_COMMAND))
			return -ENFILE;
		return command_serve(call, &connection->caller, extra_fd);
	case OP_SYSFS:
		return call->request.argument ? sysfs_update_counters(connection->host) :
						sysfs_build(connection->host);
	case OP_SYSFS_STORE:
	case OP_NETLINK:
		return take_over(connection, call, in);
	default:
		return call->client ? serve_client(call) : -EINVAL;
	}
}

/* One at a time, and too large for clearing it all each time. */
static struct call *begin_call(const struct connection *connection)
{
	static struct call call;

	memset(&call, 0, offsetof(struct call, reply_data));
	call.client = connection->client;
	call.reply_fd = -1;
	return &call;
}

/*
 * Answers in @mailbox, if the request came from one and no descriptor goes back; else on the
 * socket. A caller waits for each reply before it sends more, so sending cannot block.
 */
static int finish_call(struct connection *connection, struct call *call, struct message *out,
		       int extra_fd, struct mailbox *mailbox)
{
	int err = 0;

	out->head = &call->reply;
	out->head_size = sizeof(call->reply);
	out->data = call->reply_data;
	out->data_size = call->reply_size;
	if (call->reply_fd >= 0 && call->reply.result >= 0)
		out->fds[out->num_fds++] = call->reply_fd;
	if (extra_fd >= 0)
		out->fds[out->num_fds++] = extra_fd;

	/* EMFILE would tell the caller that its own table is full. */
	if (call->reply.result == -EMFILE)
		call->reply.result = -ENFILE;

	if (!mailbox || !mailbox_answer(mailbox, out->num_fds ? NULL : &call->reply))
		err = message_send(connection->fd, out, MSG_DONTWAIT);
	/* RLIMIT_NOFILE also bounds the descriptors that a user has in flight. */
	if (err == -ETOOMANYREFS) {
		call->reply = (struct reply){ .result = -ENFILE };
		out->num_fds = 0;
		err = message_send(connection->fd, out, MSG_DONTWAIT);
	}
	if (call->reply_fd >= 0)
		close(call->reply_fd);
	if (extra_fd >= 0)
		close(extra_fd);
	return err;
}

/* These keep no descriptor open, and may be repeated. Running programs depend on them. */
static bool may_use_reserve(const struct call *call)
{
	return call->request.op == OP_FETCH_FD || call->request.op == OP_SYSFS;
}

static void on_request(void *arg)
{
	static u64 data[MESSAGE_MAX_DATA / sizeof(u64)];
	struct connection *connection = arg;
	struct call *call = begin_call(connection);
	struct message in = { &call->request, sizeof(call->request), data, sizeof(data), {}, 0 };
	struct message out = {};
	int extra_fd = -1, err;

	err = message_receive(connection->fd, &in, MSG_DONTWAIT);
	if (err == -EAGAIN)
		return;
	if (err) {
		hang_up(connection);
		return;
	}

	call->data = data;
	call->data_size = in.data_size;
	call->passed_fd = in.num_fds ? in.fds : NULL;
	call->reply.result = serve(connection, call, &in, &out, &extra_fd);
	if (call->reply.result == -EMFILE && may_use_reserve(call)) {
		reserve_release();
		call->reply.result = serve(connection, call, &in, &out, &extra_fd);
	}
	message_close_fds(&in);
	err = finish_call(connection, call, &out, extra_fd, NULL);
	reserve_fill();
	if (err)
		hang_up(connection);
}

/* If the reply cannot be sent, the socket's watch finds out why. */
void connection_serve_mailbox(struct client *client)
{
	struct mailbox *mailbox = &client->shared->mailbox;
	struct connection *connection = client->connection;
	struct call *call = begin_call(connection);
	struct message out = {};

	if (!connection->socket || !mailbox_take(mailbox, &call->request))
		return;
	clients_read_reports();
	call->reply.result = file_operate(call);
	finish_call(connection, call, &out, -1, mailbox);
}

void connection_start(int fd)
{
	int pid = socket_peer(fd);
	struct connection *connection = pid < 0 ? NULL : calloc(1, sizeof(*connection));

	if (!connection) {
		close(fd);
		return;
	}
	connection->fd = fd;
	connection->caller = (struct caller){ pid, pid, -1 };
	uv_timer_init(uv_default_loop(), &connection->linger);
	connection->socket = watch_start(fd, on_request, connection);
	if (!connection->socket)
		destroy(connection);
}
