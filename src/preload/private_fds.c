#include "preload/private_fds.h"

#include "base/sys.h"
#include "preload/fds.h"

#include <sys/resource.h>

/* Programs that use select() need their own descriptors below 1024, and most get by with few. */
#define FLOOR 700
#define MOST_PRIVATE_FDS 256
/* A cache gets at most one in this many of the descriptors that the program may have. */
#define CACHE_SHARE 16
/* A thread that has left a call by longjmp() never lets go. This is about a second. */
#define MOST_TURNS_FOR_SLEEPER 1750

static struct private_fd {
	struct guarded_fd guard;
	bool in_use;
	bool has_sleeper;
} pool[MOST_PRIVATE_FDS];

static struct mutex lock;

static u64 descriptor_limit(void)
{
	struct rlimit limit = {};

	sys_call(prlimit64, 0, RLIMIT_NOFILE, NULL, &limit);
	return limit.rlim_cur;
}

bool private_fds_have_room(unsigned int cached)
{
	return cached < descriptor_limit() / CACHE_SHARE;
}

static int copy_aside(int fd)
{
	int copy = sys_call(fcntl, fd, F_DUPFD_CLOEXEC, FLOOR);

	if (copy == -EINVAL)
		copy = sys_call(fcntl, fd, F_DUPFD_CLOEXEC, descriptor_limit() * 3 / 4);
	return copy;
}

static int track(int fd)
{
	int err = fd_track(fd, (struct fd_slot){ .kind = FILE_PRIVATE });

	if (err)
		sys_close(fd);
	return err;
}

/* Takes over @fd. */
static struct guarded_fd *add(int fd, bool has_sleeper)
{
	struct private_fd *entry = pool;

	while (entry < pool + ARRAY_SIZE(pool) && entry->in_use)
		entry++;
	if (entry == pool + ARRAY_SIZE(pool))
		sys_close(fd);
	if (entry == pool + ARRAY_SIZE(pool) || track(fd))
		return NULL;
	entry->in_use = true;
	entry->has_sleeper = has_sleeper;
	store_relaxed(&entry->guard.fd, fd);
	return &entry->guard;
}

struct guarded_fd *private_fd_keep(int fd, int *err)
{
	struct guarded_fd *guard;
	int moved;

	*err = fd;
	if (fd < 0)
		return NULL;
	mutex_lock(&lock, LEVEL_FDS);
	moved = copy_aside(fd);
	if (moved >= 0)
		sys_close(fd);
	guard = add(moved >= 0 ? moved : fd, false);
	mutex_unlock(&lock, LEVEL_FDS);
	*err = guard ? 0 : -EMFILE;
	return guard;
}

struct guarded_fd *private_fd_hold(int fd)
{
	struct guarded_fd *guard;
	int copy;

	mutex_lock(&lock, LEVEL_FDS);
	copy = copy_aside(fd);
	guard = copy < 0 ? NULL : add(copy, true);
	mutex_unlock(&lock, LEVEL_FDS);
	return guard;
}

static void close_guard(struct private_fd *entry)
{
	__atomic_fetch_or(&entry->guard.users, GUARD_CLOSED, __ATOMIC_SEQ_CST);
	for (u32 turn = 0; load_acquire(&entry->guard.users) != GUARD_CLOSED; turn++) {
		if (entry->has_sleeper && turn == MOST_TURNS_FOR_SLEEPER)
			return;
		if (entry->has_sleeper && turn % 64 == 0)
			sys_write(entry->guard.fd, "", 1);
		back_off(turn);
	}
}

static void open_guard(struct private_fd *entry)
{
	__atomic_fetch_and(&entry->guard.users, ~GUARD_CLOSED, __ATOMIC_RELEASE);
}

/* If the program has closed it by a raw system call, the number may be the program's by now. */
static void discard(int fd)
{
	if (fd_lookup(fd).kind != FILE_PRIVATE)
		return;
	fd_forget(fd);
	sys_close(fd);
}

void private_fd_close(struct guarded_fd *guard)
{
	struct private_fd *entry = (struct private_fd *)guard;

	if (!guard)
		return;
	mutex_lock(&lock, LEVEL_FDS);
	entry->has_sleeper = false;
	close_guard(entry);
	discard(guard->fd);
	entry->in_use = false;
	open_guard(entry);
	mutex_unlock(&lock, LEVEL_FDS);
}

/* The old number stays open until dup2() replaces it, so that no other thread is given it. */
static int move(struct private_fd *entry)
{
	int old = entry->guard.fd, copy = copy_aside(old);
	int err;

	if (copy < 0)
		copy = sys_call(fcntl, old, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	err = copy < 0 ? copy : track(copy);
	if (err)
		return err;
	close_guard(entry);
	store_relaxed(&entry->guard.fd, copy);
	fd_forget(old);
	open_guard(entry);
	return 0;
}

int private_fd_evict(int fd)
{
	int err = 0;

	mutex_lock(&lock, LEVEL_FDS);
	for (struct private_fd *entry = pool; entry < pool + ARRAY_SIZE(pool); entry++)
		if (entry->in_use && entry->guard.fd == fd)
			err = move(entry);
	mutex_unlock(&lock, LEVEL_FDS);
	return err;
}

void private_fds_before_fork(void)
{
	mutex_lock(&lock, LEVEL_FDS);
}

void private_fds_after_fork(void)
{
	mutex_unlock(&lock, LEVEL_FDS);
}

void private_fds_close_all(void)
{
	mutex_lock(&lock, LEVEL_FDS);
	for (struct private_fd *entry = pool; entry < pool + ARRAY_SIZE(pool); entry++) {
		if (entry->in_use)
			discard(entry->guard.fd);
		*entry = (struct private_fd){};
	}
	mutex_unlock(&lock, LEVEL_FDS);
}
