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
	return WITH_CHILD_ENVIRONMENT(envp, REAL(execve)(path, argv, envp), -1);
}

EXPORT int execvpe(const char *file, char *const argv[], char *const envp[])
{
	return WITH_CHILD_ENVIRONMENT(envp, REAL(execvpe)(file, argv, envp), -1);
}

EXPORT int fexecve(int fd, char *const argv[], char *const envp[])
{
	return WITH_CHILD_ENVIRONMENT(envp, REAL(fexecve)(fd, argv, envp), -1);
}

EXPORT int execveat(int folder, const char *path, char *const argv[], char *const envp[], int flags)
{
	return WITH_CHILD_ENVIRONMENT(envp, REAL(execveat)(folder, path, argv, envp, flags), -1);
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

#define SPAWN(name, real)                                                                        \
	EXPORT int name(pid_t *, const char *, const posix_spawn_file_actions_t *,               \
			const posix_spawnattr_t *, char *const[], char *const[]);                \
	EXPORT int name(pid_t *pid, const char *file, const posix_spawn_file_actions_t *actions, \
			const posix_spawnattr_t *attributes, char *const argv[],                 \
			char *const envp[])                                                      \
	{                                                                                        \
		return WITH_CHILD_ENVIRONMENT(                                                   \
			envp, (real)(pid, file, actions, attributes, argv, envp), ENOMEM);       \
	}

#ifdef __x86_64__
/* Programs linked before glibc 2.15 get versions that hand a file without "#!" to the shell. */
SPAWN(spawn_path, REAL(posix_spawn))
SPAWN(spawn_file, REAL(posix_spawnp))
SPAWN(spawn_path_or_script, REAL_VERSION(posix_spawn, "GLIBC_2.2.5"))
SPAWN(spawn_file_or_script, REAL_VERSION(posix_spawnp, "GLIBC_2.2.5"))
__asm__(".symver spawn_path, posix_spawn@@GLIBC_2.15");
__asm__(".symver spawn_file, posix_spawnp@@GLIBC_2.15");
__asm__(".symver spawn_path_or_script, posix_spawn@GLIBC_2.2.5");
__asm__(".symver spawn_file_or_script, posix_spawnp@GLIBC_2.2.5");
#else
SPAWN(posix_spawn, REAL(posix_spawn))
SPAWN(posix_spawnp, REAL(posix_spawnp))
#endif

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
