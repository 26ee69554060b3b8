#include "daemon/daemon.h"

#include "base/log.h"
#include "base/sys.h"
#include "daemon/failures.h"
#include "daemon/files.h"
#include "daemon/mail.h"
#include "daemon/reserve.h"
#include "ipc/paths.h"
#include "mad/mad.h"
#include "mem/view.h"
#include "net/change.h"
#include "netdev/serve.h"
#include "shm/retire.h"
#include "topology/topology.h"
#include "uapi/client.h"
#include "uapi/sysfs/sysfs.h"

#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <uv.h>

#define READY_FD 3
#define RECLAIM_RETRY_MS 20
#define HOUSEKEEPING_MS 250

DECLARE_TABLE(startup);

struct daemon daemon_state;

/* An abstract socket's name is taken for the whole network namespace, as the addresses are. */
static int reserve_network(void)
{
	int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return -errno;
	for (u32 block = 1; block < 255; block++) {
		struct sockaddr_un address = { .sun_family = AF_UNIX };

		snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1, "ibweave/127.%u",
			 block);
		if (!bind(fd, (struct sockaddr *)&address, sizeof(address))) {
			fabric()->ip.network = 127U << 24 | block << 16;
			return 0;
		}
	}
	log_error("no block of 127.0.0.0/8 is free: at most 254 fabrics can run at once");
	return -EADDRINUSE;
}

static int run_stage(enum startup_stage stage)
{
	for_each_registered(struct startup, step, startup) {
		int err = step->stage == stage ? step->start() : 0;

		if (err)
			return err;
	}
	return 0;
}

static int build_fabric(const struct daemon_config *config)
{
	int err;

	daemon_state.arena_fd = arena_create();
	if (daemon_state.arena_fd < 0)
		return daemon_state.arena_fd;
	fabric()->options = config->options;

	err = clients_init()					       ?:
		      (config->options.netdev ? 0 : reserve_network()) ?:
		      topology_install(config->topology);
	for (int stage = 0; !err && stage < STARTUP_STAGES; stage++) {
		if (stage == STARTUP_SUBNET)
			link_train_all();
		err = run_stage(stage);
	}
	topology_free(config->topology);
	malloc_trim(0);
	return err;
}

static void on_signal(uv_signal_t *handle, int number)
{
	if (number == SIGNAL_COMMAND_ENDED)
		users_stop_when_ended();
	else
		daemon_stop();
}

static void wake_loop(uv_timer_t *timer)
{
}

/* Between turns of the loop the daemon holds no pointer to anything retired. */
static void before_sleep(uv_prepare_t *prepare)
{
	views_sweep(false);
	if (retire_reclaim())
		uv_timer_start(prepare->data, wake_loop, RECLAIM_RETRY_MS, 0);
}

/* A timer, because a user may have fewer inotify instances than fabrics. */
static void keep_house(uv_timer_t *timer)
{
	if (sysfs_is_stale()) {
		reserve_release();
		sysfs_catch_up();
		reserve_fill();
	}
	listener_check();
}

static int start_loop(void)
{
	static const int fatal_signals[] = { SIGTERM, SIGINT, SIGHUP, SIGNAL_COMMAND_ENDED };
	static uv_signal_t signals[ARRAY_SIZE(fatal_signals)];
	static uv_timer_t reclaim_timer, housekeeping;
	static uv_prepare_t prepare = { .data = &reclaim_timer };
	uv_loop_t *loop = uv_default_loop();

	if (!loop)
		return -errno;
	for (size_t i = 0; i < ARRAY_SIZE(signals); i++) {
		uv_signal_init(loop, &signals[i]);
		uv_signal_start(&signals[i], on_signal, fatal_signals[i]);
	}
	uv_timer_init(loop, &reclaim_timer);
	uv_timer_init(loop, &housekeeping);
	uv_timer_start(&housekeeping, keep_house, HOUSEKEEPING_MS, HOUSEKEEPING_MS);
	uv_prepare_init(loop, &prepare);
	uv_prepare_start(&prepare, before_sleep);
	daemon_state.bell = mail_start();
	return min(daemon_state.bell, 0);
}

void daemon_stop(void)
{
	/* First: whoever finds no socket reads the file. */
	failures_save();
	unlink(SOCKET_FILE);
	uv_stop(uv_default_loop());
}

static int redirect(int fd, const char *path, int flags)
{
	int opened = sys_open(path, flags);

	if (opened < 0)
		return opened;
	dup2(opened, fd);
	if (opened != fd)
		close(opened);
	return 0;
}

static rlim_t raise_limit(int resource)
{
	struct rlimit limit;

	getrlimit(resource, &limit);
	limit.rlim_cur = limit.rlim_max;
	setrlimit(resource, &limit);
	return limit.rlim_max;
}

/* The limit on a file's size holds for a memfd too, however sparse. */
static int raise_limits(void)
{
	raise_limit(RLIMIT_NOFILE);
	if (raise_limit(RLIMIT_FSIZE) >= ARENA_BYTES)
		return 0;
	log_error(
		"a fabric's shared memory is a sparse file of %llu GiB, which `ulimit -Hf` forbids; "
		"use `ulimit -f unlimited`, or lower only the soft limit",
		ARENA_BYTES >> 30);
	return -EFBIG;
}

/* Keeps nothing of whoever started it: a pipe that it held open would hang their shell. */
static void leave_parent(int ready_fd)
{
	sigset_t none;

	setsid();
	prctl(PR_SET_NAME, "ibweaved");
	umask(077);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);

	dup2(ready_fd, READY_FD);
	closefrom(READY_FD + 1);
	redirect(STDIN_FILENO, "/dev/null", O_RDONLY);
	redirect(STDOUT_FILENO, "/dev/null", O_WRONLY);
}

static int start_up(const struct daemon_config *config, int folder)
{
	int err = sys_call(fchdir, folder) ?: reserve_fill() ?: start_loop();

	err = err ?: build_fabric(config) ?: listener_start();
	return err ?: redirect(STDERR_FILENO, LOG_FILE, O_WRONLY | O_CREAT | O_APPEND);
}

static __attribute__((noreturn)) void run_daemon(const struct daemon_config *config, int ready_fd)
{
	int folder, result;

	leave_parent(ready_fd);
	daemon_state.name = config->name;
	daemon_state.persistent = config->persistent;
	if (arena_base)
		arena_unmap();

	folder = raise_limits() ?: fabric_make_folder(config->name);
	result = folder < 0 ? folder : start_up(config, folder) ?: getpid();
	if (result > 0) {
		sys_write(READY_FD, &result, sizeof(result));
		close(READY_FD);
		/* RLIMIT_NOFILE bounds a descriptor's number, so the reserve takes the lowest. */
		reserve_release();
		reserve_fill();
		users_check();
		uv_run(uv_default_loop(), UV_RUN_DEFAULT);
		/* Other machines are owed the last program's ACKs and DREQs. */
		if (config->options.netdev) {
			serve_send_held_acks();
			mad_flush();
		}
	}

	reserve_release();
	if (folder >= 0)
		fabric_remove_folder(config->name, folder);
	if (config->options.is_private)
		fabric_remove_lock(config->name);
	if (result < 0)
		sys_write(READY_FD, &result, sizeof(result));
	_exit(result < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
}

/* @result is 0 if the daemon gave none. */
static void explain_failure(const char *name, int result)
{
	char runtime[FABRIC_PATH_BYTES];

	if (!result)
		log_error("fabric '%s' did not start: its daemon was killed", name);
	else if (is_no_space(result) && !runtime_path(runtime))
		log_error("fabric '%s' did not start: %s: %s; " NO_SPACE_ADVICE, name, runtime,
			  strerror(-result));
	else if (result == -EMFILE)
		log_error("fabric '%s' did not start: %s; raise `ulimit -Hn`", name,
			  strerror(-result));
	else
		log_error("fabric '%s' did not start: %s", name, strerror(-result));
}

int daemon_start(const struct daemon_config *config)
{
	int ready[2], result = 0;
	pid_t child;

	fabric_remove_stale_folder(config->name);
	child = pipe2(ready, O_CLOEXEC) ? -1 : fork();
	if (child < 0) {
		log_error("cannot start the daemon: %m");
		return -errno;
	}
	/* `run` may go on to exec a program, which must not find itself with a child. */
	if (!child && !config->options.is_private && fork())
		_exit(EXIT_SUCCESS);
	if (!child)
		run_daemon(config, ready[1]);

	close(ready[1]);
	while (sys_read(ready[0], &result, sizeof(result)) == -EINTR)
		;
	close(ready[0]);
	if (result <= 0 || !config->options.is_private)
		waitpid(child, NULL, 0);
	if (result <= 0)
		explain_failure(config->name, result);
	return result ?: -EIO;
}
