/*
 * Moving memory that has pinned pages in it. They take their keys with them, as on hardware.
 *
 * Pinning splits a mapping, and mremap() takes only one at a time. So it is done piece by piece.
 */
#include "preload/pin/remap.h"

#include "preload/pin/move.h"
#include "preload/pin/pin.h"

#include <sys/mman.h>

/* Another thread's registration can change the pieces, but not for long. */
#define PIECE_TRIES 8

struct remap {
	u64 old, old_length, new, new_length;
	int flags;
	void *(*real)(void *, size_t, size_t, int, ...);
};

/* The books' list of mappings; or in a child, which has no books, one that is opened for the time.
 */
struct look {
	struct mappings *maps, own;
};

static bool look_begin(struct look *look)
{
	bool has_books = load_acquire(&pins_have_been_made);

	look->maps = has_books ? &books->maps : &look->own;
	if (has_books)
		return books_lock();
	mappings_begin(look->maps, sys_open("/proc/self/maps", O_RDONLY));
	return look->own.text.fd >= 0;
}

static void look_end(struct look *look)
{
	if (look->maps == &look->own)
		sys_close(look->own.text.fd);
	else
		books_unlock();
}

/*
 * Whether the program would have one mapping there, had nothing been pinned. Pages that move are
 * marked as strays.
 */
static bool is_split_by_us(u64 start, u64 end)
{
	bool has_pins = load_relaxed(&pins_leave_splits), is_one = true;
	int protection = -1;
	u64 next = start;
	struct look look;

	if (!look_begin(&look))
		return false;
	for_each_mapping(mapping, look.maps, start, end) {
		struct extent *extent = pins_are_in(&mapping) ? extent_of(&mapping) : NULL;

		if (extent)
			has_pins = extent->has_strayed = true;
		is_one &= mapping.start == next && (extent || !mapping.shared) &&
			  (protection < 0 || protection == mapping.protection);
		protection = mapping.protection;
		next = mapping.end;
	}
	look_end(&look);
	return has_pins && is_one && next == end;
}

/* The mapping that ends the range, clipped to it. */
static void find_last(u64 start, u64 end, struct mapping *last)
{
	struct look look;

	*last = (struct mapping){ .start = start, .end = end };
	if (!look_begin(&look))
		return;
	if (mappings_find(look.maps, end - 1, last))
		mapping_clip(last, start, end);
	look_end(&look);
}

/* Whether only zeros follow a mapping's pages. */
static bool may_grow_as_it_is(const struct mapping *last)
{
	struct extent *extent = pins_are_in(last) ? extent_of(last) : NULL;

	return !extent ||
	       (last->offset + mapping_length(last) >= extent_offset(extent) + extent->length &&
		!exchange(&extent->has_grown, true));
}

/* What follows these pages in the file may be other pages of their extent, which must not show. */
static void add_memory(u64 start, u64 length, int protection)
{
	store_relaxed(&pins_leave_splits, true);
	sys_mmap(u64_to_ptr(start), length, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
		 0);
}

/* The last goes first, since growing it is what may fail. */
static bool move_pieces(const struct remap *remap, u64 end, u64 growth)
{
	for (int tries = 0; end > remap->old;) {
		struct mapping piece;
		u64 length;

		find_last(remap->old, end, &piece);
		length = mapping_length(&piece);
		if (remap->real(u64_to_ptr(piece.start), length, length + growth,
				remap->flags | MREMAP_FIXED,
				u64_to_ptr(remap->new + (piece.start - remap->old))) !=
		    MAP_FAILED) {
			end = piece.start;
			growth = tries = 0;
		} else if (errno != EFAULT || ++tries == PIECE_TRIES) {
			return false;
		}
	}
	return true;
}

static bool place(struct remap *remap)
{
	u64 kept = min(remap->old_length, remap->new_length);
	bool is_reserved = !(remap->flags & MREMAP_FIXED);

	if (is_reserved)
		remap->new =
			(uintptr_t)sys_mmap(NULL, remap->new_length, PROT_NONE,
					    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (is_reserved && !remap->new) {
		errno = ENOMEM;
		return false;
	}
	if (!move_pieces(remap, remap->old + kept, remap->new_length - kept)) {
		/* Nothing has moved, unless the process is out of mappings. */
		if (is_reserved && !sys_call(msync, remap->old, kept, MS_ASYNC))
			sys_call(munmap, remap->new, remap->new_length);
		return false;
	}
	if (kept < remap->old_length)
		munmap(u64_to_ptr(remap->old + kept), remap->old_length - kept);
	if (remap->flags & MREMAP_DONTUNMAP && load_acquire(&pins_have_been_made))
		pins_advise(u64_to_ptr(remap->old), kept, MADV_DONTNEED, madvise);
	return true;
}

/* Whether Linux would get as far as moving or growing anything. */
static bool needs_pieces(const struct remap *remap)
{
	bool must_move = remap->flags & (MREMAP_FIXED | MREMAP_DONTUNMAP);

	if (remap->old % PAGE_BYTES || !remap->old_length || !remap->new_length ||
	    remap->old + remap->old_length < remap->old ||
	    (must_move && !(remap->flags & MREMAP_MAYMOVE)))
		return false;
	if (remap->flags & MREMAP_FIXED && remap->new < remap->old + remap->old_length &&
	    remap->old < remap->new + remap->new_length)
		return false;
	return (must_move || remap->new_length > remap->old_length) &&
	       is_split_by_us(remap->old, remap->old + min(remap->old_length, remap->new_length));
}

void *pins_remap(void *old, size_t old_length, size_t new_length, int flags, void *new,
		 void *(*real)(void *, size_t, size_t, int, ...))
{
	struct remap remap = { (uintptr_t)old,	align_up(old_length, PAGE_BYTES),
			       (uintptr_t) new, align_up(new_length, PAGE_BYTES),
			       flags,		real };
	u64 growth = remap.new_length - min(remap.old_length, remap.new_length);
	int saved_errno = errno;
	struct mapping last;

	if (!needs_pieces(&remap))
		return real(old, old_length, new_length, flags, new);
	find_last(remap.old, remap.old + remap.old_length, &last);
	if (!(flags & (MREMAP_FIXED | MREMAP_DONTUNMAP)) &&
	    real(u64_to_ptr(last.start), mapping_length(&last), mapping_length(&last) + growth,
		 0) != MAP_FAILED)
		remap.new = remap.old;
	else if (!(flags & MREMAP_MAYMOVE) || !place(&remap))
		return MAP_FAILED;
	if (growth && !may_grow_as_it_is(&last))
		add_memory(remap.new + remap.old_length, growth, last.protection);
	errno = saved_errno;
	return u64_to_ptr(remap.new);
}

/* The books are locked. Each piece leaves an empty mapping behind. */
static void transplant_all(u64 from, u64 to, u64 length)
{
	for_each_mapping(piece, &books->maps, from, from + length)
		sys_call(mremap, piece.start, mapping_length(&piece), mapping_length(&piece),
			 MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP,
			 to + (piece.start - from));
}

static u64 set_aside(u64 address, u64 length)
{
	bool has_pins = false;
	char *aside = NULL;

	if (!load_acquire(&pins_have_been_made) || !load_relaxed(&books->num_extents) ||
	    !books_lock())
		return 0;
	for_each_mapping(mapping, &books->maps, address, address + length)
		if (extent_of(&mapping))
			has_pins = extent_of(&mapping)->has_strayed = true;
	if (has_pins)
		aside = sys_mmap(mapping_place_aside(length, 0), length, PROT_READ | PROT_WRITE,
				 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (aside) {
		transplant_all(address, (uintptr_t)aside, length);
		sys_mmap(u64_to_ptr(address), length, PROT_READ | PROT_WRITE,
			 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
	}
	books_unlock();
	return (uintptr_t)aside;
}

static void put_back(u64 aside, u64 address, u64 length)
{
	bool is_locked = books && books_lock();

	if (is_locked)
		transplant_all(aside, address, length);
	sys_call(munmap, aside, length);
	if (is_locked)
		books_unlock();
}

const struct ring_keeper pinned_pages_keeper = { set_aside, put_back };
