/* A system call on a device file, as the daemon sees it. */
#pragma once

#include "ipc/message.h"
#include "uapi/client.h"

struct file;

struct call {
	struct client *client;
	struct rpc_request request; /* .address and .length are the buffer of a read or write */
	const void *data;	    /* what came with the request */
	size_t data_size;
	const int *passed_fd; /* a descriptor that came with it, and is closed after it; or NULL */
	u32 qpn;	      /* the QP that the call is about, for failure records; or 0 */

	struct reply reply;
	size_t reply_size;
	int reply_fd;			/* closed once sent; or -1 */
	u64 fetched_from, fetched_size; /* the part of the caller's memory that is in @fetched */

	/* These need no clearing. */
	u8 reply_data[MESSAGE_MAX_DATA];
	u8 fetched[1536];
};

/* Both return -EFAULT if any of the range is out of reach. */
int copy_from_caller(struct call *call, void *to, u64 from, size_t size);
int copy_to_caller(struct call *call, u64 to, const void *from, size_t size);

/* The device file behind one of the caller's descriptors, or NULL. */
struct file *call_get_file(struct call *call, s64 fd);

void call_add_effect(struct call *call, struct effect effect);

/*
 * Leaves a failure record for a call that is the program's mistake, and returns @err, a negative
 * errno. @verb is the library function that the program called. Probes that libraries make as a
 * matter of course are refused without one.
 */
int call_refuse(struct call *call, const char *verb, int err, const char *rule, const char *format,
		...) __printf(5, 6);
