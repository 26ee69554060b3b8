#include "engine/devx_memory.h"

#include "mem/copy.h"
#include "mem/reach.h"

static int find(struct thread_slot *thread, struct devx_address at, u32 size, struct spans *spans)
{
	const struct mkey *region;

	memory_begin(thread);
	region = mkey_find(at.node, at.key);
	if (!region || !load_acquire(&region->length))
		return -EFAULT;
	spans_of_span(spans, (struct span){ at.address, size, self.number, region });
	return 0;
}

int devx_memory_read(struct thread_slot *thread, struct devx_address from, u32 *word)
{
	struct spans source;

	return find(thread, from, sizeof(*word), &source) ?:
							    copy_to_buffer(thread, word, &source).err;
}

int devx_memory_write(struct thread_slot *thread, struct devx_address to, const void *bytes,
		      u32 size)
{
	struct spans target, source;
	u64 moved = 0;

	spans_of_buffer(&source, bytes, size);
	return find(thread, to, size, &target) ?: copy_spans(thread, &target, &source, &moved).err;
}

static u64 replace(const void *word, u64 old)
{
	return *(const u32 *)word;
}

int devx_memory_exchange(struct thread_slot *thread, struct devx_address at, u32 *word)
{
	struct spans spans;
	u64 old = 0;
	u32 probe;
	int err;

	err = find(thread, at, sizeof(*word), &spans) ?:
		      span_update(thread, spans.span, replace, word, &old);
	if (!err)
		*word = old;
	if (err != -ENOSYS)
		return err;

	/* No system call exchanges a word, so one only shows that it is there. */
	err = copy_to_buffer(thread, &probe, &spans).err ?: span_reach(spans.span);
	if (!err)
		*word = exchange((u32 *)u64_to_ptr(spans.span->address), *word);
	return err;
}
