#include "child.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* The child is process 1 of a PID namespace, and has a /proc of its own. */
static pid_t fork_container(void)
{
	int ours = open("/proc/self/ns/pid", O_RDONLY | O_CLOEXEC);
	pid_t pid;

	assert_int_equal(unshare(CLONE_NEWPID), 0);
	pid = fork();
	if (pid)
		assert_int_equal(setns(ours, CLONE_NEWPID), 0);
	else if (unshare(CLONE_NEWNS) ||
		 mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL))
		_exit(1);
	close(ours);
	return pid;
}

struct child child_start(void (*body)(int socket, void *arg), void *arg)
{
	int ends[2];
	pid_t pid;

	assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends), 0);
	fflush(NULL);
	pid = getenv("TEST_CONTAINERS") ? fork_container() : fork();
	assert_true(pid >= 0);
	close(ends[pid ? 1 : 0]);
	if (pid)
		return (struct child){ pid, ends[0] };

	/* A failed assertion must end the child, and not make it run the parent's next test. */
	setenv("CMOCKA_TEST_ABORT", "1", 1);
	signal(SIGSEGV, SIG_DFL);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	body(ends[1], arg);
	_exit(0);
}

static void receive_exactly(int socket, void *data, size_t size)
{
	wait_readable(socket);
	assert_int_equal(recv(socket, data, size, 0), size);
}

void tell(int socket, uint64_t value)
{
	assert_int_equal(send(socket, &value, sizeof(value), MSG_NOSIGNAL), sizeof(value));
}

uint64_t hear(int socket)
{
	uint64_t value;

	receive_exactly(socket, &value, sizeof(value));
	return value;
}

struct contact meet(int socket, struct side *side)
{
	struct contact ours = side_contact(side), theirs;

	assert_int_equal(send(socket, &ours, sizeof(ours), MSG_NOSIGNAL), sizeof(ours));
	receive_exactly(socket, &theirs, sizeof(theirs));
	side_connect(side, theirs);
	tell(socket, 0);
	hear(socket);
	return theirs;
}

static int signal_and_wait(struct child child, int signal, int options)
{
	int status;

	assert_int_equal(kill(child.pid, signal), 0);
	assert_int_equal(waitpid(child.pid, &status, options), child.pid);
	return status;
}

void child_stop(struct child child)
{
	assert_true(WIFSTOPPED(signal_and_wait(child, SIGSTOP, WUNTRACED)));
}

void child_continue(struct child child)
{
	assert_int_equal(kill(child.pid, SIGCONT), 0);
}

void child_kill(struct child child)
{
	assert_int_equal(signal_and_wait(child, SIGKILL, 0), SIGKILL);
	close(child.socket);
}

void child_finish(struct child child)
{
	assert_int_equal(signal_and_wait(child, 0, 0), 0);
	close(child.socket);
}

int child_await_end(struct child child)
{
	int status;

	for (uint64_t deadline = patience(); !waitpid(child.pid, &status, WNOHANG); usleep(1000))
		check_patience(deadline);
	close(child.socket);
	return status;
}
