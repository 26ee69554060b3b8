#include "preload/fds.h"

#include "base/sys.h"

#include <sys/mman.h>

struct fd_slot *fd_table;
unsigned int fd_table_used;

static u32 *inodes;
static u32 num_devices;
static pid_t owner;

int fds_init(void)
{
	if (fd_table)
		return 0;
	fd_table = sys_mmap(NULL, FD_TABLE_SIZE * (sizeof(*fd_table) + sizeof(*inodes)),
			    PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1,
			    0);
	if (!fd_table)
		return -ENOMEM;
	inodes = (u32 *)(fd_table + FD_TABLE_SIZE);
	owner = sys_call(getpid);
	return 0;
}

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
}

static bool is_device(struct fd_slot slot)
{
	return slot.kind && slot.kind != FILE_PRIVATE;
}

/* A slot is read and written as one word. */
union slot_word {
	struct fd_slot slot;
	u64 word;
};

static u64 *word_at(int fd)
{
	return (u64 *)&fd_table[fd];
}

static u64 word_of(struct fd_slot slot)
{
	return (union slot_word){ .slot = slot }.word;
}

static struct fd_slot slot_of_word(u64 word)
{
	return (union slot_word){ .word = word }.slot;
}

static struct fd_slot load_slot(int fd)
{
	return slot_of_word(load_acquire(word_at(fd)));
}

/* A full barrier. Returns what was there. */
static struct fd_slot swap_slot(int fd, struct fd_slot slot)
{
	struct fd_slot old = slot_of_word(exchange(word_at(fd), word_of(slot)));

	__atomic_fetch_add(&num_devices, is_device(slot) - is_device(old), __ATOMIC_SEQ_CST);
	return old;
}

bool fds_have_devices(void)
{
	return load_acquire(&num_devices);
}

struct fd_slot fd_lookup(int fd)
{
	struct fd_slot slot;

	if (!fd_is_tracked(fd))
		return (struct fd_slot){};
	slot = load_slot(fd);
	if (inode_of(fd) == load_relaxed(&inodes[fd]))
		return slot;
	/* Another thread may just have been given the number, for a new file. */
	if (fds_are_ours() && compare_exchange(word_at(fd), word_of(slot), 0))
		add_relaxed(&num_devices, -is_device(slot));
	return (struct fd_slot){};
}

int fd_track(int fd, struct fd_slot slot)
{
	unsigned int used;

	if ((unsigned int)fd >= FD_TABLE_SIZE)
		return -EMFILE;
	store_relaxed(&inodes[fd], inode_of(fd));
	swap_slot(fd, slot);
	while ((used = load_relaxed(&fd_table_used)) <= (unsigned int)fd)
		compare_exchange(&fd_table_used, used, fd + 1);
	return 0;
}

int fd_next_tracked(unsigned int from)
{
	for (unsigned int fd = from; fd < load_acquire(&fd_table_used); fd++)
		if (load_slot(fd).kind)
			return fd;
	return -1;
}

void fd_forget(int fd)
{
	swap_slot(fd, (struct fd_slot){});
}

/* Of two threads that close the last two descriptors, at least one sees none left. */
struct fd_slot fd_untrack(int fd)
{
	struct fd_slot slot = swap_slot(fd, (struct fd_slot){});

	for (int other = fd_next_tracked(0); other >= 0; other = fd_next_tracked(other + 1))
		if (load_slot(other).file == slot.file)
			return (struct fd_slot){};
	return slot;
}
