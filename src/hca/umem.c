#include "hca/umem.h"

#include "hca/context.h"
#include "hca/process.h"

#include <inttypes.h>
#include <linux/capability.h>
#include <search.h>
#include <stdlib.h>

struct doorbell_page {
	struct hca_context *context;
	u32 process;
	u64 address;
	u32 users;
	struct umem umem;
};

static int over_limit(struct hca_cmd *cmd, const char *what, u64 bytes, u64 locked, u64 limit,
		      const char *origin)
{
	return hca_refuse(cmd, limit ? -ENOMEM : -EPERM, "memlock",
			  "%s locks %" PRIu64 " bytes and %" PRIu64
			  " are locked already, but the limit is %" PRIu64 " (%s)",
			  what, bytes, locked, limit, origin);
}

int umem_get(struct hca_cmd *cmd, struct umem *umem, u64 address, u64 length, const char *what)
{
	struct hca_process *process = hca_process_get(cmd->process);
	u64 bytes = align_up(address % PAGE_BYTES + length, PAGE_BYTES);
	u64 locked = process->locked_bytes, own_limit = hca_process_memlock(process);

	if (locked + bytes > fabric()->options.memlock)
		return over_limit(cmd, what, bytes, locked, fabric()->options.memlock, "--memlock");
	if (locked + bytes > own_limit && !hca_process_is_capable(process, CAP_IPC_LOCK))
		return over_limit(cmd, what, bytes, locked, own_limit,
				  "the program's RLIMIT_MEMLOCK");
	process->locked_bytes += bytes;
	*umem = (struct umem){ cmd->process, bytes };
	return 0;
}

void umem_release(struct umem *umem)
{
	struct hca_process *process = hca_process_find(umem->process);

	if (process)
		process->locked_bytes -= umem->bytes;
	*umem = (struct umem){};
}

static int compare_pages(const void *left, const void *right)
{
	const struct doorbell_page *a = left, *b = right;

	if (a->process != b->process)
		return a->process < b->process ? -1 : 1;
	return (a->address > b->address) - (a->address < b->address);
}

static int add_page(struct hca_cmd *cmd, const struct doorbell_page *wanted,
		    struct doorbell_page **added)
{
	struct doorbell_page *page = malloc(sizeof(*page));
	int err;

	if (!page)
		return -ENOMEM;
	*page = *wanted;
	err = umem_get(cmd, &page->umem, page->address, PAGE_BYTES, "the doorbell record");
	if (!err && !tsearch(page, &cmd->context->doorbell_pages, compare_pages))
		err = -ENOMEM;
	if (err) {
		umem_release(&page->umem);
		free(page);
		return err;
	}
	*added = page;
	return 0;
}

int umem_get_doorbell(struct hca_cmd *cmd, u64 address, struct doorbell_page **page)
{
	struct doorbell_page wanted = {
		cmd->context, cmd->process, address & ~(PAGE_BYTES - 1), 1, {}
	};
	struct doorbell_page **found = tfind(&wanted, &cmd->context->doorbell_pages, compare_pages);
	u32 record[2];
	int err;

	err = address % sizeof(*record) ? -EINVAL : hca_read(cmd, record, address, sizeof(record));
	if (err || !found)
		return err ?: add_page(cmd, &wanted, page);
	*page = *found;
	(*page)->users++;
	return 0;
}

void umem_put_doorbell(struct doorbell_page *page)
{
	if (!page || --page->users)
		return;
	tdelete(page, &page->context->doorbell_pages, compare_pages);
	umem_release(&page->umem);
	free(page);
}
