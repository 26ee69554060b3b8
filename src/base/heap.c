/*
 * Sizes are rounded up to a power of two, and each size has a stack of free blocks. The arena is
 * sparse, so rounding a large block wastes addresses but no memory.
 */
#include "base/heap.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

struct free_stack {
	arena_ref *blocks;
	size_t count, room;
};

static struct free_stack free_stacks[64];
static u64 top = ARENA_HEAP;
static u64 in_use;

static u64 block_size(size_t size)
{
	return round_up_power_of_2(max(size, ARENA_UNIT));
}

static struct free_stack *stack_for(u64 block)
{
	return &free_stacks[__builtin_ctzll(block)];
}

/* If the stack cannot grow, the block is only lost to reuse. */
static void push(struct free_stack *stack, arena_ref ref)
{
	if (stack->count == stack->room) {
		size_t room = max(2 * stack->room, 64);
		arena_ref *blocks = reallocarray(stack->blocks, room, sizeof(*blocks));

		if (!blocks)
			return;
		stack->blocks = blocks;
		stack->room = room;
	}
	stack->blocks[stack->count++] = ref;
}

/* Takes fresh space: one large block, or a page of small ones. */
static void refill(u64 block)
{
	u64 span = max(block, PAGE_BYTES);

	if (span > ARENA_BYTES - top)
		return;
	for (u64 at = span; at; at -= block)
		push(stack_for(block), (top + at - block) / ARENA_UNIT);
	top += span;
	arena_at(top / ARENA_UNIT, 0);
}

arena_ref heap_alloc(size_t size)
{
	struct free_stack *stack;
	u64 block;

	if (size > ARENA_BYTES)
		return 0;
	block = block_size(size);
	stack = stack_for(block);
	if (!stack->count)
		refill(block);
	if (!stack->count)
		return 0;
	in_use += block;
	return stack->blocks[--stack->count];
}

void heap_free(arena_ref ref, size_t size)
{
	u64 block = block_size(size);
	void *memory = arena_at(ref, block);

	if (!ref)
		return;
	if (block < PAGE_BYTES || madvise(memory, block, MADV_REMOVE))
		memset(memory, 0, block);
	in_use -= block;
	push(stack_for(block), ref);
}

u64 heap_in_use(void)
{
	return in_use;
}

u64 heap_end(void)
{
	return top;
}
