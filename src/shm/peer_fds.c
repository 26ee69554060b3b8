#include "shm/peer_fds.h"

#include "shm/process.h"

#define ENTRIES 64

static struct cache {
	struct entry {
		u32 number; /* 0 if empty */
		int fd;
	} entries[FETCH_CHANNEL + 1][ENTRIES];
	u32 departures;
	bool in_use;
} caches[THREAD_SLOTS];

static struct cache *cache_of(const struct thread_slot *thread)
{
	return &caches[thread - self.process->slots];
}

static void evict(struct entry *entry)
{
	if (entry->number)
		self.close_fd(entry->fd);
	entry->number = 0;
}

int peer_fd_cached(const struct thread_slot *thread, enum fetch_kind kind, u32 number)
{
	const struct entry *entry = &cache_of(thread)->entries[kind][number % ENTRIES];

	return entry->number == number ? entry->fd : -ENOENT;
}

int peer_fd(const struct thread_slot *thread, enum fetch_kind kind, u32 number)
{
	struct cache *cache = cache_of(thread);
	struct entry *entry = &cache->entries[kind][number % ENTRIES];
	int fd;

	if (entry->number == number)
		return entry->fd;
	if (!cache->in_use)
		cache->departures = load_relaxed(&objects()->departures);
	fd = self.fetch_fd(kind, number);
	if (fd < 0)
		return fd;
	evict(entry);
	*entry = (struct entry){ number, fd };
	store_relaxed(&cache->in_use, true);
	return fd;
}

static void empty(struct cache *cache)
{
	for (size_t kind = 0; kind < ARRAY_SIZE(cache->entries); kind++)
		for (size_t i = 0; i < ENTRIES; i++)
			evict(&cache->entries[kind][i]);
	store_relaxed(&cache->in_use, false);
}

void peer_fds_sweep(void)
{
	for_each_slot(thread, self.process)
	{
		struct cache *cache = cache_of(thread);

		if (!load_relaxed(&cache->in_use) ||
		    cache->departures == load_relaxed(&objects()->departures) ||
		    !compare_exchange(&thread->epoch, 0, load_acquire(&objects()->epoch)))
			continue;
		empty(cache);
		section_leave(thread);
	}
}

void peer_fds_close_all(void)
{
	for (size_t i = 0; i < THREAD_SLOTS; i++)
		if (caches[i].in_use)
			empty(&caches[i]);
}
