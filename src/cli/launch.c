#include "cli/launch.h"

#include "base/log.h"
#include "cli/reach.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

void launch_exec(char **command)
{
	/* Inside another `run`, the preload library's would keep the command on the old host. */
	__typeof__(execvp) *libc_execvp = dlsym(dlopen(LIBC_SO, RTLD_LAZY), "execvp");

	warn_if_unreachable(command[0]);
	libc_execvp(command[0], command);
	log_error("cannot run '%s': %m", command[0]);
	_exit(errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE);
}

/* The terminal signals the whole foreground group, so the child has had those already. */
static void forward_signal(int signals, pid_t child)
{
	struct signalfd_siginfo info;

	if (read(signals, &info, sizeof(info)) == sizeof(info) && info.ssi_signo != SIGCHLD &&
	    info.ssi_code != SI_KERNEL)
		kill(child, info.ssi_signo);
}

/* A subreaper inherits the command's orphans, which must not linger as zombies. */
static bool has_ended(pid_t child, int *status)
{
	pid_t ended;

	while ((ended = waitpid(-1, status, WNOHANG)) > 0)
		if (ended == child)
			return true;
	return false;
}

static int wait_for(pid_t child, int signals, int fd, bool (*ready)(int fd))
{
	struct pollfd fds[] = { { signals, POLLIN, 0 }, { fd, POLLIN, 0 } };
	int status;

	while (!has_ended(child, &status)) {
		if (poll(fds, ARRAY_SIZE(fds), -1) < 0)
			continue;
		if (fds[1].revents && !ready(fd))
			fds[1].fd = -1;
		if (fds[0].revents)
			forward_signal(signals, child);
	}
	return status;
}

int launch_and_wait(char **command, int fd, bool (*ready)(int fd))
{
	static const int handled[] = { SIGCHLD, SIGHUP,	 SIGINT,  SIGQUIT, SIGTERM,
				       SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH };
	pid_t parent = getpid(), child;
	sighandler_t on_child = signal(SIGCHLD, SIG_DFL);
	sigset_t blocked, before;
	int signals;

	sigemptyset(&blocked);
	for (size_t i = 0; i < ARRAY_SIZE(handled); i++)
		sigaddset(&blocked, handled[i]);
	sigprocmask(SIG_BLOCK, &blocked, &before);

	signals = signalfd(-1, &blocked, SFD_CLOEXEC);
	child = signals < 0 ? -1 : fork();
	if (child < 0) {
		log_error("cannot start '%s': %m", command[0]);
		return W_EXITCODE(EXIT_RUN_FAILED, 0);
	}
	if (child)
		return wait_for(child, signals, fd, ready);

	/* SIGKILL is the one signal that we cannot pass on. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != parent)
		_exit(EXIT_RUN_FAILED);
	signal(SIGCHLD, on_child);
	sigprocmask(SIG_SETMASK, &before, NULL);
	launch_exec(command);
}

void launch_exit_like(int status)
{
	sigset_t fatal;

	if (!WIFSIGNALED(status))
		exit(WEXITSTATUS(status));
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
	signal(WTERMSIG(status), SIG_DFL);
	sigemptyset(&fatal);
	sigaddset(&fatal, WTERMSIG(status));
	sigprocmask(SIG_UNBLOCK, &fatal, NULL);
	raise(WTERMSIG(status));
	exit(128 + WTERMSIG(status));
}
