#include "mem/direct.h"

#include <dlfcn.h>

long direct_rseq_offset;
bool direct_has_avx;

/* glibc has these from 2.35. Under valgrind the size is 0. */
void direct_init(void)
{
	const ptrdiff_t *offset = dlsym(RTLD_DEFAULT, "__rseq_offset");
	const unsigned int *size = dlsym(RTLD_DEFAULT, "__rseq_size");

	if (offset && size && *size)
		direct_rseq_offset = *offset;
#if defined(__x86_64__) && !defined(__CHECKER__)
	__builtin_cpu_init();
	direct_has_avx = __builtin_cpu_supports("avx");
#endif
}
