#include "cma/runnable.h"

#include "base/clock.h"
#include "base/sys.h"
#include "shm/process.h"

#include <dirent.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <uv.h>

/* Linux brings a running thread's CPU time up to date at each tick, which is 4 ms at 250 Hz. */
#define TURN_NS (5 * NS_PER_MS)

#define TEXT_BYTES 128

static const char *read_thread_file(DIR *threads, s32 tid, const char *name, char text[TEXT_BYTES])
{
	char path[32];
	int fd;

	snprintf(path, sizeof(path), "%d/%s", pid_local(tid), name);
	memset(text, 0, TEXT_BYTES);
	fd = openat(dirfd(threads), path, O_RDONLY | O_CLOEXEC);
	sys_read(fd, text, TEXT_BYTES - 1);
	sys_close(fd);
	return text;
}

static bool thread_waits(DIR *threads, s32 tid, struct runnable *seen)
{
	char text[TEXT_BYTES];
	const char *name_end = strrchr(read_thread_file(threads, tid, "stat", text), ')');
	u64 used_ns;

	if (!name_end || strncmp(name_end, ") R", 3) != 0)
		return false;
	used_ns = strtoull(read_thread_file(threads, tid, "schedstat", text), NULL, 10);
	for (u32 i = 0; i < seen->count; i++)
		if (seen->threads[i].tid == tid)
			return used_ns - seen->threads[i].used_ns < TURN_NS;
	if (seen->count < RUNNABLE_THREADS) {
		seen->threads[seen->count].tid = tid;
		seen->threads[seen->count++].used_ns = used_ns;
	}
	return true;
}

static bool process_waits(s32 pid, struct runnable *seen)
{
	const struct dirent *entry;
	int fd = pid_open(pid, "task", O_RDONLY | O_DIRECTORY);
	DIR *threads = fd < 0 ? NULL : fdopendir(fd);
	bool waits = false;

	if (!threads) {
		sys_close(fd);
		return false;
	}
	while ((entry = readdir(threads))) {
		s32 tid = strtol(entry->d_name, NULL, 10);

		if (tid)
			waits |= thread_waits(threads, pid_make(pid_namespace(pid), tid), seen);
	}
	closedir(threads);
	return waits;
}

/* A thread that sleeps in a call which we have yet to serve is waiting for our core. */
static bool daemon_is_behind(void)
{
	struct pollfd input = { uv_backend_fd(uv_default_loop()), POLLIN, 0 };

	return load_relaxed(&objects()->calls_waiting) || poll(&input, 1, 0) > 0;
}

bool host_waits_for_core(u32 host, struct runnable *seen)
{
	bool has_programs = false, waits = false;

	for_each_process(process) {
		if (process->host != host || process->number == objects()->daemon)
			continue;
		has_programs = true;
		waits |= process_waits(process->pid, seen);
	}
	return waits || (has_programs && daemon_is_behind());
}
