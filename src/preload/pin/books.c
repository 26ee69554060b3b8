#include "preload/pin/books.h"

#include "mem/view.h"
#include "preload/fds.h"
#include "preload/pin/pin.h"
#include "preload/private_fds.h"
#include "shm/process.h"

#include <sys/mman.h>

struct books *books;
bool pins_leave_splits;
bool pins_have_been_made, pins_have_split_mappings;

static struct guarded_fd *file, *maps;
static struct mutex lock;

/* Linux has it for all mappings from 5.13 on. valgrind has not. */
static bool can_park(void)
{
	char *pages = sys_mmap(mapping_place_aside(2 * PAGE_BYTES, 0), 2 * PAGE_BYTES, PROT_NONE,
			       MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	bool can = pages && sys_call(mremap, pages, PAGE_BYTES, PAGE_BYTES,
				     MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP,
				     pages + PAGE_BYTES) >= 0;

	if (pages)
		sys_call(munmap, pages, 2 * PAGE_BYTES);
	return can;
}

/* The list of mappings stays open: madvise() must work in a program that has no descriptor left. */
enum unpinned books_open(void)
{
	static bool cannot_park;
	struct books *new;
	struct stat status;
	int err;

	if (books)
		return UNPINNED_NOTHING;
	cannot_park = cannot_park || !can_park();
	if (cannot_park)
		return UNPINNED_KERNEL;
	maps = maps ?: private_fd_keep(sys_open("/proc/self/maps", O_RDONLY), &err);
	if (!maps)
		return err == -EMFILE ? UNPINNED_LIMIT : UNPINNED_KERNEL;
	file = file ?: private_fd_keep(self.fetch_fd(FETCH_PIN_FILE, self.number), &err);
	if (!file)
		return UNPINNED_LIMIT;

	err = sys_fstat(guarded_fd_get(file), &status);
	guarded_fd_put(file);
	new = err ? NULL :
		    sys_mmap(mapping_place_aside(sizeof(*new), 0), sizeof(*new),
			     PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
			     -1, 0);
	if (!new)
		return UNPINNED_LIMIT;
	new->device = status.st_dev;
	new->inode = self.process->pin_inode = status.st_ino;
	books = new;
	store_release(&pins_have_been_made, true);
	store_release(&pins_have_split_mappings, true);
	return UNPINNED_NOTHING;
}

bool books_lock(void)
{
	mutex_lock(&lock, LEVEL_PINS);
	books->file = guarded_fd_get(file);
	mappings_begin(&books->maps, guarded_fd_get(maps));
	if (fd_lookup(books->file).kind == FILE_PRIVATE &&
	    fd_lookup(books->maps.text.fd).kind == FILE_PRIVATE)
		return true;
	books_unlock();
	return false;
}

void books_unlock(void)
{
	guarded_fd_put(maps);
	guarded_fd_put(file);
	mutex_unlock(&lock, LEVEL_PINS);
}

/* The parent's list is of no use, and closing it makes room for our own. */
bool books_after_fork(void)
{
	if (fd_lookup(maps->fd).kind == FILE_PRIVATE) {
		fd_forget(maps->fd);
		sys_close(maps->fd);
	}
	books->is_childs = true;
	books->file = file->fd;
	mappings_begin(&books->maps, sys_open("/proc/self/maps", O_RDONLY));
	return books->maps.text.fd >= 0 && fd_lookup(books->file).kind == FILE_PRIVATE;
}

void books_forget(void)
{
	/* Linux does not join a child's mappings again. */
	pins_leave_splits |= books && books->num_extents;
	if (books) {
		sys_close(books->maps.text.fd);
		for (u32 slot = 0; slot < books->slots_used; slot++)
			if (books->extents[slot].parked && !books->extents[slot].is_alias)
				extent_free(&books->extents[slot]);
		sys_call(munmap, books, sizeof(*books));
	}
	books = NULL;
	file = maps = NULL;
	lock = (struct mutex){};
	pins_have_been_made = false;
}

bool pins_are_in(const struct mapping *mapping)
{
	return load_acquire(&pins_have_been_made) && extent_of(mapping);
}

bool books_next_pinned(struct mapping *mapping)
{
	while (mappings_next_of_file(&books->maps, mapping->end, mapping))
		if (extent_of(mapping) && !view_is_own(mapping))
			return true;
	return false;
}

/* The lowest, whose views peers are the likeliest to have. */
struct extent *extent_alloc(void)
{
	u32 slot = books->num_extents == books->slots_used ? books->slots_used : 0;

	while (slot < PIN_SLOTS && books->extents[slot].parked)
		slot++;
	if (slot == PIN_SLOTS)
		return NULL;
	books->slots_used = max(books->slots_used, slot + 1);
	books->num_extents++;
	return &books->extents[slot];
}

void extent_free(struct extent *extent)
{
	if (extent->parked)
		sys_call(munmap, extent->parked, extent->parked_length);
	*extent = (struct extent){};
	books->num_extents--;
}

struct ref *ref_add(struct extent *extent, u64 address, u64 start, u64 end)
{
	u32 id = books->free_refs, *link = &extent->refs;

	if (id)
		books->free_refs = books->refs[id].next;
	else if (books->refs_used < MOST_REFS)
		id = ++books->refs_used;
	else
		return NULL;
	while (*link && books->refs[*link].start < start)
		link = &books->refs[*link].next;
	books->refs[id] = (struct ref){ address, start, end, slot_of(extent), .next = *link };
	*link = id;
	return &books->refs[id];
}

void ref_unlink(struct ref *ref)
{
	u32 *link = &books->extents[ref->slot].refs;

	while (&books->refs[*link] != ref)
		link = &books->refs[*link].next;
	*link = ref->next;
}

void ref_free(struct ref *ref)
{
	*ref = (struct ref){ .next = books->free_refs };
	books->free_refs = ref - books->refs;
}

bool extent_next_gap(const struct extent *extent, u64 *start, u64 *end)
{
	for (u32 id = extent->refs; id && *start < *end; id = books->refs[id].next) {
		const struct ref *ref = &books->refs[id];

		if (ref->start > *start) {
			*end = min(*end, ref->start);
			break;
		}
		*start = max(*start, ref->end);
	}
	return *start < *end;
}
