#include "preload/device/peer_fds.h"

#include "carrier/udp/lane.h"
#include "preload/device/link.h"
#include "preload/private_fds.h"
#include "shm/table.h"

#define ENTRIES 64

static struct entry {
	u64 key; /* 0 while it is being emptied */
	struct guarded_fd *guard;
} entries[ENTRIES];

/* The sockets of our own lanes are no cache: nothing can be sent without them. */
static struct guarded_fd *lane_sockets[FABRIC_MAX_NETDEVS][2];

static u32 used, departures;
/* For changes. It is only ever tried. */
static struct mutex lock;

static struct guarded_fd *find(u64 key)
{
	for (struct entry *entry = entries; entry < entries + load_acquire(&used); entry++) {
		struct guarded_fd *guard = load_relaxed(&entry->guard);

		if (load_acquire(&entry->key) != key)
			continue;
		guarded_fd_get(guard);
		/* Whoever closes it clears the key first, and then waits for its users. */
		if (load_acquire(&entry->key) == key && load_relaxed(&entry->guard) == guard)
			return guard;
		guarded_fd_put(guard);
	}
	return NULL;
}

static void fetch(enum fetch_kind kind, u32 number, u64 key)
{
	struct guarded_fd *guard;
	int err;

	if (used == ENTRIES || !private_fds_have_room(used))
		return;
	if (!used)
		departures = load_relaxed(&objects()->departures);
	guard = private_fd_keep(link_fetch_fd(kind, number), &err);
	if (!guard)
		return;
	store_relaxed(&entries[used].guard, guard);
	store_release(&entries[used].key, key);
	store_release(&used, used + 1);
}

static struct guarded_fd *borrow_lane_socket(enum fetch_kind kind, u32 number)
{
	struct guarded_fd **kept = &lane_sockets[number / LANES][kind == FETCH_SENDER];
	struct guarded_fd *guard = load_acquire(kept);
	int err;

	if (unlikely(!guard)) {
		guard = private_fd_keep(link_fetch_fd(kind, number), &err);
		if (!compare_exchange(kept, NULL, guard))
			private_fd_close(guard);
		guard = load_acquire(kept);
	}
	if (guard)
		guarded_fd_get(guard);
	return guard;
}

struct guarded_fd *peer_fd_borrow(enum fetch_kind kind, u32 number)
{
	u64 key = (u64)kind << 32 | number;
	struct guarded_fd *guard;

	if (kind == FETCH_RECEIVER || kind == FETCH_SENDER)
		return borrow_lane_socket(kind, number);
	guard = find(key);
	if (guard || !mutex_trylock(&lock, LEVEL_PEER_FDS))
		return guard;
	fetch(kind, number, key);
	mutex_unlock(&lock, LEVEL_PEER_FDS);
	return find(key);
}

void peer_fds_sweep(bool always)
{
	for (u32 i = 0; always && i < 2 * FABRIC_MAX_NETDEVS; i++)
		private_fd_close(exchange(&lane_sockets[i / 2][i % 2], NULL));
	if (!mutex_trylock(&lock, LEVEL_PEER_FDS))
		return;
	while (used && (always || departures != load_relaxed(&objects()->departures))) {
		struct entry *entry = &entries[used - 1];

		exchange(&entry->key, 0);
		store_release(&used, used - 1);
		private_fd_close(entry->guard);
	}
	mutex_unlock(&lock, LEVEL_PEER_FDS);
}

void peer_fds_after_fork(void)
{
	memset(lane_sockets, 0, sizeof(lane_sockets));
	used = 0;
	lock = (struct mutex){};
}
