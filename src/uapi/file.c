#include "uapi/file.h"

#include "base/sys.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <uv.h>

#define FILE_SLOTS BIT(16)
/* Nobody tells us when a process that never called us closes what it inherited. */
#define ORPHAN_CHECK_MS 50

DECLARE_TABLE(device_types);

LIST(open_files);
static struct file *by_slot[FILE_SLOTS];
static uv_timer_t orphan_timer;

struct file *file_find(u64 id)
{
	struct file *file = by_slot[id % FILE_SLOTS];

	return file && file->id == id ? file : NULL;
}

static u32 take_id(void)
{
	static u32 last;

	for (u32 tries = 0; tries < FILE_SLOTS; tries++)
		if (++last && !by_slot[last % FILE_SLOTS])
			return last;
	return 0;
}

/* Another description of the same pipe or memfd, which can both read and write. */
static int reopen(int fd, int flags)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return sys_open(path, O_RDWR | flags);
}

static int open_backing(enum file_kind kind)
{
	int ends[2], fd;

	if (kind == FILE_UVERBS) {
		fd = memfd_create("uverbs", MFD_CLOEXEC | MFD_ALLOW_SEALING);
		if (fd >= 0 &&
		    (ftruncate(fd, UVERBS_FILE_BYTES) ||
		     fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL))) {
			close(fd);
			return -1;
		}
		return fd;
	}

	if (pipe2(ends, O_CLOEXEC))
		return -1;
	fd = reopen(ends[0], O_NONBLOCK);
	/* A user may have only so many pipe pages. Two keep it writable while it holds a token. */
	if (kind != FILE_COMP_CHANNEL)
		fcntl(ends[0], F_SETPIPE_SZ, 2 * PAGE_BYTES);
	close(ends[0]);
	close(ends[1]);
	return fd;
}

static void destroy(struct file *file)
{
	by_slot[file->id % FILE_SLOTS] = NULL;
	list_del(&file->link);
	close(file->fd);
	free(file);
}

/* Leaves the program's description in call->reply_fd. */
static struct file *create(struct call *call, const struct file_ops *ops, int flags, u16 minor)
{
	struct file *file = malloc(sizeof(*file));
	struct stat status;
	int theirs;

	if (!file)
		return NULL;
	*file = (struct file){
		.ops = ops,
		.id = take_id(),
		.host = call->client->host,
		.opener = call->client->shared->number,
		.pid = call->client->pid,
		.minor = minor,
		.fd = open_backing(ops->kind),
	};
	theirs = reopen(file->fd, flags & O_NONBLOCK);
	if (!file->id || theirs < 0 || flock(theirs, LOCK_EX | LOCK_NB) || fstat(theirs, &status)) {
		close(theirs);
		close(file->fd);
		free(file);
		return NULL;
	}

	file->inode = status.st_ino;
	by_slot[file->id % FILE_SLOTS] = file;
	list_add_tail(&open_files, &file->link);
	call->reply_fd = theirs;
	call->reply.file = (struct fd_slot){ file->id, ops->kind, minor };
	return file;
}

struct file *file_create_for(struct call *call, const struct file_ops *ops, void *private,
			     u64 address, size_t size)
{
	struct file *file = create(call, ops, 0, 0);

	if (!file)
		return NULL;
	file->private = private;
	file->parent = call->request.file;
	call_add_effect(call, (struct effect){ EFFECT_INSTALL_FD, 0, address, size, 0 });
	return file;
}

static bool names_node(const struct device_type *type, const char *name, u32 host,
		       unsigned int *index)
{
	const char *digits = name + strlen(type->name);
	char *end;

	*index = 0;
	if (strncmp(name, type->name, strlen(type->name)) != 0)
		return false;
	if (!type->count)
		return !*digits;
	*index = min(strtoul(digits, &end, 10), UINT_MAX);
	return isdigit((u8)*digits) && !*end && *index < type->count(host);
}

long file_open(struct call *call)
{
	char name[32];

	/* What a process held is free by the time that its parent has seen it end. */
	files_release_closed();
	snprintf(name, sizeof(name), "%.*s", (int)call->data_size, (const char *)call->data);
	for_each_registered(struct device_type, type, device_types) {
		unsigned int index;
		struct file *file;
		int err;

		if (!names_node(type, name, call->client->host, &index))
			continue;
		file = create(call, type->ops, call->request.argument, type->first_minor + index);
		if (!file)
			return -ENFILE;
		err = type->open(file, call, index);
		if (err)
			destroy(file);
		return err;
	}
	return -ENOENT;
}

long file_identify(struct call *call)
{
	list_for_each(struct file, file, &open_files, link) {
		if (file->ops->kind == FILE_UVERBS && file->inode == call->request.argument) {
			call->reply.file = (struct fd_slot){ file->id, FILE_UVERBS, file->minor };
			return 0;
		}
	}
	return -ENOENT;
}

static void update_token(struct file *file)
{
	char tokens[16] = "";

	if (file->has_token == file->readable)
		return;
	if (file->readable)
		sys_write(file->fd, tokens, 1);
	else
		sys_read(file->fd, tokens, sizeof(tokens));
	file->has_token = file->readable;
}

/* The file whose call is being served. Its token is put right once, at the end. */
static struct file *serving;

void file_set_readable(struct file *file, bool readable)
{
	file->readable = readable;
	if (file != serving)
		update_token(file);
}

/* Any write to a pipe wakes epoll. Where records are ahead of the token, their edge stands. */
void file_add_readable(struct file *file)
{
	char token = 0;
	int bytes;

	if (file->has_token && !ioctl(file->fd, FIONREAD, &bytes) && bytes == 1) {
		sys_write(file->fd, &token, 1);
		sys_read(file->fd, &token, 1);
	}
	file_set_readable(file, true);
}

static long refuse_gone(struct file *file, struct call *call)
{
	return -EIO;
}

void file_disconnect(struct file *file)
{
	static const struct file_ops gone_ops = {
		.kind = FILE_OTHER,
		.read = refuse_gone,
		.write = refuse_gone,
		.ioctl = refuse_gone,
	};

	if (file->ops->release)
		file->ops->release(file);
	file->ops = &gone_ops;
	file->private = NULL;
	file_set_readable(file, true);
}

static long dispatch(struct file *file, struct call *call)
{
	const struct file_ops *ops = file->ops;

	switch (call->request.op) {
	case OP_READ:
		return ops->read ? ops->read(file, call) : -EINVAL;
	case OP_WRITE:
		return ops->write ? ops->write(file, call) : -EINVAL;
	case OP_IOCTL:
		return ops->ioctl ? ops->ioctl(file, call) : -ENOTTY;
	default:
		return ops->abandon ? ops->abandon(file, call) : -EINVAL;
	}
}

long file_operate(struct call *call)
{
	struct file *file = file_find(call->request.file);
	char tokens[16];
	long result;

	if (!file)
		return -EBADF;
	/* We may have put in another since the caller took theirs, so start from none. */
	if (call->request.flags & REQUEST_TOOK_TOKEN) {
		sys_read(file->fd, tokens, sizeof(tokens));
		file->has_token = false;
	}

	serving = file;
	result = dispatch(file, call);
	serving = NULL;
	update_token(file);
	return result;
}

static bool release_if_closed(struct file *file)
{
	if (flock(file->fd, LOCK_EX | LOCK_NB))
		return false;
	if (file->ops->release)
		file->ops->release(file);
	destroy(file);
	return true;
}

static void check_orphans(uv_timer_t *timer)
{
	bool any_left = false;

	list_for_each_safe(struct file, file, &open_files, link)
		if (!file->opener && !release_if_closed(file))
			any_left = true;
	if (any_left)
		uv_timer_start(timer, check_orphans, ORPHAN_CHECK_MS, 0);
}

static uv_timer_t *get_orphan_timer(void)
{
	if (!orphan_timer.loop)
		uv_timer_init(uv_default_loop(), &orphan_timer);
	return &orphan_timer;
}

long file_closed(struct call *call)
{
	struct file *file = file_find(call->request.file);

	if (!file || release_if_closed(file))
		return 0;
	if (file->opener == call->client->shared->number) {
		file->opener = 0;
		uv_timer_start(get_orphan_timer(), check_orphans, 1, 0);
	}
	return 0;
}

void files_release_closed(void)
{
	check_orphans(get_orphan_timer());
}

void files_forget_process(u32 process)
{
	list_for_each(struct file, file, &open_files, link)
		if (file->opener == process)
			file->opener = 0;
	files_release_closed();
}
