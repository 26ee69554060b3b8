/* Calls that must know of pinned pages (preload/pin/). */
#include "base/sys.h"
#include "preload/pin/pin.h"
#include "preload/preload.h"

#include <stdarg.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/mman.h>
#include <sys/prctl.h>

/*
 * UCX, Open MPI and libfabric patch madvise() and mremap(), which they find with dlsym(). If they
 * found ours, they would miss libc's own calls, and we would miss the program's. dlsym() passes
 * over a version that is not the default, yet programs are bound to it. Pages move only on x86-64.
 */
#ifdef __x86_64__
#define EXPORT_TO_PROGRAMS(name, function) __asm__(".symver " #function ", " #name "@GLIBC_2.2.5")
#else
#define EXPORT_TO_PROGRAMS(name, function) _Static_assert(true, "")
#endif

EXPORT int pinned_madvise(void *address, size_t length, int advice);
EXPORT void *pinned_mremap(void *old, size_t old_length, size_t new_length, int flags, ...);
EXPORT long pinned_syscall(long number, long a, long b, long c, long d, long e, long f);
EXPORT_TO_PROGRAMS(madvise, pinned_madvise);
EXPORT_TO_PROGRAMS(mremap, pinned_mremap);
EXPORT_TO_PROGRAMS(syscall, pinned_syscall);

/* Those patches go on to call syscall(), for a piece that has been seen to already. */
static THREAD_LOCAL bool is_within;

typedef void *mremap_function(void *old, size_t old_length, size_t new_length, int flags, ...);

static long raw_syscall(long number, long a, long b, long c, long d, long e, long f)
{
	return libc_result(sys_call_raw(number, a, b, c, d, e, f));
}

static int raw_madvise(void *address, size_t length, int advice)
{
	return libc_result(sys_call(madvise, address, length, advice));
}

static void *raw_mremap(void *old, size_t old_length, size_t new_length, int flags, ...)
{
	va_list args;
	void *new;

	va_start(args, flags);
	new = va_arg(args, void *);
	va_end(args);
	return u64_to_ptr(libc_result(sys_call(mremap, old, old_length, new_length, flags, new)));
}

/* An allocator calls these as it starts, when dlsym() would allocate. */
static __typeof__(raw_syscall) *real_syscall = raw_syscall;
static __typeof__(raw_madvise) *real_madvise = raw_madvise;
static mremap_function *real_mremap = raw_mremap;

__attribute__((constructor)) static void find_real(void)
{
	const char *ucx_hooks = getenv("UCX_MEM_MMAP_HOOK_MODE");

	real_syscall = dlsym(RTLD_NEXT, "syscall");
	real_madvise = REAL(madvise);
	real_mremap = REAL(mremap);
	/* In that mode UCX rebinds the program's calls, which then never come here. */
	if (ucx_hooks && !strcasecmp(ucx_hooks, "reloc"))
		pins_forbid(false);
}

static int advise(void *address, size_t length, int advice, int (*real)(void *, size_t, int))
{
	if (unlikely(advice == MADV_WIPEONFORK))
		pins_note_wiped((uintptr_t)address, length);
	if (unlikely(load_acquire(&pins_have_been_made)))
		return pins_advise(address, length, advice, real);
	return real(address, length, advice);
}

int pinned_madvise(void *address, size_t length, int advice)
{
	return advise(address, length, advice, real_madvise);
}

static void *remap(void *old, size_t old_length, size_t new_length, int flags, void *new,
		   mremap_function *real)
{
	if (likely(!load_acquire(&pins_have_split_mappings)) || is_within)
		return real(old, old_length, new_length, flags, new);
	is_within = true;
	new = pins_remap(old, old_length, new_length, flags, new, real);
	is_within = false;
	return new;
}

void *pinned_mremap(void *old, size_t old_length, size_t new_length, int flags, ...)
{
	void *new = NULL;
	va_list args;

	va_start(args, flags);
	if (flags & (MREMAP_FIXED | MREMAP_DONTUNMAP))
		new = va_arg(args, void *);
	va_end(args);
	return remap(old, old_length, new_length, flags, new, real_mremap);
}

/* A call that returns twice, or on another stack, needs this to end in a jump. */
ENDS_IN_JUMP long pinned_syscall(long number, long a, long b, long c, long d, long e, long f)
{
	if (unlikely(number == SYS_madvise))
		return advise(u64_to_ptr(a), b, c, raw_madvise);
	if (unlikely(number == SYS_mremap))
		return (long)remap(u64_to_ptr(a), b, c, d, u64_to_ptr(e), raw_mremap);
	JUMP real_syscall(number, a, b, c, d, e, f);
}

/* Yama remembers one process, and cannot be asked which. */
EXPORT int prctl(int option, ...)
{
	unsigned long args[4];
	va_list list;
	long result;

	va_start(list, option);
	for (size_t i = 0; i < ARRAY_SIZE(args); i++)
		args[i] = va_arg(list, unsigned long);
	va_end(list);
	result = REAL(prctl)(option, args[0], args[1], args[2], args[3]);
	if (option == PR_SET_PTRACER && !result)
		pins_note_ptracer(args[0]);
	return result;
}
