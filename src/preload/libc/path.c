/* Interposers: the calls that open or resolve a path. */
#include "base/sys.h"
#include "preload/device/device.h"
#include "preload/host/redirect.h"
#include "preload/host/store.h"
#include "preload/preload.h"

#include <dirent.h>
#include <fcntl.h>
#include <glob.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

/* What programs built with _FORTIFY_SOURCE call. */
int __open_2(const char *path, int flags);
int __openat_2(int folder, const char *path, int flags);
char *__realpath_chk(const char *path, char *resolved, size_t room);
ssize_t __readlink_chk(const char *path, char *target, size_t size, size_t room);

#define MODE_AFTER(flags)                                                \
	({                                                               \
		mode_t mode = 0;                                         \
		va_list args;                                            \
                                                                         \
		va_start(args, flags);                                   \
		if ((flags)&O_CREAT || ((flags)&O_TMPFILE) == O_TMPFILE) \
			mode = va_arg(args, mode_t);                     \
		va_end(args);                                            \
		mode;                                                    \
	})

/* Returns true with what libc would in @result, or false with what to open in @path. */
static bool open_special(int folder, const char **path, char buffer[REDIRECTED_BYTES], int flags,
			 int *result)
{
	const char *given = *path;
	const char *device = flags & (O_PATH | O_DIRECTORY) ? NULL : redirect_device_name(given);

	if (device) {
		*result = device_open(device, flags);
	} else {
		*path = redirect_at(folder, given, buffer);
		if (likely(!store_open(folder, given, *path, flags, result)))
			return false;
	}
	*result = libc_result(*result);
	return true;
}

EXPORT int open(const char *path, int flags, ...)
{
	char buffer[REDIRECTED_BYTES];
	int result;

	if (open_special(AT_FDCWD, &path, buffer, flags, &result))
		return result;
	return REAL(open)(path, flags, MODE_AFTER(flags));
}
EXPORT_ALIAS(open64, open);

EXPORT int openat(int folder, const char *path, int flags, ...)
{
	char buffer[REDIRECTED_BYTES];
	int result;

	if (open_special(folder, &path, buffer, flags, &result))
		return result;
	return REAL(openat)(folder, path, flags, MODE_AFTER(flags));
}
EXPORT_ALIAS(openat64, openat);

EXPORT int __open_2(const char *path, int flags)
{
	char buffer[REDIRECTED_BYTES];
	int result;

	if (open_special(AT_FDCWD, &path, buffer, flags, &result))
		return result;
	return REAL(__open_2)(path, flags);
}
EXPORT_ALIAS(__open64_2, __open_2);

EXPORT int __openat_2(int folder, const char *path, int flags)
{
	char buffer[REDIRECTED_BYTES];
	int result;

	if (open_special(folder, &path, buffer, flags, &result))
		return result;
	return REAL(__openat_2)(folder, path, flags);
}
EXPORT_ALIAS(__openat64_2, __openat_2);

static int flags_of_mode(const char *mode)
{
	int flags = strchr(mode, 'e') ? O_CLOEXEC : 0;

	if (*mode != 'r')
		return flags | O_WRONLY | O_CREAT | (strchr(mode, 'x') ? O_EXCL : 0);
	return flags | (strchr(mode, '+') ? O_RDWR : O_RDONLY);
}

EXPORT FILE *fopen(const char *path, const char *mode)
{
	const char *actual = REDIRECTED(path);
	FILE *file;
	int fd;

	if (likely(!store_open(AT_FDCWD, path, actual, flags_of_mode(mode), &fd)))
		return REAL(fopen)(actual, mode);
	if (libc_result(fd) < 0)
		return NULL;
	file = fdopen(fd, mode);
	if (!file)
		sys_close(fd);
	return file;
}
EXPORT_ALIAS(fopen64, fopen);

EXPORT DIR *opendir(const char *path)
{
	return REAL(opendir)(REDIRECTED_LISTING(path));
}

EXPORT int scandir(const char *path, struct dirent ***entries, int (*filter)(const struct dirent *),
		   int (*compare)(const struct dirent **, const struct dirent **))
{
	return REAL(scandir)(REDIRECTED_LISTING(path), entries, filter, compare);
}
EXPORT_ALIAS(scandir64, scandir);

EXPORT int glob(const char *pattern, int flags, int (*on_error)(const char *, int), glob_t *found)
{
	const char *actual = REDIRECTED(pattern);
	int result = REAL(glob)(actual, flags, on_error, found);
	size_t first = flags & GLOB_DOOFFS ? found->gl_offs : 0;

	for (size_t i = 0; actual != pattern && !result && i < found->gl_pathc; i++)
		redirect_undo(found->gl_pathv[first + i]);
	return result;
}
EXPORT_ALIAS(glob64, glob);

EXPORT int chdir(const char *path)
{
	return REAL(chdir)(REDIRECTED(path));
}

EXPORT int access(const char *path, int mode)
{
	return REAL(access)(REDIRECTED(path), mode);
}

EXPORT int euidaccess(const char *path, int mode)
{
	return REAL(euidaccess)(REDIRECTED(path), mode);
}
EXPORT_ALIAS(eaccess, euidaccess);

EXPORT int faccessat(int folder, const char *path, int mode, int flags)
{
	return REAL(faccessat)(folder, REDIRECTED_AT(folder, path), mode, flags);
}

EXPORT ssize_t readlink(const char *path, char *target, size_t size)
{
	return REAL(readlink)(REDIRECTED(path), target, size);
}

EXPORT ssize_t __readlink_chk(const char *path, char *target, size_t size, size_t room)
{
	return REAL(__readlink_chk)(REDIRECTED(path), target, size, room);
}

EXPORT ssize_t readlinkat(int folder, const char *path, char *target, size_t size)
{
	return REAL(readlinkat)(folder, REDIRECTED_AT(folder, path), target, size);
}

/* Before glibc 2.36, dlsym() finds a realpath() so old that it cannot allocate. */
static char *resolve(const char *path, char *resolved)
{
	const char *actual = REDIRECTED(path);
	char *result =
		resolved ? REAL(realpath)(actual, resolved) : REAL(canonicalize_file_name)(actual);

	return actual == path ? result : redirect_undo(result);
}

EXPORT char *realpath(const char *path, char *resolved)
{
	return resolve(path, resolved);
}

EXPORT char *canonicalize_file_name(const char *path)
{
	return resolve(path, NULL);
}

EXPORT char *__realpath_chk(const char *path, char *resolved, size_t room)
{
	const char *actual = REDIRECTED(path);
	char *result = REAL(__realpath_chk)(actual, resolved, room);

	return actual == path ? result : redirect_undo(result);
}

/* `ls -l` complains if these cannot find what stat() has found. */
EXPORT ssize_t getxattr(const char *path, const char *name, void *value, size_t size)
{
	return REAL(getxattr)(REDIRECTED(path), name, value, size);
}

EXPORT ssize_t lgetxattr(const char *path, const char *name, void *value, size_t size)
{
	return REAL(lgetxattr)(REDIRECTED(path), name, value, size);
}
