/* Whichever call starts a program, and with whatever environment, it is on this host: host2. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* Only the library can change the name, and the quotes must reach the shell as they are. */
#define CHECK "test \"$(/bin/uname -n) $IBWEAVE_HOST $MARK $0\" = 'host2 host2 kept sh' && exit 7"
#define PASSED W_EXITCODE(7, 0)
#define SHELL "/bin/sh"

enum call {
	EXECVE,
	EXECVPE,
	FEXECVE,
	EXECVEAT,
	EXECLE,
	POSIX_SPAWN,
	POSIX_SPAWNP,
	/* The rest take `environ`. */
	EXECV,
	EXECVP,
	EXECL,
	EXECLP,
	SYSTEM,
	POPEN,
	CALLS
};

static char *arguments[] = { "sh", "-c", CHECK, NULL };

static void exec_with(enum call call, char **envp)
{
	if (call == EXECVE)
		execve(SHELL, arguments, envp);
	else if (call == EXECVPE)
		execvpe("sh", arguments, envp);
	else if (call == FEXECVE)
		fexecve(open(SHELL, O_RDONLY), arguments, envp);
	else if (call == EXECVEAT)
		execveat(AT_FDCWD, SHELL, arguments, envp, 0);
	else if (call == EXECLE)
		execle(SHELL, "sh", "-c", CHECK, NULL, envp);
	else if (call == EXECV)
		execv(SHELL, arguments);
	else if (call == EXECVP)
		execvp("sh", arguments);
	else if (call == EXECL)
		execl(SHELL, "sh", "-c", CHECK, NULL);
	else
		execlp("sh", "sh", "-c", CHECK, NULL);
}

static int status_of(enum call call, char **envp)
{
	pid_t child = -1;
	int status = -1;

	if (call == SYSTEM)
		return system(CHECK);
	if (call == POPEN)
		return pclose(popen(CHECK, "r"));
	if (call == POSIX_SPAWN) {
		posix_spawn(&child, SHELL, NULL, NULL, arguments, envp);
	} else if (call == POSIX_SPAWNP) {
		posix_spawnp(&child, "sh", NULL, NULL, arguments, envp);
	} else if (!(child = fork())) {
		exec_with(call, envp);
		_exit(1);
	}
	waitpid(child, &status, 0);
	return status;
}

static void every_call_keeps_the_host(char **envp)
{
	char **own = environ;

	for (enum call call = 0; call < CALLS; call++) {
		int status;

		environ = call >= EXECV ? envp : own;
		status = status_of(call, envp);
		environ = own;
		if (status != PASSED)
			fail_msg("call %d gave the status %#x", call, status);
	}
}

static char *entry_of(const char *name)
{
	return getenv(name) - strlen(name) - 1;
}

static void an_emptied_environment(void **state)
{
	every_call_keeps_the_host((char *[]){ "MARK=kept", NULL });
}

static void another_hosts_environment(void **state)
{
	every_call_keeps_the_host((char *[]){ "IBWEAVE_HOST=host1", entry_of("IBWEAVE_FABRIC"),
					      entry_of("IBWEAVE_RUNTIME_DIR"),
					      entry_of("LD_PRELOAD"), "MARK=kept", NULL });
}

static void the_last_of_two_preload_lists(void **state)
{
	every_call_keeps_the_host(
		(char *[]){ entry_of("LD_PRELOAD"), "MARK=kept", "LD_PRELOAD=libm.so.6", NULL });
}

static void no_environment_at_all(void **state)
{
	char **own = environ;
	int status;

	environ = NULL;
	status = system("test $(/bin/uname -n) = host2");
	environ = own;
	assert_int_equal(status, 0);
}

static void a_failed_exec_keeps_its_errno(void **state)
{
	assert_int_equal(execve("/nonexistent", arguments, (char *[]){ NULL }), -1);
	assert_int_equal(errno, ENOENT);
}

/* It runs first, so that nothing has been looked up on demand. */
static void first_calls_leave_dlerror_alone(void **state)
{
	assert_null(dlopen("/nonexistent", RTLD_NOW));
	assert_int_equal(system("true"), 0);
	assert_int_equal(execv("/nonexistent", arguments), -1);
	assert_int_equal(close(dup(STDERR_FILENO)), 0);
	assert_non_null(dlerror());
}

/* Not through the PLT: with AVX-512, lazy binding alone needs more than the small stack has. */
static __typeof__(execveat) *volatile bound_execveat = execveat;

static int exec_check(void *envp)
{
	return bound_execveat(AT_FDCWD, SHELL, arguments, envp, 0);
}

static char **crowded_environment(void)
{
	static char *envp[20000] = { "MARK=kept" };

	for (size_t i = 1; i < sizeof(envp) / sizeof(*envp) - 1; i++)
		envp[i] = "FILLER=1";
	return envp;
}

/* As vfork() does, but on a stack of 2 KiB with nothing below it. */
static void *exec_on_small_stack(void *status)
{
	size_t page = getpagesize();
	char *guard = mmap(NULL, 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	mprotect(guard + page, page, PROT_READ | PROT_WRITE);
	waitpid(clone(exec_check, guard + page + 2048, CLONE_VM | CLONE_VFORK | SIGCHLD,
		      crowded_environment()),
		status, 0);
	munmap(guard, 2 * page);
	return NULL;
}

static void *spawn_crowded(void *status)
{
	*(int *)status = status_of(POSIX_SPAWN, crowded_environment());
	return NULL;
}

static void passes_in_small_thread(void *(*body)(void *status))
{
	pthread_attr_t attributes;
	pthread_t thread;
	int status = -1;

	pthread_attr_init(&attributes);
	assert_int_equal(pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN), 0);
	assert_int_equal(pthread_create(&thread, &attributes, body, &status), 0);
	pthread_join(thread, NULL);
	pthread_attr_destroy(&attributes);
	assert_int_equal(status, PASSED);
}

static long mapped_pages(void)
{
	FILE *file = fopen("/proc/self/statm", "r");
	char line[128];

	assert_non_null(fgets(line, sizeof(line), file));
	fclose(file);
	return strtol(line, NULL, 10);
}

static void a_large_environment_needs_little_stack_and_leaks_nothing(void **state)
{
	long before = 0;
	int status;

	for (int round = 0; round < 3; round++) {
		before = mapped_pages();
		exec_on_small_stack(&status);
		assert_int_equal(status, PASSED);
		passes_in_small_thread(exec_on_small_stack);
		passes_in_small_thread(spawn_crowded);
	}
	assert_int_equal(mapped_pages(), before);
}

static void a_command_too_long_to_quote_still_runs(void **state)
{
	static char command[60000] = "exit 7 #";
	char **own = environ;
	int status;

	memset(command + strlen(command), '\'', sizeof(command) - strlen(command) - 1);
	environ = NULL;
	status = system(command);
	environ = own;
	assert_int_equal(status, PASSED);
}

#ifdef __x86_64__
__typeof__(posix_spawn) old_posix_spawn, old_posix_spawnp;
__asm__(".symver old_posix_spawn, posix_spawn@GLIBC_2.2.5");
__asm__(".symver old_posix_spawnp, posix_spawnp@GLIBC_2.2.5");

static void only_the_old_posix_spawn_runs_a_bare_script(void **state)
{
	static const char script[] = "test $(/bin/uname -n) = host2 && exit 7\n";
	char path[32], *argv[] = { path, NULL }, *envp[] = { NULL };
	int fd = memfd_create("script", 0), status;
	pid_t child;

	assert_int_equal(write(fd, script, strlen(script)), strlen(script));
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	for (int searches = 0; searches < 2; searches++) {
		assert_int_equal((searches ? posix_spawnp : posix_spawn)(&child, path, NULL, NULL,
									 argv, envp),
				 ENOEXEC);
		assert_int_equal((searches ? old_posix_spawnp : old_posix_spawn)(&child, path, NULL,
										 NULL, argv, envp),
				 0);
		assert_int_equal(waitpid(child, &status, 0), child);
		assert_int_equal(status, PASSED);
	}
	close(fd);
}
#endif

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(first_calls_leave_dlerror_alone),
		cmocka_unit_test(a_large_environment_needs_little_stack_and_leaks_nothing),
		cmocka_unit_test(a_command_too_long_to_quote_still_runs),
#ifdef __x86_64__
		cmocka_unit_test(only_the_old_posix_spawn_runs_a_bare_script),
#endif
		cmocka_unit_test(an_emptied_environment),
		cmocka_unit_test(another_hosts_environment),
		cmocka_unit_test(the_last_of_two_preload_lists),
		cmocka_unit_test(no_environment_at_all),
		cmocka_unit_test(a_failed_exec_keeps_its_errno),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
