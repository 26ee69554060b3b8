/*
 * System calls for code that runs inside other people's programs.
 *
 * These go round libc's wrappers, which we interpose, sanitizers intercept, UCX patches and
 * pthread_cancel() interrupts. Each returns its result or -errno, and leaves errno alone.
 */
#pragma once

#include "base/util.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

long sys_call_raw(long number, ...);

#define sys_call(name, ...) sys_call_raw(SYS_##name, ##__VA_ARGS__)

static inline int sys_open(const char *path, int flags)
{
	return sys_call(openat, AT_FDCWD, path, flags | O_CLOEXEC, 0600);
}

static inline void sys_close(int fd)
{
	sys_call(close, fd);
}

static inline long sys_read(int fd, void *buffer, size_t size)
{
	return sys_call(read, fd, buffer, size);
}

static inline long sys_write(int fd, const void *buffer, size_t size)
{
	return sys_call(write, fd, buffer, size);
}

static inline int sys_fstat(int fd, struct stat *status)
{
	return sys_call(fstat, fd, status);
}

/* Returns NULL on failure. */
static inline void *sys_mmap(void *at, size_t size, int protection, int flags, int fd, u64 offset)
{
	long address = sys_call(mmap, at, size, protection, flags, fd, offset);

	return address < 0 ? NULL : u64_to_ptr(address);
}

static inline void sys_yield(void)
{
	sys_call(sched_yield);
}
