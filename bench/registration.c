/*
 * What ibv_reg_mr() and ibv_dereg_mr() take together, as a median in microseconds.
 *
 * usage: bench-registration BYTES touch | touched | untouched | threaded
 *
 * "touch" is the baseline: the first store to each page, and no registration. "threaded" is as
 * "touched", beside a thread that sleeps.
 */
#include "base/clock.h"

#include <infiniband/verbs.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define SAMPLES 101

static void *sleep_for_ever(void *unused)
{
	pause();
	return NULL;
}

static u64 sample(struct ibv_pd *pd, size_t size, const char *mode)
{
	char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct ibv_mr *mr;
	u64 ns;

	madvise(pages, size, MADV_NOHUGEPAGE);
	ns = clock_now();
	for (size_t at = 0; strcmp(mode, "untouched") != 0 && at < size; at += PAGE_BYTES)
		pages[at] = 1;
	if (strcmp(mode, "touch") != 0) {
		ns = clock_now();
		mr = ibv_reg_mr(pd, pages, size, IBV_ACCESS_LOCAL_WRITE);
		if (!mr || ibv_dereg_mr(mr)) {
			perror("ibv_reg_mr");
			exit(EXIT_FAILURE);
		}
	}
	ns = clock_now() - ns;
	munmap(pages, size);
	return ns;
}

static int compare(const void *a, const void *b)
{
	return (*(const u64 *)a > *(const u64 *)b) - (*(const u64 *)a < *(const u64 *)b);
}

int main(int argc, char **argv)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_context *context = devices && devices[0] ? ibv_open_device(devices[0]) : NULL;
	struct ibv_pd *pd = context ? ibv_alloc_pd(context) : NULL;
	u64 times[SAMPLES], median;
	pthread_t thread;

	if (argc != 3 || !pd) {
		fputs("usage: ibweave run bench-registration BYTES MODE\n", stderr);
		return 2;
	}
	if (!strcmp(argv[2], "threaded"))
		pthread_create(&thread, NULL, sleep_for_ever, NULL);
	for (int i = 0; i < SAMPLES; i++)
		times[i] = sample(pd, strtoull(argv[1], NULL, 0), argv[2]);
	qsort(times, SAMPLES, sizeof(*times), compare);
	median = times[SAMPLES / 2];
	printf("%.1f\n", (double)median / NS_PER_US);
	return EXIT_SUCCESS;
}
