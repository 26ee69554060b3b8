#include "hca/cmd.h"

#include "hca/object.h"
#include "mem/access.h"

#include <assert.h>
#include <inttypes.h>

void hca_add_effect(struct hca_cmd *cmd, struct effect effect)
{
	assert(cmd->num_effects < ARRAY_SIZE(cmd->effects));
	cmd->effects[cmd->num_effects++] = effect;
}

void hca_wait_for_copies(struct hca_cmd *cmd, u32 space)
{
	hca_add_effect(cmd, (struct effect){ .kind = EFFECT_REVOKE, .value = space });
}

int hca_read(const struct hca_cmd *cmd, void *to, u64 from, size_t size)
{
	struct thread_slot *thread = section_enter();
	int err = memory_access(thread, cmd->process, from, to, size, INWARD);

	section_leave(thread);
	return err ? -EFAULT : 0;
}

static const char *why_not_pinned(u32 answer, bool writable)
{
	if (answer & REQUEST_RANGE_ON_DISK)
		return "is a shared mapping of a file on a disk, which Linux does not pin for writing: put the file in /dev/shm, or use IBV_ACCESS_ON_DEMAND";
	if (answer & REQUEST_RANGE_NO_PAGES)
		return "has no pages behind it, as past the end of a mapped file";
	return writable ? "is not mapped and writable" : "is not mapped and readable";
}

int hca_check_range(struct hca_cmd *cmd, u64 address, u64 length, bool writable)
{
	if (cmd->range & REQUEST_RANGE_GOOD)
		return 0;
	if (cmd->range & REQUEST_RANGE_BAD)
		return hca_refuse(cmd, -EFAULT,
				  cmd->range & (REQUEST_RANGE_ON_DISK | REQUEST_RANGE_NO_PAGES) ?
					  "cannot-pin" :
					  "unmapped",
				  "some of 0x%" PRIx64 "..0x%" PRIx64 " %s", address,
				  address + length, why_not_pinned(cmd->range, writable));
	hca_add_effect(cmd, (struct effect){ EFFECT_CHECK_RANGE, 0, address, length, writable });
	return -ERESTART;
}

struct port *hca_port(struct hca_cmd *cmd, u64 num)
{
	const struct node *adapter = cmd->context->adapter;

	if (num && num <= adapter->num_ports)
		return node_port(adapter, num);
	cause_set(&cmd->cause, "bad-port", "%s has no port %u: its ports are numbered from 1 to %u",
		  adapter->name, (u32)num, adapter->num_ports);
	return NULL;
}

int hca_undo(struct hca_cmd *cmd, int err)
{
	if (cmd->created) {
		hca_object_free(cmd->created);
		cmd->created = NULL;
		cmd->num_effects = 0;
	}
	return err;
}
