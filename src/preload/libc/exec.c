/*
 * Interposers: the calls that start a program, which stays on its parent's host (preload/child.h).
 * libc's own variants call each other directly, so each needs one.
 */
#include "preload/child.h"
#include "preload/preload.h"

#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

EXPORT int execve(const char *path, char *const argv[], char *const envp[])
{
	return REAL(execve)(path, argv, CHILD_ENVIRONMENT(envp));
}

EXPORT int execvpe(const char *file, char *const argv[], char *const envp[])
{
	return REAL(execvpe)(file, argv, CHILD_ENVIRONMENT(envp));
}

EXPORT int fexecve(int fd, char *const argv[], char *const envp[])
{
	return REAL(fexecve)(fd, argv, CHILD_ENVIRONMENT(envp));
}

EXPORT int execveat(int folder, const char *path, char *const argv[], char *const envp[], int flags)
{
	return REAL(execveat)(folder, path, argv, CHILD_ENVIRONMENT(envp), flags);
}

EXPORT int execv(const char *path, char *const argv[])
{
	return execve(path, argv, environ);
}

EXPORT int execvp(const char *file, char *const argv[])
{
	return execvpe(file, argv, environ);
}

typedef int exec_function(const char *file, char *const argv[], char *const envp[]);

/* @rest is what follows @first: more arguments, a null pointer, and perhaps an environment. */
static int exec_list(exec_function *exec, const char *file, const char *first, va_list rest,
		     bool has_environment)
{
	size_t count = 0;
	va_list ahead;
	char **argv;

	va_copy(ahead, rest);
	for (const char *word = first; word; word = va_arg(ahead, const char *))
		count++;
	va_end(ahead);

	argv = alloca((count + 1) * sizeof(*argv));
	argv[0] = (char *)first;
	for (size_t i = 1; i <= count; i++)
		argv[i] = va_arg(rest, char *);
	return exec(file, argv, has_environment ? va_arg(rest, char **) : environ);
}

#define EXEC_LIST(name, exec, has_environment)                                \
	EXPORT int name(const char *file, const char *first, ...)             \
	{                                                                     \
		va_list rest;                                                 \
		int result;                                                   \
                                                                              \
		va_start(rest, first);                                        \
		result = exec_list(exec, file, first, rest, has_environment); \
		va_end(rest);                                                 \
		return result;                                                \
	}

EXEC_LIST(execl, execve, false)
EXEC_LIST(execle, execve, true)
EXEC_LIST(execlp, execvpe, false)

EXPORT int posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
		       const posix_spawnattr_t *attributes, char *const argv[], char *const envp[])
{
	return REAL(posix_spawn)(pid, path, actions, attributes, argv, CHILD_ENVIRONMENT(envp));
}

EXPORT int posix_spawnp(pid_t *pid, const char *file, const posix_spawn_file_actions_t *actions,
			const posix_spawnattr_t *attributes, char *const argv[], char *const envp[])
{
	return REAL(posix_spawnp)(pid, file, actions, attributes, argv, CHILD_ENVIRONMENT(envp));
}

EXPORT int system(const char *command)
{
	char *mended = child_shell_command(command);
	int status = REAL(system)(mended ?: command);

	free(mended);
	return status;
}

EXPORT FILE *popen(const char *command, const char *mode)
{
	char *mended = child_shell_command(command);
	FILE *stream = REAL(popen)(mended ?: command, mode);

	free(mended);
	return stream;
}
