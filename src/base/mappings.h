/* A process's mappings, as /proc shows them. */
#pragma once

#include "base/lines.h"

struct mapping {
	u64 start, end;
	u64 offset, inode; /* in its file; the inode is 0 for private, anonymous memory */
	dev_t device;
	int protection;
	bool shared;
	char name[24]; /* its start */
};

/*
 * From Linux 6.11 on, finding a mapping takes a microsecond. Before, the list must be read up to
 * it, so a walk is quickest in the order of addresses.
 */
struct mappings {
	struct lines text; /* .fd is the process's "maps" */
	struct mapping last;
	u64 asked;
};

/* Takes the descriptor of a "maps" file, wherever that stands. */
void mappings_begin(struct mappings *maps, int fd);

/* Finds the first mapping that ends after @address. At the end, maps->text.err says why. */
bool mappings_next(struct mappings *maps, u64 address, struct mapping *mapping);
/* The same among mappings of files, which includes all that are shared. */
bool mappings_next_of_file(struct mappings *maps, u64 address, struct mapping *mapping);

/* Whether mappings are known to take long to find. */
bool mappings_are_slow(void);

/*
 * An address to suggest to mmap() for a mapping of our own, which is like @like within a huge page.
 * It is far from the program's: that may count on finding a range free that it has just unmapped.
 */
void *mapping_place_aside(u64 length, u64 like);

static inline bool mappings_find(struct mappings *maps, u64 address, struct mapping *mapping)
{
	return mappings_next(maps, address, mapping) && mapping->start <= address;
}

/* Leaves the part between two addresses. Returns whether there is any. */
static inline bool mapping_clip(struct mapping *mapping, u64 start, u64 end)
{
	if (start > mapping->start) {
		mapping->offset += start - mapping->start;
		mapping->start = start;
	}
	mapping->end = min(mapping->end, end);
	return mapping->start < mapping->end;
}

static inline u64 mapping_length(const struct mapping *mapping)
{
	return mapping->end - mapping->start;
}

/* Each mapping between two addresses, clipped to them. */
#define for_each_mapping(it, maps, from, to)        \
	for (struct mapping it = { .end = (from) }; \
	     (it).end < (to) && mappings_next_within(maps, (it).end, to, &(it));)

static inline bool mappings_next_within(struct mappings *maps, u64 start, u64 end,
					struct mapping *mapping)
{
	return mappings_next(maps, start, mapping) && mapping_clip(mapping, start, end);
}
