#include "preload/fds.h"

#include "base/sys.h"

/* Programs that use select() need their own descriptors below 1024, and most get by with few. */
#define PRIVATE_FD_FLOOR 700

struct fd_slot fd_table[FD_TABLE_SIZE];
static u32 inodes[FD_TABLE_SIZE];
static bool is_held[FD_TABLE_SIZE];
static unsigned int end; /* of what is used of the three */
static pid_t owner;

static u32 inode_of(int fd)
{
	struct stat status = {};

	sys_fstat(fd, &status);
	return status.st_ino;
}

bool fds_are_ours(void)
{
	return owner == sys_call(getpid);
}

void fds_after_fork(void)
{
	owner = sys_call(getpid);
	for (unsigned int fd = PRIVATE_FD_FLOOR; fd < end; fd++)
		if (is_held[fd])
			fd_let_go(fd);
}

struct fd_slot fd_lookup(int fd)
{
	if (!fd_is_tracked(fd))
		return (struct fd_slot){};
	if (inode_of(fd) == inodes[fd])
		return fd_table[fd];
	if (fds_are_ours())
		fd_table[fd] = (struct fd_slot){};
	return (struct fd_slot){};
}

static void extend_to(unsigned int fd)
{
	unsigned int seen;

	while ((seen = load_relaxed(&end)) <= fd)
		compare_exchange(&end, seen, fd + 1);
}

int fd_track(int fd, struct fd_slot slot)
{
	if ((unsigned int)fd >= FD_TABLE_SIZE)
		return -EMFILE;
	if (!owner)
		owner = sys_call(getpid);
	inodes[fd] = inode_of(fd);
	fd_table[fd] = slot;
	extend_to(fd);
	return 0;
}

int fd_next_tracked(unsigned int from)
{
	for (unsigned int fd = from; fd < load_relaxed(&end); fd++)
		if (fd_table[fd].kind)
			return fd;
	return -1;
}

struct fd_slot fd_untrack(int fd)
{
	struct fd_slot slot = fd_table[fd];

	fd_table[fd] = (struct fd_slot){};
	/* Of two threads that close the last two descriptors, at least one must see none left. */
	full_barrier();
	for (int other = fd_next_tracked(0); other >= 0; other = fd_next_tracked(other + 1))
		if (fd_table[other].file == slot.file)
			return (struct fd_slot){};
	return slot;
}

static int copy_aside(int fd)
{
	return sys_call(fcntl, fd, F_DUPFD_CLOEXEC, PRIVATE_FD_FLOOR);
}

int fd_hold(int fd)
{
	int held = copy_aside(fd);

	if ((unsigned int)held < FD_TABLE_SIZE) {
		extend_to(held);
		is_held[held] = true;
	}
	return held;
}

void fd_let_go(int held)
{
	if ((unsigned int)held < FD_TABLE_SIZE)
		is_held[held] = false;
	sys_close(held);
}

int private_fd_keep(int fd)
{
	int moved, err;

	if (fd < 0)
		return fd;
	moved = copy_aside(fd);
	if (moved >= 0) {
		sys_close(fd);
		fd = moved;
	}
	err = fd_track(fd, (struct fd_slot){ .kind = FILE_PRIVATE });
	if (err)
		sys_close(fd);
	return err ?: fd;
}

/* If the program has closed it by a raw system call, the number may be the program's by now. */
void private_fd_close(int fd)
{
	if (fd_lookup(fd).kind != FILE_PRIVATE)
		return;
	fd_table[fd] = (struct fd_slot){};
	sys_close(fd);
}
