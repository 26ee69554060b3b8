/*
 * Each hold has a thread of its own, since it waits, and since the kernel lets go of what a thread
 * has traced when that thread ends. It shares nothing with the daemon's loop.
 */
#include "daemon/tracer.h"

#include "base/clock.h"
#include "base/mutex.h"
#include "base/proc.h"
#include "base/sys.h"
#include "shm/thread_state.h"
#include "uapi/client.h"

#include <dirent.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/user.h>
#include <sys/wait.h>

/* A thread in an uninterruptible call, such as vfork(), stops only once that is over. */
#define STOP_WITHIN_NS (2 * NS_PER_S)
#define LOOK_EVERY_MS 10
#define STACK_BYTES (256 << 10)
/* The kernel's own: the call is restarted, unless a signal's handler runs first. */
#define ERESTARTNOHAND 514

struct tracee {
	s32 tid;
	enum {
		RUNNING,
		STOPPED,
		GONE
	} state;
	bool is_mended;
};

struct tracer {
	struct hold_request request;
	s32 pid;	/* this and all tids are in the daemon's PID namespace */
	bool is_nested; /* the request has yet to be put in those terms */
	int socket;
	struct tracee *tracees;
	size_t count, room;
};

#ifdef __x86_64__

/* The thread learns whether a handler has run: if none has, it is "restarted" into getpid(). */
static void ask_about_handlers(struct user_regs_struct *regs)
{
	regs->orig_rax = SYS_getpid;
	regs->rax = -ERESTARTNOHAND;
}

static bool send_to_resume(const struct hold_request *request, s32 tid,
			   struct user_regs_struct *regs)
{
	u64 frame[] = { regs->rip, regs->orig_rax, regs->rax };
	u64 top = regs->rsp - RESUME_RED_ZONE - sizeof(struct resume_frame);

	/* Other code may run on a stack with no room to spare, as Go's does. */
	if (!resume_kind_of(regs->orig_rax) || regs->rip < request->libc_start ||
	    regs->rip >= request->libc_end)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(frame); i++)
		if (ptrace(PTRACE_POKEDATA, tid, top + i * sizeof(*frame), frame[i]))
			return false;
	regs->rsp = top;
	regs->rip = request->resume_entry;
	ask_about_handlers(regs);
	return true;
}

/* Undoes what the stop has done to a system call. Most are restarted by the kernel itself. */
static void mend_call(const struct hold_request *request, s32 tid)
{
	struct user_regs_struct regs;
	s64 number, result;

	if (ptrace(PTRACE_GETREGS, tid, 0, &regs))
		return;
	number = regs.orig_rax;
	result = regs.rax;
	if (number < 0 || number == SYS_close || number == SYS_getpid ||
	    (result != -EINTR && (result <= 0 || resume_kind_of(number) == RESUME_TIMED)))
		return;

	if (regs.rip == request->resume_site) {
		regs.r12 = result;
		ask_about_handlers(&regs);
	} else if (!send_to_resume(request, tid, &regs) && result == -EINTR) {
		regs.rax = -ERESTARTNOHAND;
	}
	ptrace(PTRACE_SETREGS, tid, 0, &regs);
}

#else

static void mend_call(const struct hold_request *request, s32 tid)
{
}

#endif

/* It stops again before it runs any of the program's code. */
static void step(struct tracee *tracee, long signal)
{
	ptrace(PTRACE_INTERRUPT, tracee->tid, 0, 0);
	ptrace(PTRACE_CONT, tracee->tid, 0, signal);
	tracee->state = RUNNING;
}

/* A signal is passed on at once, so that none is lost if we die. */
static void collect(struct tracer *tracer, struct tracee *tracee)
{
	int status = 0, found = waitpid(tracee->tid, &status, __WALL | WNOHANG);

	if (!found)
		return;
	tracee->state = found > 0 && WIFSTOPPED(status) ? STOPPED : GONE;
	if (tracee->state == GONE)
		return;
	if (!tracee->is_mended)
		mend_call(&tracer->request, tracee->tid);
	tracee->is_mended = true;
	if (status >> 16 != PTRACE_EVENT_STOP)
		step(tracee, WSTOPSIG(status));
}

static int await_stops(struct tracer *tracer)
{
	u64 deadline = clock_now() + STOP_WITHIN_NS;

	for (u32 turn = 0; clock_now() < deadline; back_off(turn++)) {
		bool any_runs = false;

		for (struct tracee *it = tracer->tracees; it < tracer->tracees + tracer->count;
		     it++) {
			if (it->state == RUNNING)
				collect(tracer, it);
			any_runs |= it->state == RUNNING;
		}
		if (!any_runs)
			return 0;
	}
	return -ETIMEDOUT;
}

static bool is_known(const struct tracer *tracer, s32 tid)
{
	for (size_t i = 0; i < tracer->count; i++)
		if (tracer->tracees[i].tid == tid)
			return true;
	return tid == tracer->request.spared[0] || tid == tracer->request.spared[1];
}

static int seize(struct tracer *tracer, s32 tid)
{
	int err;

	if (tracer->count == tracer->room) {
		struct tracee *grown =
			reallocarray(tracer->tracees, 2 * tracer->room + 16, sizeof(*grown));

		if (!grown)
			return -ENOMEM;
		tracer->tracees = grown;
		tracer->room = 2 * tracer->room + 16;
	}
	err = sys_call(ptrace, PTRACE_SEIZE, tid, 0L, 0L);
	if (err && err != -ESRCH && !thread_has_ended(tid))
		return err;
	tracer->tracees[tracer->count++] = (struct tracee){ tid, err ? GONE : RUNNING, false };
	if (!err)
		ptrace(PTRACE_INTERRUPT, tid, 0, 0);
	return 0;
}

static int translate_spared(struct tracer *tracer, DIR *tasks)
{
	s32 *spared = tracer->request.spared, found[2] = {};

	for (const struct dirent *entry; (entry = readdir(tasks));) {
		s32 tid = strtol(entry->d_name, NULL, 10), own;

		if (!tid || proc_count_ids(pid_open(tid, "status", O_RDONLY), &own) <= 0)
			continue;
		for (size_t i = 0; i < ARRAY_SIZE(found); i++)
			found[i] = own == spared[i] ? tid : found[i];
	}
	if (!found[0] || (!found[1] && spared[1] && !(spared[1] & FUTEX_OWNER_DIED)))
		return -ESRCH;
	spared[0] = found[0];
	spared[1] = found[1];
	return 0;
}

/* A thread may start another until it stops, so they are listed until no new one appears. */
static int stop_all(struct tracer *tracer)
{
	size_t before;
	char path[32];
	DIR *tasks;
	int err = 0;

	snprintf(path, sizeof(path), "/proc/%d/task", tracer->pid);
	tasks = opendir(path);
	if (!tasks)
		return -errno;
	if (tracer->is_nested)
		err = translate_spared(tracer, tasks);
	do {
		before = tracer->count;
		rewinddir(tasks);
		for (const struct dirent *entry; !err && (entry = readdir(tasks));) {
			s32 tid = strtol(entry->d_name, NULL, 10);

			if (tid && !is_known(tracer, tid))
				err = seize(tracer, tid);
		}
		err = await_stops(tracer) ?: err;
	} while (!err && tracer->count > before);
	closedir(tasks);
	return err;
}

/* If the program is stopped meanwhile, its parent hears of that only once all threads take part. */
static void await_release(struct tracer *tracer)
{
	struct pollfd socket = { .fd = tracer->socket, .events = POLLIN };

	while (poll(&socket, 1, LOOK_EVERY_MS) <= 0) {
		if (!thread_is_halted(tracer->request.spared[0]))
			continue;
		for (size_t i = 0; i < tracer->count; i++)
			if (tracer->tracees[i].state == STOPPED)
				step(&tracer->tracees[i], 0);
		await_stops(tracer);
	}
}

static void *run(void *arg)
{
	struct tracer *tracer = arg;
	int err = stop_all(tracer);

	if (!err && send(tracer->socket, &err, sizeof(err), MSG_NOSIGNAL) > 0)
		await_release(tracer);
	for (size_t i = 0; i < tracer->count; i++)
		if (tracer->tracees[i].state == STOPPED)
			ptrace(PTRACE_DETACH, tracer->tracees[i].tid, 0, 0);
	if (err)
		send(tracer->socket, &err, sizeof(err), MSG_NOSIGNAL);
	close(tracer->socket);
	free(tracer->tracees);
	free(tracer);
	return NULL;
}

static int start_thread(struct tracer *tracer)
{
	pthread_attr_t attr;
	pthread_t thread;
	sigset_t all;
	int err;

	sigfillset(&all);
	pthread_attr_init(&attr);
	pthread_attr_setdetachstate(&attr, PTHREAD_CREATE_DETACHED);
	pthread_attr_setstacksize(&attr, STACK_BYTES);
	pthread_attr_setsigmask_np(&attr, &all);
	err = -pthread_create(&thread, &attr, run, tracer);
	pthread_attr_destroy(&attr);
	return err;
}

int tracer_start(const struct client *client, const struct hold_request *request)
{
	struct tracer *tracer;
	int ends[2], err;

	if (!client->visible_pid)
		return -EXDEV;
	tracer = malloc(sizeof(*tracer));
	if (!tracer || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends)) {
		err = -errno;
		free(tracer);
		return err;
	}
	*tracer = (struct tracer){ .request = *request,
				   .pid = client->visible_pid,
				   .is_nested = !pid_is_here(client->pid),
				   .socket = ends[0] };
	err = start_thread(tracer);
	if (!err)
		return ends[1];
	close(ends[0]);
	close(ends[1]);
	free(tracer);
	return err;
}
