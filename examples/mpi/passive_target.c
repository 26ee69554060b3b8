/*
 * Rank 0 adds to a word of 64 bits and to one of 32 on rank 1, which makes no MPI call meanwhile.
 * That ends only if the adapter does the atomics, and not the library.
 */
#include <mpi.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

struct counters {
	int64_t wide;
	int32_t narrow, neighbour;
};

static void add(MPI_Win window, int32_t amount, struct counters *before)
{
	MPI_Fetch_and_op(&(int64_t){ amount }, &before->wide, MPI_INT64_T, 1,
			 offsetof(struct counters, wide), MPI_SUM, window);
	MPI_Fetch_and_op(&amount, &before->narrow, MPI_INT32_T, 1,
			 offsetof(struct counters, narrow), MPI_SUM, window);
	MPI_Win_flush(1, window);
}

int main(int argc, char **argv)
{
	volatile struct counters *mine;
	struct counters before;
	MPI_Win window;
	int rank;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Win_allocate(sizeof(*mine), 1, MPI_INFO_NULL, MPI_COMM_WORLD, &mine, &window);
	*mine = (struct counters){ .wide = 1000, .narrow = -1 };
	MPI_Win_lock_all(MPI_MODE_NOCHECK, window);
	MPI_Barrier(MPI_COMM_WORLD);

	/* Connecting needs both ends. */
	if (rank == 0)
		add(window, 0, &before);
	MPI_Barrier(MPI_COMM_WORLD);

	if (rank == 0) {
		MPI_Recv(NULL, 0, MPI_BYTE, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
		add(window, 3, &before);
		printf("found %lld and %d\n", (long long)before.wide, before.narrow);
	} else if (rank == 1) {
		MPI_Send(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
		while (mine->wide == 1000 || mine->narrow == -1)
			usleep(1000);
		printf("left %lld and %d, beside %d\n", (long long)mine->wide, mine->narrow,
		       mine->neighbour);
	}
	MPI_Win_unlock_all(window);
	MPI_Win_free(&window);
	return MPI_Finalize();
}
