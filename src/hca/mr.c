/*
 * Memory regions, and the keys that windows are made of too.
 *
 * A region names a range of addresses in a process, and pins no pages. So one that is paged on
 * demand differs from an ordinary one only in that its range is not checked, nor counted as locked.
 */
#include "mem/access.h"
#include "mem/mkey.h"
#include "uapi/uverbs/objects.h"

#include <inttypes.h>

#define KNOWN_ACCESS                                                                 \
	(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | \
	 IBV_ACCESS_REMOTE_ATOMIC | IBV_ACCESS_MW_BIND | IBV_ACCESS_ZERO_BASED |     \
	 IBV_ACCESS_ON_DEMAND | IBV_ACCESS_HUGETLB | IB_UVERBS_ACCESS_OPTIONAL_RANGE)
#define REMOTE_CHANGES (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)

struct region {
	u64 address, length, iova;
	u32 access;
};

static void unlock_pages(struct umr *mr)
{
	struct client *owner = client_find(mr->mkey->space);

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

static void destroy_mr(struct uobject *object)
{
	struct umr *mr = (struct umr *)object;

	uobject_unuse(mr->pd);
	uobject_unuse(mr->dm);
	if (!mr->mkey)
		return;
	unlock_pages(mr);
	invalidate(mr->mkey);
	record_remove(RECORD_MKEY, mr->mkey);
}

/* A key's low byte varies, so that a key which is off by a little names nothing. */
struct umr *umr_create(struct uverbs_call *cmd, enum mkey_type type, struct upd *pd)
{
	struct umr *mr = uobject_create(cmd, type == MKEY_REGION ? UOBJECT_MR : UOBJECT_MW,
					sizeof(*mr), destroy_mr);
	struct mkey *mkey = mr ? uobject_alloc_record(cmd, RECORD_MKEY) : NULL;

	if (!mkey)
		return NULL;
	mkey->key = mkey->number << 8 | (u8)(mkey->number * 3);
	mkey->node = node_id(cmd->context->adapter);
	mkey->pd = pd->number;
	mkey->qpn = NO_QPN;
	mkey->type = type;
	mr->mkey = mkey;
	mr->pd = uobject_use(pd);
	record_publish(RECORD_MKEY, mkey);
	return mr;
}

static void set_region(struct mkey *mkey, const struct region *region, u32 space)
{
	mkey->space = space;
	mkey->address = region->address;
	mkey->length = region->length;
	mkey->iova = region->access & IBV_ACCESS_ZERO_BASED ? 0 : region->iova;
	mkey->access = region->access;
	store_release(&mkey->valid, true);
}

static int check_access(struct uverbs_call *cmd, u32 access)
{
	if (access & ~KNOWN_ACCESS)
		return refuse(cmd, -EINVAL, "bad-access-flags", "%#x is not an access flag",
			      access & ~KNOWN_ACCESS);
	if (access & REMOTE_CHANGES && !(access & IBV_ACCESS_LOCAL_WRITE))
		return refuse(cmd, -EINVAL, "bad-access-flags",
			      "remote writes and atomics need IBV_ACCESS_LOCAL_WRITE as well");
	return 0;
}

static u64 bytes_to_lock(const struct region *region)
{
	if (region->access & IBV_ACCESS_ON_DEMAND)
		return 0;
	return align_up(region->address % PAGE_BYTES + region->length, PAGE_BYTES);
}

static int check_pinnable(struct uverbs_call *cmd, const struct region *region, u64 already_locked)
{
	bool writable = region->access & (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND);
	u64 locked = cmd->call->client->locked_bytes - already_locked;
	u64 limit = fabric()->options.memlock;
	int err;

	if (locked > limit || bytes_to_lock(region) > limit - locked)
		return refuse(cmd, limit ? -ENOMEM : -EPERM, "memlock",
			      "the region locks %" PRIu64 " bytes and %" PRIu64
			      " are locked already, but the limit is %" PRIu64,
			      bytes_to_lock(region), locked, limit);
	err = call_check_range(cmd->call, region->address, region->length, writable);
	if (err != -EFAULT)
		return err;
	return refuse(cmd, err, "unmapped", "some of 0x%" PRIx64 "..0x%" PRIx64 " is not mapped%s",
		      region->address, region->address + region->length,
		      writable ? " and writable" : " and readable");
}

static int check_region(struct uverbs_call *cmd, const struct region *region, u64 already_locked)
{
	bool on_demand = region->access & IBV_ACCESS_ON_DEMAND;
	int err = check_access(cmd, region->access);

	if (err)
		return err;
	if ((region->address ^ region->iova) % PAGE_BYTES)
		return refuse(cmd, -EINVAL, "bad-iova",
			      "the iova 0x%" PRIx64 " and the address 0x%" PRIx64
			      " must have the same offset in a page",
			      region->iova, region->address);
	if (on_demand && !region->address && region->length == UINT64_MAX)
		return region->iova ? -EINVAL : 0;
	if (!region->length ||
	    !range_contains(0, UINT64_MAX - PAGE_BYTES, region->address, region->length))
		return refuse(cmd, -EINVAL, "bad-length",
			      "a region cannot be %" PRIu64 " bytes long", region->length);
	return on_demand ? 0 : check_pinnable(cmd, region, already_locked);
}

static void lock_region(struct uverbs_call *cmd, struct umr *mr, const struct region *region)
{
	mr->locked_bytes = bytes_to_lock(region);
	cmd->call->client->locked_bytes += mr->locked_bytes;
	mr->mkey->marked = mr->mkey->reported = false;
	set_region(mr->mkey, region, cmd->call->client->shared->number);
	if (fabric()->options.strict && mr->locked_bytes)
		call_add_effect(cmd->call,
				(struct effect){ .kind = EFFECT_MARK, .value = mr->mkey->key });
}

static int reg_mr(struct uverbs_call *cmd)
{
	const struct ib_uverbs_reg_mr *request = cmd->in;
	struct region region = { request->start, request->length, request->hca_va,
				 request->access_flags };
	struct upd *pd = uobject_get(cmd, UOBJECT_PD, request->pd_handle);
	struct umr *mr;
	int err;

	err = pd ? check_region(cmd, &region, 0) : -EINVAL;
	if (err)
		return err;
	mr = umr_create(cmd, MKEY_REGION, pd);
	if (!mr)
		return -ENOMEM;
	lock_region(cmd, mr, &region);
	*(struct ib_uverbs_reg_mr_resp *)cmd->out =
		(struct ib_uverbs_reg_mr_resp){ mr->object.handle, mr->mkey->key, mr->mkey->key };
	return 0;
}
WRITE_COMMAND(IB_USER_VERBS_CMD_REG_MR, "ibv_reg_mr", reg_mr, sizeof(struct ib_uverbs_reg_mr),
	      sizeof(struct ib_uverbs_reg_mr_resp));

static void wait_for_copies(struct uverbs_call *cmd, u32 space)
{
	call_add_effect(cmd->call, (struct effect){ .kind = EFFECT_REVOKE, .value = space });
}

static int rereg_mr(struct uverbs_call *cmd)
{
	const struct ib_uverbs_rereg_mr *request = cmd->in;
	struct umr *mr = uobject_get(cmd, UOBJECT_MR, request->mr_handle);
	struct region region = { request->start, request->length, request->hca_va,
				 request->access_flags };
	struct upd *pd;
	int err;

	if (!mr || !request->flags || mr->dm)
		return -EINVAL;
	if (request->flags & ~IBV_REREG_MR_FLAGS_SUPPORTED ||
	    mr->mkey->space != cmd->call->client->shared->number)
		return -EOPNOTSUPP;
	if (!(request->flags & IBV_REREG_MR_CHANGE_TRANSLATION))
		region = (struct region){ mr->mkey->address, mr->mkey->length,
					  mr->mkey->access & IBV_ACCESS_ZERO_BASED ?
						  mr->mkey->address :
						  mr->mkey->iova,
					  region.access };
	if (!(request->flags & IBV_REREG_MR_CHANGE_ACCESS))
		region.access = mr->mkey->access;
	pd = request->flags & IBV_REREG_MR_CHANGE_PD ?
		     uobject_get(cmd, UOBJECT_PD, request->pd_handle) :
		     mr->pd;
	err = pd ? check_region(cmd, &region, mr->locked_bytes) : -EINVAL;
	if (err)
		return err;

	invalidate(mr->mkey);
	wait_for_copies(cmd, mr->mkey->space);
	unlock_pages(mr);
	uobject_unuse(mr->pd);
	mr->pd = uobject_use(pd);
	mr->mkey->pd = pd->number;
	lock_region(cmd, mr, &region);
	*(struct ib_uverbs_rereg_mr_resp *)cmd->out =
		(struct ib_uverbs_rereg_mr_resp){ mr->mkey->key, mr->mkey->key };
	return 0;
}
WRITE_COMMAND(IB_USER_VERBS_CMD_REREG_MR, "ibv_rereg_mr", rereg_mr,
	      sizeof(struct ib_uverbs_rereg_mr), sizeof(struct ib_uverbs_rereg_mr_resp));

int umr_remove(struct uverbs_call *cmd, struct umr *mr)
{
	if (!mr)
		return -EINVAL;
	wait_for_copies(cmd, mr->mkey->space);
	return uobject_remove(cmd, &mr->object);
}

static int dereg_mr_by_write(struct uverbs_call *cmd)
{
	const struct ib_uverbs_dereg_mr *request = cmd->in;

	return umr_remove(cmd, uobject_get(cmd, UOBJECT_MR, request->mr_handle));
}
WRITE_COMMAND(IB_USER_VERBS_CMD_DEREG_MR, "ibv_dereg_mr", dereg_mr_by_write,
	      sizeof(struct ib_uverbs_dereg_mr), 0);

static int dereg_mr(struct uverbs_call *cmd)
{
	return umr_remove(cmd, attr_object(cmd, UVERBS_ATTR_DESTROY_MR_HANDLE));
}
IOCTL_METHOD(UVERBS_OBJECT_MR, UVERBS_METHOD_MR_DESTROY, "ibv_dereg_mr", dereg_mr,
	     NEEDS(HANDLE, UVERBS_ATTR_DESTROY_MR_HANDLE, UOBJECT_MR));

static int query_mr(struct uverbs_call *cmd)
{
	const struct umr *mr = attr_object(cmd, UVERBS_ATTR_QUERY_MR_HANDLE);

	attr_put_value(cmd, UVERBS_ATTR_QUERY_MR_RESP_LKEY, u32, mr->mkey->key);
	attr_put_value(cmd, UVERBS_ATTR_QUERY_MR_RESP_RKEY, u32, mr->mkey->key);
	attr_put_value(cmd, UVERBS_ATTR_QUERY_MR_RESP_LENGTH, u64, mr->mkey->length);
	attr_put_value(cmd, UVERBS_ATTR_QUERY_MR_RESP_IOVA, u64, mr->mkey->iova);
	return 0;
}
IOCTL_METHOD(UVERBS_OBJECT_MR, UVERBS_METHOD_QUERY_MR, "ibv_import_mr", query_mr,
	     NEEDS(HANDLE, UVERBS_ATTR_QUERY_MR_HANDLE, UOBJECT_MR),
	     NEEDS(OUT, UVERBS_ATTR_QUERY_MR_RESP_LKEY, sizeof(u32)),
	     NEEDS(OUT, UVERBS_ATTR_QUERY_MR_RESP_RKEY, sizeof(u32)),
	     NEEDS(OUT, UVERBS_ATTR_QUERY_MR_RESP_LENGTH, sizeof(u64)),
	     TAKES(OUT, UVERBS_ATTR_QUERY_MR_RESP_IOVA, sizeof(u64)));

static int reg_dm_mr(struct uverbs_call *cmd)
{
	struct udm *dm = attr_object(cmd, UVERBS_ATTR_REG_DM_MR_DM_HANDLE);
	u64 offset = attr_number(cmd, UVERBS_ATTR_REG_DM_MR_OFFSET);
	struct region region = { udm_address(dm) + offset,
				 attr_number(cmd, UVERBS_ATTR_REG_DM_MR_LENGTH), 0,
				 attr_number(cmd, UVERBS_ATTR_REG_DM_MR_ACCESS_FLAGS) };
	int err = check_access(cmd, region.access);
	struct umr *mr;

	if (err)
		return err;
	if (!(region.access & IBV_ACCESS_ZERO_BASED) ||
	    region.access & (IBV_ACCESS_ON_DEMAND | IBV_ACCESS_MW_BIND) ||
	    !range_contains(0, dm->length, offset, region.length))
		return refuse(
			cmd, -EINVAL, "bad-length",
			"a region of device memory is zero-based, takes no windows, and lies within the block's %u bytes",
			dm->length);
	mr = umr_create(cmd, MKEY_REGION, attr_object(cmd, UVERBS_ATTR_REG_DM_MR_PD_HANDLE));
	if (!mr)
		return -ENOMEM;
	mr->dm = uobject_use(dm);
	set_region(mr->mkey, &region, self.number);
	attr_put_value(cmd, UVERBS_ATTR_REG_DM_MR_RESP_LKEY, u32, mr->mkey->key);
	attr_put_value(cmd, UVERBS_ATTR_REG_DM_MR_RESP_RKEY, u32, mr->mkey->key);
	return 0;
}
IOCTL_METHOD(UVERBS_OBJECT_MR, UVERBS_METHOD_DM_MR_REG, "ibv_reg_dm_mr", reg_dm_mr,
	     NEEDS(NEW, UVERBS_ATTR_REG_DM_MR_HANDLE, 0),
	     NEEDS(IN, UVERBS_ATTR_REG_DM_MR_OFFSET, sizeof(u64)),
	     NEEDS(IN, UVERBS_ATTR_REG_DM_MR_LENGTH, sizeof(u64)),
	     NEEDS(HANDLE, UVERBS_ATTR_REG_DM_MR_PD_HANDLE, UOBJECT_PD),
	     NEEDS(IN, UVERBS_ATTR_REG_DM_MR_ACCESS_FLAGS, sizeof(u32)),
	     NEEDS(HANDLE, UVERBS_ATTR_REG_DM_MR_DM_HANDLE, UOBJECT_DM),
	     NEEDS(OUT, UVERBS_ATTR_REG_DM_MR_RESP_LKEY, sizeof(u32)),
	     NEEDS(OUT, UVERBS_ATTR_REG_DM_MR_RESP_RKEY, sizeof(u32)));
