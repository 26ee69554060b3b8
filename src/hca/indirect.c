#include "hca/indirect.h"

#include "base/heap.h"
#include "mlx5/umr.h"
#include "shm/retire.h"

#include <inttypes.h>

static void destroy_key(struct hca_object *object)
{
	struct hca_indirect *key = (struct hca_indirect *)object;
	struct mkey *mkey = key->mkey;
	arena_ref translations;

	hca_unuse(key->pd);
	if (!mkey)
		return;
	translations = mkey->translations;
	exchange(&mkey->valid, false);
	memory_revoke(mkey->space, false);
	record_remove(RECORD_MKEY, mkey);
	retire(translations, translations_size(key->capacity));
}

static int set_translations(struct hca_cmd *cmd, struct mkey *mkey,
			    const struct hca_indirect_attr *attr)
{
	size_t size = translations_size(attr->capacity);
	struct translations *list;

	mkey->translations = heap_alloc(size);
	if (!mkey->translations)
		return -ENOMEM;
	list = arena_at(mkey->translations, size);
	*list = (struct translations){
		.capacity = attr->capacity,
		.is_fixed_size = attr->is_fixed_size,
		.allows_umr = attr->allows_umr,
		.allows_remote_invalidation = attr->allows_remote_invalidation,
		.log_entity_size = attr->log_entity_size,
	};
	if (!umr_set_translations(list, 0, attr->translations, attr->num_translations))
		return hca_refuse(cmd, -EINVAL, "bad-translations",
				  "the repeat block disagrees with its entries, or is in a KSM");
	if (!attr->is_free && attr->length > (unsigned __int128)list->block_bytes * list->repeats)
		return hca_refuse(cmd, -EINVAL, "bad-translations",
				  "mkc.len is %" PRIu64 ", but the translations cover %" PRIu64
				  " bytes",
				  attr->length, list->block_bytes * list->repeats);
	return 0;
}

int hca_create_indirect(struct hca_cmd *cmd, const struct hca_indirect_attr *attr,
			struct hca_indirect **created)
{
	struct hca_indirect *key = hca_object_alloc(cmd, HCA_INDIRECT, sizeof(*key), destroy_key);
	struct mkey *mkey = key ? hca_record_alloc(cmd, &key->object, RECORD_MKEY) : NULL;
	int err;

	if (!mkey)
		return hca_undo(cmd, -ENOMEM);
	key->mkey = mkey;
	key->pd = hca_use(attr->pd);
	key->capacity = attr->capacity;
	mkey->type = MKEY_INDIRECT;
	mkey->node = node_id(cmd->context->adapter);
	mkey->space = cmd->process;
	err = set_translations(cmd, mkey, attr);
	if (err)
		return hca_undo(cmd, err);

	mkey->key = mkey->number << 8 | attr->tag;
	mkey->pd = attr->pd->number;
	mkey->qpn = attr->qpn;
	mkey->access = attr->access;
	mkey->iova = attr->iova;
	mkey->length = attr->length;
	mkey->valid = !attr->is_free;
	record_publish(RECORD_MKEY, mkey);
	*created = key;
	return 0;
}

int hca_destroy_indirect(struct hca_cmd *cmd, struct hca_indirect *key)
{
	hca_wait_for_copies(cmd, key->mkey->space);
	return hca_destroy(cmd, &key->object);
}
