/* usage: habits [HABIT]. Does what programs do to their own process, in between transfers. */
#define _GNU_SOURCE
#include "transfer.h"

#include <err.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define THREADS 4
#define MANY_FDS 2048

static void amid_transfers(void (*habit)(void))
{
	struct transfer *transfer = transfer_open();

	transfer_run(transfer);
	habit();
	transfer_run(transfer);
	transfer_close(transfer);
}

static void in_child(void (*work)(void))
{
	pid_t child = fork();
	int status;

	if (!child) {
		work();
		exit(0);
	}
	if (waitpid(child, &status, 0) != child || status)
		errx(1, "the child failed");
}

static void close_each(void)
{
	for (int fd = 3; fd < MANY_FDS; fd++)
		close(fd);
}

static void close_then_transfer(void)
{
	close_each();
	transfer_once();
}

static void close_raw_then_transfer(void)
{
	for (int fd = 3; fd < MANY_FDS; fd++)
		syscall(SYS_close, fd);
	transfer_once();
}

static void forks(void)
{
	in_child(transfer_once);
	in_child(close_then_transfer);
	in_child(close_raw_then_transfer);
}

static void executes(void)
{
	execlp("sh", "sh", "-c", "ibv_devinfo >/dev/null", NULL);
	_exit(1);
}

static void forks_to_execute(void)
{
	in_child(executes);
}

static void calls_system(void)
{
	FILE *output = popen("ibv_devices", "r");
	char listing[512] = "";

	if (!output || !fread(listing, 1, sizeof(listing) - 1, output) || pclose(output) ||
	    !strstr(listing, "mlx5_0") || system("ibv_devinfo >/dev/null"))
		errx(1, "a command failed");
}

static void *transfer_in_thread(void *unused)
{
	(void)unused;
	transfer_once();
	return NULL;
}

static void uses_threads(void)
{
	pthread_t threads[THREADS];

	for (int i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, transfer_in_thread, NULL);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}

/* As a daemon does: the first process exits, and its child carries on. */
static void detaches(void)
{
	if (daemon(0, 1))
		err(1, "daemon");
	closefrom(3);
}

/*
 * The faults are for the sanitizers to find. ThreadSanitizer remembers only a few accesses for each
 * eight bytes, so the flag must not share them with the count.
 */
static volatile long long shared;
static atomic_bool counted;

static void *count(void *unused)
{
	(void)unused;
	shared++;
	atomic_store_explicit(&counted, true, memory_order_relaxed);
	return NULL;
}

static void races(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, count, NULL);
	/* ThreadSanitizer can miss two accesses at one instant. A relaxed flag orders nothing. */
	while (!atomic_load_explicit(&counted, memory_order_relaxed))
		;
	count(NULL);
	pthread_join(thread, NULL);
}

static void overflows(void)
{
	volatile char *bytes = malloc(8);

	bytes[8 + shared] = 1;
	free((char *)bytes);
}

int main(int argc, char **argv)
{
	static const struct habit {
		const char *name;
		void (*amid)(void), (*after)(void);
	} habits[] = {
		{ "fork", forks, NULL },	   { "system", calls_system, NULL },
		{ "threads", uses_threads, NULL }, { "close", NULL, close_each },
		{ "detach", NULL, detaches },	   { "race", races, NULL },
		{ "overflow", overflows, NULL },   { "exec", forks_to_execute, NULL },
	};
	const struct habit *habit = habits;

	while (argc > 1 && strcmp(argv[1], habit->name) != 0)
		if (++habit == habits + sizeof(habits) / sizeof(*habits))
			errx(2, "'%s' is not a habit", argv[1]);
	if (argc > 1 && habit->amid) {
		amid_transfers(habit->amid);
	} else if (argc > 1) {
		transfer_once();
		habit->after();
	}
	transfer_once();
	return 0;
}
