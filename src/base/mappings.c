#include "base/mappings.h"

#include "base/lines.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PAGEMAP_PRESENT (1ULL << 63)
/* In /proc/PID/stat, counted from the one after the name. */
#define STAT_MINOR_FAULTS 7

static int open_in_proc(s32 id, const char *name)
{
	char path[48];

	snprintf(path, sizeof(path), "/proc/%d/%s", id, name);
	return sys_open(path, O_RDONLY);
}

/* A mapping's first line has its range, and its last line its flags. Returns true at the last. */
static bool read_line(const char *line, struct mapping *mapping)
{
	char *rest;
	u64 start;

	if (!strncmp(line, "VmFlags:", strlen("VmFlags:"))) {
		mapping->random = strstr(line, " rr");
		return true;
	}
	start = strtoull(line, &rest, 16);
	if (*rest == '-')
		*mapping = (struct mapping){ .start = start, .end = strtoull(rest + 1, NULL, 16) };
	return false;
}

int mappings_walk(s32 tid, u64 start, u64 end, bool (*visit)(struct mapping mapping, void *arg),
		  void *arg)
{
	struct lines smaps = { .fd = open_in_proc(tid, "smaps") };
	struct mapping mapping = {};
	const char *line;
	bool more = true;

	if (smaps.fd < 0)
		return smaps.fd;
	while (more && (line = lines_next(&smaps)))
		if (read_line(line, &mapping) && mapping.end > start)
			more = mapping.start < end && visit(mapping, arg) && mapping.end < end;
	sys_close(smaps.fd);
	return smaps.err;
}

u64 mappings_page_faults(s32 pid)
{
	int fd = open_in_proc(pid, "stat");
	char text[256] = "";
	const char *field;

	if (fd < 0)
		return 0;
	sys_read(fd, text, sizeof(text) - 1);
	sys_close(fd);
	field = strrchr(text, ')');
	for (int i = 0; field && i <= STAT_MINOR_FAULTS; i++)
		field = strchr(field + 1, ' ');
	return field ? strtoull(field, NULL, 10) : 0;
}

static bool is_present(int pagemap, u64 address)
{
	u64 entry = 0;

	sys_call(pread64, pagemap, &entry, sizeof(entry), address / PAGE_BYTES * sizeof(entry));
	return entry & PAGEMAP_PRESENT;
}

bool mappings_are_present(s32 tid, u64 start, u64 end)
{
	int fd = open_in_proc(tid, "pagemap");
	bool present;

	if (fd < 0)
		return false;
	present = is_present(fd, start) && is_present(fd, end - 1);
	sys_close(fd);
	return present;
}
