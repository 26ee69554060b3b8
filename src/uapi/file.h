/*
 * Open device files.
 *
 * The program's descriptor is a pipe (for uverbs, a memfd) that the daemon has open too, through
 * another file description. The program's description holds a flock(). So a file lives exactly as
 * long as a kernel's would, across dup(), fork() and SCM_RIGHTS: until that lock can be taken.
 */
#pragma once

#include "base/registry.h"
#include "uapi/call.h"

/* Handlers return what the system call does, or -errno; -EAGAIN blocks a blocking caller. */
struct file_ops {
	enum file_kind kind;
	long (*read)(struct file *file, struct call *call);
	long (*write)(struct file *file, struct call *call);
	/* call->request.argument has the number. */
	long (*ioctl)(struct file *file, struct call *call);
	long (*abandon)(struct file *file, struct call *call); /* for OP_ABANDON */
	void (*release)(struct file *file);
};

struct file {
	struct list link;
	const struct file_ops *ops;
	void *private;
	u32 id;
	u32 host;
	u32 parent; /* the file whose call made it, if it has no node */
	u32 opener; /* its process, until that has closed it or gone; then 0 */
	s32 pid;    /* of the process that opened it */
	u16 minor;
	int fd; /* the daemon's own description, non-blocking */
	u64 inode;
	bool readable;
	bool has_token;
};

/* A kind of node in /dev/infiniband. */
struct device_type {
	const char *name; /* followed by the node's index, if count() is set */
	unsigned int first_minor;
	unsigned int (*count)(u32 host);
	/* Sets file->private. call->request.argument has open()'s flags. */
	int (*open)(struct file *file, struct call *call, unsigned int index);
	const struct file_ops *ops;
};

#define DEVICE_TYPE(type) REGISTER(device_types, type)

/* Whether poll() finds the program's descriptor readable. It is always writable. */
void file_set_readable(struct file *file, bool readable);

/* The same for one more thing to read, which edge-triggered epoll must hear of. */
void file_add_readable(struct file *file);

/*
 * Makes a file that has no node, such as an event channel. The caller of @call gets a descriptor,
 * whose number is stored as @size bytes at @address. Returns NULL if descriptors have run out.
 */
struct file *file_create_for(struct call *call, const struct file_ops *ops, void *private,
			     u64 address, size_t size);

extern struct list open_files;

struct file *file_find(u64 id);

/* Releases a FILE_OTHER that is still open, as if its device had gone. Its calls then get EIO. */
void file_disconnect(struct file *file);

/* The requests that concern device files. Each returns the call's result. */
long file_open(struct call *call);
long file_identify(struct call *call);
long file_operate(struct call *call);
long file_closed(struct call *call);

/* Releases now the files whose opener has gone and which nobody has open any more. */
void files_release_closed(void);

/* Releases the files that only this process had open. */
void files_forget_process(u32 process);
