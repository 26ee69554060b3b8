/* Interposers: reading, writing and ioctl(). */
#include "base/sys.h"
#include "preload/device/device.h"
#include "preload/fds.h"
#include "preload/host/host.h"
#include "preload/pin/pin.h"

#include <limits.h>
#include <linux/userfaultfd.h>
#include <linux/vfio.h>
#include <rdma/rdma_user_ioctl_cmds.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/uio.h>

#define NVIDIA_IOCTL_TYPE 'F'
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

/* Linux calls a driver that has no vectored operation once for each part, until one comes short. */
static long transfer_parts(int fd, struct fd_slot slot, const struct iovec *parts, int count,
			   bool writes)
{
	long total = 0;

	if (count < 0 || count > IOV_MAX)
		return -EINVAL;
	for (const struct iovec *part = parts; part < parts + count; part++) {
		long done = !part->iov_len ? 0 :
			    writes	   ? device_write(fd, slot, part->iov_base, part->iov_len) :
					     device_read(fd, slot, part->iov_base, part->iov_len);

		if (done < 0)
			return total ?: done;
		total += done;
		if ((size_t)done != part->iov_len)
			break;
	}
	return total;
}

EXPORT ssize_t readv(int fd, const struct iovec *parts, int count)
{
	struct fd_slot slot;

	if (is_device(fd, &slot))
		return libc_result(transfer_parts(fd, slot, parts, count, false));
	return REAL(readv)(fd, parts, count);
}

EXPORT ssize_t writev(int fd, const struct iovec *parts, int count)
{
	struct fd_slot slot;

	if (is_device(fd, &slot))
		return libc_result(transfer_parts(fd, slot, parts, count, true));
	return REAL(writev)(fd, parts, count);
}

/* These files have no position, which leaves the calls that name none. */
EXPORT ssize_t preadv2(int fd, const struct iovec *parts, int count, off_t offset, int flags)
{
	struct fd_slot slot;

	if (offset == -1 && is_device(fd, &slot))
		return flags & ~RWF_HIPRI ? libc_result(-EOPNOTSUPP) : readv(fd, parts, count);
	return REAL(preadv2)(fd, parts, count, offset, flags);
}
EXPORT_ALIAS(preadv64v2, preadv2);

EXPORT ssize_t pwritev2(int fd, const struct iovec *parts, int count, off_t offset, int flags)
{
	struct fd_slot slot;

	if (offset == -1 && is_device(fd, &slot))
		return flags & ~RWF_HIPRI ? libc_result(-EOPNOTSUPP) : writev(fd, parts, count);
	return REAL(pwritev2)(fd, parts, count, offset, flags);
}
EXPORT_ALIAS(pwritev64v2, pwritev2);

/* The kernel serves these for every kind of file. */
static bool is_generic(unsigned int request)
{
	return request == FIONBIO || request == FIOCLEX || request == FIONCLEX ||
	       request == FIOASYNC;
}

/* userfaultfd watches the program's pages. VFIO's and NVIDIA's drivers hold them for a device. */
static bool holds_pages(unsigned long request)
{
	return _IOC_TYPE(request) == UFFDIO || _IOC_TYPE(request) == VFIO_TYPE ||
	       _IOC_TYPE(request) == NVIDIA_IOCTL_TYPE;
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
	if (unlikely(holds_pages(request)))
		pins_forbid(_IOC_TYPE(request) == UFFDIO);
	return REAL(ioctl)(fd, request, argument);
}
