#include "mem/view.h"

#include "base/sys.h"
#include "shm/process.h"

#include <string.h>
#include <sys/mman.h>

#define MOST_DISPLACED 256

struct view *view_table[VIEWS];

static struct view pool[VIEWS + MOST_DISPLACED], *unused, *displaced;
static u32 pool_used, num_displaced, departures, victim;
/* For changes. The data path only tries it. */
static struct mutex lock;

/* Under mlockall(MCL_FUTURE), a mapping that began readable would be filled. */
static char *map(int fd, u32 view)
{
	u64 length = pin_view_length(view);
	char *base = sys_mmap(mapping_place_aside(length, 0), length, PROT_NONE,
			      MAP_SHARED | MAP_NORESERVE, fd, pin_view_offset(view));

	if (!base)
		return NULL;
	sys_call(munlock, base, length);
	sys_call(madvise, base, length, MADV_DONTDUMP);
	sys_call(madvise, base, length, MADV_DONTFORK);
	if (!sys_call(mprotect, base, length, PROT_READ | PROT_WRITE))
		return base;
	sys_call(munmap, base, length);
	return NULL;
}

static void displace(struct view **entry)
{
	struct view *view = exchange(entry, NULL);

	/* For those who keep a pointer into it from one section to the next (mem/key_cache.h). */
	__atomic_fetch_add(&objects()->revocations, 1, __ATOMIC_SEQ_CST);
	view->next = displaced;
	displaced = view;
	num_displaced++;
}

/* The caller has the lock. */
static int add(u32 space, u32 id, char **base)
{
	struct view **set = view_set(view_key(space, id)), **entry = set, *view;
	int fd;

	if (num_displaced >= MOST_DISPLACED / 2)
		process_wake_helper(self.process);
	if (num_displaced >= MOST_DISPLACED)
		return -EBUSY;
	fd = self.fetch_fd(FETCH_PIN_FILE, space);
	if (fd < 0)
		return fd;
	*base = map(fd, id);
	sys_close(fd);
	if (!*base)
		return -ENOMEM;

	while (entry < set + VIEW_WAYS && *entry)
		entry++;
	if (entry == set + VIEW_WAYS) {
		entry = &set[victim++ % VIEW_WAYS];
		displace(entry);
	}
	view = unused ?: &pool[pool_used++];
	unused = view->next;
	*view = (struct view){ view_key(space, id), *base, NULL };
	store_release(entry, view);
	return 0;
}

int view_get(u32 space, u32 view, char **base)
{
	int err;

	*base = view_find(space, view);
	if (likely(*base))
		return 0;
	if (!mutex_trylock(&lock, LEVEL_VIEWS))
		return -EBUSY;
	*base = view_find(space, view);
	err = *base ? 0 : add(space, view, base);
	mutex_unlock(&lock, LEVEL_VIEWS);
	return err;
}

void views_sweep(bool all)
{
	u32 now = load_relaxed(&objects()->departures);
	struct thread_slot *thread;
	struct view *first;

	if (!load_relaxed(&pool_used) || (!all && departures == now && !load_relaxed(&displaced)))
		return;
	thread = section_enter();
	views_lock();
	for (u32 i = 0; (all || departures != now) && i < VIEWS; i++)
		if (view_table[i] && (all || !process_find_alive(view_table[i]->key >> 32)))
			displace(&view_table[i]);
	departures = now;
	first = exchange(&displaced, NULL);
	views_unlock();
	section_leave(thread);
	if (!first)
		return;

	sections_synchronize();
	views_lock();
	for (struct view *view; (view = first); unused = view) {
		sys_call(munmap, view->base, pin_view_length(view->key));
		first = view->next;
		view->next = unused;
		num_displaced--;
	}
	views_unlock();
}

void views_lock(void)
{
	mutex_lock(&lock, LEVEL_VIEWS);
}

void views_unlock(void)
{
	mutex_unlock(&lock, LEVEL_VIEWS);
}

bool view_is_own(const struct mapping *mapping)
{
	u32 id = PIN_VIEW(mapping->offset >> PIN_SLOT_SHIFT,
			  __builtin_ctzll(mapping_length(mapping)));

	for (const struct view *view = displaced; view; view = view->next)
		if (view->base == u64_to_ptr(mapping->start))
			return true;
	return view_find(self.number, id) == u64_to_ptr(mapping->start);
}

void views_after_fork(void)
{
	if (pool_used) {
		memset(view_table, 0, sizeof(view_table));
		memset(pool, 0, sizeof(pool));
	}
	unused = displaced = NULL;
	pool_used = num_displaced = 0;
	lock = (struct mutex){};
}
