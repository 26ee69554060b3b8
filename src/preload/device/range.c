#include "preload/device/range.h"

#include "base/mappings.h"
#include "preload/pin/pin.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>

/* Faulting in is quicker than reading the map up to here, and must not inflate a sparse region. */
#define POPULATE_LIMIT (1UL << 20)
#define PAGEMAP_FILE_OR_SHARED (1ULL << 61)
#define NO_ANSWER 0

static int populate(u64 start, u64 end, bool writable)
{
	return sys_call(madvise, start, end - start,
			writable ? MADV_POPULATE_WRITE : MADV_POPULATE_READ);
}

/* Kernels before 5.14 cannot, and say so just as later ones refuse a range. */
static bool can_populate(void)
{
	return !populate(0, 0, false);
}

/* Needs no descriptor. An old kernel can tell only whether the range has a hole. */
static u32 check_by_faults(u64 start, u64 end, bool writable)
{
	int err = can_populate() ? populate(start, end, writable) :
				   sys_call(msync, start, end - start, MS_ASYNC);

	if (err == -EFAULT)
		return REQUEST_RANGE_BAD | REQUEST_RANGE_NO_PAGES;
	return err ? REQUEST_RANGE_BAD : REQUEST_RANGE_GOOD;
}

/* For at most POPULATE_LIMIT bytes, which are in memory. */
static bool is_anonymous(u64 start, u64 end)
{
	u64 pages[POPULATE_LIMIT / PAGE_BYTES], count = (end - start) / PAGE_BYTES, kinds = 0;
	int fd = sys_open("/proc/thread-self/pagemap", O_RDONLY);
	long size;

	if (fd < 0)
		return false;
	size = sys_call(pread64, fd, pages, count * sizeof(*pages),
			start / PAGE_BYTES * sizeof(*pages));
	sys_close(fd);
	if (size != (long)(count * sizeof(*pages)))
		return false;
	for (u64 i = 0; i < count; i++)
		kinds |= pages[i];
	return !(kinds & PAGEMAP_FILE_OR_SHARED);
}

static const char *next_field(const char *text)
{
	text += strcspn(text, " ");
	return text + strspn(text, " ");
}

static dev_t parse_device(const char *text)
{
	char *rest;
	unsigned int high = strtoul(text, &rest, 10);

	return *rest == ':' ? makedev(high, strtoul(rest + 1, NULL, 10)) : 0;
}

/* @line is of /proc/self/mountinfo. One that was cut short before the type passes. */
static bool mount_is_in_memory(const char *line)
{
	static const char *const types[] = { " - tmpfs ", " - ramfs ", " - hugetlbfs ",
					     " - devtmpfs ", " - rootfs " };

	for (size_t i = 0; i < ARRAY_SIZE(types); i++)
		if (strstr(line, types[i]))
			return true;
	line = strstr(line, " - ");
	return !line || !strchr(line + strlen(" - "), ' ');
}

/* Memory that is mounted nowhere is the kernel's own: a memfd, or a shared, anonymous mapping. */
static bool is_on_disk(dev_t device)
{
	struct lines mounts = {};
	const char *line;

	if (major(device))
		return true;
	mounts.fd = sys_open("/proc/thread-self/mountinfo", O_RDONLY);
	while ((line = lines_next(&mounts)) && parse_device(next_field(next_field(line))) != device)
		;
	sys_close(mounts.fd);
	return line && !mount_is_in_memory(line);
}

static u32 check_mapping(const struct mapping *mapping, bool writable)
{
	if (!(mapping->protection & PROT_READ) || (writable && !(mapping->protection & PROT_WRITE)))
		return REQUEST_RANGE_BAD;
	if (!mapping->device || pins_are_in(mapping))
		return REQUEST_RANGE_GOOD;
	/* Linux's writable_file_mapping_allowed(): the adapter's writes would bypass writeback. */
	if (writable && mapping->shared && is_on_disk(mapping->device))
		return REQUEST_RANGE_BAD | REQUEST_RANGE_ON_DISK;
	/* If any page is past the end of the file, the last one is. */
	return check_by_faults(mapping->end - PAGE_BYTES, mapping->end, false);
}

static u32 check_by_map(u64 next, u64 end, bool writable)
{
	int fd = sys_open("/proc/thread-self/maps", O_RDONLY);
	u32 answer = REQUEST_RANGE_GOOD;
	struct mapping mapping;
	struct mappings maps;

	if (fd < 0)
		return NO_ANSWER;
	mappings_begin(&maps, fd);
	for (; answer == REQUEST_RANGE_GOOD && next < end; next = mapping.end) {
		if (!mappings_find(&maps, next, &mapping)) {
			answer = maps.text.err ? NO_ANSWER : REQUEST_RANGE_BAD;
			break;
		}
		mapping_clip(&mapping, next, end);
		answer = check_mapping(&mapping, writable);
	}
	sys_close(fd);
	return answer;
}

u32 range_check(u64 address, u64 length, bool writable)
{
	u64 start = address & ~(PAGE_BYTES - 1), end = align_up(address + length, PAGE_BYTES);

	if (end - start <= POPULATE_LIMIT && !populate(start, end, writable) &&
	    (!writable || is_anonymous(start, end)))
		return REQUEST_RANGE_GOOD;
	/* A program may have no /proc, or no descriptor to read it with. */
	return check_by_map(start, end, writable) ?: check_by_faults(start, end, writable);
}

bool range_prefetch(u64 address, u64 length, bool writable)
{
	return check_by_faults(address & ~(PAGE_BYTES - 1), address + length, writable) ==
	       REQUEST_RANGE_GOOD;
}
