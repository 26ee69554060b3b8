#include "hca/ring.h"

#include "base/heap.h"
#include "shm/retire.h"

#include <search.h>
#include <stdlib.h>

static void *by_memory;

static int compare(const void *a, const void *b)
{
	arena_ref x = ((const struct ring *)a)->memory, y = ((const struct ring *)b)->memory;

	return (x > y) - (x < y);
}

static void free_if_unused(struct ring *ring)
{
	if (ring->in_use || ring->client)
		return;
	tdelete(ring, &by_memory, compare);
	retire(ring->memory, ring->size);
	free(ring);
}

int ring_create(struct call *call, u64 address, u64 size, struct ring **created)
{
	struct ring *ring = calloc(1, sizeof(*ring));
	int err = -ENOMEM;

	if (!ring)
		return err;
	ring->address = address;
	ring->size = align_up(size, PAGE_BYTES);
	ring->memory = heap_alloc(ring->size);
	if (ring->memory && tsearch(ring, &by_memory, compare))
		err = copy_from_caller(call, arena_at(ring->memory, ring->size), address,
				       ring->size);
	if (err) {
		free_if_unused(ring);
		return err;
	}
	ring->in_use = true;
	*created = ring;
	return 0;
}

void ring_share(struct ring *ring, struct call *call, u32 handle)
{
	ring->client = call->client;
	ring->client->num_rings++;
	list_add_tail(&ring->client->rings, &ring->link);
	call_add_effect(call, (struct effect){ EFFECT_SHARE_RING, handle, ring->address, ring->size,
					       arena_offset(ring->memory) });
}

void ring_release(struct ring *ring)
{
	if (!ring)
		return;
	ring->in_use = false;
	free_if_unused(ring);
}

static void unmapped(struct ring *ring)
{
	ring->client->num_rings--;
	ring->client = NULL;
	list_del(&ring->link);
	free_if_unused(ring);
}

static void on_ring_unmapped(const void *report)
{
	struct ring key = { .memory = *(const arena_ref *)report };
	struct ring **found = tfind(&key, &by_memory, compare);

	if (found && (*found)->client)
		unmapped(*found);
}
ON_REPORT(REPORT_RING_UNMAPPED, on_ring_unmapped);

void rings_forget_client(struct client *client)
{
	list_for_each_safe(struct ring, ring, &client->rings, link)
		unmapped(ring);
}
