#include "shm/thread_state.h"

#include "base/lines.h"
#include "base/proc.h"
#include "shm/process.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool is_trusted(s32 id, const struct stat *status)
{
	return status->st_dev == objects()->proc_devices[pid_namespace(id)];
}

static int open_in_proc(s32 tid, const char *name)
{
	int fd = pid_open(tid, name, O_RDONLY);
	struct stat status;

	if (fd < 0 || (!sys_fstat(fd, &status) && is_trusted(tid, &status)))
		return fd;
	sys_close(fd);
	return -EXDEV;
}

static int read_in_proc(s32 tid, const char *name, char *text, size_t size)
{
	int fd = open_in_proc(tid, name);
	long length = fd < 0 ? fd : sys_read(fd, text, size - 1);

	if (fd >= 0)
		sys_close(fd);
	text[max(length, 0)] = '\0';
	return length < 0 ? length : 0;
}

/* Returns 1, 0 or -errno. A sleeper may be waiting for a page in the middle of its copy. */
static int look_if_halted(s32 tid)
{
	char text[128];
	const char *name_end;
	int err;

	err = read_in_proc(tid, "stat", text, sizeof(text));
	name_end = strrchr(text, ')');
	if (err || !name_end || strlen(name_end) < 3)
		return err ?: -EIO;
	if (name_end[2] == 'R' || strchr("TtZX", name_end[2]))
		return name_end[2] != 'R';

	/* The freezers of cgroups leave it in one of these. */
	err = read_in_proc(tid, "wchan", text, sizeof(text));
	return err   ?:
		       !strcmp(text, "do_freezer_trap") || !strcmp(text, "get_signal") ||
			       !strcmp(text, "__refrigerator");
}

static bool is_of_living_process(s32 tid)
{
	for_each_process(process)
		for_each_slot(thread, process)
			if (load_relaxed(&thread->tid) == tid && process_is_alive(process))
				return true;
	return false;
}

/* For a thread that /proc did not show, with the error @err. With hidepid, it may only be hidden.
 */
static bool is_gone(s32 tid, int err)
{
	if (pid_is_here(tid))
		return sys_call(sched_getscheduler, pid_local(tid)) == -ESRCH;
	if (self.ask_daemon)
		return false;
	return pid_namespace_proc(pid_namespace(tid)) < 0 ||
	       ((err == -ENOENT || err == -ESRCH) && !is_of_living_process(tid));
}

bool thread_is_halted(s32 tid)
{
	long halted = look_if_halted(tid);

	if (halted < 0 && is_gone(tid, halted))
		return true;
	if (halted < 0 && self.ask_daemon)
		halted = self.ask_daemon(OP_THREAD_IS_HALTED, tid, 0);
	return halted > 0;
}

bool thread_is_listed(s32 pid, s32 tid)
{
	struct stat status;
	char name[24];

	if (pid_is_here(pid))
		return !sys_call(tgkill, pid_local(pid), tid, 0);
	snprintf(name, sizeof(name), "task/%d", tid);
	return !pid_stat(pid, name, &status);
}

bool thread_has_ended(s32 tid)
{
	char text[128];
	int err = read_in_proc(tid, "stat", text, sizeof(text));

	return err == -ENOENT || err == -ESRCH || strstr(text, ") Z ") || strstr(text, ") X ");
}

static u64 count_context_switches(s32 tid)
{
	struct lines status = { .fd = open_in_proc(tid, "status") };
	const char *line, *field;
	u64 switches = 0;

	if (status.fd < 0)
		return 0;
	while ((line = lines_next(&status)))
		if ((field = strstr(line, "voluntary_ctxt_switches:")))
			switches += strtoull(strchr(field, ':') + 1, NULL, 10);
	sys_close(status.fd);
	return switches;
}

/* In this order: a thread that runs and halts again after the first step has been switched out. */
u64 thread_halt_stamp(s32 tid)
{
	return look_if_halted(tid) > 0 ? count_context_switches(tid) : 0;
}

/*
 * This opens nothing: the helper thread must not take a number that the program counts on. The
 * folder of threads has a link for each, and a thread that has ended has no working directory.
 */
bool thread_is_sole_survivor(s32 pid)
{
	struct stat threads;
	char byte;

	if (pid_stat(pid, "task", &threads) || !is_trusted(pid, &threads))
		return self.ask_daemon && self.ask_daemon(OP_IS_SOLE_SURVIVOR, pid, 0) > 0;
	return threads.st_nlink == 2 + 2 && pid_readlink(pid, "cwd", &byte, 1) == -ENOENT;
}

int thread_state_init(void)
{
	int proc = proc_open(), err;
	struct stat status;

	if (proc < 0)
		return proc;
	err = sys_fstat(proc, &status);
	sys_close(proc);
	if (!err)
		objects()->proc_devices[0] = status.st_dev;
	return err;
}
