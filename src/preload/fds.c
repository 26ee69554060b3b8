#include "preload/fds.h"

#include "base/sys.h"

/* Programs that use select() need their own descriptors below 1024, and most get by with few. */
#define PRIVATE_FD_FLOOR 700

struct fd_slot fd_table[FD_TABLE_SIZE];
static u32 inodes[FD_TABLE_SIZE];
static unsigned int end;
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

void fds_adopt(void)
{
	owner = sys_call(getpid);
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

int fd_track(int fd, struct fd_slot slot)
{
	unsigned int seen;

	if ((unsigned int)fd >= FD_TABLE_SIZE)
		return -EMFILE;
	if (!owner)
		fds_adopt();
	inodes[fd] = inode_of(fd);
	fd_table[fd] = slot;
	while ((seen = load_relaxed(&end)) <= (unsigned int)fd)
		compare_exchange(&end, seen, fd + 1);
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

int fd_hold(int fd)
{
	return sys_call(fcntl, fd, F_DUPFD_CLOEXEC, PRIVATE_FD_FLOOR);
}

int private_fd_keep(int fd)
{
	int moved, err;

	if (fd < 0)
		return fd;
	moved = fd_hold(fd);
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
