#include "engine/ring.h"

#include "ipc/report.h"
#include "shm/process.h"

#include <sys/mman.h>

const struct ring_keeper *ring_keeper;

int ring_map(struct shared_ring *ring)
{
	struct guarded_fd *arena;
	void *pages;

	ring->aside = ring_keeper->set_aside(ring->address, ring->size);
	arena = self.borrow_fd(FETCH_ARENA, 0);
	pages = sys_mmap(u64_to_ptr(ring->address), ring->size, PROT_READ | PROT_WRITE,
			 MAP_SHARED | MAP_FIXED | MAP_POPULATE, arena->fd,
			 arena_offset(ring->memory));
	guarded_fd_put(arena);
	if (!pages && ring->aside)
		ring_keeper->put_back(ring->aside, ring->address, ring->size);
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
	if (ring->aside)
		ring_keeper->put_back(ring->aside, ring->address, ring->size);
	arena = self.borrow_fd(FETCH_ARENA, 0);
	if (pages)
		sys_call(pread64, arena->fd, pages, ring->size, arena_offset(ring->memory));
	guarded_fd_put(arena);
	if (pages && tell_daemon)
		report_send(REPORT_RING_UNMAPPED, &ring->memory, sizeof(ring->memory));
	ring->memory = 0;
}
