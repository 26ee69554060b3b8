#include "base/arena.h"

#include "base/sys.h"

#include <sys/mman.h>

#define EXTEND_STEP (4ULL << 20)

char *arena_base;
u64 arena_readable;

int arena_create(void)
{
	int fd = memfd_create("ibweave-arena", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	int err;

	if (fd < 0)
		return -errno;
	if (ftruncate(fd, ARENA_BYTES) ||
	    fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL))
		err = -errno;
	else
		err = arena_map(fd);
	if (err)
		sys_close(fd);
	return err ?: fd;
}

int arena_map(int fd)
{
	char *base = sys_mmap(NULL, ARENA_BYTES, PROT_NONE, MAP_SHARED | MAP_NORESERVE, fd, 0);

	if (!base)
		return -ENOMEM;
	sys_call(madvise, base, ARENA_BYTES, MADV_DONTDUMP);
	arena_base = base;
	arena_readable = 0;
	arena_extend(ARENA_HEAP);
	return 0;
}

void arena_unmap(void)
{
	sys_call(munmap, arena_base, ARENA_BYTES);
	arena_base = NULL;
}

/* Threads may race here: each publishes only what it has itself made readable. */
void arena_extend(u64 end)
{
	end = min(align_up(end, EXTEND_STEP), ARENA_BYTES);
	sys_call(mprotect, arena_base, end, PROT_READ | PROT_WRITE);
	store_release(&arena_readable, end);
}
