/*
 * /dev/infiniband/uverbsN: decodes its commands for hca/, and encodes the answers.
 *
 * A command arrives by write(), by ioctl(), or as a write wrapped in an ioctl. A dispatcher checks
 * its sizes and handles against what is declared beside its handler, and the handler sees only a
 * struct uverbs_call.
 */
#pragma once

#include "hca/events.h"
#include "uapi/file.h"

#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/ib_user_verbs.h>
#include <rdma/mlx5-abi.h>
#include <rdma/mlx5_user_ioctl_cmds.h>
#include <rdma/rdma_user_ioctl_cmds.h>

struct uverbs_file {
	struct hca_context context;
	struct file *file;
	bool is_open; /* GET_CONTEXT has been done */
	bool has_devx;
};

#define UVERBS_MAX_ATTRS 32
#define UVERBS_MAX_BYTES 512

struct uverbs_call {
	struct call *call;
	struct uverbs_file *file;
	struct hca_context *context; /* the file's */
	struct hca_cmd hca; /* what it creates is destroyed again if the command fails after all */
	const char *verb;   /* the libibverbs function behind it */
	int fault;	    /* the first error in finding an object, or in writing a result */

	/* A write command's request, and the driver's part of any: zero beyond what was given. */
	const void *in, *driver_in;
	size_t in_size, driver_in_size;
	/* Their responses, which start as zeros. What the caller has room for is copied out. */
	void *out, *driver_out;
	size_t out_size, driver_out_size;
	u64 out_address;

	/* An ioctl's attributes. */
	struct ib_uverbs_attr *attrs;
	u32 num_attrs;
	u64 attrs_address;
};

typedef int uverbs_handler(struct uverbs_call *cmd);

/* Refuses the command as the program's mistake: see call_refuse(). */
#define refuse(cmd, err, ...) call_refuse((cmd)->call, (cmd)->verb, err, __VA_ARGS__)

/* A write command. Sizes are the least that the core request and response may have. */
struct write_command {
	u32 number; /* with IB_USER_VERBS_CMD_FLAG_EXTENDED if so */
	const char *verb;
	uverbs_handler *handler;
	size_t in_size, out_size;
};

#define WRITE_COMMAND(number, verb, handler, in_size, out_size)                               \
	static const struct write_command handler##_entry = { number, verb, handler, in_size, \
							      out_size };                     \
	REGISTER(write_commands, handler##_entry)

#define EXTENDED(number) (IB_USER_VERBS_CMD_FLAG_EXTENDED | (number))

enum attr_kind {
	ATTR_END,
	ATTR_IN,
	ATTR_OUT,
	ATTR_HANDLE,
	ATTR_NEW,
	ATTR_FD
};

struct attr_spec {
	u16 id;
	u8 kind;
	bool required;
	u16 size; /* the least, for ATTR_IN and ATTR_OUT; an enum hca_type for ATTR_HANDLE */
};

/* In place of a type: also one that DevX has made, which no verb takes. */
#define ANY_OBJECT HCA_TYPES

#define NEEDS(kind, id, size)               \
	{                                   \
		id, ATTR_##kind, true, size \
	}
#define TAKES(kind, id, size)                \
	{                                    \
		id, ATTR_##kind, false, size \
	}

/* An ioctl method. Any may also have the driver's request and response. */
struct ioctl_method {
	u16 object, method;
	const char *verb;
	uverbs_handler *handler;
	const struct attr_spec *attrs;
};

#define IOCTL_METHOD(object, method, verb, handler, ...)                                    \
	static const struct attr_spec handler##_attrs[] = { __VA_ARGS__, {} };              \
	static const struct ioctl_method handler##_entry = { object, method, verb, handler, \
							     handler##_attrs };             \
	REGISTER(ioctl_methods, handler##_entry)

/* For ioctl handlers. An attribute that is absent reads as 0 or NULL, and ignores output. */
const struct ib_uverbs_attr *attr_find(const struct uverbs_call *cmd, u16 id);
u64 attr_number(const struct uverbs_call *cmd, u16 id);
void *attr_object(const struct uverbs_call *cmd, u16 id);
int attr_copy_in(struct uverbs_call *cmd, u16 id, void *to, size_t size);
void attr_put(struct uverbs_call *cmd, u16 id, const void *from, size_t size);
/* Where the descriptor of an ATTR_NEW goes. */
u64 attr_data_address(const struct uverbs_call *cmd, u16 id);

#define attr_put_value(cmd, id, type, value) attr_put(cmd, id, &(type){ value }, sizeof(type))

/* The dispatchers, and what they share. */
void uverbs_begin(struct uverbs_call *cmd, struct file *file, struct call *call);
long uverbs_write(struct file *file, struct call *call);
long uverbs_ioctl(struct file *file, struct call *call);

/* Where a command's parts are in the caller's memory. */
struct command_buffers {
	struct command_buffer {
		u64 address, size;
	} in, out, driver_in, driver_out;
};

int uverbs_invoke_write(struct uverbs_call *cmd, u32 number, const struct command_buffers *buffers);
/* Reads the requests, runs the handler, and writes the responses. */
int uverbs_run(struct uverbs_call *cmd, uverbs_handler *handler,
	       const struct command_buffers *buffers, bool needs_context);
/* Destroys the object that the command created. */
void uverbs_undo(struct uverbs_call *cmd);

/* NULL, with the command refused and cmd->fault set, unless the context has such an object. */
void *uobject_get(struct uverbs_call *cmd, enum hca_type type, u64 handle);
/* Destroys it by hca_destroy(). @object may be NULL, after uobject_get(). */
int uobject_remove(struct uverbs_call *cmd, struct hca_object *object);

/* NULL, with the command refused for -EINVAL, if the adapter has no such port. */
static inline struct port *context_port(struct uverbs_call *cmd, u64 num)
{
	return hca_port(&cmd->hca, num);
}

/* Gives the caller an event file, whose descriptor is stored as @size bytes at @address. */
int events_open(struct uverbs_call *cmd, u64 address, size_t size);
/* The queue of the event file that an ioctl's attribute names, or NULL. */
struct hca_event_queue *attr_event_queue(struct uverbs_call *cmd, u16 id);

/* Shows the adapter's clock in a context's file, and keeps it right from then on. */
int clock_publish(const struct uverbs_file *uverbs);

/*
 * Watches a queue that has been destroyed: libibverbs now waits until the program has acknowledged
 * as many events as it has read. @object is a copy of what the queue was.
 */
void acks_expect(struct uverbs_call *cmd, const struct hca_object *object, u32 async_events,
		 u32 comp_events);

struct cq;

/* Ends a CQ's completion events, and takes the unread ones out of its channel. Returns how many. */
u64 channel_forget_cq(struct cq *cq);
/* The same, and says how many were read. It may return -ERESTART first. */
int channel_count_events(struct uverbs_call *cmd, struct cq *cq, u32 *events_read);
