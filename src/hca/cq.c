#include "hca/cq.h"

#include "base/heap.h"
#include "hca/pins.h"
#include "hca/queue.h"
#include "mlx5/doorbell.h"
#include "shm/retire.h"

#include <stdlib.h>
#include <uv.h>

struct moderation {
	uv_timer_t timer;
	struct cq *cq;
};

static struct hca_cq *by_slot[CQ_SLOTS];

struct hca_cq *hca_cq_find(u32 number)
{
	return cq_find(number) ? by_slot[number % CQ_SLOTS] : NULL;
}

static void free_moderation(uv_handle_t *timer)
{
	free(timer);
}

static void destroy_cq(struct hca_object *object)
{
	struct hca_cq *hcq = (struct hca_cq *)object;

	if (hcq->moderation)
		uv_close((uv_handle_t *)&hcq->moderation->timer, free_moderation);
	if (hcq->cq) {
		struct cq_buffer buffer = hcq->cq->ring.buffer;

		if (hcq->cq->channel && hcq->forget_events)
			hcq->forget_events(hcq->cq);
		record_remove(RECORD_CQ, hcq->cq);
		if (!hcq->ring)
			retire(buffer.fragments[0], cq_fragment_bytes(&buffer));
	}
	ring_release(hcq->ring);
}

/* Returns its size in bytes. */
static s64 check_buffer(struct hca_cmd *cmd, const struct hca_cq_buffer *given)
{
	if ((!given->entries && !cmd->is_devx) || given->entries > hca_caps.max_cqe)
		return hca_refuse(cmd, -EINVAL, "limit",
				  "cqe rounds up to %u, but must be from 1 to %u", given->entries,
				  hca_caps.max_cqe);
	if ((given->entry_bytes != 64 && given->entry_bytes != 128) ||
	    given->address % (cmd->is_devx ? CQ_ENTRY_BYTES : PAGE_BYTES))
		return -EINVAL;
	return round_up_power_of_2(given->entries + 1) * given->entry_bytes;
}

static struct cq_buffer buffer_in(arena_ref memory, u64 size, u32 entry_bytes)
{
	u32 nent = size / entry_bytes;

	return (struct cq_buffer){
		nent, __builtin_ctz(entry_bytes), __builtin_ctz(nent), { memory }
	};
}

static int make_buffer(struct hca_cmd *cmd, const struct hca_cq_buffer *given, u64 size,
		       struct cq_buffer *buffer, struct ring **ring)
{
	int err = ring_create(cmd, given->address, size, ring);

	if (!err)
		*buffer = buffer_in((*ring)->memory, size, given->entry_bytes);
	return err;
}

/* See engine/mirror.h. */
static int make_mirrored_buffer(struct hca_cmd *cmd, const struct hca_cq_buffer *given, u64 size,
				struct cq *cq)
{
	arena_ref memory = heap_alloc(size);

	if (!memory)
		return -ENOMEM;
	cq->ring.buffer = buffer_in(memory, size, given->entry_bytes);
	cq->mirror = given->address;
	for (u32 i = 0; i < cq->ring.buffer.nent; i++)
		*cq_op_own(&cq->ring.buffer, i) = CQ_OPCODE_INVALID << 4;
	return hca_pins_keep(cmd, given->address, cq->is_collapsed ? given->entry_bytes : size,
			     &cq->mirror_key);
}

/* libmlx5 gives a CQ whole pages, however few its entries. */
static int set_up_ring(struct hca_cmd *cmd, struct hca_cq *hcq, const struct hca_cq_attr *attr,
		       u64 size)
{
	if (cmd->is_devx && (attr->is_collapsed || (attr->buffer.address | size) % PAGE_BYTES ||
			     !ring_may_move(cmd, attr->buffer.address, size)))
		return make_mirrored_buffer(cmd, &attr->buffer, size, hcq->cq);
	return make_buffer(cmd, &attr->buffer, size, &hcq->cq->ring.buffer, &hcq->ring);
}

int hca_create_cq(struct hca_cmd *cmd, const struct hca_cq_attr *attr, struct hca_cq **created)
{
	s64 size = check_buffer(cmd, &attr->buffer);
	struct hca_cq *hcq;
	struct cq *cq;
	int err;

	if (attr->vector >= hca_caps.comp_vectors)
		return hca_refuse(cmd, -EINVAL, "limit", "comp_vector is %u, but there are only %u",
				  attr->vector, hca_caps.comp_vectors);
	if (size < 0)
		return size;
	if (hca_process_get(cmd->process)->num_rings >= MAX_RINGS)
		return hca_refuse(
			cmd, -ENOMEM, "limit",
			"the process has %u queues that ibweave maps, and another CQ would leave it too few mappings of its own",
			MAX_RINGS);
	hcq = hca_object_alloc(cmd, HCA_CQ, sizeof(*hcq), destroy_cq);
	cq = hcq ? hca_record_alloc(cmd, &hcq->object, RECORD_CQ) : NULL;
	if (!cq)
		return hca_undo(cmd, -ENOMEM);
	hcq->cq = cq;
	cq->is_collapsed = attr->is_collapsed;
	err = queue_lock_pages(cmd, attr->buffer.address, size, attr->doorbell) ?:
		      set_up_ring(cmd, hcq, attr, size);
	if (!err && cmd->is_devx)
		err = hca_pins_keep(cmd, attr->doorbell, 2 * sizeof(u32), &cq->doorbell_key);
	if (err)
		return hca_undo(cmd, err);

	cq->node = node_id(cmd->context->adapter);
	cq->owner = cmd->process;
	cq->channel = attr->channel;
	cq->user_handle = attr->events.user_handle;
	cq->doorbell = attr->doorbell;
	cq->ignore_overrun = attr->ignore_overrun;
	cq->uar = attr->uar;
	cq->timestamps = attr->timestamps;
	hcq->vector = attr->vector;
	hcq->forget_events = attr->forget_events;
	hca_events_attach(&hcq->object, attr->events);
	by_slot[cq->number % CQ_SLOTS] = hcq;
	record_publish(RECORD_CQ, cq);

	queue_announce(cmd, EFFECT_CQ_CREATED, cq->number, hcq->ring);
	*created = hcq;
	return 0;
}

/*
 * libmlx5 holds its own lock for the whole resize, so the consumer's index stands still. Peers post
 * to the new ring from the moment that we let go, behind the place where it puts the old entries.
 */
static int switch_buffer(struct hca_cmd *cmd, struct cq *cq, const struct cq_buffer *buffer)
{
	struct thread_slot *thread = section_enter();
	u32 consumer, pending = 0;
	int err;

	err = doorbell_read(thread, cq->owner, cq->doorbell, &consumer) ? -EFAULT : 0;
	if (!err && !lock_try(thread, &cq->lock, RANK_CQ))
		err = -ERESTART;
	if (!err) {
		err = cq_resize(&cq->ring, buffer, consumer);
		pending = cq_pending(&cq->ring);
		if (!err) {
			add_relaxed(&cq->notified, 1);
			cq->after_solicited++;
		}
		lock_release(&cq->lock);
	}
	section_leave(thread);

	if (err != -EINVAL)
		return err;
	return hca_refuse(cmd, err, "cq-too-full",
			  "cq %#x holds %u unpolled entries, so it cannot be resized from %u to %u",
			  cq->number, pending, cq->ring.buffer.nent - 1, buffer->nent - 1);
}

int hca_resize_cq(struct hca_cmd *cmd, struct hca_cq *hcq, const struct hca_cq_buffer *buffer)
{
	s64 size = check_buffer(cmd, buffer);
	struct cq_buffer made = {};
	struct umem umem = {};
	struct ring *ring = NULL;
	int err;

	if (hcq->cq->owner != cmd->process || hcq->cq->overrun ||
	    buffer->entry_bytes != cq_entry_bytes(&hcq->cq->ring.buffer))
		return -EINVAL;
	err = size < 0 ? size : umem_get(cmd, &umem, buffer->address, size, "the queue");
	err = err ?: make_buffer(cmd, buffer, size, &made, &ring);
	err = err ?: switch_buffer(cmd, hcq->cq, &made);
	if (err) {
		umem_release(&umem);
		ring_release(ring);
		return err;
	}

	umem_release(&hcq->object.umem);
	hcq->object.umem = umem;
	ring_release(hcq->ring);
	hcq->ring = ring;
	ring_share(ring, cmd, hcq->object.handle);
	return 0;
}

static void on_period_over(uv_timer_t *timer)
{
	struct thread_slot *thread = section_enter();

	cq_end_moderation(thread, ((struct moderation *)timer)->cq);
	section_leave(thread);
}

static void on_period_begun(const void *report)
{
	const struct hca_cq *hcq = hca_cq_find(*(const u32 *)report);

	if (!hcq || !hcq->moderation)
		return;
	uv_update_time(uv_default_loop());
	uv_timer_start(&hcq->moderation->timer, on_period_over,
		       div_round_up(hcq->cq->moderation_us, 1000) + 1, 0);
}
ON_REPORT(REPORT_MODERATION, on_period_begun);

int hca_moderate_cq(struct hca_cmd *cmd, struct hca_cq *hcq, u16 count, u16 period_us)
{
	if (period_us > hca_caps.max_cq_period)
		return hca_refuse(cmd, -EINVAL, "limit", "cq_period is at most %u microseconds",
				  hca_caps.max_cq_period);
	if (!hcq->moderation) {
		hcq->moderation = malloc(sizeof(*hcq->moderation));
		if (!hcq->moderation)
			return -ENOMEM;
		hcq->moderation->cq = hcq->cq;
		uv_timer_init(uv_default_loop(), &hcq->moderation->timer);
	}
	hcq->cq->moderation_count = count;
	hcq->cq->moderation_us = period_us;
	return 0;
}

int hca_destroy_cq(struct hca_cmd *cmd, struct hca_cq *hcq, u32 *async_events)
{
	return queue_remove(cmd, &hcq->object, 0, async_events);
}
