/* A system call on a device file, as the daemon sees it. */
#pragma once

#include "base/list.h"
#include "proto/message.h"

struct file;
struct process;

/* The daemon's record of a process that has opened a device. It ends with exit or exec. */
struct client {
	struct list link;
	struct process *shared;
	struct list rings; /* the queue memory that it has mapped */
	u32 num_rings;
	u32 host;
	s32 pid;
	int memory_fd;
	int bell; /* wakes its helper thread */
	u64 fd_table, fd_table_size;
	u64 locked_bytes; /* registered, and counted against --memlock */
	char name[16];
};

extern struct list clients;

/* The client with this shared id (objects/process.h), or NULL if it is gone. */
struct client *client_find(u32 process);
/* Has its helper thread look at its queues. */
void client_wake(struct client *client);

struct call {
	struct client *client;
	struct request request; /* .address and .length are the buffer of a read or write */
	const void *data;	/* what came with the request */
	size_t data_size;

	struct reply reply;
	u8 reply_data[MESSAGE_MAX_DATA];
	size_t reply_size;
	int reply_fd; /* closed once sent; or -1 */
};

/* Both return -EFAULT if any of the range is out of reach. */
int copy_from_caller(struct call *call, void *to, u64 from, size_t size);
int copy_to_caller(struct call *call, u64 to, const void *from, size_t size);

/* The device file behind one of the caller's descriptors, or NULL. */
struct file *call_get_file(struct call *call, s64 fd);

/*
 * Whether the caller has the range mapped, and writable if asked: 0 or -EFAULT. The first time it
 * returns -ERESTART, which the handler must return before it has changed anything.
 */
int call_check_range(struct call *call, u64 address, u64 length, bool writable);

void call_add_effect(struct call *call, struct effect effect);

/*
 * Leaves a failure record for a call that is the program's mistake, and returns @err, a negative
 * errno. @verb is the library function that the program called. Probes that libraries make as a
 * matter of course are refused without one.
 */
int call_refuse(struct call *call, const char *verb, int err, const char *rule, const char *format,
		...) __printf(5, 6);
