#include "engine/ring.h"

#include "ipc/report.h"
#include "preload/device/link.h"

#include <sys/mman.h>

int ring_map(const struct shared_ring *ring)
{
	return sys_mmap(u64_to_ptr(ring->address), ring->size, PROT_READ | PROT_WRITE,
			MAP_SHARED | MAP_FIXED | MAP_POPULATE, link_fds.arena,
			arena_offset(ring->memory)) ?
		       0 :
		       -ENOMEM;
}

/* The kernel does the copy, so that a sanitizer takes no note of it. */
void ring_unmap(struct shared_ring *ring, bool tell_daemon)
{
	void *pages;

	if (!ring->memory)
		return;
	pages = sys_mmap(u64_to_ptr(ring->address), ring->size, PROT_READ | PROT_WRITE,
			 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
	if (pages)
		sys_call(pread64, link_fds.arena, pages, ring->size, arena_offset(ring->memory));
	if (pages && tell_daemon)
		report_send(REPORT_RING_UNMAPPED, &ring->memory, sizeof(ring->memory));
	ring->memory = 0;
}
