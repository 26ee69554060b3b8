/*
 * What the machine can do with no fabric: the floors that ibweave's figures are set against.
 *
 * usage: bench-baseline shared-latency | copy-latency | copy-rate | file-rate | memcpy-64k |
 * memcpy-1m
 *
 * Two processes, on processors 0 and 1. Latencies are medians in microseconds, and one way.
 * Bandwidth is in MiB/s, and the rate in millions of calls a second.
 */
#include "base/clock.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <unistd.h>

#define SAMPLES 2000
/* Reading the clock takes a fair part of a round trip, so each sample is of several. */
#define TRIPS_PER_SAMPLE 10
#define MIB (1 << 20)

static u64 word __cacheline;
static u8 block[2 * MIB] __attribute__((aligned(4096)));
static u64 *shared;
static pid_t peer;

static void pin(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	sched_setaffinity(0, sizeof(set), &set);
}

static void write_to_peer(u64 n)
{
	struct iovec local = { &n, sizeof(n) }, remote = { &word, sizeof(word) };

	if (process_vm_writev(peer, &local, 1, &remote, 1, 0) < 0) {
		perror("process_vm_writev");
		exit(EXIT_FAILURE);
	}
}

static void await(const u64 *at, u64 value)
{
	while (load_acquire(at) != value)
		;
}

static void shared_trip(u64 n, bool first)
{
	if (first)
		store_release(&shared[0], n);
	await(&shared[first ? 16 : 0], n);
	if (!first)
		store_release(&shared[16], n);
}

static void copy_trip(u64 n, bool first)
{
	if (first)
		write_to_peer(n);
	await(&word, n);
	if (!first)
		write_to_peer(n);
}

static void write_word(u64 n, bool first)
{
	write_to_peer(n);
}

/* The other call that can write by address, and be revoked. */
static void write_word_by_file(u64 n, bool first)
{
	static int fd;
	char path[32];

	if (!fd) {
		snprintf(path, sizeof(path), "/proc/%d/mem", peer);
		fd = open(path, O_WRONLY);
	}
	if (pwritev(fd, &(struct iovec){ &n, sizeof(n) }, 1, (uintptr_t)&word) < 0) {
		perror("pwritev");
		exit(EXIT_FAILURE);
	}
}

static void copy_64k(u64 n, bool first)
{
	memcpy(block + MIB, block, MIB / 16);
	compiler_barrier();
}

static void copy_1m(u64 n, bool first)
{
	memcpy(block + MIB, block, MIB);
	compiler_barrier();
}

static const struct test {
	const char *name;
	void (*step)(u64 n, bool first);
	int samples;
	bool two_sided;
	double units_per_step; /* for a rate; 0 for a latency */
} tests[] = {
	{ "shared-latency", shared_trip, SAMPLES, true, 0 },
	{ "copy-latency", copy_trip, SAMPLES, true, 0 },
	{ "copy-rate", write_word, SAMPLES, false, 1e-6 },
	{ "file-rate", write_word_by_file, SAMPLES, false, 1e-6 },
	{ "memcpy-64k", copy_64k, SAMPLES, false, 1.0 / 16 },
	{ "memcpy-1m", copy_1m, SAMPLES / 10, false, 1 },
};

static int compare(const void *a, const void *b)
{
	return (*(const u64 *)a > *(const u64 *)b) - (*(const u64 *)a < *(const u64 *)b);
}

static double median_step_ns(const struct test *test, bool first)
{
	static u64 times[SAMPLES];
	u64 n = 0, median;

	for (int i = 0; i < test->samples; i++) {
		times[i] = clock_now();
		for (int trip = 0; trip < TRIPS_PER_SAMPLE; trip++)
			test->step(++n, first);
		times[i] = clock_now() - times[i];
	}
	qsort(times, test->samples, sizeof(*times), compare);
	median = times[test->samples / 2];
	return (double)median / TRIPS_PER_SAMPLE;
}

static void run(const struct test *test)
{
	pid_t parent = getpid();
	double ns;

	/* Under Yama a child may not reach its parent unasked. */
	prctl(PR_SET_PTRACER, parent);
	shared = mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	peer = fork();
	memset(block, 1, sizeof(block));
	pin(!peer);
	if (!peer) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		peer = parent;
		store_release(&shared[32], 1);
		if (test->two_sided)
			median_step_ns(test, false);
		for (;;)
			pause();
	}

	await(&shared[32], 1);
	ns = median_step_ns(test, true);
	printf("%.4f\n", test->units_per_step ? test->units_per_step * 1e9 / ns :
						ns / 1000 / (test->two_sided ? 2 : 1));
}

int main(int argc, char **argv)
{
	for (size_t i = 0; argc == 2 && i < ARRAY_SIZE(tests); i++) {
		if (!strcmp(argv[1], tests[i].name)) {
			run(&tests[i]);
			return EXIT_SUCCESS;
		}
	}
	fputs("usage: bench-baseline TEST, as the top of its source lists them\n", stderr);
	return 2;
}
