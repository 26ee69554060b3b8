/*
 * Memory regions, and the keys that windows are made of too.
 *
 * A region names a range of addresses in a process, which then pins the pages itself (hca/pins.h).
 * One that is paged on demand stays with the addresses, and is neither checked nor counted as
 * locked.
 */
#include "hca/mr.h"

#include "hca/pins.h"
#include "mem/access.h"
#include "netdev/lanes.h"
#include "shm/process.h"

#include <inttypes.h>

#define KNOWN_ACCESS                                                                 \
	(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | \
	 IBV_ACCESS_REMOTE_ATOMIC | IBV_ACCESS_MW_BIND | IBV_ACCESS_ZERO_BASED |     \
	 IBV_ACCESS_ON_DEMAND | IBV_ACCESS_HUGETLB | IBV_ACCESS_OPTIONAL_RANGE)
#define REMOTE_CHANGES (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)
#define WRITABLE (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND)
/* IBV_ACCESS_FLUSH_GLOBAL and IBV_ACCESS_FLUSH_PERSISTENT, which Linux knows and mlx5 lacks. */
#define FLUSH_ACCESS (BIT(8) | BIT(9))
/* What a key can have changed: Linux's can_use_umr_rereg_access(), for a ConnectX-5. */
#define CHANGEABLE_ACCESS (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | REMOTE_CHANGES)
/* The smallest key in the driver's cache. Each next size is twice the last. */
#define LEAST_ROOM 4

/* Copies that have not begun never will. The caller then waits out those that have. */
static void invalidate(struct mkey *mkey)
{
	exchange(&mkey->valid, false);
	memory_revoke(mkey->space, false);
}

static void remove_key(struct mkey *mkey)
{
	invalidate(mkey);
	hca_pins_clear(mkey);
	record_remove(RECORD_MKEY, mkey);
}

static void destroy_mr(struct hca_object *object)
{
	struct hca_mr *mr = (struct hca_mr *)object;

	hca_unuse(mr->pd);
	hca_unuse(mr->dm);
	if (mr->mkey)
		remove_key(mr->mkey);
}

/* It is not valid yet. Its low byte varies, so that a key which is off by a little names nothing.
 */
static struct mkey *create_key(struct hca_cmd *cmd, const struct hca_mr *mr, enum mkey_type type)
{
	struct mkey *mkey = hca_record_alloc(cmd, &mr->object, RECORD_MKEY);

	if (!mkey)
		return NULL;
	mkey->key = mkey->number << 8 |
		    (u8)(fabric()->options.netdev ? lanes_random() : mkey->number * 3);
	mkey->node = node_id(cmd->context->adapter);
	mkey->pd = mr->pd->number;
	mkey->qpn = NO_QPN;
	mkey->type = type;
	record_publish(RECORD_MKEY, mkey);
	return mkey;
}

static int create(struct hca_cmd *cmd, enum mkey_type type, struct hca_pd *pd,
		  struct hca_mr **created)
{
	struct hca_mr *mr = hca_object_alloc(cmd, type == MKEY_REGION ? HCA_MR : HCA_MW,
					     sizeof(*mr), destroy_mr);

	if (!mr)
		return -ENOMEM;
	mr->pd = hca_use(pd);
	mr->mkey = create_key(cmd, mr, type);
	if (!mr->mkey)
		return hca_undo(cmd, -ENOMEM);
	*created = mr;
	return 0;
}

/* IBV_ACCESS_ZERO_BASED does not make the iova 0: the mlx5 driver never looks at it. */
static void set_region(struct hca_cmd *cmd, struct hca_mr *mr, const struct hca_mr_attr *region)
{
	struct mkey *mkey = mr->mkey;

	mkey->space = mr->dm ? self.number : cmd->process;
	mkey->pd = mr->pd->number;
	mkey->address = region->address;
	mkey->length = region->length;
	mkey->iova = region->iova;
	mkey->access = region->access;
	mkey->reported = false;
	store_release(&mkey->valid, true);
}

static int check_access(struct hca_cmd *cmd, u32 access)
{
	if (access & ~(KNOWN_ACCESS | FLUSH_ACCESS))
		return hca_refuse(cmd, -EINVAL, "bad-access-flags", "%#x is not an access flag",
				  access & ~(KNOWN_ACCESS | FLUSH_ACCESS));
	if (access & REMOTE_CHANGES && !(access & IBV_ACCESS_LOCAL_WRITE))
		return hca_refuse(cmd, -EINVAL, "bad-access-flags",
				  "remote writes and atomics need IBV_ACCESS_LOCAL_WRITE as well");
	return access & FLUSH_ACCESS ? -EOPNOTSUPP : 0;
}

static bool is_implicit(u64 address, u64 length, u32 access)
{
	return access & IBV_ACCESS_ON_DEMAND && !address && length == UINT64_MAX;
}

static int check_length(struct hca_cmd *cmd, const struct hca_mr_attr *region)
{
	bool on_demand = region->access & IBV_ACCESS_ON_DEMAND;
	u64 pages = div_round_up(region->address % PAGE_BYTES + region->length, PAGE_BYTES);
	int err = 0;

	if (!range_contains(0, UINT64_MAX - PAGE_BYTES, region->address, region->length))
		err = on_demand ? -EOVERFLOW : -EINVAL;
	else if (on_demand && pages * sizeof(u64) > INT32_MAX) /* Linux's list of them */
		err = -ENOMEM;
	else if (!region->length || pages > UINT32_MAX)
		err = -EINVAL;
	return err ? hca_refuse(cmd, err, "bad-length", "a region cannot be %" PRIu64 " bytes long",
				region->length) :
		     0;
}

/* Checks the range, and counts its pages unless they are paged on demand. */
static int get_pages(struct hca_cmd *cmd, const struct hca_mr_attr *region, struct umem *umem)
{
	int err;

	if ((region->address ^ region->iova) % PAGE_BYTES)
		return hca_refuse(cmd, -EINVAL, "bad-iova",
				  "the iova 0x%" PRIx64 " and the address 0x%" PRIx64
				  " must have the same offset in a page",
				  region->iova, region->address);
	if (is_implicit(region->address, region->length, region->access))
		return region->iova || region->access & IBV_ACCESS_HUGETLB ?
			       hca_refuse(
				       cmd, -EINVAL, "bad-access-flags",
				       "an implicit region takes no iova, and no IBV_ACCESS_HUGETLB") :
			       0;
	err = check_length(cmd, region);
	if (err || region->access & IBV_ACCESS_ON_DEMAND)
		return err;
	err = umem_get(cmd, umem, region->address, region->length, "the region");
	err = err   ?:
		      hca_check_range(cmd, region->address, region->length,
				      region->access & WRITABLE);
	if (err)
		umem_release(umem);
	return err;
}

static u64 room_for(const struct umem *umem)
{
	return umem->bytes ? max(round_up_power_of_2(umem->bytes / PAGE_BYTES), LEAST_ROOM) : 0;
}

int hca_reg_mr(struct hca_cmd *cmd, const struct hca_mr_attr *attr, struct hca_mr **created)
{
	struct umem umem = {};
	struct hca_mr *mr = NULL;
	int err = check_access(cmd, attr->access) ?: get_pages(cmd, attr, &umem);

	err = err ?: create(cmd, MKEY_REGION, attr->pd, &mr);
	if (!mr) {
		umem_release(&umem);
		return err;
	}
	mr->object.umem = umem;
	mr->room = room_for(&umem);
	mr->writable = attr->access & WRITABLE;
	if (attr->tag)
		mr->mkey->key = mr->mkey->number << 8 | *attr->tag;
	set_region(cmd, mr, attr);
	hca_pins_take(cmd, mr->mkey);
	*created = mr;
	return 0;
}

/* Ends all use of the region as it was. Unless it @keeps_key, its windows go with the old one. */
static int renew_key(struct hca_cmd *cmd, struct hca_mr *mr, bool keeps_key, bool keeps_pages)
{
	struct mkey *mkey = keeps_key ? mr->mkey : create_key(cmd, mr, MKEY_REGION);

	if (!mkey)
		return -ENOMEM;
	hca_wait_for_copies(cmd, mr->mkey->space);
	invalidate(mr->mkey);
	if (!keeps_pages)
		hca_pins_clear(mr->mkey);
	else if (!keeps_key)
		hca_pins_pass_on(cmd, mr->mkey, mkey);
	if (!keeps_key)
		remove_key(mr->mkey);
	mr->mkey = mkey;
	return 0;
}

static bool can_change_access(const struct hca_mr *mr, u32 access)
{
	return !((mr->mkey->access ^ access) & ~CHANGEABLE_ACCESS);
}

/* The old pages stay locked until the new ones are. */
static int change_pages(struct hca_cmd *cmd, struct hca_mr *mr, const struct hca_mr_attr *region)
{
	struct umem umem = {};
	int err = get_pages(cmd, region, &umem);
	bool keeps_key = umem.bytes && umem.bytes / PAGE_BYTES <= mr->room &&
			 can_change_access(mr, region->access);

	err = err ?: renew_key(cmd, mr, keeps_key, false);
	if (err) {
		umem_release(&umem);
		return err;
	}
	umem_release(&mr->object.umem);
	mr->object.umem = umem;
	mr->writable = region->access & WRITABLE;
	if (!keeps_key)
		mr->room = room_for(&umem);
	return 0;
}

/* Fills in the range of @region. */
static int keep_pages(struct hca_cmd *cmd, struct hca_mr *mr, struct hca_mr_attr *region)
{
	const struct mkey *mkey = mr->mkey;
	bool on_demand = mkey->access & IBV_ACCESS_ON_DEMAND;
	bool implicit = is_implicit(mkey->address, mkey->length, mkey->access);
	bool keeps_key = can_change_access(mr, region->access);

	region->address = mkey->address;
	region->length = mkey->length;
	region->iova = mkey->iova;
	if (region->access & WRITABLE && !mr->writable)
		return hca_refuse(
			cmd, -EACCES, "bad-access-flags",
			"the region was registered for reading, so writing needs IBV_REREG_MR_CHANGE_TRANSLATION as well");
	if (implicit && region->access & IBV_ACCESS_ON_DEMAND)
		return change_pages(cmd, mr, region);
	if (on_demand && !keeps_key)
		return hca_refuse(
			cmd, -EOPNOTSUPP, "unsupported",
			"to change the flags %#x of a region that is paged on demand needs IBV_REREG_MR_CHANGE_TRANSLATION as well",
			(mkey->access ^ region->access) & ~CHANGEABLE_ACCESS);
	/* Pages that are pinned stay so. */
	if (!on_demand)
		region->access &= ~IBV_ACCESS_ON_DEMAND;
	return renew_key(cmd, mr, keeps_key, true);
}

int hca_rereg_mr(struct hca_cmd *cmd, struct hca_mr *mr, const struct hca_mr_attr *attr, u32 flags)
{
	const struct mkey before = *mr->mkey;
	struct hca_mr_attr region = *attr;
	int err;

	if (!flags || mr->dm)
		return -EINVAL;
	if (flags & ~IBV_REREG_MR_FLAGS_SUPPORTED || mr->mkey->space != cmd->process)
		return -EOPNOTSUPP;
	if (!(flags & IBV_REREG_MR_CHANGE_ACCESS))
		region.access = mr->mkey->access;
	err = check_access(cmd, region.access);
	if (err)
		return err;
	err = flags & IBV_REREG_MR_CHANGE_TRANSLATION ? change_pages(cmd, mr, &region) :
							keep_pages(cmd, mr, &region);
	if (err)
		return err;

	if (flags & IBV_REREG_MR_CHANGE_PD) {
		hca_unuse(mr->pd);
		mr->pd = hca_use(attr->pd);
	}
	set_region(cmd, mr, &region);
	/* In this order, pages that both have stay where they are. */
	if (flags & IBV_REREG_MR_CHANGE_TRANSLATION || region.access & IBV_ACCESS_ON_DEMAND) {
		hca_pins_take(cmd, mr->mkey);
		hca_pins_release(cmd, &before);
	}
	return 0;
}

int hca_reg_dm_mr(struct hca_cmd *cmd, struct hca_dm *dm, const struct hca_mr_attr *attr,
		  struct hca_mr **created)
{
	struct hca_mr_attr region = *attr;
	int err = check_access(cmd, attr->access);

	if (err)
		return err;
	if ((attr->access & ~CHANGEABLE_ACCESS) != IBV_ACCESS_ZERO_BASED)
		return hca_refuse(
			cmd, -EINVAL, "bad-access-flags",
			"a region of device memory needs IBV_ACCESS_ZERO_BASED, and takes no other flags but those to read, write and do atomics");
	if (!range_contains(0, dm->length, attr->address, attr->length))
		return hca_refuse(cmd, -EINVAL, "bad-length",
				  "the region does not lie within the block's %u bytes",
				  dm->length);
	err = create(cmd, MKEY_REGION, attr->pd, created);
	if (err)
		return err;
	(*created)->dm = hca_use(dm);
	region.address += hca_dm_address(dm);
	region.iova = 0;
	set_region(cmd, *created, &region);
	return 0;
}

int hca_alloc_mw(struct hca_cmd *cmd, struct hca_pd *pd, enum ibv_mw_type type,
		 struct hca_mr **created)
{
	if (type != IBV_MW_TYPE_1 && type != IBV_MW_TYPE_2)
		return hca_refuse(cmd, -EINVAL, "wrong-window-type",
				  "a window is of type 1 or 2, not %u", type);
	return create(cmd, type == IBV_MW_TYPE_1 ? MKEY_WINDOW_1 : MKEY_WINDOW_2, pd, created);
}

int hca_destroy_mr(struct hca_cmd *cmd, struct hca_mr *mr)
{
	const struct mkey before = *mr->mkey;
	int err;

	hca_wait_for_copies(cmd, before.space);
	err = hca_destroy(cmd, &mr->object);
	if (!err)
		hca_pins_release(cmd, &before);
	return err;
}
