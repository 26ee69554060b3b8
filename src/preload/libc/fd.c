/*
 * Interposers: closing and duplicating. They follow device files, and shield our own descriptors.
 */
#include "base/sys.h"
#include "preload/device/device.h"
#include "preload/fds.h"
#include "preload/preload.h"
#include "preload/private_fds.h"

#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <unistd.h>

static inline enum file_kind kind_of(int fd)
{
	return fd_is_tracked(fd) && fds_are_ours() ? fd_lookup(fd).kind : FILE_NONE;
}

static int tell_closed(struct fd_slot slot, int result)
{
	int saved_errno = errno;

	device_closed(slot);
	errno = saved_errno;
	return result;
}

EXPORT int close(int fd)
{
	enum file_kind kind = kind_of(fd);
	struct fd_slot last;

	if (likely(!kind))
		return REAL(close)(fd);
	if (kind == FILE_PRIVATE)
		return libc_result(-EBADF);
	last = fd_untrack(fd);
	return tell_closed(last, REAL(close)(fd));
}

/*
 * Closes the tracked descriptors in a range and those between, and returns where the rest starts.
 */
static unsigned int close_up_to_last_tracked(unsigned int first, unsigned int last)
{
	for (int fd = fd_next_tracked(first); fd >= 0 && (unsigned int)fd <= last && fds_are_ours();
	     fd = fd_next_tracked(first))
		while (first <= (unsigned int)fd)
			close(first++);
	return first;
}

EXPORT int close_range(unsigned int first, unsigned int last, int flags)
{
	unsigned int rest =
		flags & CLOSE_RANGE_CLOEXEC ? first : close_up_to_last_tracked(first, last);

	return rest > first && rest > last ? 0 : REAL(close_range)(rest, last, flags);
}

EXPORT void closefrom(int first)
{
	REAL(closefrom)(close_up_to_last_tracked(max(first, 0), UINT_MAX));
}

static int follow_copy(int original, int copy)
{
	enum file_kind kind = copy < 0 ? FILE_NONE : kind_of(original);

	if (kind && kind != FILE_PRIVATE)
		fd_track(copy, fd_lookup(original));
	return copy;
}

EXPORT int dup(int fd)
{
	return follow_copy(fd, REAL(dup)(fd));
}

static int take_private_number(int fd, int target, int flags)
{
	int err = private_fd_evict(target);
	long result = err ?: sys_call(dup3, fd, target, flags);

	if (!err && result < 0)
		sys_close(target);
	return follow_copy(fd, libc_result(result));
}

EXPORT int dup3(int fd, int target, int flags)
{
	enum file_kind replaced = kind_of(target);
	struct fd_slot last = {};
	int result;

	if (replaced == FILE_PRIVATE)
		return take_private_number(fd, target, flags);
	result = REAL(dup3)(fd, target, flags);
	if (replaced && result >= 0)
		last = fd_untrack(target);
	return tell_closed(last, follow_copy(fd, result));
}

EXPORT int dup2(int fd, int target)
{
	if (fd == target || (!fd_is_tracked(fd) && !fd_is_tracked(target)))
		return REAL(dup2)(fd, target);
	return dup3(fd, target, 0);
}

EXPORT int fcntl(int fd, int command, ...)
{
	void *argument;
	va_list args;
	int result;

	va_start(args, command);
	argument = va_arg(args, void *);
	va_end(args);

	result = REAL(fcntl)(fd, command, argument);
	return command == F_DUPFD || command == F_DUPFD_CLOEXEC ? follow_copy(fd, result) : result;
}
EXPORT_ALIAS(fcntl64, fcntl);
