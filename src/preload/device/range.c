#include "preload/device/range.h"

#include "base/lines.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* Faulting in is quicker than reading the map up to here, and must not inflate a sparse region. */
#define POPULATE_LIMIT (1UL << 20)

static int populate(u64 address, u64 length, bool writable)
{
	u64 start = address & ~(PAGE_BYTES - 1);

	return sys_call(madvise, start, address + length - start,
			writable ? MADV_POPULATE_WRITE : MADV_POPULATE_READ);
}

void range_prefetch(u64 address, u64 length, bool writable)
{
	populate(address, length, writable);
}

/* Moves @next past the mapping that the line describes. Returns false at a hole or a refusal. */
static bool cover(const char *line, u64 *next, bool writable)
{
	char *rest;
	u64 start = strtoull(line, &rest, 16), end = strtoull(rest + 1, &rest, 16);

	if (end <= *next)
		return true;
	if (start > *next || rest[1] != 'r' || (writable && rest[2] != 'w'))
		return false;
	*next = end;
	return true;
}

static bool map_covers(u64 next, u64 end, bool writable)
{
	struct lines maps = { .fd = sys_open("/proc/thread-self/maps", O_RDONLY) };
	const char *line;

	while (next < end && (line = lines_next(&maps)) && cover(line, &next, writable))
		;
	sys_close(maps.fd);
	return next >= end;
}

/* Kernels before 5.14 cannot populate, and say so just as later ones refuse a range. */
bool range_is_mapped(u64 address, u64 length, bool writable)
{
	if (length <= POPULATE_LIMIT && !populate(address, length, writable))
		return true;
	return map_covers(address, address + length, writable);
}
