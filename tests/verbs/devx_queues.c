/* Queues that DevX makes: traffic, doorbells, queries and refusals. */
#include "lib/devx.h"
#include "lib/refusal.h"
#include "lib/work.h"

#include <sys/mman.h>

static struct command command;
static struct devx_side devx;

static void post_write(const struct pair *pair, u32 length)
{
	struct {
		struct mlx5_wqe_raddr_seg remote;
		struct mlx5_wqe_data_seg data;
	} write = { remote_segment(pair->b.buffer, pair->b.mr->rkey),
		    data_segment(pair->a.buffer, length, pair->a.mr->lkey) };

	devx_post(&devx, MLX5_OPCODE_RDMA_WRITE, 0, 0, &write, sizeof(write));
}

/* For a test that has made the CQ itself. */
static void add_connected_qp(struct pair *pair)
{
	draft_qp(&command, &devx, QPC_ST_RC);
	devx.qp = command_create(&command, &pair->a);
	devx_connect(&devx, side_contact(&pair->b));
	side_connect(&pair->b, devx_contact(&devx));
}

/* Around a CQ that shares its pages, the bytes stay the program's. */
static void a_cq_works_at_any_offset_and_for_many_laps(void **state)
{
	struct pair *pair = *state;

	for (u32 offset = 0; offset <= 192; offset += 192) {
		pair_open(pair, (struct side_options){});
		devx_open(&devx, &pair->a);
		devx.cq_offset = offset;
		draft_cq(&command, &devx);
		devx.cq = command_create(&command, &pair->a);
		add_connected_qp(pair);
		fill_pattern(devx.memory->cq, offset, 7);
		for (u32 i = 0; i < 2 * DEVX_ENTRIES; i++) {
			fill_pattern(pair->a.buffer, 100, i);
			post_write(pair, 100);
			devx_ring(&devx);
			assert_int_equal(be16toh(devx_expect(&devx, MLX5_CQE_REQ)->wqe_counter), i);
			assert_true(has_pattern(pair->b.buffer, 100, i));

			devx_post_receive(&devx, 4096, 100);
			post(&pair->b, devx_contact(&devx), IBV_WR_SEND, 100);
			expect(&pair->b, IBV_WC_SUCCESS);
			assert_int_equal(be32toh(devx_expect(&devx, MLX5_CQE_RESP_SEND)->byte_cnt),
					 100);
			assert_true(has_pattern(pair->a.buffer + 4096, 100, i));
		}
		assert_true(has_pattern(devx.memory->cq, offset, 7));
		devx_close(&devx);
		pair_close(pair);
	}
}

static void a_collapsed_cq_has_only_the_latest_completion(void **state)
{
	struct pair *pair = *state;
	const struct mlx5_cqe64 *first;
	u8 *cqc;

	pair_open(pair, (struct side_options){});
	devx_open(&devx, &pair->a);
	cqc = draft_cq(&command, &devx);
	field_set(cqc, cqc_cc, true);
	field_set(cqc, cqc_oi, true);
	field_set(cqc, cqc_log_cq_size, 0);
	devx.cq = command_create(&command, &pair->a);
	add_connected_qp(pair);

	first = (void *)devx.memory->cq;
	for (int i = 0; i < 40; i++)
		post_write(pair, 8);
	devx_ring(&devx);
	for (u64 deadline = patience(); be16toh(load_acquire(&first->wqe_counter)) != 39;
	     check_patience(deadline))
		;
	assert_int_equal(first->op_own >> 4, MLX5_CQE_REQ);
	assert_int_equal(first[1].op_own, 0xff);
	devx_close(&devx);
}

/* The second QP's completions show that the doorbells have been looked at since. */
static void a_record_without_a_ring_sends_nothing(void **state)
{
	struct pair *pair = *state;
	struct devx_side witness;

	pair_open(pair, (struct side_options){});
	devx_open_connected(&devx, &pair->a, &pair->b);
	devx_open_connected(&witness, &pair->b, &pair->a);
	fill_pattern(pair->a.buffer, 100, 1);
	post_write(pair, 100);
	for (int i = 0; i < 3; i++) {
		devx_post(&witness, MLX5_OPCODE_NOP, 0, 0, "", 0);
		devx_ring(&witness);
		devx_expect(&witness, MLX5_CQE_REQ);
	}
	assert_null(devx_poll(&devx));
	assert_true(is_zero(pair->b.buffer, 100));

	devx_ring(&devx);
	devx_expect(&devx, MLX5_CQE_REQ);
	assert_true(has_pattern(pair->b.buffer, 100, 1));
	devx_close(&witness);
	devx_close(&devx);
}

static void a_devx_qp_can_use_a_cq_and_an_srq_of_verbs(void **state)
{
	struct pair *pair = *state;
	struct mlx5dv_srq srq = { .comp_mask = MLX5DV_SRQ_MASK_SRQN };
	struct mlx5dv_cq cq = {};
	struct mlx5dv_obj both;
	const struct mlx5_cqe64 *cqe;
	u8 *qpc;

	pair_open(pair, (struct side_options){ .with_srq = true });
	both = (struct mlx5dv_obj){ .cq = { pair->a.cq, &cq }, .srq = { pair->a.srq, &srq } };
	assert_int_equal(mlx5dv_init_obj(&both, MLX5DV_OBJ_CQ | MLX5DV_OBJ_SRQ), 0);
	devx_open(&devx, &pair->a);
	devx.cq.number = cq.cqn;
	qpc = draft_qp(&command, &devx, QPC_ST_RC);
	field_set(qpc, qpc_rq_type, QPC_RQ_SRQ);
	field_set(qpc, qpc_srqn_rmpn_xrqn, srq.srqn);
	field_set(qpc, qpc_user_index, 0x1234);
	devx.qp = command_create(&command, &pair->a);
	devx_connect(&devx, side_contact(&pair->b));
	side_connect(&pair->b, devx_contact(&devx));

	post_receive(&pair->a, 1, 0, 100);
	fill_pattern(pair->b.buffer, 100, 3);
	post(&pair->b, devx_contact(&devx), IBV_WR_SEND, 100);
	expect(&pair->b, IBV_WC_SUCCESS);
	cqe = cq.buf;
	assert_int_equal(load_acquire(&cqe->op_own), MLX5_CQE_RESP_SEND << 4);
	assert_int_equal(be32toh(cqe->srqn_uidx), 0x1234);
	assert_true(has_pattern(pair->a.buffer, 100, 3));
	devx_close(&devx);
}

static void an_rmp_is_taken_by_its_links_or_in_order(void **state)
{
	struct pair *pair = *state;

	for (int is_cyclic = 0; is_cyclic < 2; is_cyclic++) {
		pair_open(pair, (struct side_options){});
		devx_open(&devx, &pair->a);
		draft_cq(&command, &devx);
		devx.cq = command_create(&command, &pair->a);
		draft_rmp(&command, &devx, is_cyclic);
		devx.rmp = command_create(&command, &pair->a);
		add_connected_qp(pair);
		store_release(&devx.memory->rmp_record[0], htobe32(3));
		for (u32 i = 0; i < 3; i++) {
			size_t slot = (is_cyclic ? i : -i) % DEVX_ENTRIES;

			fill_pattern(pair->b.buffer, 100, i);
			post(&pair->b, devx_contact(&devx), IBV_WR_SEND, 100);
			expect(&pair->b, IBV_WC_SUCCESS);
			assert_int_equal(
				be16toh(devx_expect(&devx, MLX5_CQE_RESP_SEND)->wqe_counter), slot);
			assert_true(has_pattern(pair->a.buffer + 1024 * slot, 100, i));
		}
		devx_close(&devx);
		pair_close(pair);
	}
}

static u32 state_of_qp(void)
{
	return field_get(command_query(&command, devx.qp, CMD_QUERY_QP, body_qpc), qpc_state);
}

static void a_qp_is_flushed_reset_and_used_again(void **state)
{
	struct pair *pair = *state;

	pair_open(pair, (struct side_options){});
	devx_open_connected(&devx, &pair->a, &pair->b);
	draft_transition(&command, &devx, CMD_INIT2RTR_QP, side_contact(&pair->b));
	assert_int_equal(command_modify(&command, devx.qp), STATUS_BAD_QP_STATE);
	assert_true(has_record("bad-transition", "the QP is in RTS, and not in INIT"));

	command_begin(&command, CMD_2ERR_QP, devx.qp.number, body_qpc);
	assert_int_equal(command_modify(&command, devx.qp), STATUS_OK);
	assert_int_equal(state_of_qp(), 6);
	post_write(pair, 8);
	devx_ring(&devx);
	devx_expect_error(&devx, MLX5_CQE_SYNDROME_WR_FLUSH_ERR);

	command_begin(&command, CMD_2RST_QP, devx.qp.number, body_qpc);
	assert_int_equal(command_modify(&command, devx.qp), STATUS_OK);
	assert_int_equal(state_of_qp(), 0);
	devx.posted = 0;
	devx_connect(&devx, side_contact(&pair->b));
	post_write(pair, 8);
	devx_ring(&devx);
	devx_expect(&devx, MLX5_CQE_REQ);
	devx_close(&devx);
}

static void an_optional_field_counts_only_with_its_bit(void **state)
{
	struct pair *pair = *state;

	pair_open(pair, (struct side_options){});
	devx_open_connected(&devx, &pair->a, &pair->b);
	for (u32 mask = 0; mask <= OPTPAR_RWE; mask += OPTPAR_RWE) {
		command_begin(&command, CMD_RTS2RTS_QP, devx.qp.number, body_qpc);
		field_set(command.in, modify_qp_in_opt_param_mask, mask);
		assert_int_equal(command_modify(&command, devx.qp), STATUS_OK);
		post(&pair->b, devx_contact(&devx), IBV_WR_RDMA_READ, 8);
		expect(&pair->b, IBV_WC_SUCCESS);
		post(&pair->b, devx_contact(&devx), IBV_WR_RDMA_WRITE, 8);
		expect(&pair->b, mask ? IBV_WC_REM_INV_REQ_ERR : IBV_WC_SUCCESS);
	}
	devx_close(&devx);
}

static void log_msg_max_limits_a_message(void **state)
{
	struct pair *pair = *state;

	pair_open(pair, (struct side_options){});
	devx_open(&devx, &pair->a);
	draft_cq(&command, &devx);
	devx.cq = command_create(&command, &pair->a);
	draft_qp(&command, &devx, QPC_ST_RC);
	devx.qp = command_create(&command, &pair->a);
	for (int opcode = CMD_RST2INIT_QP; opcode <= CMD_RTR2RTS_QP; opcode++) {
		field_set(draft_transition(&command, &devx, opcode, side_contact(&pair->b)),
			  qpc_log_msg_max, 10);
		assert_int_equal(command_modify(&command, devx.qp), STATUS_OK);
	}
	side_connect(&pair->b, devx_contact(&devx));
	post_write(pair, 1024);
	post_write(pair, 1025);
	devx_ring(&devx);
	devx_expect(&devx, MLX5_CQE_REQ);
	devx_expect_error(&devx, MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR);
	devx_close(&devx);
}

static void objects_of_verbs_answer_devx_commands(void **state)
{
	struct pair *pair = *state;
	const u8 *qpc = field_at(command.out, body_qpc);
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;
	struct mlx5dv_cq cq = {};

	command_begin(&command, CMD_QUERY_QP, pair->a.qp->qp_num, body_qpc);
	assert_int_equal(
		mlx5dv_devx_qp_query(pair->a.qp, command.in, 16, command.out, sizeof(command.out)),
		0);
	assert_int_equal(field_get(qpc, qpc_state), 3);
	assert_int_equal(field_get(qpc, qpc_pd), side_pdn(&pair->a));
	assert_int_equal(field_get(qpc, qpc_remote_qpn), pair->b.qp->qp_num);
	assert_int_equal(field_get(field_at(qpc, qpc_primary_address_path), ads_rlid),
			 side_contact(&pair->b).port.lid);

	assert_int_equal(
		mlx5dv_init_obj(&(struct mlx5dv_obj){ .cq = { pair->a.cq, &cq } }, MLX5DV_OBJ_CQ),
		0);
	assert_int_equal(field_get(qpc, qpc_cqn_snd), cq.cqn);
	command_begin(&command, CMD_QUERY_CQ, cq.cqn, body_cqc);
	assert_int_equal(
		mlx5dv_devx_cq_query(pair->a.cq, command.in, 16, command.out, sizeof(command.out)),
		0);
	assert_int_equal(1 << field_get(field_at(command.out, body_cqc), cqc_log_cq_size),
			 cq.cqe_cnt);

	field_set(command_begin(&command, CMD_RTS2RTS_QP, pair->a.qp->qp_num, body_qpc),
		  qpc_min_rnr_nak, 21);
	field_set(command.in, modify_qp_in_opt_param_mask, OPTPAR_RNR_TIMEOUT);
	assert_int_equal(
		mlx5dv_devx_qp_modify(pair->a.qp, command.in, sizeof(command.in), command.out, 16),
		0);
	assert_int_equal(ibv_query_qp(pair->a.qp, &attr, IBV_QP_MIN_RNR_TIMER, &init), 0);
	assert_int_equal(attr.min_rnr_timer, 21);

	field_set(command.in, in_number, pair->a.qp->qp_num + 1);
	assert_int_equal(
		mlx5dv_devx_qp_modify(pair->a.qp, command.in, sizeof(command.in), command.out, 16),
		EINVAL);
}

static void a_bad_command_gets_a_status_and_a_record_with_its_field(void **state)
{
	static const struct {
		const struct field *body, *field;
		u32 value;
		u8 status;
		const char *rule;
	} cases[] = {
		{ &body_cqc, &cqc_log_cq_size, 23, STATUS_BAD_PARAM, "bad-field" },
		{ &body_cqc, &cqc_uar_page, 0, STATUS_BAD_RESOURCE, "bad-field" },
		{ &body_cqc, &cqc_c_eqn, 0, STATUS_BAD_PARAM, "bad-field" },
		{ &body_cqc, &cqc_dbr_addr, 1 << 20, STATUS_BAD_PARAM, "bad-field" },
		{ &body_cqc, &cqc_cqe_comp_en, 1, STATUS_BAD_PARAM, "unsupported" },
		{ &body_qpc, &qpc_pd, 0xabcdef, STATUS_BAD_RESOURCE, "bad-field" },
		{ &body_qpc, &qpc_cqn_snd, 1, STATUS_BAD_RESOURCE, "bad-field" },
		{ &body_qpc, &qpc_dbr_umem_id, 0, STATUS_BAD_RESOURCE, "bad-field" },
		{ &body_qpc, &qpc_st, QPC_ST_XRC, STATUS_BAD_PARAM, "unsupported" },
		{ &body_rmpc, &rmpc_state, 0, STATUS_BAD_PARAM, "bad-field" },
	};
	struct pair *pair = *state;

	devx_open(&devx, &pair->a);
	draft_cq(&command, &devx);
	devx.cq = command_create(&command, &pair->a);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		u8 *body = cases[i].body == &body_cqc ? draft_cq(&command, &devx) :
			   cases[i].body == &body_qpc ? draft_qp(&command, &devx, QPC_ST_RC) :
							draft_rmp(&command, &devx, false);

		field_set(body, *cases[i].field, cases[i].value);
		assert_refused(command_try_create(&command, &pair->a).handle, EREMOTEIO);
		assert_int_equal(field_get(command.out, out_status), cases[i].status);
		assert_int_not_equal(field_get(command.out, out_syndrome), 0);
		assert_true(has_record(cases[i].rule, cases[i].field->name));
	}

	/* A flow table is the firmware's to refuse, and a query in this call is Linux's. */
	command_begin(&command, 0x930, 0, body_answer);
	assert_refused(command_try_create(&command, &pair->a).handle, EREMOTEIO);
	assert_int_equal(field_get(command.out, out_status), STATUS_BAD_OP);
	command_begin(&command, CMD_QUERY_CQ, 0, body_answer);
	assert_refused(command_try_create(&command, &pair->a).handle, EINVAL);
	devx_close(&devx);
}

static void what_is_in_use_cannot_be_destroyed(void **state)
{
	struct pair *pair = *state;

	pair_open(pair, (struct side_options){});
	devx_open_connected(&devx, &pair->a, &pair->b);
	assert_int_equal(mlx5dv_devx_obj_destroy(devx.cq.handle), EINVAL);
	assert_int_equal(mlx5dv_devx_umem_dereg(devx.umem), EBUSY);
	assert_true(has_record("in-use", "the umem is still in use by cq"));
	devx_close(&devx);
}

static void destroying_a_cq_leaves_alone_what_has_replaced_its_memory(void **state)
{
	struct pair *pair = *state;

	pair_open(pair, (struct side_options){});
	devx_open_connected(&devx, &pair->a, &pair->b);
	assert_ptr_equal(mmap(devx.memory, sizeof(*devx.memory), PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0),
			 devx.memory);
	fill_pattern(devx.memory->cq, sizeof(devx.memory->cq), 3);
	object_destroy(&devx.qp);
	object_destroy(&devx.cq);
	assert_true(has_pattern(devx.memory->cq, sizeof(devx.memory->cq), 3));
	devx_close(&devx);
}

/* Gives pages back, or puts others with a pattern in their place. */
static void take_away(void *pages, size_t size, bool replaces)
{
	assert_ptr_equal(mmap(pages, size, replaces ? PROT_READ | PROT_WRITE : PROT_NONE,
			      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0),
			 pages);
	if (replaces)
		fill_pattern(pages, size, 3);
}

/* Mirrors are written in the order of their making, so this waits for all earlier ones too. */
static void complete_on(struct devx_side *witness)
{
	devx_post(witness, MLX5_OPCODE_NOP, 0, 0, "", 0);
	devx_ring(witness);
	devx_expect(witness, MLX5_CQE_REQ);
}

static void open_witness(struct devx_side *witness, struct pair *pair)
{
	devx_open(witness, &pair->a);
	mlx5dv_devx_free_uar(witness->uar);
	witness->uar = devx.uar;
	witness->cq_offset = 64;
	draft_cq(&command, witness);
	witness->cq = command_create(&command, &pair->a);
	draft_qp(&command, witness, QPC_ST_RC);
	witness->qp = command_create(&command, &pair->a);
	devx_connect(witness, devx_contact(witness));
}

static void close_witness(struct devx_side *witness)
{
	witness->uar = mlx5dv_devx_alloc_uar(witness->side->context, MLX5DV_UAR_ALLOC_TYPE_BF);
	devx_close(witness);
}

static void a_mirrored_cq_keeps_to_the_pages_that_it_was_made_in(void **state)
{
	struct pair *pair = *state;

	for (int round = 0; round < 4; round++) {
		bool is_collapsed = round & 1, replaces = round & 2;
		struct devx_side witness;

		pair_open(pair, (struct side_options){});
		devx_open(&devx, &pair->a);
		devx.cq_offset = is_collapsed ? 0 : 192;
		field_set(draft_cq(&command, &devx), cqc_cc, is_collapsed);
		devx.cq = command_create(&command, &pair->a);
		add_connected_qp(pair);
		open_witness(&witness, pair);

		take_away(devx.memory->cq, sizeof(devx.memory->cq), replaces);
		fill_pattern(pair->a.buffer, 100, 1);
		post_write(pair, 100);
		complete_on(&witness);
		complete_on(&witness);
		assert_true(has_pattern(pair->b.buffer, 100, 1));
		assert_true(!replaces || has_pattern(devx.memory->cq, sizeof(devx.memory->cq), 3));
		close_witness(&witness);
		devx_close(&devx);
		pair_close(pair);
	}
}

static void a_neighbours_ring_leaves_alone_records_that_have_gone(void **state)
{
	struct pair *pair = *state;

	for (int replaces = 0; replaces < 2; replaces++) {
		struct devx_side witness;

		pair_open(pair, (struct side_options){});
		devx_open_connected(&devx, &pair->a, &pair->b);
		open_witness(&witness, pair);

		take_away(devx.memory, sizeof(*devx.memory), replaces);
		complete_on(&witness);
		complete_on(&witness);
		assert_true(!replaces || has_pattern((void *)devx.memory, sizeof(*devx.memory), 3));
		close_witness(&witness);
		devx_close(&devx);
		pair_close(pair);
	}
}

/* The queues' pages and the region's are both moved, and must not part. */
static void a_region_may_cover_the_queues(void **state)
{
	struct pair *pair = *state;

	for (int is_first = 0; is_first < 2; is_first++) {
		struct ibv_mr *mr = NULL;

		pair_open(pair, (struct side_options){});
		devx_open(&devx, &pair->a);
		if (is_first)
			mr = ibv_reg_mr(pair->a.pd, devx.memory, sizeof(*devx.memory),
					IBV_ACCESS_LOCAL_WRITE);
		draft_cq(&command, &devx);
		devx.cq = command_create(&command, &pair->a);
		add_connected_qp(pair);
		mr = mr	   ?:
			     ibv_reg_mr(pair->a.pd, devx.memory, sizeof(*devx.memory),
					IBV_ACCESS_LOCAL_WRITE);
		assert_non_null(mr);
		for (int round = 0; round < 2; round++) {
			post_write(pair, 100);
			devx_ring(&devx);
			devx_expect(&devx, MLX5_CQE_REQ);
			if (!round)
				assert_int_equal(ibv_dereg_mr(mr), 0);
		}
		devx_close(&devx);
		pair_close(pair);
	}
}

static void queues_in_shared_memory_stay_shared(void **state)
{
	struct pair *pair = *state;
	struct devx_memory *other;

	pair_open(pair, (struct side_options){});
	devx_open(&devx, &pair->a);
	assert_int_equal(mlx5dv_devx_umem_dereg(devx.umem), 0);
	assert_ptr_equal(mmap(devx.memory, sizeof(*other), PROT_READ | PROT_WRITE,
			      MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED, -1, 0),
			 devx.memory);
	other = mremap(devx.memory, 0, sizeof(*other), MREMAP_MAYMOVE);
	devx.umem = mlx5dv_devx_umem_reg(pair->a.context, devx.memory, sizeof(*other),
					 IBV_ACCESS_LOCAL_WRITE);
	draft_cq(&command, &devx);
	devx.cq = command_create(&command, &pair->a);
	draft_rmp(&command, &devx, true);
	devx.rmp = command_create(&command, &pair->a);
	add_connected_qp(pair);

	post_write(pair, 100);
	devx_ring(&devx);
	devx_expect(&devx, MLX5_CQE_REQ);
	devx.memory->rmp[0][60] = 1;
	assert_memory_equal(other, devx.memory, sizeof(*other));
	devx_close(&devx);
	munmap(other, sizeof(*other));
}

static void a_cq_reports_its_event_queue(void **state)
{
	struct pair *pair = *state;
	u32 eqn;

	devx_open(&devx, &pair->a);
	assert_int_equal(mlx5dv_devx_query_eqn(pair->a.context, 1, &eqn), 0);
	field_set(draft_cq(&command, &devx), cqc_c_eqn, eqn);
	devx.cq = command_create(&command, &pair->a);
	assert_int_equal(
		field_get(command_query(&command, devx.cq, CMD_QUERY_CQ, body_cqc), cqc_c_eqn),
		eqn);
	devx_close(&devx);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		OWN_PAIR_TEST(a_cq_works_at_any_offset_and_for_many_laps),
		OWN_PAIR_TEST(a_collapsed_cq_has_only_the_latest_completion),
		OWN_PAIR_TEST(a_record_without_a_ring_sends_nothing),
		OWN_PAIR_TEST(a_devx_qp_can_use_a_cq_and_an_srq_of_verbs),
		OWN_PAIR_TEST(an_rmp_is_taken_by_its_links_or_in_order),
		OWN_PAIR_TEST(a_qp_is_flushed_reset_and_used_again),
		OWN_PAIR_TEST(an_optional_field_counts_only_with_its_bit),
		OWN_PAIR_TEST(log_msg_max_limits_a_message),
		PAIR_TEST(objects_of_verbs_answer_devx_commands),
		PAIR_TEST(a_bad_command_gets_a_status_and_a_record_with_its_field),
		OWN_PAIR_TEST(what_is_in_use_cannot_be_destroyed),
		OWN_PAIR_TEST(destroying_a_cq_leaves_alone_what_has_replaced_its_memory),
		OWN_PAIR_TEST(a_mirrored_cq_keeps_to_the_pages_that_it_was_made_in),
		OWN_PAIR_TEST(a_neighbours_ring_leaves_alone_records_that_have_gone),
		OWN_PAIR_TEST(a_region_may_cover_the_queues),
		OWN_PAIR_TEST(queues_in_shared_memory_stay_shared),
		PAIR_TEST(a_cq_reports_its_event_queue),
	};

	setenv("MLX5_DEBUG_FILE", "/dev/null", 0);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
