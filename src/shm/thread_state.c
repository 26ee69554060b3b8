#include "shm/thread_state.h"

#include "base/lines.h"
#include "shm/process.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int open_in_proc(s32 tid, const char *name)
{
	struct stat status;
	char path[32];
	int fd;

	snprintf(path, sizeof(path), "/proc/%d/%s", tid, name);
	fd = sys_open(path, O_RDONLY);
	if (fd < 0 || (!sys_fstat(fd, &status) && status.st_dev == objects()->proc_device))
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

bool thread_is_halted(s32 tid)
{
	long halted = look_if_halted(tid);

	if (halted < 0 && sys_call(sched_getscheduler, tid) == -ESRCH)
		return true;
	if (halted < 0 && self.ask_daemon)
		halted = self.ask_daemon(OP_THREAD_IS_HALTED, tid, 0);
	return halted > 0;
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
	char path[32], byte;

	snprintf(path, sizeof(path), "/proc/%d/task", pid);
	if (sys_call(newfstatat, AT_FDCWD, path, &threads, 0) ||
	    threads.st_dev != objects()->proc_device)
		return self.ask_daemon && self.ask_daemon(OP_IS_SOLE_SURVIVOR, pid, 0) > 0;
	snprintf(path, sizeof(path), "/proc/%d/cwd", pid);
	return threads.st_nlink == 2 + 2 &&
	       sys_call(readlinkat, AT_FDCWD, path, &byte, 1) == -ENOENT;
}

/* NSpid has our id in each namespace from that of /proc down to our own. */
int thread_state_init(void)
{
	struct lines status = { .fd = sys_open("/proc/self/status", O_RDONLY) };
	const char *line;
	struct stat file;
	int err;

	if (status.fd < 0)
		return status.fd == -ENOENT ? -EXDEV : status.fd;
	err = sys_fstat(status.fd, &file);
	while (!err && (line = lines_next(&status)))
		if (!strncmp(line, "NSpid:", strlen("NSpid:")) &&
		    strchr(line, '\t') != strrchr(line, '\t'))
			err = -EXDEV;
	sys_close(status.fd);
	if (!err)
		objects()->proc_device = file.st_dev;
	return err;
}
