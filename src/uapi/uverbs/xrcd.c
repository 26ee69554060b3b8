/* XRC domains. Processes share one by naming the same file, on the same adapter. */
#include "hca/pd.h"
#include "uapi/uverbs/uverbs.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

struct file_domain {
	struct hca_shared_xrcd shared;
	struct list link;
	const struct node *adapter;
	int fd; /* keeps the inode from being reused */
	dev_t device;
	ino_t inode;
};

static LIST(file_domains);

static void release_domain(struct hca_shared_xrcd *shared)
{
	struct file_domain *domain = container_of(shared, struct file_domain, shared);

	if (domain->fd >= 0)
		close(domain->fd);
	list_del(&domain->link);
	free(domain);
}

/* The oldest domain of the same file, which is @new itself if there is no other. */
static struct file_domain *find_domain(struct file_domain *new)
{
	list_for_each(struct file_domain, domain, &file_domains, link)
		if (domain->adapter == new->adapter && domain->device == new->device &&
		    domain->inode == new->inode)
			return domain;
	return new;
}

/* The program's own description is not kept, since that would keep its locks. */
static int identify_file(struct call *call, int fd, struct file_domain *domain)
{
	struct stat status;
	char path[32];

	domain->fd = -1;
	if (!(call->request.flags & REQUEST_HAS_FD)) {
		call_add_effect(call, (struct effect){ .kind = EFFECT_PASS_FD, .value = fd });
		return -ERESTART;
	}
	if (!call->passed_fd)
		return -ENFILE;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", *call->passed_fd);
	domain->fd = open(path, O_PATH | O_CLOEXEC);
	if (domain->fd < 0 || fstat(domain->fd, &status))
		return errno == EMFILE || errno == ENFILE ? -ENFILE : -EBADF;
	domain->device = status.st_dev;
	domain->inode = status.st_ino;
	return 0;
}

static int join_domain(struct uverbs_call *cmd, struct file_domain *domain, u32 flags,
		       struct hca_xrcd **xrcd)
{
	if (!domain->shared.opens && !(flags & O_CREAT))
		return refuse(
			cmd, -EAGAIN, "no-such-domain",
			"the file has no XRC domain on this adapter, and oflags lacks O_CREAT");
	if (domain->shared.opens && flags & O_EXCL)
		return -EINVAL;
	return hca_open_xrcd(&cmd->hca, &domain->shared, xrcd);
}

static int open_by_file(struct uverbs_call *cmd, int fd, u32 flags, struct hca_xrcd **xrcd)
{
	struct file_domain *new = calloc(1, sizeof(*new));
	int err;

	if (!new)
		return -ENOMEM;
	new->shared.release = release_domain;
	new->adapter = cmd->context->adapter;
	list_add_tail(&file_domains, &new->link);
	err = identify_file(cmd->call, fd, new) ?: join_domain(cmd, find_domain(new), flags, xrcd);
	if (!new->shared.opens)
		release_domain(&new->shared);
	return err;
}

static int open_xrcd(struct uverbs_call *cmd)
{
	const struct ib_uverbs_open_xrcd *request = cmd->in;
	struct hca_xrcd *xrcd = NULL;
	int err = (int)request->fd == -1 ? hca_open_xrcd(&cmd->hca, NULL, &xrcd) :
					   open_by_file(cmd, request->fd, request->oflags, &xrcd);

	if (!xrcd)
		return err;
	((struct ib_uverbs_open_xrcd_resp *)cmd->out)->xrcd_handle = xrcd->object.handle;
	return 0;
}
WRITE_COMMAND(IB_USER_VERBS_CMD_OPEN_XRCD, "ibv_open_xrcd", open_xrcd,
	      sizeof(struct ib_uverbs_open_xrcd), sizeof(struct ib_uverbs_open_xrcd_resp));

static int close_xrcd_by_write(struct uverbs_call *cmd)
{
	const struct ib_uverbs_close_xrcd *request = cmd->in;

	return uobject_remove(cmd, uobject_get(cmd, HCA_XRCD, request->xrcd_handle));
}
WRITE_COMMAND(IB_USER_VERBS_CMD_CLOSE_XRCD, "ibv_close_xrcd", close_xrcd_by_write,
	      sizeof(struct ib_uverbs_close_xrcd), 0);

static int close_xrcd(struct uverbs_call *cmd)
{
	return uobject_remove(cmd, attr_object(cmd, UVERBS_ATTR_DESTROY_XRCD_HANDLE));
}
IOCTL_METHOD(UVERBS_OBJECT_XRCD, UVERBS_METHOD_XRCD_DESTROY, "ibv_close_xrcd", close_xrcd,
	     NEEDS(HANDLE, UVERBS_ATTR_DESTROY_XRCD_HANDLE, HCA_XRCD));
