/* OpenSHMEM: PE 0 puts a word into PE 1's static data, and after a fence a flag. */
#include <shmem.h>
#include <stdio.h>

#define WORDS 1024

static long words[WORDS];

int main(void)
{
	shmem_init();
	if (shmem_my_pe() == 0) {
		shmem_long_p(&words[0], 7, 1);
		shmem_fence();
		shmem_long_p(&words[1], 1, 1);
	}
	shmem_barrier_all();
	for (int i = 0; i < WORDS; i++)
		if (words[i])
			printf("PE %d has %ld in word %d\n", shmem_my_pe(), words[i], i);
	shmem_finalize();
	return 0;
}
