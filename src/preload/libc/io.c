/* Interposers: read(), write() and ioctl(). */
#include "base/sys.h"
#include "preload/device/device.h"
#include "preload/fds.h"
#include "preload/host/host.h"

#include <rdma/rdma_user_ioctl_cmds.h>
#include <stdarg.h>
#include <sys/ioctl.h>

#define SOCKET_IOCTL_TYPE 0x89

ssize_t __read_chk(int fd, void *buffer, size_t size, size_t room);

static inline bool is_device(int fd, struct fd_slot *slot)
{
	if (!fd_is_tracked(fd))
		return false;
	*slot = fd_lookup(fd);
	return slot->kind && slot->kind != FILE_PRIVATE;
}

EXPORT ssize_t read(int fd, void *buffer, size_t size)
{
	struct fd_slot slot;

	if (is_device(fd, &slot))
		return libc_result(device_read(fd, slot, buffer, size));
	return REAL(read)(fd, buffer, size);
}

EXPORT ssize_t __read_chk(int fd, void *buffer, size_t size, size_t room)
{
	struct fd_slot slot;

	if (size <= room && is_device(fd, &slot))
		return libc_result(device_read(fd, slot, buffer, size));
	return REAL(__read_chk)(fd, buffer, size, room);
}

EXPORT ssize_t write(int fd, const void *buffer, size_t size)
{
	struct fd_slot slot;

	if (is_device(fd, &slot))
		return libc_result(device_write(fd, slot, buffer, size));
	return REAL(write)(fd, buffer, size);
}

/* The kernel serves these for every kind of file. */
static bool is_generic(unsigned int request)
{
	return request == FIONBIO || request == FIOCLEX || request == FIONCLEX ||
	       request == FIOASYNC;
}

EXPORT int ioctl(int fd, unsigned long request, ...)
{
	struct fd_slot slot;
	struct stat status;
	void *argument;
	va_list args;
	int result;

	va_start(args, request);
	argument = va_arg(args, void *);
	va_end(args);

	if ((u32)request == RDMA_VERBS_IOCTL && !fd_is_tracked(fd) && !sys_fstat(fd, &status))
		device_identify(fd, &status);
	if (is_device(fd, &slot) && !is_generic(request))
		return libc_result(device_ioctl(fd, slot, request, argument));
	if (_IOC_TYPE(request) == SOCKET_IOCTL_TYPE && host_ioctl(fd, request, argument, &result))
		return result;
	return REAL(ioctl)(fd, request, argument);
}
