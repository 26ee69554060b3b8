/*
 * Memory regions, and the keys that windows are made of too.
 *
 * A region names a range of addresses in a process, and pins no pages. So one that is paged on
 * demand differs from an ordinary one only in that its range is not checked, nor counted as locked.
 */
#include "hca/mr.h"

#include "hca/process.h"
#include "mem/access.h"
#include "shm/process.h"

#include <inttypes.h>

#define KNOWN_ACCESS                                                                 \
	(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | \
	 IBV_ACCESS_REMOTE_ATOMIC | IBV_ACCESS_MW_BIND | IBV_ACCESS_ZERO_BASED |     \
	 IBV_ACCESS_ON_DEMAND | IBV_ACCESS_HUGETLB | IBV_ACCESS_OPTIONAL_RANGE)
#define REMOTE_CHANGES (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)

static void unlock_pages(struct hca_mr *mr)
{
	struct hca_process *owner = hca_process_find(mr->mkey->space);

	if (owner)
		owner->locked_bytes -= mr->locked_bytes;
	mr->locked_bytes = 0;
}

/* Copies that have not begun never will. The caller then waits out those that have. */
static void invalidate(struct mkey *mkey)
{
	exchange(&mkey->valid, false);
	memory_revoke(mkey->space, false);
}

static void destroy_mr(struct hca_object *object)
{
	struct hca_mr *mr = (struct hca_mr *)object;

	hca_unuse(mr->pd);
	hca_unuse(mr->dm);
	if (!mr->mkey)
		return;
	unlock_pages(mr);
	invalidate(mr->mkey);
	record_remove(RECORD_MKEY, mr->mkey);
}

/* A key's low byte varies, so that a key which is off by a little names nothing. */
static struct hca_mr *create_key(struct hca_cmd *cmd, enum mkey_type type, struct hca_pd *pd)
{
	struct hca_mr *mr = hca_object_alloc(cmd, type == MKEY_REGION ? HCA_MR : HCA_MW,
					     sizeof(*mr), destroy_mr);
	struct mkey *mkey = mr ? hca_record_alloc(cmd, RECORD_MKEY) : NULL;

	if (!mkey) {
		hca_undo(cmd, -ENOMEM);
		return NULL;
	}
	mkey->key = mkey->number << 8 | (u8)(mkey->number * 3);
	mkey->node = node_id(cmd->context->adapter);
	mkey->pd = pd->number;
	mkey->qpn = NO_QPN;
	mkey->type = type;
	mr->mkey = mkey;
	mr->pd = hca_use(pd);
	record_publish(RECORD_MKEY, mkey);
	return mr;
}

static void set_region(struct mkey *mkey, const struct hca_mr_attr *region, u32 space)
{
	mkey->space = space;
	mkey->address = region->address;
	mkey->length = region->length;
	mkey->iova = region->access & IBV_ACCESS_ZERO_BASED ? 0 : region->iova;
	mkey->access = region->access;
	store_release(&mkey->valid, true);
}

static int check_access(struct hca_cmd *cmd, u32 access)
{
	if (access & ~KNOWN_ACCESS)
		return hca_refuse(cmd, -EINVAL, "bad-access-flags", "%#x is not an access flag",
				  access & ~KNOWN_ACCESS);
	if (access & REMOTE_CHANGES && !(access & IBV_ACCESS_LOCAL_WRITE))
		return hca_refuse(cmd, -EINVAL, "bad-access-flags",
				  "remote writes and atomics need IBV_ACCESS_LOCAL_WRITE as well");
	return 0;
}

static u64 bytes_to_lock(const struct hca_mr_attr *region)
{
	if (region->access & IBV_ACCESS_ON_DEMAND)
		return 0;
	return align_up(region->address % PAGE_BYTES + region->length, PAGE_BYTES);
}

static int check_pinnable(struct hca_cmd *cmd, const struct hca_mr_attr *region, u64 already_locked)
{
	bool writable = region->access & (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND);
	u64 locked = hca_process_get(cmd->process)->locked_bytes - already_locked;
	u64 limit = fabric()->options.memlock;
	int err;

	if (locked > limit || bytes_to_lock(region) > limit - locked)
		return hca_refuse(cmd, limit ? -ENOMEM : -EPERM, "memlock",
				  "the region locks %" PRIu64 " bytes and %" PRIu64
				  " are locked already, but the limit is %" PRIu64,
				  bytes_to_lock(region), locked, limit);
	err = hca_check_range(cmd, region->address, region->length, writable);
	if (err != -EFAULT)
		return err;
	return hca_refuse(cmd, err, "unmapped",
			  "some of 0x%" PRIx64 "..0x%" PRIx64 " is not mapped%s", region->address,
			  region->address + region->length,
			  writable ? " and writable" : " and readable");
}

static int check_region(struct hca_cmd *cmd, const struct hca_mr_attr *region, u64 already_locked)
{
	bool on_demand = region->access & IBV_ACCESS_ON_DEMAND;
	int err = check_access(cmd, region->access);

	if (err)
		return err;
	if ((region->address ^ region->iova) % PAGE_BYTES)
		return hca_refuse(cmd, -EINVAL, "bad-iova",
				  "the iova 0x%" PRIx64 " and the address 0x%" PRIx64
				  " must have the same offset in a page",
				  region->iova, region->address);
	if (on_demand && !region->address && region->length == UINT64_MAX)
		return region->iova ? -EINVAL : 0;
	if (!region->length ||
	    !range_contains(0, UINT64_MAX - PAGE_BYTES, region->address, region->length))
		return hca_refuse(cmd, -EINVAL, "bad-length",
				  "a region cannot be %" PRIu64 " bytes long", region->length);
	return on_demand ? 0 : check_pinnable(cmd, region, already_locked);
}

static void lock_region(struct hca_cmd *cmd, struct hca_mr *mr, const struct hca_mr_attr *region)
{
	mr->locked_bytes = bytes_to_lock(region);
	hca_process_get(cmd->process)->locked_bytes += mr->locked_bytes;
	mr->mkey->marked = mr->mkey->reported = false;
	set_region(mr->mkey, region, cmd->process);
	if (fabric()->options.strict && mr->locked_bytes)
		hca_add_effect(cmd, (struct effect){ .kind = EFFECT_MARK, .value = mr->mkey->key });
}

int hca_reg_mr(struct hca_cmd *cmd, const struct hca_mr_attr *attr, struct hca_mr **created)
{
	int err = check_region(cmd, attr, 0);

	if (err)
		return err;
	*created = create_key(cmd, MKEY_REGION, attr->pd);
	if (!*created)
		return -ENOMEM;
	lock_region(cmd, *created, attr);
	return 0;
}

int hca_rereg_mr(struct hca_cmd *cmd, struct hca_mr *mr, const struct hca_mr_attr *attr, u32 flags)
{
	struct hca_mr_attr region = *attr;
	struct mkey *mkey = mr->mkey;
	int err;

	if (!flags || mr->dm)
		return -EINVAL;
	if (flags & ~IBV_REREG_MR_FLAGS_SUPPORTED || mkey->space != cmd->process)
		return -EOPNOTSUPP;
	if (!(flags & IBV_REREG_MR_CHANGE_TRANSLATION)) {
		region.address = mkey->address;
		region.length = mkey->length;
		region.iova = mkey->access & IBV_ACCESS_ZERO_BASED ? mkey->address : mkey->iova;
	}
	if (!(flags & IBV_REREG_MR_CHANGE_ACCESS))
		region.access = mkey->access;
	if (!(flags & IBV_REREG_MR_CHANGE_PD))
		region.pd = mr->pd;
	err = check_region(cmd, &region, mr->locked_bytes);
	if (err)
		return err;

	invalidate(mkey);
	hca_wait_for_copies(cmd, mkey->space);
	unlock_pages(mr);
	hca_unuse(mr->pd);
	mr->pd = hca_use(region.pd);
	mkey->pd = mr->pd->number;
	lock_region(cmd, mr, &region);
	return 0;
}

int hca_reg_dm_mr(struct hca_cmd *cmd, struct hca_dm *dm, const struct hca_mr_attr *attr,
		  struct hca_mr **created)
{
	struct hca_mr_attr region = *attr;
	int err = check_access(cmd, attr->access);

	if (err)
		return err;
	if (!(attr->access & IBV_ACCESS_ZERO_BASED) ||
	    attr->access & (IBV_ACCESS_ON_DEMAND | IBV_ACCESS_MW_BIND) ||
	    !range_contains(0, dm->length, attr->address, attr->length))
		return hca_refuse(
			cmd, -EINVAL, "bad-length",
			"a region of device memory is zero-based, takes no windows, and lies within the block's %u bytes",
			dm->length);
	*created = create_key(cmd, MKEY_REGION, attr->pd);
	if (!*created)
		return -ENOMEM;
	(*created)->dm = hca_use(dm);
	region.address += hca_dm_address(dm);
	set_region((*created)->mkey, &region, self.number);
	return 0;
}

int hca_alloc_mw(struct hca_cmd *cmd, struct hca_pd *pd, enum ibv_mw_type type,
		 struct hca_mr **created)
{
	if (type != IBV_MW_TYPE_1 && type != IBV_MW_TYPE_2)
		return hca_refuse(cmd, -EINVAL, "wrong-window-type",
				  "a window is of type 1 or 2, not %u", type);
	*created = create_key(cmd, type == IBV_MW_TYPE_1 ? MKEY_WINDOW_1 : MKEY_WINDOW_2, pd);
	return *created ? 0 : -ENOMEM;
}

int hca_destroy_mr(struct hca_cmd *cmd, struct hca_mr *mr)
{
	hca_wait_for_copies(cmd, mr->mkey->space);
	return hca_destroy(cmd, &mr->object);
}
