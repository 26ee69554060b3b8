/*
 * /dev/infiniband/uverbsN: contexts, their objects, and the commands on them.
 *
 * A command arrives by write(), by ioctl(), or as a write wrapped in an ioctl. A dispatcher checks
 * its sizes and handles against what is declared beside its handler, and the handler sees only a
 * struct uverbs_call.
 */
#pragma once

#include "net/fabric.h"
#include "uapi/file.h"

#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/ib_user_verbs.h>
#include <rdma/mlx5-abi.h>
#include <rdma/mlx5_user_ioctl_cmds.h>
#include <rdma/rdma_user_ioctl_cmds.h>

/* What an adapter offers, and enforces. */
#define MAX_QP_WR 32768
#define MAX_SEND_SGE 30
#define MAX_SRQ_SGE 31
#define MAX_CQE (BIT(22) - 1)
#define MAX_RD_ATOMIC 16
#define MAX_TAGS 127
#define MAX_MULTICAST_ATTACHMENTS 8192
#define MAX_DEVICE_MEMORY (128U << 10)
#define MAX_MODERATION_US 4095
#define COMP_VECTORS 8

enum uobject_type {
	UOBJECT_PD,
	UOBJECT_MR,
	UOBJECT_MW,
	UOBJECT_CQ,
	UOBJECT_QP,
	UOBJECT_SRQ,
	UOBJECT_XRCD,
	UOBJECT_DM,
	UOBJECT_UAR,
	UOBJECT_TYPES
};

struct context {
	struct list link;
	struct file *file;
	struct node *adapter;
	struct list objects; /* oldest first */
	u32 event_file;	     /* the first, which objects use unless they name another */
	u32 uars;
	bool is_open;	     /* GET_CONTEXT has been done */
	bool is_dead;	     /* the device was removed under it */
	void *device_memory; /* our mapping of it, once needed */
};

extern struct list contexts;

/* The start of every object. */
struct uobject {
	struct list link;
	struct context *context;
	/* Frees what is particular to the type. The object's memory is freed for it. */
	void (*destroy)(struct uobject *object);
	enum uobject_type type;
	u32 handle;
	u32 users; /* objects that depend on it */
	/* Asynchronous events. */
	u64 user_handle;
	u32 event_file;
	u32 events_read;
	struct list events; /* the unread ones */
};

#define UVERBS_MAX_ATTRS 32
#define UVERBS_MAX_BYTES 512

struct uverbs_call {
	struct call *call;
	struct context *context;
	const char *verb;	 /* the libibverbs function behind it */
	struct uobject *created; /* destroyed again if the command fails after all */
	int fault;		 /* the first error in writing a result */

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
	u16 size; /* the least, for ATTR_IN and ATTR_OUT; an enum uobject_type for ATTR_HANDLE */
};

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

/* How many objects of a type an adapter can have. */
u32 uobject_limit(enum uobject_type type);
const char *uobject_type_name(enum uobject_type type);

/* A zeroed object of @size bytes; or NULL, with the command refused for -ENOMEM. */
void *uobject_create(struct uverbs_call *cmd, enum uobject_type type, size_t size,
		     void (*destroy)(struct uobject *object));
/* NULL, with the command refused for -EINVAL, unless the context has such an object. */
void *uobject_get(struct uverbs_call *cmd, enum uobject_type type, u64 handle);
/* NULL unless the context has an object with this handle. */
struct uobject *uobject_find(const struct context *context, u64 handle);
/* Refuses with -EBUSY if others depend on the object. */
int uobject_check_unused(struct uverbs_call *cmd, const struct uobject *object);
/* That, and then destroys it. @object may be NULL, after uobject_get(). */
int uobject_remove(struct uverbs_call *cmd, struct uobject *object);
void uobject_destroy(struct uobject *object);
void context_destroy_objects(struct context *context);

/* These take and drop a dependency. @object may be NULL. */
static inline void *uobject_use(void *object)
{
	if (object)
		((struct uobject *)object)->users++;
	return object;
}

static inline void uobject_unuse(void *object)
{
	if (object)
		((struct uobject *)object)->users--;
}

/* NULL, with the command refused for -EINVAL, if the adapter has no such port. */
struct port *context_port(struct uverbs_call *cmd, u64 num);
