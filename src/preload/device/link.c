#include "preload/device/link.h"

#include "base/log.h"
#include "base/sys.h"
#include "engine/helper.h"
#include "engine/queues.h"
#include "preload/fds.h"
#include "preload/preload.h"
#include "shm/peer_fds.h"
#include "shm/process.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>

struct link_fds link_fds;

enum {
	DETACHED,
	ATTACHED,
	LOST
};

static int state;
static pthread_mutex_t attach_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t report_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t socket_lock = PTHREAD_MUTEX_INITIALIZER;

bool link_is_attached(void)
{
	return load_acquire(&state) != DETACHED;
}

bool link_is_lost(void)
{
	return load_acquire(&state) == LOST;
}

void link_set_lost(void)
{
	store_release(&state, LOST);
}

/* A system call is atomic to a signal handler, which may well make another. */
static u64 lock_uninterrupted(pthread_mutex_t *lock)
{
	u64 all = ~0ULL, before = 0;

	sys_call(rt_sigprocmask, SIG_SETMASK, &all, &before, sizeof(all));
	pthread_mutex_lock(lock);
	return before;
}

static void unlock_uninterrupted(pthread_mutex_t *lock, u64 signals)
{
	pthread_mutex_unlock(lock);
	sys_call(rt_sigprocmask, SIG_SETMASK, &signals, NULL, sizeof(signals));
}

/* @waiting is a word of objects(). */
static void announce_mail(u64 *waiting)
{
	static const u64 one = 1;

	/* Pairs with the daemon: either it sees our bit, or we see that it has stopped looking. */
	__atomic_fetch_or(waiting, 1ULL << self.number % 64, __ATOMIC_SEQ_CST);
	if (!load_relaxed(&objects()->daemon_looks) && !link_is_lost())
		sys_write(link_fds.daemon_bell, &one, sizeof(one));
}

static bool fits_mailbox(const struct rpc *rpc)
{
	return (rpc->request.op == OP_WRITE || rpc->request.op == OP_IOCTL) && !rpc->reply_room;
}

static int call_by_mailbox(struct rpc *rpc, struct message *in)
{
	struct mailbox *mailbox = &self.process->mailbox;

	mailbox_post(mailbox, &rpc->request);
	announce_mail(&objects()->calls_waiting);
	return mailbox_await(mailbox, &rpc->reply) ? 0 : message_receive(link_fds.socket, in, 0);
}

long link_call(struct rpc *rpc)
{
	struct message out = {
		&rpc->request, sizeof(rpc->request), (void *)rpc->data, rpc->data_size, {}, 0
	};
	struct message in = {
		&rpc->reply, sizeof(rpc->reply), rpc->reply_data, rpc->reply_room, {}, 0
	};
	int err = link_attach();
	u64 signals;

	rpc->fd = -1;
	rpc->reply.num_effects = 0;
	if (err)
		return err;

	signals = lock_uninterrupted(&socket_lock);
	err = fits_mailbox(rpc) ? call_by_mailbox(rpc, &in) :
				  message_exchange(link_fds.socket, &out, &in);
	unlock_uninterrupted(&socket_lock, signals);
	if (err == -EFAULT)
		return err;
	if (err) {
		link_set_lost();
		return -EIO;
	}
	if (in.num_fds)
		rpc->fd = in.fds[0];
	return rpc->reply.result;
}

static int fetch_fd(enum fetch_kind kind, u32 number)
{
	struct rpc rpc = { .request = { .op = OP_FETCH_FD, .address = number, .argument = kind } };

	return link_call(&rpc) ?: rpc.fd < 0 ? -EMFILE : private_fd_keep(rpc.fd);
}

static void post_report(enum report_type type, const void *report, size_t size)
{
	struct rpc grow = { .request.op = OP_GROW_REPORTS };
	u64 signals = lock_uninterrupted(&report_lock);

	while (report_ring_post(&self.process->reports, type, report, size) && !link_call(&grow))
		;
	unlock_uninterrupted(&report_lock, signals);

	announce_mail(&objects()->reports_waiting);
}

static int connect_as_host(void)
{
	return place() ? daemon_connect(place()->folder, place()->host) : -ENODEV;
}

static int ask_for_sysfs(bool counters)
{
	struct rpc rpc = { .request = { .op = OP_SYSFS, .argument = counters } };
	struct message out = { &rpc.request, sizeof(rpc.request), NULL, 0, {}, 0 };
	struct message in = { &rpc.reply, sizeof(rpc.reply), NULL, 0, {}, 0 };
	int socket, err;

	if (link_is_attached() && fds_are_ours())
		return link_call(&rpc);
	socket = connect_as_host();
	if (socket < 0)
		return socket;
	err = message_exchange(socket, &out, &in) ?: rpc.reply.result;
	sys_close(socket);
	return err;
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

static void close_fds(void)
{
	private_fd_close(link_fds.socket);
	private_fd_close(link_fds.arena);
	private_fd_close(link_fds.daemon_bell);
	private_fd_close(link_fds.helper_bell);
}

static int introduce(s32 helper)
{
	struct attach attach = { sys_call(getpid), helper, (uintptr_t)fd_table, FD_TABLE_SIZE };
	struct rpc_request request = { .op = OP_ATTACH };
	struct attach_reply answer;
	struct reply reply;
	struct message out = { &request, sizeof(request), &attach, sizeof(attach), {}, 0 };
	struct message in = { &reply, sizeof(reply), &answer, sizeof(answer), {}, 0 };
	int err;

	out.fds[0] = sys_open("/proc/thread-self/mem", O_RDWR);
	out.num_fds = out.fds[0] >= 0;
	err = message_exchange(link_fds.socket, &out, &in);
	message_close_fds(&out);
	err = err ?: reply.result ?: in.num_fds == ATTACH_FDS ? 0 : -EMFILE;
	if (err) {
		message_close_fds(&in);
		return err;
	}

	link_fds.arena = private_fd_keep(in.fds[ATTACH_FD_ARENA]);
	link_fds.daemon_bell = private_fd_keep(in.fds[ATTACH_FD_DAEMON_BELL]);
	link_fds.helper_bell = private_fd_keep(in.fds[ATTACH_FD_HELPER_BELL]);
	err = arena_map(link_fds.arena);
	if (err)
		return err;
	arena_extend(answer.heap_end);
	self = (struct self){ process_find(answer.process), answer.process, fetch_fd,
			      private_fd_close };
	report_sink = post_report;
	return 0;
}

static void before_fork(void)
{
	pthread_mutex_lock(&attach_lock);
	queues_before_fork();
}

static void after_fork_in_parent(void)
{
	queues_after_fork_in_parent();
	pthread_mutex_unlock(&attach_lock);
}

/* The child keeps its device files. It becomes a process of its own if it ever uses one. */
static void after_fork_in_child(void)
{
	fds_after_fork();
	queues_after_fork_in_child();
	if (state != DETACHED) {
		peer_fds_close_all();
		close_fds();
		arena_unmap();
		slots_forget_thread();
		state = DETACHED;
	}
	attach_lock = report_lock = socket_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

static void explain_failure(int err)
{
	if (err == -EXDEV)
		log_error(
			"this program is in another PID namespace than its fabric; start the fabric inside it");
	else if (err != -EPROTO && place())
		log_error("cannot join fabric '%s' as %s: %s", place()->fabric, place()->host,
			  err == -ECONNREFUSED ? "it is not up" : daemon_strerror(err));
}

static int attach(void)
{
	static bool fork_is_handled;
	int result;

	if (!fork_is_handled &&
	    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child))
		return -ENOMEM;
	fork_is_handled = true;

	link_fds = (struct link_fds){ private_fd_keep(connect_as_host()), -1, -1, -1 };
	result = link_fds.socket < 0 ? link_fds.socket : helper_create();
	if (result > 0) {
		result = introduce(result);
		if (!result)
			store_release(&state, ATTACHED);
		helper_proceed(!result);
	}
	if (!result)
		return 0;
	close_fds();
	explain_failure(result);
	return result == -EMFILE || result == -ENFILE || result == -ENOMEM ? result : -ENODEV;
}

int link_attach(void)
{
	int err = 0, cancellation;

	if (unlikely(!link_is_attached())) {
		pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
		pthread_mutex_lock(&attach_lock);
		err = link_is_attached() ? 0 : attach();
		pthread_mutex_unlock(&attach_lock);
		pthread_setcancelstate(cancellation, NULL);
	}
	return link_is_lost() ? -EIO : err;
}
