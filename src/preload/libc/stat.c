/* Interposers: the stat() family. A device file must look like a character device. */
#include "preload/device/device.h"
#include "preload/fds.h"
#include "preload/host/redirect.h"
#include "preload/preload.h"

#include <fcntl.h>
#include <sys/sysmacros.h>

/* What programs built against glibc before 2.33 call. On 64-bit Linux there is one version. */
int __xstat(int version, const char *path, struct stat *status);
int __lxstat(int version, const char *path, struct stat *status);
int __fxstat(int version, int fd, struct stat *status);
int __fxstatat(int version, int folder, const char *path, struct stat *status, int flags);

static void disguise(int fd, struct stat *status)
{
	struct fd_slot slot = fd_is_tracked(fd) ? fd_lookup(fd) : device_identify(fd, status);

	if (slot.kind != FILE_UVERBS && slot.kind != FILE_OTHER && slot.kind != FILE_UMAD)
		return;
	status->st_mode = S_IFCHR | 0666;
	status->st_rdev = makedev(INFINIBAND_MAJOR, slot.minor);
	status->st_size = 0;
}

EXPORT int fstat(int fd, struct stat *status)
{
	int result = REAL(fstat)(fd, status);

	if (!result)
		disguise(fd, status);
	return result;
}
EXPORT_ALIAS(fstat64, fstat);

EXPORT int stat(const char *path, struct stat *status)
{
	return REAL(stat)(REDIRECTED(path), status);
}
EXPORT_ALIAS(stat64, stat);

/* Device nodes are links to /dev/null in the host's tree, which lstat() must not give away. */
EXPORT int lstat(const char *path, struct stat *status)
{
	if (redirect_device_name(path))
		return stat(path, status);
	return REAL(lstat)(REDIRECTED(path), status);
}
EXPORT_ALIAS(lstat64, lstat);

static int follow_device(const char *path, int flags)
{
	return redirect_device_name(path) ? flags & ~AT_SYMLINK_NOFOLLOW : flags;
}

EXPORT int fstatat(int folder, const char *path, struct stat *status, int flags)
{
	return REAL(fstatat)(folder, REDIRECTED_AT(folder, path), status,
			     follow_device(path, flags));
}
EXPORT_ALIAS(fstatat64, fstatat);

EXPORT int statx(int folder, const char *path, int flags, unsigned int mask, struct statx *status)
{
	return REAL(statx)(folder, REDIRECTED_AT(folder, path), follow_device(path, flags), mask,
			   status);
}

EXPORT int __xstat(int version, const char *path, struct stat *status)
{
	return stat(path, status);
}
EXPORT_ALIAS(__xstat64, __xstat);

EXPORT int __lxstat(int version, const char *path, struct stat *status)
{
	return lstat(path, status);
}
EXPORT_ALIAS(__lxstat64, __lxstat);

EXPORT int __fxstat(int version, int fd, struct stat *status)
{
	return fstat(fd, status);
}
EXPORT_ALIAS(__fxstat64, __fxstat);

EXPORT int __fxstatat(int version, int folder, const char *path, struct stat *status, int flags)
{
	return fstatat(folder, path, status, flags);
}
EXPORT_ALIAS(__fxstatat64, __fxstatat);
