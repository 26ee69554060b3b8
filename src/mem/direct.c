#include "mem/direct.h"

#include <dlfcn.h>

long direct_rseq_offset;

/* glibc has these from 2.35. Under valgrind the size is 0. */
void direct_init(void)
{
	const ptrdiff_t *offset = dlsym(RTLD_DEFAULT, "__rseq_offset");
	const unsigned int *size = dlsym(RTLD_DEFAULT, "__rseq_size");

	if (offset && size && *size)
		direct_rseq_offset = *offset;
}
