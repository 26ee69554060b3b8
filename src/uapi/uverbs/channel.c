/* Completion channels. Peers write to the pipe and its owner reads it, all without the daemon. */
#include "base/sys.h"
#include "hca/cq.h"
#include "ipc/report.h"
#include "uapi/uverbs/uverbs.h"

#include <stdlib.h>
#include <uv.h>

#define RETRY_MS 2

/* Events that found their channel's pipe full. */
struct owed {
	struct list link;
	struct cq *cq;
	u64 count;
};

static LIST(all_owed);
static struct owed *owed_by_slot[CQ_SLOTS];
static uv_timer_t retry;

/* Programs close the descriptors that they have cached. */
static void release_channel(struct file *file)
{
	add_relaxed(&objects()->departures, 1);
}

static const struct file_ops channel_ops = { .kind = FILE_COMP_CHANNEL,
					     .release = release_channel };

static int create_channel(struct uverbs_call *cmd)
{
	struct file *file =
		file_create_for(cmd->call, &channel_ops, NULL, cmd->out_address, sizeof(u32));

	return file ? 0 : -ENFILE;
}
WRITE_COMMAND(IB_USER_VERBS_CMD_CREATE_COMP_CHANNEL, "ibv_create_comp_channel", create_channel,
	      sizeof(struct ib_uverbs_create_comp_channel),
	      sizeof(struct ib_uverbs_create_comp_channel_resp));

static void forget_owed(const struct cq *cq)
{
	struct owed **owed = &owed_by_slot[cq->number % CQ_SLOTS];

	if (!*owed)
		return;
	list_del(&(*owed)->link);
	free(*owed);
	*owed = NULL;
}

static void pay_owed(uv_timer_t *timer)
{
	struct thread_slot *thread = section_enter();
	u32 full = 0;

	/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it misses that list_del() unlinks. */
	list_for_each_safe(struct owed, owed, &all_owed, link) {
		while (owed->count && owed->cq->channel != full &&
		       !cq_write_event(thread, owed->cq))
			owed->count--;
		if (owed->count && file_find(owed->cq->channel))
			full = owed->cq->channel;
		else
			forget_owed(owed->cq);
	}
	section_leave(thread);
	if (!list_empty(&all_owed))
		uv_timer_start(timer, pay_owed, RETRY_MS, 0);
}

static void owe(struct cq *cq)
{
	struct owed **owed = &owed_by_slot[cq->number % CQ_SLOTS];

	if (!*owed) {
		*owed = calloc(1, sizeof(**owed));
		if (!*owed)
			return;
		(*owed)->cq = cq;
		list_add_tail(&all_owed, &(*owed)->link);
	}
	(*owed)->count++;
	if (!retry.loop)
		uv_timer_init(uv_default_loop(), &retry);
	if (!uv_is_active((uv_handle_t *)&retry))
		uv_timer_start(&retry, pay_owed, RETRY_MS, 0);
}

static void on_cq_event(const void *report)
{
	struct thread_slot *thread = section_enter();
	struct cq *cq = cq_find(*(const u32 *)report);

	if (cq && cq->channel && cq_write_event(thread, cq))
		owe(cq);
	section_leave(thread);
}
ON_REPORT(REPORT_CQ_EVENT, on_cq_event);

/* Peers may fill the pipe while we have its events out. */
static void put_back(const struct file *file, const u64 *events, size_t count)
{
	long written = count ? sys_write(file->fd, events, count * sizeof(*events)) : 0;

	for (size_t i = max(written, 0) / sizeof(*events); i < count; i++) {
		struct cq *cq = NULL;

		while ((cq = record_next(RECORD_CQ, cq)) &&
		       (cq->channel != file->id || cq->user_handle != events[i]))
			;
		if (!cq)
			continue;
		add_relaxed(&cq->events_begun, -1);
		add_relaxed(&cq->events_written, -1);
		owe(cq);
	}
}

u64 channel_forget_cq(struct cq *cq)
{
	static u64 events[(1 << 20) / sizeof(u64)];
	const struct file *file = file_find(cq->channel);
	size_t kept = 0, count;
	long size = 0;

	cq_close_events(cq);
	forget_owed(cq);
	if (file && cq->events_begun != CQ_EVENTS_CLOSED)
		size = sys_read(file->fd, events, sizeof(events));
	count = max(size, 0) / sizeof(*events);
	for (size_t i = 0; i < count; i++)
		if (events[i] != cq->user_handle)
			events[kept++] = events[i];
	put_back(file, events, kept);
	return count - kept;
}

/*
 * libibverbs waits until the program has acknowledged as many events as it has read. Those are all
 * that were written and are no longer in the pipe. Only of a peer that was stopped or killed in its
 * write does nobody know whether it had written, and there the acknowledgements decide.
 */
int channel_count_events(struct uverbs_call *cmd, struct cq *cq, u32 *events_read)
{
	u64 unread, least, most;
	u32 acknowledged = 0;

	if (cq_close_events(cq) && !(cmd->call->request.flags & REQUEST_RESTARTED)) {
		hca_wait_for_copies(&cmd->hca, cq->owner);
		return -ERESTART;
	}
	unread = channel_forget_cq(cq);
	most = (load_acquire(&cq->events_begun) & ~CQ_EVENTS_CLOSED) - unread;
	least = max(load_acquire(&cq->events_written), unread) - unread;
	if (least < most)
		copy_from_caller(cmd->call, &acknowledged,
				 cq->user_handle + offsetof(struct ibv_cq, comp_events_completed),
				 sizeof(acknowledged));
	*events_read = (u32)(acknowledged - least) <= most - least ? acknowledged : least;
	return 0;
}
