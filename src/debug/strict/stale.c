#include "debug/strict/stale.h"

#include "base/mappings.h"
#include "shm/process.h"

/* The file and the offset that the range's first page must be mapped from. */
static bool find_origin(struct mappings *maps, const struct process *owner,
			const struct pinned_range *range, struct mapping *origin)
{
	if (range->view == PIN_ALIAS)
		return mappings_find(maps, range->offset, origin) &&
		       mapping_clip(origin, range->offset, UINT64_MAX);
	origin->inode = owner->pin_inode;
	origin->offset = pin_view_offset(range->view) + range->offset;
	return true;
}

static bool has_left(struct mappings *maps, const struct process *owner,
		     const struct pinned_range *range, u64 start, u64 end)
{
	struct mapping origin, mapping;

	if (!find_origin(maps, owner, range, &origin))
		return false;
	for (; start < end; start = mapping.end) {
		if (!mappings_find(maps, start, &mapping))
			return !maps->text.err;
		if (mapping.inode != origin.inode ||
		    mapping.offset - mapping.start != origin.offset - range->address)
			return true;
	}
	return false;
}

bool region_is_stale(const struct mkey *region, u64 address, u64 length)
{
	const struct pinned_range *range = pins_next(&region->pins, address);
	const struct process *owner = process_find_alive(region->space);
	u32 id = load_relaxed(&region->pins.id);
	u64 end = address + length;
	struct mappings maps;
	bool is_stale = false;

	if (!range || !owner)
		return false;
	mappings_begin(&maps, pid_is_here(owner->pid) ? process_open_maps(owner) :
							self.fetch_fd(FETCH_MAPS, owner->number));
	if (maps.text.fd < 0)
		return false;
	for (; !is_stale && range && range->address < end;
	     range = pins_next(&region->pins, range->address + range->length))
		is_stale = has_left(&maps, owner, range, max(address, range->address),
				    min(end, range->address + range->length));
	sys_close(maps.text.fd);
	/* A region that has just been deregistered has rightly left. */
	return is_stale && process_find_alive(region->space) && load_acquire(&region->valid) &&
	       id == load_relaxed(&region->pins.id);
}
