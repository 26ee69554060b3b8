/* Memory keys: regions over a umem, and indirect keys. */
#include "uapi/devx/devx.h"

#include "hca/indirect.h"
#include "hca/mr.h"
#include "mlx5/umr.h"

static const struct {
	const struct field *field;
	u32 access;
} rights[] = {
	{ &mkc_lw, IBV_ACCESS_LOCAL_WRITE },
	{ &mkc_rr, IBV_ACCESS_REMOTE_READ },
	{ &mkc_rw, IBV_ACCESS_REMOTE_WRITE },
	{ &mkc_a, IBV_ACCESS_REMOTE_ATOMIC },
};

static u32 access_of(const u8 *mkc)
{
	u32 access = 0;

	for (size_t i = 0; i < ARRAY_SIZE(rights); i++)
		access |= field_get(mkc, *rights[i].field) ? rights[i].access : 0;
	return access;
}

/* Unlike verbs, the firmware lets the program choose the key's low byte, and any mix of rights. */
static int create_region(struct devx_cmd *cmd, const u8 *mkc)
{
	u32 access = access_of(mkc);
	bool writes = access & ~IBV_ACCESS_REMOTE_READ;
	struct devx_place place =
		devx_get_buffer(cmd, cmd->in, create_mkey_in_mkey_umem_id,
				create_mkey_in_mkey_umem_offset, field_get(mkc, mkc_len), 1);
	struct hca_mr_attr attr = {
		.pd = devx_get_pd(cmd, mkc, mkc_pd),
		.address = place.address,
		.length = field_get(mkc, mkc_len),
		.iova = field_get(mkc, mkc_start_addr),
		.access = access | (writes ? IBV_ACCESS_LOCAL_WRITE : 0),
		.tag = &(u8){ field_get(mkc, mkc_mkey_7_0) },
	};
	struct hca_mr *mr;
	int err;

	devx_get_within(cmd, mkc, mkc_qpn, NO_QPN, NO_QPN);
	devx_expect_clear(cmd, mkc, mkc_free, "a key over a umem that a UMR sets up");
	devx_expect_clear(cmd, mkc, mkc_en_rinval, "a key over a umem that can be invalidated");
	if (writes)
		devx_expect_writable(cmd, place, "a key with mkc.lw, rw or a");
	if (cmd->status)
		return 0;
	err = hca_reg_mr(cmd->hca, &attr, &mr);
	if (err)
		return err;
	mr->mkey->access = access;
	devx_lies_in(&mr->object, place.umem, NULL);
	field_set(cmd->out, out_number, mr->mkey->number);
	return 0;
}

static int create_indirect(struct devx_cmd *cmd, const u8 *mkc, bool is_fixed_size)
{
	struct hca_indirect_attr attr = {
		.pd = devx_get_pd(cmd, mkc, mkc_pd),
		.iova = field_get(mkc, mkc_start_addr),
		.length = field_get(mkc, mkc_len),
		.access = access_of(mkc),
		.qpn = field_get(mkc, mkc_qpn),
		.tag = field_get(mkc, mkc_mkey_7_0),
		.is_free = field_get(mkc, mkc_free),
		.allows_umr = field_get(mkc, mkc_umr_en),
		.allows_remote_invalidation = field_get(mkc, mkc_en_rinval),
		.is_fixed_size = is_fixed_size,
		.translations = field_at(cmd->in, create_mkey_in_klm_pas_mtt),
	};
	size_t room = (cmd->in + cmd->in_size - (const u8 *)attr.translations) / OCTWORD_BYTES;
	struct hca_indirect *key;
	int err;

	if (is_fixed_size)
		attr.log_entity_size = devx_get_within(cmd, mkc, mkc_log_entity_size, 0, 31);
	attr.capacity = devx_get_within(cmd, mkc, mkc_translations_octword_size, 0,
					hca_caps.max_translations);
	attr.num_translations = devx_get_within(
		cmd, cmd->in, create_mkey_in_translations_octword_actual_size, 0, attr.capacity);
	if (attr.num_translations > room)
		devx_fail(cmd, STATUS_BAD_INPUT_LEN, "bad-length",
			  "%s is %u, but the command ends after %zu",
			  create_mkey_in_translations_octword_actual_size.name,
			  attr.num_translations, room);
	if (cmd->status)
		return 0;
	err = hca_create_indirect(cmd->hca, &attr, &key);
	if (!err)
		field_set(cmd->out, out_number, key->mkey->number);
	return err;
}

static int create_mkey(struct devx_cmd *cmd)
{
	const u8 *mkc = field_at(cmd->in, body_mkc);
	enum mkc_access_mode mode =
		devx_get_within(cmd, mkc, mkc_access_mode_1_0, MKC_MTT, MKC_KSM);

	devx_expect_clear(cmd, mkc, mkc_access_mode_4_2, "a key over the adapter's own memory");
	devx_expect_clear(cmd, mkc, mkc_bsf_en, "signatures or encryption");
	devx_expect_clear(cmd, mkc, mkc_length64, "a key over all addresses");
	devx_expect_clear(cmd, cmd->in, create_mkey_in_input_mkey_index,
			  "a key with a chosen number");
	return mode == MKC_MTT ? create_region(cmd, mkc) :
				 create_indirect(cmd, mkc, mode == MKC_KSM);
}
DEVX_COMMAND(CREATE_MKEY, DEVX_CREATE, CLASS_MKEY, 0x880, create_mkey);

static void describe_translations(u8 *mkc, const struct translations *list)
{
	field_set(mkc, mkc_access_mode_1_0, list->is_fixed_size ? MKC_KSM : MKC_KLM);
	field_set(mkc, mkc_umr_en, list->allows_umr);
	field_set(mkc, mkc_en_rinval, list->allows_remote_invalidation);
	field_set(mkc, mkc_translations_octword_size, list->capacity);
	field_set(mkc, mkc_log_entity_size, list->log_entity_size);
}

static int query_mkey(struct devx_cmd *cmd)
{
	const struct mkey *mkey = cmd->object->type == HCA_MR ?
					  ((struct hca_mr *)cmd->object)->mkey :
					  ((struct hca_indirect *)cmd->object)->mkey;
	u8 *mkc = field_at(cmd->out, body_mkc);

	for (size_t i = 0; i < ARRAY_SIZE(rights); i++)
		field_set(mkc, *rights[i].field, !!(mkey->access & rights[i].access));
	field_set(mkc, mkc_lr, true);
	field_set(mkc, mkc_free, !load_acquire(&mkey->valid));
	field_set(mkc, mkc_access_mode_1_0, MKC_MTT);
	field_set(mkc, mkc_qpn, mkey->qpn);
	field_set(mkc, mkc_mkey_7_0, mkey->key);
	field_set(mkc, mkc_pd, mkey->pd);
	field_set(mkc, mkc_start_addr, mkey->iova);
	field_set(mkc, mkc_len, mkey->length);
	if (mkey->type == MKEY_INDIRECT)
		describe_translations(mkc, translations_of(mkey));
	return 0;
}
DEVX_COMMAND(QUERY_MKEY, DEVX_QUERY, CLASS_MKEY, 0, query_mkey);
