/*
 * An ordinary MPI program that checks all that it receives: messages round a ring, an allreduce,
 * an alltoall and one-sided operations. It knows nothing of ibweave.
 *
 *     mpicc -O2 -o exchange exchange.c
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

/* Long enough that a message goes by rendezvous, as an RDMA read. */
#define MAX_WORDS (1 << 17)
#define BLOCK_WORDS 1000

static int rank, size;

/* Word @index of what rank @from has for rank @to. */
static long word(int from, int to, int index)
{
	return from * 1000003L + to * 10007L + index;
}

static long *words(int count)
{
	long *buffer = calloc(count, sizeof(*buffer));

	if (!buffer)
		abort();
	return buffer;
}

static void expect(const char *what, long got, long wanted)
{
	if (got == wanted)
		return;
	fprintf(stderr, "rank %d: %s gave %ld instead of %ld\n", rank, what, got, wanted);
	MPI_Abort(MPI_COMM_WORLD, 1);
}

static void fill(long *buffer, int count, int to)
{
	for (int i = 0; i < count; i++)
		buffer[i] = word(rank, to, i);
}

static void check(const char *what, const long *buffer, int count, int from, int to)
{
	for (int i = 0; i < count; i++)
		expect(what, buffer[i], word(from, to, i));
}

static void ring(void)
{
	int next = (rank + 1) % size, previous = (rank + size - 1) % size;
	long *out = words(MAX_WORDS), *in = words(MAX_WORDS);

	fill(out, MAX_WORDS, next);
	for (int count = 4; count <= MAX_WORDS; count *= 8) {
		in[0] = -1;
		MPI_Sendrecv(out, count, MPI_LONG, next, 0, in, count, MPI_LONG, previous, 0,
			     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
		check("send", in, count, previous, rank);
	}
	free(out);
	free(in);
}

static void allreduce(void)
{
	long sums[BLOCK_WORDS];

	fill(sums, BLOCK_WORDS, 0);
	MPI_Allreduce(MPI_IN_PLACE, sums, BLOCK_WORDS, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
	for (int i = 0; i < BLOCK_WORDS; i++) {
		long sum = 0;

		for (int from = 0; from < size; from++)
			sum += word(from, 0, i);
		expect("allreduce", sums[i], sum);
	}
}

static void alltoall(void)
{
	long *out = words(size * BLOCK_WORDS), *in = words(size * BLOCK_WORDS);

	for (int to = 0; to < size; to++)
		fill(&out[to * BLOCK_WORDS], BLOCK_WORDS, to);
	MPI_Alltoall(out, BLOCK_WORDS, MPI_LONG, in, BLOCK_WORDS, MPI_LONG, MPI_COMM_WORLD);
	for (int from = 0; from < size; from++)
		check("alltoall", &in[from * BLOCK_WORDS], BLOCK_WORDS, from, rank);
	free(out);
	free(in);
}

/* Each window is a block of words and then a counter, to which every rank adds. */
static void one_sided(void)
{
	int far = (rank + size / 2) % size, source = (rank + size - size / 2) % size;
	long *memory = words(BLOCK_WORDS + 1), out[BLOCK_WORDS], in[BLOCK_WORDS];
	long share = rank + 1, before;
	MPI_Win window;

	fill(out, BLOCK_WORDS, far);
	MPI_Win_create(memory, (BLOCK_WORDS + 1) * sizeof(long), sizeof(long), MPI_INFO_NULL,
		       MPI_COMM_WORLD, &window);
	MPI_Win_fence(0, window);
	MPI_Put(out, BLOCK_WORDS, MPI_LONG, far, 0, BLOCK_WORDS, MPI_LONG, window);
	MPI_Fetch_and_op(&share, &before, MPI_LONG, 0, BLOCK_WORDS, MPI_SUM, window);
	MPI_Win_fence(0, window);
	check("put", memory, BLOCK_WORDS, source, rank);
	if (rank == 0)
		expect("fetch-and-add", memory[BLOCK_WORDS], size * (size + 1L) / 2);

	MPI_Get(in, BLOCK_WORDS, MPI_LONG, far, 0, BLOCK_WORDS, MPI_LONG, window);
	MPI_Win_fence(0, window);
	check("get", in, BLOCK_WORDS, rank, far);
	MPI_Win_free(&window);
	free(memory);
}

static void list_ranks(void)
{
	char own[MPI_MAX_PROCESSOR_NAME] = "", all[size][MPI_MAX_PROCESSOR_NAME];
	int length;

	MPI_Get_processor_name(own, &length);
	MPI_Gather(own, sizeof(own), MPI_CHAR, all, sizeof(own), MPI_CHAR, 0, MPI_COMM_WORLD);
	if (rank)
		return;
	printf("%d ranks on", size);
	for (int i = 0; i < size; i++)
		printf(" %s", all[i]);
	printf("\n");
}

static void step(const char *name, void (*run)(void))
{
	run();
	MPI_Barrier(MPI_COMM_WORLD);
	if (rank == 0)
		printf("%s: correct\n", name);
}

int main(int argc, char **argv)
{
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	list_ranks();
	step("send", ring);
	step("allreduce", allreduce);
	step("alltoall", alltoall);
	step("one-sided", one_sided);
	MPI_Finalize();
	return 0;
}
