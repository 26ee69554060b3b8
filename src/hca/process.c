#include "hca/process.h"

#include "hca/ring.h"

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

void hca_process_forget(u32 number)
{
	struct hca_process *process = hca_process_find(number);

	if (!process)
		return;
	rings_forget_process(process);
	process->number = 0;
}
