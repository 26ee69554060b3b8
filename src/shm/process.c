#include "shm/process.h"

#include "base/sys.h"

struct self self;

struct process *process_create(u32 host, s32 pid, s32 tid)
{
	struct process *process = record_alloc(RECORD_PROCESS, 0);

	if (!process)
		return NULL;
	process->host = host;
	process->pid = pid;
	process->tid = tid;
	for (u32 i = 0; i < THREAD_SLOTS; i++)
		process->slots[i].id = process->number % PROCESS_SLOTS * THREAD_SLOTS + i + 1;
	record_publish(RECORD_PROCESS, process);
	return process;
}

void process_wake_helper(struct process *process)
{
	__atomic_fetch_add(&process->helper_bell, 1, __ATOMIC_SEQ_CST);
	sys_call(futex, &process->helper_bell, FUTEX_WAKE, 1);
}

/* This replaces the thread's list in libc, so the thread must use no robust mutex. */
void process_mark_on_exit(void)
{
	static struct robust_list_head head;
	static struct robust_list entry;

	head.list.next = &entry;
	head.futex_offset = (uintptr_t)&self.process->tid - (uintptr_t)&entry;
	entry.next = &head.list;
	sys_call(set_robust_list, &head, sizeof(head));
}

void process_call(u32 number)
{
	struct process *process = process_find(number);

	if (!process)
		return;
	store_release(&process->attention, true);
	process_wake_helper(process);
}
