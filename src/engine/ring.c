#include "engine/ring.h"

#include "ipc/report.h"
#include "shm/process.h"

#include <sys/mman.h>

int ring_map(const struct shared_ring *ring)
{
	struct guarded_fd *arena = self.borrow_fd(FETCH_ARENA, 0);
	void *pages = sys_mmap(u64_to_ptr(ring->address), ring->size, PROT_READ | PROT_WRITE,
			       MAP_SHARED | MAP_FIXED | MAP_POPULATE, arena->fd,
			       arena_offset(ring->memory));

	guarded_fd_put(arena);
	return pages ? 0 : -ENOMEM;
}

/* The kernel does the copy, so that a sanitizer takes no note of it. */
void ring_unmap(struct shared_ring *ring, bool tell_daemon)
{
	struct guarded_fd *arena;
	void *pages;

	if (!ring->memory)
		return;
	pages = sys_mmap(u64_to_ptr(ring->address), ring->size, PROT_READ | PROT_WRITE,
			 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
	arena = self.borrow_fd(FETCH_ARENA, 0);
	if (pages)
		sys_call(pread64, arena->fd, pages, ring->size, arena_offset(ring->memory));
	guarded_fd_put(arena);
	if (pages && tell_daemon)
		report_send(REPORT_RING_UNMAPPED, &ring->memory, sizeof(ring->memory));
	ring->memory = 0;
}
