#include "preload/device/loss.h"

#include "base/sys.h"
#include "engine/queues.h"
#include "mem/access.h"
#include "mem/mkey.h"
#include "preload/device/link.h"
#include "preload/fds.h"
#include "preload/pin/pin.h"

#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/ib_user_verbs.h>
#include <rdma/mlx5_user_ioctl_cmds.h>
#include <rdma/rdma_user_ioctl_cmds.h>
#include <stdlib.h>

#define NO_HANDLE UINT32_MAX

/* As it was when a device was opened, by when libibverbs had read it. */
static bool eio_destroys;

void loss_note_open(void)
{
	if (getenv("RDMAV_ALLOW_DISASSOC_DESTROY"))
		store_relaxed(&eio_destroys, true);
}

void leave_token(int fd, struct fd_slot slot)
{
	static const struct ib_uverbs_comp_event_desc no_cq;

	sys_write(fd, &no_cq, slot.kind == FILE_COMP_CHANNEL ? sizeof(no_cq) : 1);
}

/* An XRC target belongs to no process, so nobody fails it. It must find no memory of ours. */
static void invalidate_regions(void)
{
	struct thread_slot *thread = section_enter();

	for (u32 slot = 0; slot < MKEY_SLOTS; slot++) {
		struct mkey *mkey = record_in_slot(&objects()->mkeys[slot], sizeof(*mkey));

		if (!mkey || mkey->space != self.number)
			continue;
		store_release(&mkey->valid, false);
		/* The pages are about to be unpinned, and DevX queues must still be flushed. */
		store_release(&mkey->pins.count, 0);
	}
	section_leave(thread);
}

/* A second caller waits for the first, since it goes on to hand memory back. */
void loss_of_daemon(void)
{
	static struct mutex lock;
	static u32 done_for;

	mutex_lock(&lock, LEVEL_LOSS);
	if (done_for != self.number) {
		queues_fail_all();
		invalidate_regions();
		for (int fd = fd_next_tracked(0); fd >= 0; fd = fd_next_tracked(fd + 1)) {
			struct fd_slot slot = fd_lookup(fd);

			if (slot.kind && slot.kind != FILE_UVERBS && slot.kind != FILE_PRIVATE)
				leave_token(fd, slot);
		}
	}
	done_for = self.number;
	mutex_unlock(&lock, LEVEL_LOSS);
}

static bool read_command(u64 address, void *to, size_t size)
{
	struct thread_slot *thread = section_enter();
	int err = memory_access(thread, self.number, address, to, size, INWARD);

	section_leave(thread);
	return !err;
}

/* The three commands are laid out alike. */
static u32 destroyed_by_write(u64 address)
{
	struct {
		struct ib_uverbs_cmd_hdr hdr;
		struct ib_uverbs_destroy_cq body;
	} command;

	if (!read_command(address, &command, sizeof(command)) ||
	    (command.hdr.command != IB_USER_VERBS_CMD_DESTROY_CQ &&
	     command.hdr.command != IB_USER_VERBS_CMD_DESTROY_QP &&
	     command.hdr.command != IB_USER_VERBS_CMD_DESTROY_SRQ))
		return NO_HANDLE;
	return command.body.cq_handle;
}

/* So are the three methods, and their attributes. Returns the id of the handle's, or -1. */
static int handle_attr(const struct ib_uverbs_ioctl_hdr *hdr)
{
	switch (hdr->object_id) {
	case UVERBS_OBJECT_CQ:
	case UVERBS_OBJECT_QP:
	case UVERBS_OBJECT_SRQ:
		return hdr->method_id == UVERBS_METHOD_CQ_DESTROY ? UVERBS_ATTR_DESTROY_CQ_HANDLE :
								    -1;
	case MLX5_IB_OBJECT_DEVX_OBJ:
		return hdr->method_id == MLX5_IB_METHOD_DEVX_OBJ_DESTROY ?
			       MLX5_IB_ATTR_DEVX_OBJ_DESTROY_HANDLE :
			       -1;
	default:
		return -1;
	}
}

static u32 destroyed_by_ioctl(u64 address)
{
	struct ib_uverbs_ioctl_hdr hdr;
	struct ib_uverbs_attr attr;

	if (!read_command(address, &hdr, sizeof(hdr)) || handle_attr(&hdr) < 0)
		return NO_HANDLE;
	for (u32 i = 0; i < hdr.num_attrs; i++)
		if (read_command(address + sizeof(hdr) + i * sizeof(attr), &attr, sizeof(attr)) &&
		    attr.attr_id == handle_attr(&hdr))
			return attr.data;
	return NO_HANDLE;
}

void loss_of_device(const struct rpc_request *request)
{
	u32 handle = request->op == OP_WRITE ? destroyed_by_write(request->address) :
					       destroyed_by_ioctl(request->address);

	if (link_is_lost())
		loss_of_daemon();
	queues_revoke_copies(self.number);
	pins_release_dead(link_is_lost());
	if (handle != NO_HANDLE && (link_is_lost() || load_relaxed(&eio_destroys)))
		queues_abandon(request->file, handle);
}
