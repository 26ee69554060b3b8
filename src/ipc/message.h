/*
 * What programs and the command line say to the daemon.
 *
 * Each request is one datagram on a SOCK_SEQPACKET Unix socket, or is left in a mailbox
 * (ipc/mailbox.h), and gets one reply. A call on a device file carries only its arguments: the
 * daemon reads and writes the caller's memory itself, as a kernel does. What only the caller can do
 * comes back as a list of effects.
 */
#pragma once

#include "base/util.h"

/* The bytes that follow a request or a reply, at most. */
#define MESSAGE_MAX_DATA 8192
#define MESSAGE_MAX_FDS 3
#define REPLY_MAX_EFFECTS 4

enum request_op {
	/*
	 * The first request, and the only one that every version lays out alike.
	 * data: struct hello. Reply: the daemon's struct hello, and 1 if it cannot see the caller.
	 */
	OP_HELLO = 1,
	/*
	 * Comes next if either side cannot see the other, from its PID namespace. @address: the
	 * caller's pid; @argument: its namespace's inode number, or 0 if it has no /proc of its
	 * own. fds, @length of them: that /proc, and a pidfd of the caller.
	 */
	OP_INTRODUCE,
	/* Makes the caller a process of the fabric. data: struct attach; fd: its /proc/self/mem. */
	OP_ATTACH,
	/* data: a JSON request. Reply: a file of JSON, and perhaps one more descriptor. */
	OP_COMMAND,
	/* Brings the host's sysfs tree into being; with @argument, its counters up to date. */
	OP_SYSFS,
	/*
	 * fd: a socket, which is to bring values for node_desc. @address and @argument: the device
	 * and inode numbers of the folder that has it.
	 */
	OP_SYSFS_STORE,
	/* fd: the far end of a socket that stands in for NETLINK_RDMA (ipc/netlink.h). */
	OP_NETLINK,
	/* data: a name in /dev/infiniband; @argument: open()'s flags. */
	OP_OPEN,
	/* Which device file has the inode number @argument? */
	OP_IDENTIFY,
	/* The caller closed its last descriptor of @file. */
	OP_CLOSED,
	OP_READ,
	OP_WRITE,
	OP_IOCTL, /* @argument: the request number */
	/* Destroys the object @argument of @file, whose effects could not be applied. */
	OP_ABANDON,
	/* A descriptor for process @address's memory, pin file or list of mappings, or for
	 * completion channel @address. */
	OP_FETCH_FD,
	/* The caller's report ring is full. */
	OP_GROW_REPORTS,
	/* The caller's helper thread is @address from now on; or it is about to end, if that is 0.
	 */
	OP_SET_HELPER,

	/* Makes room for @argument pinned ranges in the region @address, as node << 32 | key. */
	OP_PIN_LIST,
	/* data: struct hold_request. Reply: the tracer's socket (ipc/tracer.h). */
	OP_HOLD_THREADS,

	/* The rest are for a caller that has no descriptor to spare, or no /proc to trust. */

	/* The copy in its thread slot @address, as mem/access.c puts it in @argument. */
	OP_COPY,
	OP_THREAD_IS_HALTED, /* @address: a thread's id */
	OP_IS_SOLE_SURVIVOR, /* @address: a process's id */
};

enum fetch_kind {
	FETCH_MEMORY,
	FETCH_PIN_FILE,
	FETCH_MAPS,
	FETCH_CHANNEL,
	FETCH_RECEIVER, /* these two are a lane's sockets */
	FETCH_SENDER,
	FETCH_ARENA /* which every process has from the start */
};

enum request_flags {
	/* The caller woke by reading the byte that made the file readable. */
	REQUEST_TOOK_TOKEN = BIT(0),
	/* The answer to EFFECT_CHECK_RANGE. */
	REQUEST_RANGE_GOOD = BIT(1),
	REQUEST_RANGE_BAD = BIT(2),
	/* It has been sent before, and got -ERESTART. */
	REQUEST_RESTARTED = BIT(3),
	/* And has done so for a second, which is how long Linux waits for a neighbour. */
	REQUEST_HAS_WAITED = BIT(4),
	/* With REQUEST_RANGE_BAD: it is mapped, but Linux could not pin it. */
	REQUEST_RANGE_ON_DISK = BIT(8),
	REQUEST_RANGE_NO_PAGES = BIT(9),
	/* The file does not block, and was not readable when the call began. */
	REQUEST_FOUND_NO_EVENT = BIT(10),
	/* The answer to EFFECT_PASS_FD. */
	REQUEST_HAS_FD = BIT(16),
};

struct rpc_request {
	u32 op;
	u32 flags;
	u64 file;
	u64 address;
	u64 length;
	u64 argument;
};

struct hello {
	char version[64];
	char host[72]; /* empty for the command line */
};

struct attach {
	u64 fd_table; /* the address of the caller's struct fd_slot[fd_table_size] */
	u64 fd_table_size;
	u64 machine_memlock;
};

struct attach_reply {
	u64 heap_end;
	u32 process;
	u32 reserved;
};

/* The descriptors that come with struct attach_reply. */
enum {
	ATTACH_FD_ARENA,
	ATTACH_FD_DAEMON_BELL,
	ATTACH_FDS
};

/* How the preload library must treat a descriptor. */
enum file_kind {
	FILE_NONE,
	FILE_UVERBS, /* a memfd, so that its pages can be mapped */
	FILE_ASYNC_EVENTS,
	FILE_COMP_CHANNEL, /* a pipe of events, which peers write to */
	FILE_OTHER,	   /* this and FILE_ASYNC_EVENTS: a pipe that holds a byte while readable */
	FILE_UMAD,	   /* the same, but the pipe may hold messages before it: ipc/umad.h */
	FILE_PRIVATE,	   /* the preload library's own, which the program must not close */
};

/* No file but a uverbs memfd has this size: it is how an imported descriptor is noticed. */
#define UVERBS_FILE_BYTES ((1ULL << 32) + 0x1b000)

struct fd_slot {
	u32 file; /* the daemon's number for it */
	u16 kind;
	u16 minor; /* of the character device that fstat() shows for a file that has a node */
} __attribute__((aligned(8)));

#define INFINIBAND_MAJOR 231

/* Handles of verbs objects are below this. */
#define HANDLE_LIMIT BIT(21)

enum effect_kind {
	/* Track the reply's descriptor, and store its number in @length bytes at @address. */
	EFFECT_INSTALL_FD = 1,
	/*
	 * Could the range be pinned, for writing if @value is set? Send the request again with the
	 * answer.
	 */
	EFFECT_CHECK_RANGE,
	/* Send the request again, with descriptor @value. */
	EFFECT_PASS_FD,
	/* Fault the range in, for writing if @value is set. If @handle is, failing is -EFAULT. */
	EFFECT_PREFETCH,
	/* Map the arena at offset @value over the range, in place of any ring that @handle had. */
	EFFECT_SHARE_RING,
	/* Queue @handle is new. @value: its number; @address: the program's struct for it. */
	EFFECT_CQ_CREATED,
	EFFECT_QP_CREATED,
	EFFECT_SRQ_CREATED,
	EFFECT_QP_MODIFIED,
	EFFECT_DESTROYED,
	/* Wait out copies to or from the memory of process @value. */
	EFFECT_REVOKE,
	/* Pin the pages of the region whose key is @value; or, it has taken over those of key
	 * @address. */
	EFFECT_PIN,
	/* The region whose key was @value no longer needs the pins that have the id @handle. */
	EFFECT_UNPIN,
};

struct effect {
	u32 kind;
	u32 handle;
	u64 address;
	u64 length; /* or, where @value is a number or a key, its adapter */
	u64 value;
};

/*
 * @result is what the system call returns, or -errno. Two errors are acted on by the caller:
 * -EAGAIN waits until the file is readable, if it blocks, and -ERESTART asks again at once.
 */
struct reply {
	s64 result;
	struct fd_slot file; /* for OP_OPEN, OP_IDENTIFY and EFFECT_INSTALL_FD */
	u64 num_effects;
	struct effect effects[REPLY_MAX_EFFECTS];
};

/* A result that fails a call with EAGAIN, even if the file blocks. */
#define EAGAIN_NOW 512
