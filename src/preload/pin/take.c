/* Pinning a region's pages. */
#include "preload/pin/region.h"

#include "preload/pin/hold.h"
#include "preload/pin/move.h"
#include "preload/pin/pin.h"
#include "shm/process.h"

#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

/* Views of one slot are shared between ranges of up to this size. */
#define LEAST_VIEW_ORDER 16
#define MOST_WIPED 64

struct taking {
	u64 start, end;
	int pagemap;	    /* or -1, if no page may move */
	enum unpinned hold; /* why that is */

	enum unpinned why;
	u32 first, last, count;
};

/* A program has one or two, for its random numbers. */
static struct {
	u64 start, length;
} wiped[MOST_WIPED];
static u32 num_wiped;

void pins_note_wiped(u64 start, u64 length)
{
	u32 index = __atomic_fetch_add(&num_wiped, 1, __ATOMIC_RELAXED);

	if (index < MOST_WIPED)
		wiped[index] = (typeof(*wiped)){ start, length };
	else
		pins_forbid(false);
}

static bool overlaps(const struct mapping *mapping, const void *start, size_t size)
{
	return mapping->start < (uintptr_t)start + size && (uintptr_t)start < mapping->end;
}

/* What this thread itself needs in the middle of a move. Its control block is under a page. */
static bool is_in_use_here(const struct mapping *mapping)
{
	return overlaps(mapping, u64_to_ptr(pthread_self()), PAGE_BYTES / 2 + 512) ||
	       overlaps(mapping, &errno, sizeof(errno)) || overlaps(mapping, books, sizeof(*books));
}

/* For a private mapping. Linux and libc know the first stack by its being one mapping. */
static enum unpinned check_movable(const struct mapping *mapping)
{
	if (!strcmp(mapping->name, "[stack]") || is_in_use_here(mapping))
		return UNPINNED_STACK;
	for (u32 i = 0; i < min(load_relaxed(&num_wiped), MOST_WIPED); i++)
		if (overlaps(mapping, u64_to_ptr(wiped[i].start), wiped[i].length))
			return UNPINNED_WIPED;
	return mapping->protection == (PROT_READ | PROT_WRITE) ? UNPINNED_NOTHING :
								 UNPINNED_READ_ONLY;
}

static void add_ref(struct taking *taking, struct extent *extent, u64 address, u64 start, u64 end)
{
	struct ref *ref = ref_add(extent, address, start, end);

	if (!ref) {
		taking->why = UNPINNED_LIMIT;
		return;
	}
	*(taking->count++ ? &books->refs[taking->last].next_of_region : &taking->first) =
		ref - books->refs;
	taking->last = ref - books->refs;
}

static void take_mapping(struct taking *taking, const struct mapping *mapping)
{
	struct extent *extent = extent_of(mapping);
	enum unpinned why = UNPINNED_NOTHING;

	/* It was never thawed after a fork(). */
	if (extent && !mapping->shared) {
		taking->why = UNPINNED_THREADS;
		return;
	}
	if (extent) {
		u64 start = mapping->offset - extent_offset(extent);

		books->num_put_off -= exchange(&extent->is_put_off, false);
		extent->has_strayed |= mapping->start != extent->address + start;
		add_ref(taking, extent, mapping->start, start, start + mapping_length(mapping));
		return;
	}
	if (!mapping->shared)
		why = check_movable(mapping) ?: taking->hold;
	if (!why && (books->num_extents == PIN_SLOTS ||
		     (!books->free_refs && books->refs_used == MOST_REFS)))
		why = UNPINNED_LIMIT;
	if (!why)
		extent = mapping->shared ? move_alias(mapping) : move_out(mapping, taking->pagemap);
	if (extent)
		add_ref(taking, extent, mapping->start, 0, extent->length);
	if (!extent || extent->length < mapping_length(mapping))
		taking->why = why ?: UNPINNED_KERNEL;
}

static void take_all(void *arg)
{
	struct taking *taking = arg;

	for_each_mapping(mapping, &books->maps, taking->start, taking->end)
		take_mapping(taking, &mapping);
}

static void take_all_held(void *arg)
{
	struct taking *taking = arg;

	taking->hold = hold_is_allowed() ? UNPINNED_NOTHING : UNPINNED_OTHER_HOLDER;
	take_all(taking);
}

static bool has_pages_to_move(const struct taking *taking)
{
	for_each_mapping(mapping, &books->maps, taking->start, taking->end)
		if (!mapping.shared && !check_movable(&mapping))
			return true;
	return false;
}

/* Writing beyond RLIMIT_FSIZE would raise SIGXFSZ. */
static enum unpinned prepare_to_move(struct taking *taking)
{
	struct rlimit limit = {};

	if (!hold_is_allowed())
		return UNPINNED_OTHER_HOLDER;
	sys_call(prlimit64, 0, RLIMIT_FSIZE, NULL, &limit);
	if (limit.rlim_cur < PIN_FILE_BYTES || books->num_extents == PIN_SLOTS)
		return UNPINNED_LIMIT;
	taking->pagemap = sys_open("/proc/thread-self/pagemap", O_RDONLY);
	if (taking->pagemap < 0)
		return taking->pagemap == -EMFILE ? UNPINNED_LIMIT : UNPINNED_KERNEL;
	return UNPINNED_NOTHING;
}

static struct pinned_range range_of(const struct ref *ref)
{
	const struct extent *extent = &books->extents[ref->slot];
	u32 order = __builtin_ctzll(round_up_power_of_2(max(ref->end, extent->length)));

	if (extent->is_alias)
		return (struct pinned_range){ ref->address, extent->length, extent->parked,
					      PIN_ALIAS };
	return (struct pinned_range){ ref->address, ref->end - ref->start, ref->start,
				      PIN_VIEW(ref->slot, max(order, LEAST_VIEW_ORDER)) };
}

static void publish(struct mkey *region, const struct taking *taking)
{
	struct pins *pins = &region->pins;
	struct pinned_range *range = &pins->only;

	if (taking->count > 1) {
		if (self.ask_daemon(OP_PIN_LIST, (u64)region->node << 32 | region->key,
				    taking->count)) {
			pins->unpinned = UNPINNED_LIMIT;
			region_unpin(taking->first);
			return;
		}
		range = arena_at(pins->list, taking->count * sizeof(*range));
	}
	for_each_ref_of_region(ref, taking->first)
		*range++ = range_of(ref);
	books->refs[taking->first].node = region->node;
	books->refs[taking->first].key = region->key;
	pins->id = taking->first;
	store_release(&pins->count, taking->count);
}

/* As Linux does, this takes the whole of the first and the last page. */
void region_pin(struct mkey *region)
{
	struct taking taking = { region->address & ~(PAGE_BYTES - 1),
				 align_up(region->address + region->length, PAGE_BYTES), -1,
				 .hold = UNPINNED_KERNEL };
	enum unpinned why = UNPINNED_KERNEL;

	if (has_pages_to_move(&taking))
		why = prepare_to_move(&taking) ?:
			      hold_and_run(taking.start, taking.end, take_all_held, &taking);
	if (why) {
		taking.hold = why;
		take_all(&taking);
	}
	if (taking.pagemap >= 0)
		sys_close(taking.pagemap);
	region->pins.unpinned = taking.why ?: taking.count ? UNPINNED_NOTHING : UNPINNED_KERNEL;
	if (taking.count)
		publish(region, &taking);
}
