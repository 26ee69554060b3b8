/*
 * Unpinning a region's pages. Those that the program still maps become its own again.
 *
 * Where that cannot be done safely, they stay in the pin file and serve the program as well as
 * ever. Their extent is then a leftover, which is tried again later.
 */
#include "preload/pin/region.h"

#include "preload/pin/hold.h"
#include "preload/pin/move.h"

#define WHOLE_SLOT (1ULL << PIN_SLOT_SHIFT)

/*
 * Pages that have left their place must be looked for among all mappings. A registration cache has
 * many such, so the small ones are put off until there is one for every so many extents.
 */
#define PUT_OFF_FROM_EXTENTS 64
#define PUT_OFF_MOST_BYTES (1 << 20)
#define PUT_OFF_SHARE 8

/* The parts of some refs that no region holds any more. */
struct gaps {
	const struct ref *ref;
	struct extent *extent;
	u64 start, end; /* in the extent */
};

struct giving {
	const struct ref *first;
	u64 start, end; /* of the addresses that are closed to copies */
	bool may_move;
};

static bool next_gap(struct gaps *gaps)
{
	for (; gaps->ref != books->refs; gaps->ref = &books->refs[gaps->ref->next_of_region]) {
		gaps->extent = &books->extents[gaps->ref->slot];
		gaps->start = max(gaps->end, gaps->ref->start);
		gaps->end = gaps->ref->end;
		if (!gaps->extent->is_alias && !gaps->extent->is_put_off &&
		    extent_next_gap(gaps->extent, &gaps->start, &gaps->end))
			return true;
		gaps->end = 0;
	}
	return false;
}

#define for_each_gap(it, first) for (struct gaps it = { .ref = (first) }; next_gap(&(it));)

static bool is_at_home(const struct extent *extent, const struct mapping *mapping)
{
	return extent_of(mapping) == extent &&
	       mapping->start - extent->address == mapping->offset - extent_offset(extent);
}

/* Whether the gap is mapped where it was pinned, and the extent has not grown there. */
static bool is_in_place(const struct gaps *gap)
{
	const struct extent *extent = gap->extent;
	u64 next = extent->address + gap->start, end = extent->address + gap->end;
	struct mapping mapping;

	if (extent->has_strayed)
		return false;
	for (; next < end; next = mapping.end)
		if (!mappings_find(&books->maps, next, &mapping) || !is_at_home(extent, &mapping) ||
		    mapping.end > extent->address + extent->length)
			return false;
	return true;
}

/* realloc() may have moved or grown it. With the extent's last ref, all of the slot goes. */
static bool give_back_from_anywhere(const struct gaps *gap, const struct giving *giving)
{
	u64 start = gap->extent->refs ? gap->start : 0;
	u64 end = gap->extent->refs ? gap->end : WHOLE_SLOT;
	bool good = !giving->start;

	for_each_pinned(found) {
		u64 offset = found.offset - extent_offset(gap->extent);
		struct mapping part = found;

		if (extent_of(&found) != gap->extent)
			continue;
		gap->extent->has_strayed = true;
		if (end > offset && mapping_clip(&part, found.start + start - min(start, offset),
						 found.start + end - offset))
			good = good && giving->may_move && move_back(&part, true);
	}
	if (!good || books->maps.text.err)
		return false;
	drop_pages(gap->extent, start, end);
	gap->extent->has_strayed &= !!gap->extent->refs;
	return true;
}

static bool give_back(const struct gaps *gap, const struct giving *giving)
{
	u64 address = gap->extent->address;

	if (!is_in_place(gap))
		return give_back_from_anywhere(gap, giving);
	for_each_mapping(mapping, &books->maps, address + gap->start, address + gap->end)
		if (!giving->may_move || !move_back(&mapping, true))
			return false;
	return !books->maps.text.err;
}

static void give_back_all(void *arg)
{
	struct giving *giving = arg;

	giving->may_move = hold_is_allowed();
	for_each_gap(gap, giving->first) {
		mappings_begin(&books->maps, books->maps.text.fd);
		if (!give_back(&gap, giving))
			gap.extent->has_strayed = true;
	}
}

/* realloc() may have left pages beyond its end. */
static void discard(struct extent *extent)
{
	if (!extent->is_alias)
		drop_pages(extent, 0, WHOLE_SLOT);
	extent_free(extent);
}

/* Those that are mapped somewhere become ordinary leftovers. */
static void settle_put_off(void *unused)
{
	for_each_pinned(mapping)
		extent_of(&mapping)->is_put_off = false;
	for (struct extent *it = books->extents; it < books->extents + books->slots_used; it++)
		if (exchange(&it->is_put_off, false) && !books->maps.text.err)
			discard(it);
	books->num_put_off = 0;
}

static void put_off_strays(const struct ref *first)
{
	for_each_gap(gap, first) {
		if (gap.extent->refs || gap.extent->length > PUT_OFF_MOST_BYTES ||
		    is_in_place(&gap))
			continue;
		gap.extent->is_put_off = gap.extent->has_strayed = true;
		books->num_put_off++;
	}
}

/* @first and those that follow it are on no extent. */
static void unpin(const struct ref *first)
{
	struct giving giving = { first, UINT64_MAX, 0, false };
	bool stays = false;

	for_each_gap(gap, first) {
		bool in_place = is_in_place(&gap);

		giving.start = min(giving.start, in_place ? gap.extent->address + gap.start : 0);
		giving.end = max(giving.end, in_place ? gap.extent->address + gap.end : UINT64_MAX);
		stays |= in_place && !hold_is_allowed();
	}
	if (giving.end && (stays || hold_and_run(giving.start, giving.end, give_back_all, &giving)))
		for_each_gap(gap, first)
			gap.extent->has_strayed = true;

	for (const struct ref *ref = first; ref != books->refs;
	     ref = &books->refs[ref->next_of_region]) {
		struct extent *extent = &books->extents[ref->slot];

		if (extent->parked && !extent->refs && !extent->has_strayed)
			discard(extent);
	}
}

void region_unpin(u32 id)
{
	for_each_ref_of_region(ref, id)
		ref_unlink(ref);
	if (books->num_extents >= PUT_OFF_FROM_EXTENTS)
		put_off_strays(&books->refs[id]);
	unpin(&books->refs[id]);
	while (id) {
		struct ref *ref = &books->refs[id];

		id = ref->next_of_region;
		ref_free(ref);
	}
}

void leftovers_unpin(bool all)
{
	static u32 slot;

	if (books->num_put_off && (all || books->num_put_off * PUT_OFF_SHARE >= books->num_extents))
		hold_and_run(0, 0, settle_put_off, NULL);
	for (u32 i = 0; i < (all ? books->slots_used : min(books->slots_used, 8)); i++) {
		const struct extent *extent =
			&books->extents[slot = (slot + 1) % books->slots_used];

		if (!extent->parked || extent->refs || extent->is_put_off)
			continue;
		unpin(&(struct ref){ .end = extent->length, .slot = slot });
		if (!all)
			return;
	}
}
