#include "preload/device/umad.h"

#include "base/sys.h"
#include "ipc/report.h"
#include "ipc/umad.h"
#include "preload/device/presence.h"
#include "preload/preload.h"

#include <string.h>

/*
 * What earlier writes have shown, by descriptor. It cannot know what other descriptors of the file
 * send, or which agents another process unregisters. If that makes a report wrong, the daemon drops
 * the MAD where Linux would have failed the write.
 */
static struct history {
	u32 file;
	u32 agents;  /* a bit for each that has written */
	u32 top_tid; /* a request above it cannot repeat one that is under way */
	u8 port;
} histories[1024];

bool umad_fits_record(size_t size)
{
	return size >= sizeof(struct umad_record);
}

long umad_device_read(int fd, struct fd_slot slot, void *buffer, size_t size)
{
	struct rpc rpc = {
		.request = { OP_READ, REQUEST_TOOK_TOKEN, slot.file, (uintptr_t)buffer, size, 0 },
		.reply_data = buffer,
		.reply_room = min(size, MESSAGE_MAX_DATA),
	};
	long result;

	do {
		result = REAL(read)(fd, buffer, sizeof(struct umad_record));
		if (result < 0)
			return -errno;
		if (result == sizeof(struct umad_record))
			return result;
		result = device_call(&rpc);
	} while (result == -EAGAIN);

	/* Other readers must wake to find the daemon gone, too. */
	if (link_is_lost())
		sys_write(fd, "", 1);
	return result;
}

void umad_forget_agents(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(histories); i++)
		if (load_relaxed(&histories[i].agents))
			store_relaxed(&histories[i].agents, 0);
}

/* Returns whether @tid is the highest yet. */
static bool note_tid(struct history *history, u32 tid)
{
	u32 top;

	do {
		top = load_relaxed(&history->top_tid);
	} while (tid > top && !compare_exchange(&history->top_tid, top, tid));
	return tid > top;
}

static bool starts_well(const struct umad_smp *smp, u8 port)
{
	return smp->mgmt_class != UMAD_CLASS_SUBN_DIRECTED_ROUTE ||
	       (!smp->status && !smp->hop_ptr && smp->hop_cnt && smp->hop_cnt < UMAD_SMP_MAX_HOPS &&
		smp->initial_path[1] == port);
}

/* Notes the transaction too. The agent's bit is set last, so it vouches for the port. */
static bool is_sure(struct history *history, const struct umad_record *record)
{
	return !mad_is_response(&record->mad.hdr) &&
	       note_tid(history, be64_to_cpu(record->mad.hdr.tid)) &&
	       record->hdr.id < UMAD_MAX_AGENTS &&
	       (load_acquire(&history->agents) & BIT(record->hdr.id)) && !record->hdr.grh_present &&
	       starts_well(&record->mad.smp, load_relaxed(&history->port));
}

static void note_success(struct history *history, u32 file, const struct umad_record *record,
			 struct umad_permit permit)
{
	if (load_relaxed(&history->file) != file) {
		store_relaxed(&history->agents, 0);
		store_relaxed(&history->top_tid, 0);
		store_relaxed(&history->port, permit.port);
		store_release(&history->file, file);
	}
	if (!mad_is_response(&record->mad.hdr))
		note_tid(history, be64_to_cpu(record->mad.hdr.tid));
	__atomic_fetch_or(&history->agents, BIT(record->hdr.id), __ATOMIC_RELEASE);
}

long umad_device_write(int fd, struct fd_slot slot, const void *buffer, size_t size)
{
	struct history *history = &histories[fd % ARRAY_SIZE(histories)];
	struct umad_report report = { .file = slot.file };
	struct umad_permit permit = {};
	struct rpc rpc = {
		.request = { OP_WRITE, 0, slot.file, (uintptr_t)buffer, size, 0 },
		.reply_data = &permit,
		.reply_room = sizeof(permit),
	};
	long result;

	if (!buffer)
		return size ? -EFAULT : -EINVAL;
	if (size == sizeof(report.record) && load_acquire(&history->file) == slot.file) {
		memcpy(&report.record, buffer, size);
		if (is_sure(history, &report.record) && link_is_attached() && !link_is_lost()) {
			report_send(REPORT_UMAD, &report, sizeof(report));
			return size;
		}
	}

	result = device_call(&rpc);
	if (result > 0 && permit.port) {
		memcpy(&report.record, buffer, min(size, sizeof(report.record)));
		note_success(history, slot.file, &report.record, permit);
	}
	return result;
}
