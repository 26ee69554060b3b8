#include "engine/queue_pool.h"

#include <stdlib.h>
#include <string.h>

#define CHUNK_BYTES (8 * PAGE_BYTES)

/* Chunks are never freed. They are chained so that leak checkers can reach them. */
static struct chunk {
	struct chunk *older;
	struct queue queues[];
} * newest;

static LIST(spare);

static void add_chunk(void)
{
	struct chunk *chunk = aligned_alloc(PAGE_BYTES, CHUNK_BYTES);

	if (!chunk)
		return;
	chunk->older = newest;
	newest = chunk;
	for (size_t i = 0; i < (CHUNK_BYTES - sizeof(*chunk)) / sizeof(struct queue); i++)
		queue_release(&chunk->queues[i]);
}

struct queue *queue_alloc(void)
{
	struct queue *queue;

	if (list_empty(&spare))
		add_chunk();
	queue = list_first(&spare, struct queue, link);
	if (!queue)
		return NULL;
	list_del(&queue->link);
	return memset(queue, 0, sizeof(*queue));
}

void queue_release(struct queue *queue)
{
	list_add_tail(&spare, &queue->link);
}
