#include "hca/ring.h"

#include "base/heap.h"
#include "base/mappings.h"
#include "ipc/report.h"
#include "shm/process.h"
#include "shm/retire.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

/* Pinned pages and other rings stand in for anonymous memory. */
#define OWN_FILES "/memfd:ibweave-"

static void *by_memory;

static int compare(const void *a, const void *b)
{
	arena_ref x = ((const struct ring *)a)->memory, y = ((const struct ring *)b)->memory;

	return (x > y) - (x < y);
}

static void free_if_unused(struct ring *ring)
{
	if (ring->in_use || ring->process)
		return;
	tdelete(ring, &by_memory, compare);
	retire_since(ring->memory, ring->size, ring->born);
	free(ring);
}

/* Not knowing counts as yes. */
bool ring_may_move(const struct hca_cmd *cmd, u64 address, u64 size)
{
	const struct process *process = process_find(cmd->process);
	int fd = process ? process_open_maps(process) : -ESRCH;
	struct mappings maps;
	bool may_move = true;

	if (fd < 0)
		return true;
	mappings_begin(&maps, fd);
	for_each_mapping(mapping, &maps, address, address + size)
		if (mapping.inode || mapping.shared)
			may_move &= !strncmp(mapping.name, OWN_FILES, strlen(OWN_FILES));
	sys_close(fd);
	return may_move;
}

int ring_create(struct hca_cmd *cmd, u64 address, u64 size, struct ring **created)
{
	struct ring *ring = calloc(1, sizeof(*ring));
	int err = -ENOMEM;

	if (!ring)
		return err;
	ring->born = load_relaxed(&objects()->epoch);
	ring->address = address;
	ring->size = align_up(size, PAGE_BYTES);
	ring->memory = heap_alloc(ring->size);
	if (ring->memory && tsearch(ring, &by_memory, compare))
		err = hca_read(cmd, arena_at(ring->memory, ring->size), address, ring->size);
	if (err) {
		free_if_unused(ring);
		return err;
	}
	ring->in_use = true;
	*created = ring;
	return 0;
}

void ring_share(struct ring *ring, struct hca_cmd *cmd, u32 handle)
{
	ring->process = hca_process_get(cmd->process);
	ring->process->num_rings++;
	list_add_tail(&ring->process->rings, &ring->link);
	hca_add_effect(cmd, (struct effect){ EFFECT_SHARE_RING, handle, ring->address, ring->size,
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
	ring->process->num_rings--;
	ring->process = NULL;
	list_del(&ring->link);
	free_if_unused(ring);
}

static void on_ring_unmapped(const void *report)
{
	struct ring key = { .memory = *(const arena_ref *)report };
	struct ring **found = tfind(&key, &by_memory, compare);

	if (found && (*found)->process)
		unmapped(*found);
}
ON_REPORT(REPORT_RING_UNMAPPED, on_ring_unmapped);

void rings_forget_process(struct hca_process *process)
{
	list_for_each_safe(struct ring, ring, &process->rings, link)
		unmapped(ring);
}
