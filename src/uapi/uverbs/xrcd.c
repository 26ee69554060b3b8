/* XRC domains. Processes share one by naming the same file, on the same adapter. */
#include "uapi/uverbs/objects.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

struct xrc_domain {
	struct list link;
	const struct node *adapter;
	int fd; /* keeps the inode from being reused; or -1 for a private domain */
	dev_t device;
	ino_t inode;
	u32 number;
	u32 opens;
};

static LIST(shared_domains);

static void close_domain(struct uobject *object)
{
	struct xrc_domain *domain = ((struct uxrcd *)object)->domain;

	if (!domain || --domain->opens)
		return;
	if (domain->fd >= 0) {
		close(domain->fd);
		list_del(&domain->link);
	}
	free(domain);
}

static struct xrc_domain *find_domain(const struct xrc_domain *wanted)
{
	list_for_each(struct xrc_domain, domain, &shared_domains, link)
		if (domain->adapter == wanted->adapter && domain->device == wanted->device &&
		    domain->inode == wanted->inode)
			return domain;
	return NULL;
}

static int identify_file(const struct call *call, int fd, struct xrc_domain *wanted)
{
	struct stat status;
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/fd/%d", call->client->tid, fd);
	wanted->fd = open(path, O_PATH | O_CLOEXEC);
	if (wanted->fd < 0 || fstat(wanted->fd, &status))
		return errno == EMFILE || errno == ENFILE ? -ENFILE : -EBADF;
	wanted->device = status.st_dev;
	wanted->inode = status.st_ino;
	return 0;
}

/* Takes over wanted->fd if it creates the domain. */
static int join_domain(struct uverbs_call *cmd, struct xrc_domain *wanted, u32 flags)
{
	static u32 last_number;
	struct xrc_domain *domain = wanted->fd >= 0 ? find_domain(wanted) : NULL;
	struct uxrcd *xrcd;

	if (wanted->fd >= 0 && !domain && !(flags & O_CREAT))
		return refuse(
			cmd, -EAGAIN, "no-such-domain",
			"the file has no XRC domain on this adapter, and oflags lacks O_CREAT");
	if (domain && flags & O_EXCL)
		return -EINVAL;
	xrcd = uobject_create(cmd, UOBJECT_XRCD, sizeof(*xrcd), close_domain);
	if (!xrcd)
		return -ENOMEM;
	if (!domain) {
		domain = malloc(sizeof(*domain));
		if (!domain)
			return -ENOMEM;
		*domain = *wanted;
		domain->number = ++last_number ?: ++last_number;
		if (domain->fd >= 0)
			list_add_tail(&shared_domains, &domain->link);
		wanted->fd = -1;
	}

	domain->opens++;
	xrcd->domain = domain;
	xrcd->number = domain->number;
	((struct ib_uverbs_open_xrcd_resp *)cmd->out)->xrcd_handle = xrcd->object.handle;
	return 0;
}

static int open_xrcd(struct uverbs_call *cmd)
{
	const struct ib_uverbs_open_xrcd *request = cmd->in;
	struct xrc_domain wanted = { .adapter = cmd->context->adapter, .fd = -1 };
	int err = (int)request->fd == -1 ? 0 : identify_file(cmd->call, request->fd, &wanted);

	err = err ?: join_domain(cmd, &wanted, request->oflags);
	if (wanted.fd >= 0)
		close(wanted.fd);
	return err;
}
WRITE_COMMAND(IB_USER_VERBS_CMD_OPEN_XRCD, "ibv_open_xrcd", open_xrcd,
	      sizeof(struct ib_uverbs_open_xrcd), sizeof(struct ib_uverbs_open_xrcd_resp));

static int close_xrcd_by_write(struct uverbs_call *cmd)
{
	const struct ib_uverbs_close_xrcd *request = cmd->in;

	return uobject_remove(cmd, uobject_get(cmd, UOBJECT_XRCD, request->xrcd_handle));
}
WRITE_COMMAND(IB_USER_VERBS_CMD_CLOSE_XRCD, "ibv_close_xrcd", close_xrcd_by_write,
	      sizeof(struct ib_uverbs_close_xrcd), 0);

static int close_xrcd(struct uverbs_call *cmd)
{
	return uobject_remove(cmd, attr_object(cmd, UVERBS_ATTR_DESTROY_XRCD_HANDLE));
}
IOCTL_METHOD(UVERBS_OBJECT_XRCD, UVERBS_METHOD_XRCD_DESTROY, "ibv_close_xrcd", close_xrcd,
	     NEEDS(HANDLE, UVERBS_ATTR_DESTROY_XRCD_HANDLE, UOBJECT_XRCD));
