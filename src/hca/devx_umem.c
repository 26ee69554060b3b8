#include "hca/devx_umem.h"

#include <infiniband/verbs.h>
#include <inttypes.h>

#define UMEM_ACCESS                                                                  \
	(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | \
	 IBV_ACCESS_RELAXED_ORDERING)

static int check(struct hca_cmd *cmd, u64 address, u64 length, u32 access)
{
	if (access & ~UMEM_ACCESS)
		return hca_refuse(cmd, -EINVAL, "bad-access-flags",
				  "a umem does not take the access flags %#x",
				  access & ~UMEM_ACCESS);
	if (access & IBV_ACCESS_REMOTE_WRITE && !(access & IBV_ACCESS_LOCAL_WRITE))
		return hca_refuse(cmd, -EINVAL, "bad-access-flags",
				  "remote writes need IBV_ACCESS_LOCAL_WRITE as well");
	if (!length || !range_contains(0, UINT64_MAX - PAGE_BYTES, address, length) ||
	    length / PAGE_BYTES >= UINT32_MAX)
		return hca_refuse(cmd, -EINVAL, "bad-length",
				  "a umem cannot be %" PRIu64 " bytes long", length);
	return 0;
}

int hca_reg_umem(struct hca_cmd *cmd, u64 address, u64 length, u32 access,
		 struct hca_umem **created)
{
	bool writable = access & IBV_ACCESS_LOCAL_WRITE;
	int err = check(cmd, address, length, access);
	struct hca_umem *umem;

	err = err ?: hca_check_range(cmd, address, length, writable);
	if (err)
		return err;
	umem = hca_object_alloc(cmd, HCA_UMEM, sizeof(*umem), NULL);
	if (!umem)
		return -ENOMEM;
	err = umem_get(cmd, &umem->object.umem, address, length, "the umem");
	if (err)
		return hca_undo(cmd, err);
	umem->address = address;
	umem->length = length;
	umem->writable = writable;
	*created = umem;
	return 0;
}

struct hca_umem *hca_umem_find(const struct hca_cmd *cmd, u32 id)
{
	struct hca_object *object = hca_object_find(cmd->context, id - 1);

	if (!object || object->type != HCA_UMEM || object->umem.process != cmd->process)
		return NULL;
	return (struct hca_umem *)object;
}
