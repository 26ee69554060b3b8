#include "hca/process.h"

#include "base/lines.h"
#include "hca/ring.h"
#include "shm/process.h"

#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

/* Linux's PROC_USER_INIT_INO. */
#define INITIAL_USER_NAMESPACE 0xeffffffd

static struct hca_process by_slot[PROCESS_SLOTS];

struct hca_process *hca_process_find(u32 number)
{
	struct hca_process *process = &by_slot[number % PROCESS_SLOTS];

	return number && process->number == number ? process : NULL;
}

struct hca_process *hca_process_get(u32 number)
{
	struct hca_process *process = &by_slot[number % PROCESS_SLOTS];

	if (process->number != number) {
		*process = (struct hca_process){ .number = number };
		list_init(&process->rings);
	}
	return process;
}

static s32 pid_of(const struct hca_process *process)
{
	return process_find(process->number)->pid;
}

/* The number after @label in a file of /proc/@pid, or @otherwise. */
static u64 read_number(s32 pid, const char *name, const char *label, int base, u64 otherwise)
{
	struct lines file = { .fd = pid_open(pid, name, O_RDONLY) };
	const char *line;
	char *end;
	u64 number;

	if (file.fd < 0)
		return otherwise;
	while ((line = lines_next(&file)) && strncmp(line, label, strlen(label)) != 0)
		;
	sys_close(file.fd);
	if (!line)
		return otherwise;
	number = strtoull(line + strlen(label), &end, base);
	return end == line + strlen(label) ? otherwise : number;
}

static u64 effective_capabilities(s32 pid)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, pid };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {};

	if (!pid_is_here(pid))
		return read_number(pid, "status", "CapEff:", 16, 0);
	sys_call(capget, &header, sets);
	return (u64)sets[1].effective << 32 | sets[0].effective;
}

bool pid_is_capable(s32 pid, int capability)
{
	struct stat namespace;

	return effective_capabilities(pid) >> capability & 1 &&
	       !pid_stat(pid, "ns/user", &namespace) && namespace.st_ino == INITIAL_USER_NAMESPACE;
}

bool hca_process_is_capable(const struct hca_process *process, int capability)
{
	return pid_is_capable(pid_of(process), capability);
}

static u64 memlock_limit(s32 pid)
{
	struct rlimit limit;

	if (!pid_is_here(pid))
		return read_number(pid, "limits", "Max locked memory", 10, UINT64_MAX);
	return prlimit(pid, RLIMIT_MEMLOCK, NULL, &limit) ? UINT64_MAX : limit.rlim_cur;
}

/* A laptop's limit is not a cluster's, so only one below it says something about the program. */
u64 hca_process_memlock(const struct hca_process *process)
{
	u64 limit = memlock_limit(pid_of(process));

	return limit < process->machine_memlock ? limit : UINT64_MAX;
}

void hca_process_forget(u32 number)
{
	struct hca_process *process = hca_process_find(number);

	if (!process)
		return;
	rings_forget_process(process);
	process->number = 0;
}
