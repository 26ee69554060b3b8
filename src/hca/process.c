#include "hca/process.h"

#include "base/sys.h"
#include "hca/ring.h"
#include "shm/process.h"

#include <linux/capability.h>
#include <stdio.h>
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

bool pid_is_capable(s32 pid, int capability)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, pid };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {};
	struct stat namespace;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/ns/user", header.pid);
	return !sys_call(capget, &header, sets) &&
	       sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability) &&
	       !stat(path, &namespace) && namespace.st_ino == INITIAL_USER_NAMESPACE;
}

bool hca_process_is_capable(const struct hca_process *process, int capability)
{
	return pid_is_capable(pid_of(process), capability);
}

/* A laptop's limit is not a cluster's, so only one below it says something about the program. */
u64 hca_process_memlock(const struct hca_process *process)
{
	struct rlimit limit;

	if (prlimit(pid_of(process), RLIMIT_MEMLOCK, NULL, &limit) ||
	    limit.rlim_cur >= process->machine_memlock)
		return UINT64_MAX;
	return limit.rlim_cur;
}

void hca_process_forget(u32 number)
{
	struct hca_process *process = hca_process_find(number);

	if (!process)
		return;
	rings_forget_process(process);
	process->number = 0;
}
