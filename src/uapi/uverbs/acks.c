/*
 * Destroys that wait for ever.
 *
 * After the kernel has destroyed a queue, libibverbs waits until the program has acknowledged each
 * event that it read. It counts them in its public structures, to which a user handle points.
 */
#include "mem/access.h"
#include "uapi/uverbs/uverbs.h"

#include <stdlib.h>
#include <uv.h>

#define STALL_MS 1000

/* What libibverbs holds of a queue. */
struct acks {
	const struct ibv_context *context;
	u32 handle;
	u32 async_events, comp_events;
};

struct wait {
	uv_timer_t timer;
	struct failure failure;
	const char *verb;
	enum hca_type type;
	u32 process;
	u64 address;
	struct acks expected;
};

static bool read_acks(const struct wait *wait, struct acks *acks)
{
	static const size_t sizes[HCA_TYPES] = { [HCA_CQ] = sizeof(struct ibv_cq),
						 [HCA_QP] = sizeof(struct ibv_qp),
						 [HCA_SRQ] = sizeof(struct ibv_srq) };
	struct thread_slot *thread = section_enter();
	union {
		struct ibv_cq cq;
		struct ibv_qp qp;
		struct ibv_srq srq;
	} it;
	int err =
		memory_access(thread, wait->process, wait->address, &it, sizes[wait->type], INWARD);

	section_leave(thread);
	if (err)
		return false;
	if (wait->type == HCA_CQ)
		*acks = (struct acks){ it.cq.context, it.cq.handle, it.cq.async_events_completed,
				       it.cq.comp_events_completed };
	else if (wait->type == HCA_QP)
		*acks = (struct acks){ it.qp.context, it.qp.handle, it.qp.events_completed, 0 };
	else
		*acks = (struct acks){ it.srq.context, it.srq.handle, it.srq.events_completed, 0 };
	return acks->handle == wait->expected.handle;
}

/* Whether the counts differ; too many acknowledgements hang as too few do. */
static bool explain_wait(struct wait *wait, const struct acks *acks)
{
	const struct acks *expected = &wait->expected;
	bool async = acks->comp_events == expected->comp_events;

	if (async && acks->async_events == expected->async_events)
		return false;
	cause_set(
		&wait->failure.cause, "unacknowledged-event",
		"the program has read %u of the %s's %s events, and acknowledged %u with %s; the call returns when the two are equal",
		async ? expected->async_events : expected->comp_events, hca_type_name(wait->type),
		async ? "asynchronous" : "completion",
		async ? acks->async_events : acks->comp_events,
		async ? "ibv_ack_async_event" : "ibv_ack_cq_events");
	return true;
}

static void free_wait(uv_handle_t *timer)
{
	free(timer);
}

/* If the call has returned, the structure has been freed, and its first word overwritten. */
static void on_stall_due(uv_timer_t *timer)
{
	struct wait *wait = (struct wait *)timer;
	struct acks acks;

	if (read_acks(wait, &acks) && acks.context == wait->expected.context &&
	    explain_wait(wait, &acks))
		failure_record(&wait->failure, wait->verb, "still waiting");
	uv_close((uv_handle_t *)timer, free_wait);
}

void acks_expect(struct uverbs_call *cmd, const struct hca_object *object, u32 async_events,
		 u32 comp_events)
{
	const struct client *client = cmd->call->client;
	struct wait *wait, found = {
		.failure = { .host = client->host,
			     .pid = client->pid,
			     .qpn = cmd->hca.qpn,
			     .kind = FAILURE_STALL },
		.verb = cmd->verb,
		.type = object->type,
		.process = cmd->hca.process,
		.address = object->user_handle,
		.expected = { NULL, object->handle, async_events, comp_events },
	};
	struct acks acks;

	if (!read_acks(&found, &acks) || !explain_wait(&found, &acks))
		return;
	wait = malloc(sizeof(*wait));
	if (!wait)
		return;
	*wait = found;
	wait->expected.context = acks.context;
	uv_timer_init(uv_default_loop(), &wait->timer);
	uv_update_time(uv_default_loop());
	uv_timer_start(&wait->timer, on_stall_due, STALL_MS, 0);
}
