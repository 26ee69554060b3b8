#include "preload/device/link.h"

#include "base/log.h"
#include "base/sys.h"
#include "mem/access.h"
#include "mem/direct.h"
#include "preload/device/peer_fds.h"
#include "preload/fds.h"
#include "preload/pin/pin.h"
#include "preload/preload.h"
#include "preload/private_fds.h"
#include "shm/process.h"

#include <poll.h>
#include <sys/prctl.h>

enum {
	DETACHED,
	ATTACHED,
	LOST
};

static int state;
static struct guarded_fd *socket_fd, *arena_fd, *bell_fd;
static struct fair_mutex socket_lock;
static struct mutex report_lock;

bool link_is_attached(void)
{
	return load_acquire(&state) != DETACHED;
}

bool link_is_lost(void)
{
	return load_acquire(&state) == LOST;
}

bool link_check_lost(void)
{
	struct pollfd socket = { guarded_fd_get(socket_fd), POLLRDHUP, 0 };

	if (fd_lookup(socket.fd).kind != FILE_PRIVATE ||
	    sys_call(ppoll, &socket, 1, &(struct timespec){}, NULL, 0) > 0)
		store_release(&state, LOST);
	guarded_fd_put(socket_fd);
	return link_is_lost();
}

/* @waiting is a word of objects(). */
static void announce_mail(u64 *waiting)
{
	static const u64 one = 1;

	/* Pairs with the daemon: either it sees our bit, or we see that it has stopped looking. */
	__atomic_fetch_or(waiting, 1ULL << self.number % 64, __ATOMIC_SEQ_CST);
	if (!load_relaxed(&objects()->daemon_looks) && !link_is_lost()) {
		sys_write(guarded_fd_get(bell_fd), &one, sizeof(one));
		guarded_fd_put(bell_fd);
	}
}

static bool fits_mailbox(const struct rpc *rpc)
{
	return (rpc->request.op == OP_WRITE || rpc->request.op == OP_IOCTL) && !rpc->reply_room;
}

static int call_by_mailbox(int socket, struct rpc *rpc, struct message *in)
{
	struct mailbox *mailbox = &self.process->mailbox;

	mailbox_post(mailbox, &rpc->request);
	announce_mail(&objects()->calls_waiting);
	return mailbox_await(mailbox, &rpc->reply) ? 0 : message_receive(socket, in, 0);
}

/* The caller has the socket's lock. */
static long exchange_locked(struct rpc *rpc)
{
	struct message out = {
		&rpc->request, sizeof(rpc->request), (void *)rpc->data, rpc->data_size, {}, 0
	};
	struct message in = {
		&rpc->reply, sizeof(rpc->reply), rpc->reply_data, rpc->reply_room, {}, 0
	};
	int socket, err;

	rpc->fd = -1;
	rpc->reply.num_effects = 0;
	if (link_is_lost())
		return -EIO;

	if (unlikely(rpc->request.flags & REQUEST_HAS_FD))
		out.fds[out.num_fds++] = rpc->passed_fd;
	socket = guarded_fd_get(socket_fd);
	err = fits_mailbox(rpc) && !out.num_fds ? call_by_mailbox(socket, rpc, &in) :
						  message_exchange(socket, &out, &in);
	guarded_fd_put(socket_fd);
	if (err == -EFAULT)
		return err;
	if (err) {
		store_release(&state, LOST);
		return -EIO;
	}
	if (in.num_fds)
		rpc->fd = in.fds[0];
	return rpc->reply.result;
}

/* As in a system call, no handler runs meanwhile, but a signal that has none kills. */
long link_exchange(struct rpc *rpc)
{
	long result;

	fair_mutex_lock(&socket_lock, LEVEL_SOCKET);
	result = exchange_locked(rpc);
	fair_mutex_unlock(&socket_lock, LEVEL_SOCKET);
	return result;
}

static int descriptor_of(const struct rpc *rpc, long result)
{
	return result ?: rpc->fd < 0 ? -EMFILE : rpc->fd;
}

/* No thread is held in the middle of a call, whose answer the daemon would write into moving pages.
 */
static int start_tracer(const struct hold_request *request)
{
	struct rpc rpc = { .request = { .op = OP_HOLD_THREADS },
			   .data = request,
			   .data_size = sizeof(*request) };
	int fd, err = -EIO;

	fair_mutex_lock(&socket_lock, LEVEL_SOCKET);
	fd = descriptor_of(&rpc, exchange_locked(&rpc));
	while (fd >= 0 && sys_read(fd, &err, sizeof(err)) == -EINTR)
		;
	fair_mutex_unlock(&socket_lock, LEVEL_SOCKET);
	if (fd >= 0 && err)
		sys_close(fd);
	return fd < 0 ? fd : err ?: fd;
}

static bool has_free_descriptor(void)
{
	int fd = sys_call(fcntl, guarded_fd_get(arena_fd), F_DUPFD_CLOEXEC, 0);

	guarded_fd_put(arena_fd);
	if (fd >= 0)
		sys_close(fd);
	return fd >= 0;
}

/* A process that has none free would otherwise call the daemon for each message. */
int link_fetch_fd(enum fetch_kind kind, u32 number)
{
	struct rpc rpc = { .request = { .op = OP_FETCH_FD, .address = number, .argument = kind } };

	return has_free_descriptor() ? descriptor_of(&rpc, link_exchange(&rpc)) : -EMFILE;
}

static long ask_daemon(enum request_op op, u64 address, u64 argument)
{
	return link_exchange(
		&(struct rpc){ .request = { .op = op, .address = address, .argument = argument } });
}

static struct guarded_fd *borrow_fd(enum fetch_kind kind, u32 number)
{
	if (kind != FETCH_ARENA)
		return peer_fd_borrow(kind, number);
	guarded_fd_get(arena_fd);
	return arena_fd;
}

static void post_report(enum report_type type, const void *report, size_t size)
{
	mutex_lock(&report_lock, LEVEL_REPORTS);
	while (report_ring_post(&self.process->reports, type, report, size) &&
	       !ask_daemon(OP_GROW_REPORTS, 0, 0))
		;
	announce_mail(&objects()->reports_waiting);
	mutex_unlock(&report_lock, LEVEL_REPORTS);
}

static int connect_as_host(void)
{
	return place() ? daemon_connect(place()->folder, place()->host) : -ENODEV;
}

int link_hand_over(struct rpc_request request, int fd)
{
	struct reply reply;
	struct message out = { &request, sizeof(request), NULL, 0, { fd }, fd >= 0 };
	struct message in = { &reply, sizeof(reply), NULL, 0, {}, 0 };
	int socket = connect_as_host(), err;

	if (socket < 0)
		return socket;
	err = message_exchange(socket, &out, &in) ?: reply.result;
	sys_close(socket);
	return err;
}

static int ask_for_sysfs(bool counters)
{
	struct rpc rpc = { .request = { .op = OP_SYSFS, .argument = counters } };

	return link_is_attached() && fds_are_ours() ? link_exchange(&rpc) :
						      link_hand_over(rpc.request, -1);
}

/* The program would otherwise see only that files are missing. */
int link_prepare_sysfs(bool counters)
{
	static bool told;
	int err = ask_for_sysfs(counters);

	if (err != -ENFILE && !is_no_space(err))
		return 0;
	if (!exchange(&told, true))
		log_error("cannot prepare the sysfs of %s in %s: %s", place()->host,
			  place()->folder, daemon_strerror(err));
	return err;
}

/*
 * The /proc entries of a process that is not dumpable belong to root. The adapter needs its memory
 * all the same, so it is dumpable for this one call.
 */
static int open_own_memory(void)
{
	int fd = sys_open("/proc/thread-self/mem", O_RDWR);

	if (fd != -EACCES || sys_call(prctl, PR_GET_DUMPABLE, 0UL, 0UL, 0UL, 0UL) == 1)
		return fd;
	sys_call(prctl, PR_SET_DUMPABLE, 1UL, 0UL, 0UL, 0UL);
	fd = sys_open("/proc/thread-self/mem", O_RDWR);
	sys_call(prctl, PR_SET_DUMPABLE, 0UL, 0UL, 0UL, 0UL);
	return fd;
}

static int introduce(int socket)
{
	struct attach attach = { (uintptr_t)fd_table, FD_TABLE_SIZE, place()->machine_memlock };
	struct rpc_request request = { .op = OP_ATTACH };
	struct process *process = NULL;
	struct attach_reply answer;
	struct reply reply;
	struct message out = { &request, sizeof(request), &attach, sizeof(attach), {}, 0 };
	struct message in = { &reply, sizeof(reply), &answer, sizeof(answer), {}, 0 };
	int err, bell_err;

	out.fds[0] = open_own_memory();
	out.num_fds = out.fds[0] >= 0;
	err = message_send(socket, &out, 0);
	message_close_fds(&out);
	err = err ?: message_receive(socket, &in, 0);
	err = err ?: reply.result ?: in.num_fds == ATTACH_FDS ? 0 : -EMFILE;
	err = err ?: arena_map(in.fds[ATTACH_FD_ARENA]);
	if (!err) {
		arena_extend(answer.heap_end);
		process = process_find(answer.process);
	}
	if (!process) {
		message_close_fds(&in);
		return err ?: -ESRCH;
	}

	self = (struct self){ process, answer.process, borrow_fd, link_fetch_fd, ask_daemon };
	own_pid_namespace = pid_namespace(process->pid);
	memory_forget_peers();
	pins_init(start_tracer);
	direct_init();
	report_sink = post_report;
	arena_fd = private_fd_keep(in.fds[ATTACH_FD_ARENA], &err);
	bell_fd = private_fd_keep(in.fds[ATTACH_FD_DAEMON_BELL], &bell_err);
	return err ?: bell_err;
}

static void explain_failure(int err)
{
	if (err == -EXDEV)
		log_error(
			"cannot join a fabric in another PID namespace without a /proc of this one; mount it, as `unshare --mount-proc` does");
	else if (err != -EPROTO && place())
		log_error("cannot join fabric '%s' as %s: %s", place()->fabric, place()->host,
			  err == -ECONNREFUSED ? "it is not up" : daemon_strerror(err));
}

void link_detach(void)
{
	if (arena_base)
		arena_unmap();
	slots_forget_thread();
	socket_fd = arena_fd = bell_fd = NULL;
	socket_lock = (struct fair_mutex){};
	report_lock = (struct mutex){};
	state = DETACHED;
}

int link_attach(void)
{
	int socket, err;

	if (link_is_attached())
		return link_is_lost() ? -EIO : 0;
	socket = connect_as_host();
	err = socket < 0 ? socket : introduce(socket);
	if (!err)
		socket_fd = private_fd_keep(socket, &err);
	else if (socket >= 0)
		sys_close(socket);
	if (!err) {
		store_release(&state, ATTACHED);
		return 0;
	}
	private_fd_close(arena_fd);
	private_fd_close(bell_fd);
	link_detach();
	explain_failure(err);
	return err == -EMFILE || err == -ENFILE || err == -ENOMEM ? err : -ENODEV;
}
