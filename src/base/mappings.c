#include "base/mappings.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>

/* Linux's PROCMAP_QUERY, which older headers lack. Its flags start with those of mprotect(). */
struct query {
	u64 size, flags, address;
	u64 start, end, mapping_flags, page_size, offset, inode;
	u32 major, minor, name_size, build_id_size;
	u64 name, build_id;
};

#define QUERY _IOWR('f', 17, struct query)
#define QUERY_SHARED BIT(3)
#define QUERY_OR_NEXT BIT(4)
#define QUERY_OF_FILE BIT(5)

#define HUGE_PAGE_BYTES (2ULL << 20)
/*
 * Between AddressSanitizer's heap and the libraries. It must be above the program: OpenSHMEM takes
 * all private, writable memory below that for static data.
 */
#define ASIDE_START (13ULL << 43)
#define ASIDE_BYTES (1ULL << 43)

static bool has_no_query;

/* A gap follows each, so that no two merge. */
void *mapping_place_aside(u64 length, u64 like)
{
	static u64 next;
	u64 place = __atomic_fetch_add(
		&next, align_up(length, HUGE_PAGE_BYTES) + 2 * HUGE_PAGE_BYTES, __ATOMIC_RELAXED);

	return u64_to_ptr(ASIDE_START + place % ASIDE_BYTES + like % HUGE_PAGE_BYTES);
}

bool mappings_are_slow(void)
{
	return load_relaxed(&has_no_query);
}

void mappings_begin(struct mappings *maps, int fd)
{
	maps->text.fd = fd;
	maps->text.err = 0;
	maps->asked = UINT64_MAX;
}

static void set_name(struct mapping *mapping, const char *name)
{
	size_t i = 0;

	for (; name[i] && i < sizeof(mapping->name) - 1; i++)
		mapping->name[i] = name[i];
	mapping->name[i] = '\0';
}

static int query(struct mappings *maps, u64 address, u64 flags, struct mapping *mapping)
{
	char *name = memset(maps->text.block, 0, sizeof(mapping->name));
	struct query it = { sizeof(it), flags | QUERY_OR_NEXT, address,
			    .name_size = sizeof(maps->text.block), .name = (uintptr_t)name };
	int err = sys_call(ioctl, maps->text.fd, QUERY, &it);

	if (err)
		return err;
	*mapping = (struct mapping){
		.start = it.start,
		.end = it.end,
		.offset = it.offset,
		.inode = it.inode,
		.device = makedev(it.major, it.minor),
		.protection = it.mapping_flags & (PROT_READ | PROT_WRITE | PROT_EXEC),
		.shared = it.mapping_flags & QUERY_SHARED,
	};
	set_name(mapping, name);
	return 0;
}

/* "7f0000000000-7f0000001000 rw-p 00000000 00:00 0     [heap]" */
static void parse(const char *line, struct mapping *mapping)
{
	unsigned int major;
	char *at;

	mapping->start = strtoull(line, &at, 16);
	mapping->end = strtoull(at + 1, &at, 16);
	mapping->protection = (at[1] == 'r' ? PROT_READ : 0) | (at[2] == 'w' ? PROT_WRITE : 0) |
			      (at[3] == 'x' ? PROT_EXEC : 0);
	mapping->shared = at[4] == 's';
	mapping->offset = strtoull(at + 5, &at, 16);
	major = strtoul(at, &at, 16);
	mapping->device = makedev(major, strtoul(at + 1, &at, 16));
	mapping->inode = strtoull(at, &at, 10);
	set_name(mapping, at + strspn(at, " "));
}

static bool read_up_to(struct mappings *maps, u64 address, u64 flags, struct mapping *mapping)
{
	if (address < maps->asked) {
		sys_call(lseek, maps->text.fd, 0L, SEEK_SET);
		maps->text.next = maps->text.size = maps->last.end = 0;
	}
	maps->asked = address;
	while (maps->last.end <= address || (flags & QUERY_OF_FILE && !maps->last.device)) {
		const char *line = lines_next(&maps->text);

		if (!line)
			return false;
		parse(line, &maps->last);
		if (maps->last.end > address)
			maps->asked = max(maps->asked, flags ? maps->last.start : 0);
	}
	*mapping = maps->last;
	return true;
}

static bool next(struct mappings *maps, u64 address, u64 flags, struct mapping *mapping)
{
	int err = mappings_are_slow() ? -ENOTTY : query(maps, address, flags, mapping);

	if (!err || err == -ENOENT)
		return !err;
	if (err == -ENOTTY)
		store_relaxed(&has_no_query, true);
	else
		maps->asked = UINT64_MAX;
	return read_up_to(maps, address, flags, mapping);
}

bool mappings_next(struct mappings *maps, u64 address, struct mapping *mapping)
{
	return next(maps, address, 0, mapping);
}

bool mappings_next_of_file(struct mappings *maps, u64 address, struct mapping *mapping)
{
	return next(maps, address, QUERY_OF_FILE, mapping);
}
