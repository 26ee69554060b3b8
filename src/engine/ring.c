#include "engine/ring.h"

#include "base/mappings.h"
#include "ipc/report.h"
#include "shm/process.h"

#include <sys/mman.h>

const struct ring_keeper *ring_keeper;

/*
 * A custom allocator may give shared memory, which must be shared again when the ring has gone. As
 * a rule MADV_FREE tells at once that it is not: only private, anonymous memory takes that.
 */
static u64 alias_if_shared(const struct shared_ring *ring)
{
	struct mappings maps;
	struct mapping mapping;
	long alias = 0;

	if (!sys_call(madvise, ring->address, ring->size, MADV_FREE))
		return 0;
	mappings_begin(&maps, sys_open("/proc/thread-self/maps", O_RDONLY));
	if (maps.text.fd < 0)
		return 0;
	if (mappings_find(&maps, ring->address, &mapping) && mapping.shared &&
	    mapping.end >= ring->address + ring->size)
		alias = sys_call(mremap, ring->address, 0L, ring->size, MREMAP_MAYMOVE);
	sys_close(maps.text.fd);
	return max(alias, 0);
}

static void forget_old_pages(const struct shared_ring *ring)
{
	if (ring->aside || ring->alias)
		sys_call(munmap, ring->aside ?: ring->alias, ring->size);
}

int ring_map(struct shared_ring *ring)
{
	struct guarded_fd *arena;
	void *pages;

	ring->aside = ring_keeper->set_aside(ring->address, ring->size);
	/* A ring in a umem is never moved out of shared memory (ring_may_move()). */
	ring->alias = ring->aside || ring->may_have_gone ? 0 : alias_if_shared(ring);
	arena = self.borrow_fd(FETCH_ARENA, 0);
	pages = sys_mmap(u64_to_ptr(ring->address), ring->size, PROT_READ | PROT_WRITE,
			 MAP_SHARED | MAP_FIXED | MAP_POPULATE, arena->fd,
			 arena_offset(ring->memory));
	guarded_fd_put(arena);
	if (!pages && ring->aside)
		ring_keeper->put_back(ring->aside, ring->address, ring->size);
	else if (!pages)
		forget_old_pages(ring);
	return pages ? 0 : -ENOMEM;
}

/* Not knowing counts as yes. */
static bool is_in_place(const struct shared_ring *ring)
{
	int fd = sys_open("/proc/thread-self/maps", O_RDONLY);
	u64 shift = ring->address - arena_offset(ring->memory), found = 0;
	struct mappings maps;
	struct mapping arena;

	if (fd < 0)
		return true;
	mappings_begin(&maps, fd);
	if (mappings_find(&maps, (uintptr_t)arena_at(ring->memory, ring->size), &arena))
		for_each_mapping(mapping, &maps, ring->address, ring->address + ring->size)
			if (mapping.inode == arena.inode && mapping.device == arena.device &&
			    mapping.start - mapping.offset == shift)
				found += mapping_length(&mapping);
	sys_close(fd);
	return found == ring->size || maps.text.err;
}

/* The kernel does the copy, so that a sanitizer takes no note of it. */
void ring_unmap(struct shared_ring *ring, bool tell_daemon)
{
	struct guarded_fd *arena;
	void *pages;

	if (!ring->memory)
		return;
	/* What is there now is the program's. The ring may be mapped elsewhere, so it is not freed.
	 */
	if (ring->may_have_gone && !is_in_place(ring)) {
		forget_old_pages(ring);
		ring->memory = 0;
		return;
	}
	pages = sys_mmap(u64_to_ptr(ring->address), ring->size, PROT_READ | PROT_WRITE,
			 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
	if (ring->aside)
		ring_keeper->put_back(ring->aside, ring->address, ring->size);
	if (ring->alias)
		sys_call(mremap, ring->alias, ring->size, ring->size, MREMAP_MAYMOVE | MREMAP_FIXED,
			 ring->address);
	arena = self.borrow_fd(FETCH_ARENA, 0);
	/* A child leaves what it shares to its parent. */
	if (pages && (tell_daemon || !ring->alias))
		sys_call(pread64, arena->fd, pages, ring->size, arena_offset(ring->memory));
	guarded_fd_put(arena);
	if (pages && tell_daemon)
		report_send(REPORT_RING_UNMAPPED, &ring->memory, sizeof(ring->memory));
	ring->memory = 0;
}
