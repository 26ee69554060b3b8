/* Whichever call starts a program, and with whatever environment, it is on this host: host2. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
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

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_emptied_environment),
		cmocka_unit_test(another_hosts_environment),
		cmocka_unit_test(the_last_of_two_preload_lists),
		cmocka_unit_test(no_environment_at_all),
		cmocka_unit_test(a_failed_exec_keeps_its_errno),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
