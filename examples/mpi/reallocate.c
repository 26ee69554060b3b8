/*
 * Registration caches, at work and gone wrong. Two ranks:
 *
 *   mpirun -n 2 mpi-reallocate          frees each buffer after its message, and takes a new one
 *   mpirun -n 2 mpi-reallocate behind   replaces a buffer behind the cache's back
 *
 * A cache keeps a buffer's key until it sees the memory go. One that misses that, as when an
 * allocator makes its own system calls, goes on sending the old pages, and reports success.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define ROUNDS 24
#define BYTES (1 << 20)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)

static int rank;

/* Rank 0 sends bytes of @value. Returns what all of them are when they arrive, or -1. */
static int exchange(char *buffer, size_t size, int value)
{
	if (!rank) {
		MPI_Send(memset(buffer, value, size), size, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
		return value;
	}
	MPI_Recv(buffer, size, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	return memcmp(buffer, buffer + 1, size - 1) ? -1 : buffer[0];
}

static char *map(void *at)
{
	return mmap(at, BYTES, PROT_READ | PROT_WRITE, ANONYMOUS | (at ? MAP_FIXED : 0), -1, 0);
}

/* Each way that memory goes: free(), munmap(), mmap() over it, and madvise(). */
static int reallocate(void)
{
	int wrong = 0;

	for (int round = 1; round <= ROUNDS; round += 4) {
		size_t size = BYTES / 8 * (1 + round % 7);
		char *block = malloc(size), *pages = map(NULL);

		wrong += exchange(block, size, round) != round;
		free(block);
		wrong += exchange(pages, BYTES, round + 1) != round + 1;
		wrong += exchange(map(pages), BYTES, round + 2) != round + 2;
		madvise(pages, BYTES, MADV_DONTNEED);
		wrong += pages[BYTES / 2] != 0;
		wrong += exchange(pages, BYTES, round + 3) != round + 3;
		munmap(pages, BYTES);
	}
	if (rank)
		printf("%d of %d messages were wrong\n", wrong, ROUNDS);
	return wrong;
}

static void replace_behind_the_cache(void)
{
	char *pages = map(NULL);
	int arrived;

	exchange(pages, BYTES, 1);
	if (!rank)
		syscall(SYS_mmap, pages, BYTES, PROT_READ | PROT_WRITE, ANONYMOUS | MAP_FIXED, -1,
			0);
	exchange(pages, BYTES, 2);
	/* A library may copy the start of a message, and read the rest through the key. */
	arrived = (unsigned char)pages[BYTES / 2];
	if (rank)
		printf("the %s bytes arrived\n", arrived == 1 ? "old" : "new");
}

int main(int argc, char **argv)
{
	int wrong = 0;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	if (argc > 1)
		replace_behind_the_cache();
	else
		wrong = reallocate();
	MPI_Finalize();
	return wrong > 0;
}
