/* Keys that DevX makes, UMRs on them, masked atomics, and dumps. */
#include "lib/devx.h"
#include "lib/refusal.h"
#include "lib/work.h"

#include <sys/mman.h>

#define IOVA 0x10000
#define OPCODE_DUMP 0x23
#define UMR_FAILS_IF_FREE 0x40

static struct command command;
static struct devx_side devx;

static u8 *draft_key(const struct side *side, enum mkc_access_mode mode, u64 length)
{
	u8 *mkc = command_begin(&command, CMD_CREATE_MKEY, 0, body_mkc);

	field_set(mkc, mkc_access_mode_1_0, mode);
	field_set(mkc, mkc_pd, side_pdn(side));
	field_set(mkc, mkc_qpn, 0xffffff);
	field_set(mkc, mkc_start_addr, IOVA);
	field_set(mkc, mkc_len, length);
	field_set(mkc, mkc_lr, true);
	field_set(mkc, mkc_lw, true);
	field_set(mkc, mkc_rr, true);
	field_set(mkc, mkc_rw, true);
	field_set(mkc, mkc_a, true);
	return mkc;
}

/* A translation has the form of a data segment. */
static struct object create_with(const struct side *side, const struct mlx5_wqe_data_seg *list,
				 u32 count)
{
	field_set(field_at(command.in, body_mkc), mkc_translations_octword_size, count);
	field_set(command.in, create_mkey_in_translations_octword_actual_size, count);
	memcpy(field_at(command.in, create_mkey_in_klm_pas_mtt), list, count * sizeof(*list));
	return command_create(&command, side);
}

static void access_through(struct pair *pair, enum ibv_wr_opcode opcode, u32 rkey, u64 address,
			   u32 length, enum ibv_wc_status status)
{
	struct contact contact = side_contact(&pair->b);

	contact.rkey = rkey;
	contact.address = address;
	post(&pair->a, contact, opcode, length);
	expect(&pair->a, status);
}

static void a_key_over_a_umem_has_the_tag_and_the_rights_that_were_asked_for(void **state)
{
	struct pair *pair = *state;
	struct mlx5dv_devx_umem *umem = mlx5dv_devx_umem_reg(pair->b.context, pair->b.buffer,
							     SIDE_BYTES, IBV_ACCESS_LOCAL_WRITE);
	u8 *mkc = draft_key(&pair->b, MKC_MTT, 5000);
	struct object key;

	field_set(mkc, mkc_mkey_7_0, 0x42);
	field_set(mkc, mkc_rr, false);
	field_set(command.in, create_mkey_in_mkey_umem_id, umem->umem_id);
	field_set(command.in, create_mkey_in_mkey_umem_offset, 8192);
	key = command_create(&command, &pair->b);
	fill_pattern(pair->a.buffer, 5000, 1);
	access_through(pair, IBV_WR_RDMA_WRITE, key.number << 8 | 0x42, IOVA, 5000, IBV_WC_SUCCESS);
	assert_true(has_pattern(pair->b.buffer + 8192, 5000, 1));
	access_through(pair, IBV_WR_RDMA_READ, key.number << 8 | 0x42, IOVA, 8,
		       IBV_WC_REM_ACCESS_ERR);
	assert_int_equal(field_get(command_query(&command, key, CMD_QUERY_MKEY, body_mkc), mkc_len),
			 5000);
	assert_int_equal(mlx5dv_devx_umem_dereg(umem), EBUSY);
	object_destroy(&key);
	assert_int_equal(mlx5dv_devx_umem_dereg(umem), 0);
}

static void a_key_over_a_umem_keeps_its_pages(void **state)
{
	struct pair *pair = *state;
	u8 *pages = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct mlx5dv_devx_umem *umem =
		mlx5dv_devx_umem_reg(pair->b.context, pages, 8192, IBV_ACCESS_LOCAL_WRITE);
	struct object key;

	field_set(draft_key(&pair->b, MKC_MTT, 8192), mkc_mkey_7_0, 0x42);
	field_set(command.in, create_mkey_in_mkey_umem_id, umem->umem_id);
	key = command_create(&command, &pair->b);
	fill_pattern(pages, 8192, 5);
	munmap(pages, 8192);
	access_through(pair, IBV_WR_RDMA_READ, key.number << 8 | 0x42, IOVA, 8192, IBV_WC_SUCCESS);
	assert_true(has_pattern(pair->a.buffer, 8192, 5));
	object_destroy(&key);
	assert_int_equal(mlx5dv_devx_umem_dereg(umem), 0);
}

/* There are more pieces than a list of spans holds, and they come in the reverse order. */
static void lists_of_any_length_scatter_and_gather(void **state)
{
	enum {
		PIECES = 200,
		BYTES = 64,
		SKIP = 10,
		LENGTH = PIECES * BYTES - SKIP
	};
	struct mlx5_wqe_data_seg list[PIECES];
	struct pair *pair = *state;
	u8 *end = pair->b.buffer + SIDE_BYTES;

	for (long i = 0; i < PIECES; i++)
		list[i] = data_segment(end - 100 * (i + 1), BYTES, pair->b.mr->lkey);
	for (enum mkc_access_mode mode = MKC_KLM; mode <= MKC_KSM; mode++) {
		struct object key;

		field_set(draft_key(&pair->b, mode, SKIP + LENGTH), mkc_log_entity_size, 6);
		key = create_with(&pair->b, list, PIECES);
		fill_pattern(pair->a.buffer, LENGTH, mode);
		access_through(pair, IBV_WR_RDMA_WRITE, key.number << 8, IOVA + SKIP, LENGTH,
			       IBV_WC_SUCCESS);
		for (long i = 1; i < PIECES; i++) {
			assert_memory_equal(end - 100 * (i + 1), pair->a.buffer + BYTES * i - SKIP,
					    BYTES);
			assert_true(is_zero(end - 100 * (i + 1) + BYTES, 100 - BYTES));
		}
		memset(pair->a.buffer, 0, LENGTH);
		access_through(pair, IBV_WR_RDMA_READ, key.number << 8, IOVA + SKIP, LENGTH,
			       IBV_WC_SUCCESS);
		assert_true(has_pattern(pair->a.buffer, LENGTH, mode));
		object_destroy(&key);
	}
}

static void each_piece_is_checked_when_it_is_used(void **state)
{
	struct pair *pair = *state;
	struct ibv_mr *mr = ibv_reg_mr(pair->b.pd, pair->b.buffer, 4096, IBV_ACCESS_LOCAL_WRITE);
	struct mlx5_wqe_data_seg list[] = { data_segment(pair->b.buffer + 4096, 100,
							 pair->b.mr->lkey),
					    data_segment(pair->b.buffer, 100, mr->lkey) };
	struct object key;

	draft_key(&pair->b, MKC_KLM, 200);
	key = create_with(&pair->b, list, 2);
	access_through(pair, IBV_WR_RDMA_WRITE, key.number << 8, IOVA, 200, IBV_WC_SUCCESS);
	assert_int_equal(ibv_dereg_mr(mr), 0);
	access_through(pair, IBV_WR_RDMA_WRITE, key.number << 8, IOVA, 100, IBV_WC_SUCCESS);
	fill_pattern(pair->a.buffer, 200, 1);
	access_through(pair, IBV_WR_RDMA_WRITE, key.number << 8, IOVA, 200, IBV_WC_REM_ACCESS_ERR);
	assert_true(is_zero(pair->b.buffer, 8192));
	assert_true(has_record("unknown-lkey", "the write through indirect key"));
	object_destroy(&key);
}

static void keys_nest_four_deep_and_lead_atomics_to_their_word(void **state)
{
	struct pair *pair = *state;
	struct mlx5_wqe_data_seg entry = data_segment(pair->b.buffer + 64, 64, pair->b.mr->lkey);
	u64 *word = (u64 *)(pair->b.buffer + 72);
	struct object keys[5];

	for (int i = 0; i < 5; i++) {
		struct contact contact = side_contact(&pair->b);
		struct work add;

		draft_key(&pair->b, MKC_KLM, 64);
		keys[i] = create_with(&pair->b, &entry, 1);
		entry = data_segment((void *)IOVA, 64, keys[i].number << 8);
		contact.rkey = keys[i].number << 8;
		contact.address = IOVA + 8;
		work_init(&add, &pair->a, contact, IBV_WR_ATOMIC_FETCH_AND_ADD, 8);
		add.wr.wr.atomic.compare_add = 1;
		work_post(&pair->a, &add);
		expect(&pair->a, i < 4 ? IBV_WC_SUCCESS : IBV_WC_REM_ACCESS_ERR);
	}
	assert_int_equal(*word, 4);
	assert_true(has_record("bad-translations", "more than 4 indirect keys"));
	for (int i = 0; i < 5; i++)
		object_destroy(&keys[i]);
}

static void a_key_is_bound_to_its_qp_under_another_key_too(void **state)
{
	struct pair *pair = *state;
	struct mlx5_wqe_data_seg entry = data_segment(pair->b.buffer, 64, pair->b.mr->lkey);

	for (u32 wrong = 0; wrong < 2; wrong++) {
		struct mlx5_wqe_data_seg both[2];
		struct object inner, outer;

		field_set(draft_key(&pair->b, MKC_KLM, 64), mkc_qpn, pair->b.qp->qp_num + wrong);
		inner = create_with(&pair->b, &entry, 1);
		both[0] = both[1] = data_segment((void *)IOVA, 32, inner.number << 8);
		draft_key(&pair->b, MKC_KLM, 64);
		outer = create_with(&pair->b, both, 2);
		access_through(pair, IBV_WR_RDMA_WRITE, outer.number << 8, IOVA, 64,
			       wrong ? IBV_WC_REM_ACCESS_ERR : IBV_WC_SUCCESS);
		object_destroy(&outer);
		object_destroy(&inner);
	}
	assert_true(has_record("wrong-qp", "is bound to qp"));
}

static void linux_refuses_a_key_without_its_context(void **state)
{
	struct pair *pair = *state;

	draft_key(&pair->b, MKC_KLM, 0);
	assert_null(mlx5dv_devx_obj_create(pair->b.context, command.in, 64, command.out, 16));
	assert_int_equal(errno, EINVAL);
}

static void a_devx_qp_pages_for_its_peer_but_not_for_its_own_wqes(void **state)
{
	struct pair *pair = *state;
	struct {
		struct mlx5_wqe_raddr_seg remote;
		struct mlx5_wqe_data_seg data;
	} write;
	struct contact contact;
	struct ibv_mr *mr;
	struct object key;

	pair_open(pair, (struct side_options){});
	devx_open_connected(&devx, &pair->a, &pair->b);
	mr = ibv_reg_mr(pair->a.pd, pair->a.buffer, 4096,
			IBV_ACCESS_ON_DEMAND | IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);
	write.remote = remote_segment(pair->b.buffer, pair->b.mr->rkey);
	write.data = data_segment(pair->a.buffer, 100, mr->lkey);
	draft_key(&pair->a, MKC_KLM, 100);
	key = create_with(&pair->a, &write.data, 1);
	contact = devx_contact(&devx);
	for (int is_indirect = 0; is_indirect < 2; is_indirect++) {
		contact.rkey = is_indirect ? key.number << 8 : mr->rkey;
		contact.address = is_indirect ? IOVA : (uintptr_t)pair->a.buffer;
		fill_pattern(pair->b.buffer, 100, is_indirect);
		post(&pair->b, contact, IBV_WR_RDMA_WRITE, 100);
		expect(&pair->b, IBV_WC_SUCCESS);
		assert_true(has_pattern(pair->a.buffer, 100, is_indirect));
	}

	devx_post(&devx, MLX5_OPCODE_RDMA_WRITE, 0, 0, &write, sizeof(write));
	devx_ring(&devx);
	devx_expect_error(&devx, MLX5_CQE_SYNDROME_LOCAL_PROT_ERR);
	object_destroy(&key);
	assert_int_equal(ibv_dereg_mr(mr), 0);
	devx_close(&devx);
}

struct umr {
	struct mlx5_wqe_umr_ctrl_seg control;
	u8 context[sizeof(struct mlx5_wqe_mkey_context_seg)];
	struct mlx5_wqe_data_seg list[4];
};

static void post_umr(struct object key, struct umr *umr, u64 length)
{
	struct mlx5_wqe_mkey_context_seg *context = (void *)umr->context;

	umr->control.mkey_mask =
		htobe64(MLX5_WQE_UMR_CTRL_MKEY_MASK_FREE | MLX5_WQE_UMR_CTRL_MKEY_MASK_LEN);
	context->len = htobe64(length);
	devx_post(&devx, MLX5_OPCODE_UMR, 0, key.number << 8, umr, sizeof(*umr));
}

static void write_from(const struct pair *pair, struct object key, u32 length)
{
	struct {
		struct mlx5_wqe_raddr_seg remote;
		struct mlx5_wqe_data_seg data;
	} write = { remote_segment(pair->b.buffer, pair->b.mr->rkey),
		    data_segment((void *)IOVA, length, key.number << 8) };

	devx_post(&devx, MLX5_OPCODE_RDMA_WRITE, 0, 0, &write, sizeof(write));
	devx_ring(&devx);
	devx_expect(&devx, MLX5_CQE_REQ);
	devx_expect(&devx, MLX5_CQE_REQ);
}

static struct object create_free_key(struct side *side)
{
	u8 *mkc = draft_key(side, MKC_KLM, 0);

	field_set(mkc, mkc_free, true);
	field_set(mkc, mkc_umr_en, true);
	field_set(mkc, mkc_translations_octword_size, 8);
	return command_create(&command, side);
}

/* It gathers a column of a matrix. */
static void a_umr_interleaves_for_the_very_next_wqe(void **state)
{
	struct umr umr = { .control = { .flags = MLX5_WQE_UMR_CTRL_FLAG_INLINE,
					.klm_octowords = htobe16(4) } };
	struct mlx5_wqe_umr_repeat_block_seg *block = (void *)umr.list;
	struct mlx5_wqe_umr_repeat_ent_seg *column = (void *)(umr.list + 1);
	struct pair *pair = *state;
	struct object key;

	pair_open(pair, (struct side_options){});
	devx_open_connected(&devx, &pair->a, &pair->b);
	key = create_free_key(&pair->a);
	fill_pattern(pair->a.buffer, SIDE_BYTES, 9);
	*block = (struct mlx5_wqe_umr_repeat_block_seg){ htobe32(4), htobe32(0x400), htobe32(5000),
							 0, htobe16(1) };
	*column = (struct mlx5_wqe_umr_repeat_ent_seg){ htobe16(200), htobe16(4),
							htobe32(pair->a.mr->lkey),
							htobe64((uintptr_t)pair->a.buffer + 12) };
	post_umr(key, &umr, 20000);
	write_from(pair, key, 20000);
	for (long row = 0; row < 5000; row++)
		assert_memory_equal(pair->b.buffer + 4 * row, pair->a.buffer + 200 * row + 12, 4);

	umr.control.flags |= MLX5_WQE_UMR_CTRL_FLAG_CHECK_FREE;
	post_umr(key, &umr, 20000);
	devx_ring(&devx);
	devx_expect_error(&devx, MLX5_CQE_SYNDROME_MW_BIND_ERR);
	object_destroy(&key);
	devx_close(&devx);
}

static void a_umr_may_ask_to_fail_on_a_free_key(void **state)
{
	struct umr umr = { .control.flags = UMR_FAILS_IF_FREE };
	struct pair *pair = *state;
	struct object key;

	pair_open(pair, (struct side_options){});
	devx_open_connected(&devx, &pair->a, &pair->b);
	key = create_free_key(&pair->a);
	post_umr(key, &umr, 0);
	devx_ring(&devx);
	devx_expect_error(&devx, MLX5_CQE_SYNDROME_MW_BIND_ERR);
	assert_true(has_record("invalid-key", "is free"));
	object_destroy(&key);
	devx_close(&devx);
}

static void a_umr_reads_its_list_from_memory_or_changes_a_part_of_it(void **state)
{
	struct umr umr = { .control.klm_octowords = htobe16(8) };
	struct pair *pair = *state;
	struct mlx5_wqe_data_seg *list;
	struct object key;

	pair_open(pair, (struct side_options){});
	devx_open_connected(&devx, &pair->a, &pair->b);
	key = create_free_key(&pair->a);
	memcpy(pair->a.buffer, "abcdefghWXYZ", 13);
	list = (void *)(pair->a.buffer + 4096);
	for (int i = 0; i < 8; i++)
		list[i] = data_segment(pair->a.buffer + 7 - i, 1, pair->a.mr->lkey);
	umr.list[0] = data_segment(list, 0, pair->a.mr->lkey);
	post_umr(key, &umr, 8);
	write_from(pair, key, 8);
	assert_string_equal(pair->b.buffer, "hgfedcba");

	umr.control.flags =
		MLX5_WQE_UMR_CTRL_FLAG_INLINE | MLX5_WQE_UMR_CTRL_FLAG_TRNSLATION_OFFSET;
	umr.control.klm_octowords = umr.control.translation_offset = htobe16(4);
	for (int i = 0; i < 4; i++)
		umr.list[i] = data_segment(pair->a.buffer + 8 + i, 1, pair->a.mr->lkey);
	post_umr(key, &umr, 8);
	write_from(pair, key, 8);
	assert_string_equal(pair->b.buffer, "hgfeWXYZ");

	umr.control.translation_offset = htobe16(8);
	post_umr(key, &umr, 8);
	devx_ring(&devx);
	devx_expect_error(&devx, MLX5_CQE_SYNDROME_MW_BIND_ERR);
	assert_true(has_record("bad-translations", "room for 8 translations"));
	object_destroy(&key);
	devx_close(&devx);
}

struct masked {
	u8 opcode, bytes;
	u64 old, operands[4], new;
};

static void post_masked(struct devx_side *from, const struct masked *atomic, const void *word,
			u32 rkey)
{
	size_t operand_bytes =
		atomic->opcode == MLX5_OPCODE_ATOMIC_MASKED_FA ? 16 : 4 * atomic->bytes;
	struct mlx5_wqe_data_seg result =
		data_segment(from->side->buffer, atomic->bytes, from->side->mr->lkey);
	struct {
		struct mlx5_wqe_raddr_seg remote;
		union {
			__be32 narrow[12];
			__be64 wide[6];
		};
	} wqe = { .remote = remote_segment(word, rkey) };

	for (int i = 0; i < 4; i++) {
		if (atomic->bytes == 4)
			wqe.narrow[i] = htobe32(atomic->operands[i]);
		else
			wqe.wide[i] = htobe64(atomic->operands[i]);
	}
	memcpy((u8 *)wqe.wide + operand_bytes, &result, sizeof(result));
	devx_post(from, atomic->opcode, atomic->bytes == 4 ? 8 : 9, 0, &wqe,
		  sizeof(wqe.remote) + operand_bytes + sizeof(result));
	devx_ring(from);
}

static void masked_atomics_change_their_word_and_nothing_beside_it(void **state)
{
	enum {
		FA = MLX5_OPCODE_ATOMIC_MASKED_FA,
		CS = MLX5_OPCODE_ATOMIC_MASKED_CS
	};
	/* The operands are add and boundaries; or swap, compare, and the masks of those two. */
	static const struct masked cases[] = {
		{ FA, 4, 0xffffffff, { 2 }, 1 },
		{ FA, 4, 0x00ff00ff, { 0x00010001, 0x80 }, 0x01000000 },
		{ FA, 8, 0xffffffff, { 1 }, 0x100000000 },
		{ FA, 8, 0xff00ff00ff00ff00, { 0x0ff00ff00ff00ff0, -1 }, 0xf0f0f0f0f0f0f0f0 },
		{ CS, 4, 0x12345678, { 0xabcdef01, 0x12345678, -1, -1 }, 0xabcdef01 },
		{ CS, 4, 0x12345678, { 0xabcdef01, 0x12345679, -1, -1 }, 0x12345678 },
		{ CS, 4, 0x12345678, { 0xabcdef01, 0x99999978, 0xff000000, 0xff }, 0xab345678 },
		{ CS, 8, 0x1111111122222222, { -1, 0, 0xf00000000000000f, 0 }, 0xf11111112222222f },
		{ CS, 8, 0x1111111122222222, { -1, 0, -1, 1ULL << 60 }, 0x1111111122222222 },
	};
	struct pair *pair = *state;
	u8 *word;

	pair_open(pair, (struct side_options){});
	devx_open_connected(&devx, &pair->a, &pair->b);
	for (const struct masked *it = cases; it < cases + ARRAY_SIZE(cases); it++) {
		u64 fetched = it->bytes == 4 ? htobe32(it->old) : it->old;

		word = pair->b.buffer + 16 + it->bytes;
		memset(pair->b.buffer, 0, 64);
		memset(pair->a.buffer, 0, 8);
		memcpy(word, &it->old, it->bytes);
		post_masked(&devx, it, word, pair->b.mr->rkey);
		devx_expect(&devx, MLX5_CQE_REQ);
		assert_memory_equal(word, &it->new, it->bytes);
		assert_true(is_zero(word - 8, 8) && is_zero(word + it->bytes, 8));
		assert_memory_equal(pair->a.buffer, &fetched, 8);
	}
	post_masked(&devx, cases, pair->b.buffer + 2, pair->b.mr->rkey);
	devx_expect_error(&devx, MLX5_CQE_SYNDROME_REMOTE_INVAL_REQ_ERR);
	devx_close(&devx);
}

static void the_targets_atomic_mode_must_allow_the_size(void **state)
{
	struct masked add = { MLX5_OPCODE_ATOMIC_MASKED_FA, 8, 0, { 1 }, 1 };
	struct pair *pair = *state;
	u8 *qpc;

	pair_open(pair, (struct side_options){});
	devx_open_connected(&devx, &pair->a, &pair->b);
	qpc = command_begin(&command, CMD_RTS2RTS_QP, pair->b.qp->qp_num, body_qpc);
	field_set(command.in, modify_qp_in_opt_param_mask, OPTPAR_RAE);
	field_set(qpc, qpc_rae, true);
	field_set(qpc, qpc_atomic_mode, ATOMIC_MODE_ONLY_8B);
	assert_int_equal(
		mlx5dv_devx_qp_modify(pair->b.qp, command.in, sizeof(command.in), command.out, 16),
		0);
	post_masked(&devx, &add, pair->b.buffer, pair->b.mr->rkey);
	devx_expect(&devx, MLX5_CQE_REQ);
	add.bytes = 4;
	post_masked(&devx, &add, pair->b.buffer, pair->b.mr->rkey);
	devx_expect_error(&devx, MLX5_CQE_SYNDROME_REMOTE_INVAL_REQ_ERR);
	assert_true(has_record("qp-access-denied", "no masked atomics of 4 bytes"));
	devx_close(&devx);
}

static void a_dump_sends_nothing_but_needs_its_key(void **state)
{
	struct pair *pair = *state;
	u64 before;

	pair_open(pair, (struct side_options){});
	devx_open_connected(&devx, &pair->a, &pair->b);
	before = read_counter(&pair->a, "counters/port_xmit_packets");
	for (u32 wrong = 0; wrong < 2; wrong++) {
		struct mlx5_wqe_data_seg data =
			data_segment(pair->a.buffer, 1, pair->a.mr->lkey + wrong);

		devx_post(&devx, OPCODE_DUMP, 0, 0, &data, sizeof(data));
	}
	devx_ring(&devx);
	devx_expect(&devx, MLX5_CQE_REQ);
	devx_expect_error(&devx, MLX5_CQE_SYNDROME_LOCAL_PROT_ERR);
	assert_int_equal(read_counter(&pair->a, "counters/port_xmit_packets"), before);
	devx_close(&devx);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		PAIR_TEST(a_key_over_a_umem_has_the_tag_and_the_rights_that_were_asked_for),
		PAIR_TEST(a_key_over_a_umem_keeps_its_pages),
		PAIR_TEST(lists_of_any_length_scatter_and_gather),
		PAIR_TEST(each_piece_is_checked_when_it_is_used),
		PAIR_TEST(keys_nest_four_deep_and_lead_atomics_to_their_word),
		PAIR_TEST(a_key_is_bound_to_its_qp_under_another_key_too),
		PAIR_TEST(linux_refuses_a_key_without_its_context),
		OWN_PAIR_TEST(a_devx_qp_pages_for_its_peer_but_not_for_its_own_wqes),
		OWN_PAIR_TEST(a_umr_may_ask_to_fail_on_a_free_key),
		OWN_PAIR_TEST(a_umr_interleaves_for_the_very_next_wqe),
		OWN_PAIR_TEST(a_umr_reads_its_list_from_memory_or_changes_a_part_of_it),
		OWN_PAIR_TEST(masked_atomics_change_their_word_and_nothing_beside_it),
		OWN_PAIR_TEST(the_targets_atomic_mode_must_allow_the_size),
		OWN_PAIR_TEST(a_dump_sends_nothing_but_needs_its_key),
	};

	setenv("MLX5_DEBUG_FILE", "/dev/null", 0);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
