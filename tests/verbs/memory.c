/* Memory beyond the plain region: windows, re-registration, paging on demand, device memory. */
#include "lib/child.h"

#include <sys/mman.h>
#include <unistd.h>

static void reconnect(struct pair *pair)
{
	pair_close(pair);
	pair_open(pair, (struct side_options){});
	pair_connect(pair);
}

static void write_expecting(struct pair *pair, uint64_t address, uint32_t rkey, uint32_t length,
			    enum ibv_wc_status status)
{
	fill_pattern(pair->a.buffer, length, 1);
	post(&pair->a, (struct contact){ .address = address, .rkey = rkey }, IBV_WR_RDMA_WRITE,
	     length);
	expect(&pair->a, status);
}

static struct ibv_mw_bind_info range_of(const struct side *side, uint64_t length)
{
	return (struct ibv_mw_bind_info){ side->mr, (uintptr_t)side->buffer + 100, length,
					  IBV_ACCESS_REMOTE_WRITE };
}

static void bind_type_1(struct side *side, struct ibv_mw *window, uint64_t length)
{
	struct ibv_mw_bind bind = { 0, IBV_SEND_SIGNALED, range_of(side, length) };

	assert_int_equal(ibv_bind_mw(side->qp, window, &bind), 0);
	assert_int_equal(expect(side, IBV_WC_SUCCESS).opcode, IBV_WC_BIND_MW);
}

static void a_type_1_window_opens_its_range_under_its_latest_key(void **state)
{
	enum {
		TOO_LONG,
		OLD_KEY,
		UNBOUND,
		REGION_GONE,
		FAULTS
	};
	struct pair *pair = *state;

	for (int fault = 0; fault < FAULTS; fault++) {
		struct ibv_mw *window;
		uint64_t address;
		uint32_t key;

		reconnect(pair);
		window = ibv_alloc_mw(pair->b.pd, IBV_MW_TYPE_1);
		bind_type_1(&pair->b, window, 50);
		key = window->rkey;
		address = (uintptr_t)pair->b.buffer + 100;
		write_expecting(pair, address, key, 50, IBV_WC_SUCCESS);
		assert_true(has_pattern(pair->b.buffer + 100, 50, 1));

		if (fault == OLD_KEY || fault == UNBOUND)
			bind_type_1(&pair->b, window, fault == OLD_KEY ? 50 : 0);
		if (fault == REGION_GONE && !ibv_dereg_mr(pair->b.mr))
			pair->b.mr = NULL;
		write_expecting(pair, address, key, fault == TOO_LONG ? 51 : 50,
				IBV_WC_REM_ACCESS_ERR);
		assert_int_equal(ibv_dealloc_mw(window), 0);
	}
}

static uint32_t bind_type_2(struct side *side, struct ibv_mw *window, enum ibv_wc_status status)
{
	struct work work;

	work_init(&work, side, (struct contact){}, IBV_WR_BIND_MW, 0);
	work.wr.num_sge = 0;
	work.wr.bind_mw.mw = window;
	work.wr.bind_mw.rkey = ibv_inc_rkey(window->rkey);
	work.wr.bind_mw.bind_info = range_of(side, 50);
	work.wr.bind_mw.bind_info.mw_access_flags |= IBV_ACCESS_ZERO_BASED;
	work_post(side, &work);
	expect(side, status);
	return work.wr.bind_mw.rkey;
}

static void invalidate(struct side *from, enum ibv_wr_opcode opcode, uint32_t key,
		       enum ibv_wc_status status)
{
	struct work work;

	work_init(&work, from, (struct contact){}, opcode, 0);
	work.wr.num_sge = 0;
	work.wr.invalidate_rkey = key;
	work_post(from, &work);
	expect(from, status);
}

static void a_type_2_window_is_invalidated_from_either_end(void **state)
{
	struct pair *pair = *state;

	for (int remotely = 0; remotely < 2; remotely++) {
		struct ibv_mw *window;
		uint32_t key;

		reconnect(pair);
		window = ibv_alloc_mw(pair->b.pd, IBV_MW_TYPE_2);
		key = bind_type_2(&pair->b, window, IBV_WC_SUCCESS);
		write_expecting(pair, 10, key, 40, IBV_WC_SUCCESS);
		assert_true(has_pattern(pair->b.buffer + 110, 40, 1));

		if (remotely) {
			post_receive(&pair->b, 0, 0, 8);
			invalidate(&pair->a, IBV_WR_SEND_WITH_INV, key, IBV_WC_SUCCESS);
			assert_int_equal(expect(&pair->b, IBV_WC_SUCCESS).invalidated_rkey, key);
		} else {
			invalidate(&pair->b, IBV_WR_LOCAL_INV, key, IBV_WC_SUCCESS);
		}
		write_expecting(pair, 10, key, 40, IBV_WC_REM_ACCESS_ERR);
		assert_int_equal(ibv_dealloc_mw(window), 0);
	}
}

static void a_bound_window_cannot_be_bound_and_a_region_cannot_be_invalidated(void **state)
{
	struct pair *pair = *state;
	struct ibv_mw *window = ibv_alloc_mw(pair->b.pd, IBV_MW_TYPE_2);

	bind_type_2(&pair->b, window, IBV_WC_SUCCESS);
	bind_type_2(&pair->b, window, IBV_WC_MW_BIND_ERR);
	assert_int_equal(ibv_dealloc_mw(window), 0);
	invalidate(&pair->a, IBV_WR_LOCAL_INV, pair->a.mr->rkey, IBV_WC_MW_BIND_ERR);
}

static void reregistration_changes_the_range_and_the_rights(void **state)
{
	struct pair *pair = *state;
	struct ibv_mr *mr = ibv_reg_mr(pair->b.pd, pair->b.buffer, 64, IBV_ACCESS_LOCAL_WRITE);
	uint8_t *moved = pair->b.buffer + 8192;

	assert_int_equal(ibv_rereg_mr(mr,
				      IBV_REREG_MR_CHANGE_TRANSLATION | IBV_REREG_MR_CHANGE_ACCESS,
				      NULL, moved, 64, FULL_ACCESS),
			 0);
	write_expecting(pair, (uintptr_t)moved, mr->rkey, 64, IBV_WC_SUCCESS);
	assert_true(has_pattern(moved, 64, 1));
	write_expecting(pair, (uintptr_t)pair->b.buffer, mr->rkey, 64, IBV_WC_REM_ACCESS_ERR);
	assert_int_equal(ibv_dereg_mr(mr), 0);
}

static void the_null_region_gives_zeros_and_swallows_writes(void **state)
{
	struct pair *pair = *state;
	struct ibv_mr *null = ibv_alloc_null_mr(pair->a.pd);
	struct work work;

	fill_pattern(pair->b.buffer, 30000, 1);
	for (int writing = 0; writing < 2; writing++) {
		work_init(&work, &pair->a, side_contact(&pair->b),
			  writing ? IBV_WR_RDMA_WRITE : IBV_WR_RDMA_READ, 20000);
		work.sge.lkey = null->lkey;
		work_post(&pair->a, &work);
		expect(&pair->a, IBV_WC_SUCCESS);
	}
	assert_true(is_zero(pair->a.buffer, 20000));
	assert_true(is_zero(pair->b.buffer, 20000));
	assert_int_not_equal(pair->b.buffer[20000], 0);
	assert_int_equal(ibv_dereg_mr(null), 0);
}

static void an_on_demand_region_follows_the_address_space(void **state)
{
	const int access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_ON_DEMAND;
	struct pair *pair = *state;

	for (int implicit = 0; implicit < 2; implicit++) {
		uint8_t *pages = mmap(NULL, 8192, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		struct ibv_sge range = { (uintptr_t)pages, 4096, 0 };
		unsigned char resident = 0;
		struct ibv_mr *mr;

		reconnect(pair);
		mr = ibv_reg_mr(pair->b.pd, implicit ? NULL : pages, implicit ? SIZE_MAX : 8192,
				access);
		assert_non_null(mr);
		mprotect(pages, 4096, PROT_READ | PROT_WRITE);

		range.lkey = pair->b.mr->lkey;
		assert_int_equal(
			ibv_advise_mr(pair->b.pd, IBV_ADVISE_MR_ADVICE_PREFETCH, 0, &range, 1),
			ENOENT);
		range.lkey = mr->lkey;
		assert_int_equal(ibv_advise_mr(pair->b.pd, IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE,
					       IBV_ADVISE_MR_FLAG_FLUSH, &range, 1),
				 0);
		assert_int_equal(mincore(pages, 4096, &resident), 0);
		assert_true(resident & 1);

		write_expecting(pair, (uintptr_t)pages, mr->rkey, 4096, IBV_WC_SUCCESS);
		assert_true(has_pattern(pages, 4096, 1));
		munmap(pages, 8192);
		write_expecting(pair, (uintptr_t)pages, mr->rkey, 8, IBV_WC_REM_ACCESS_ERR);
		assert_int_equal(ibv_dereg_mr(mr), 0);
	}
}

static void device_memory_goes_from_one_device_to_another(void **state)
{
	const int access = IBV_ACCESS_LOCAL_WRITE | REMOTE_ACCESS | IBV_ACCESS_ZERO_BASED;
	struct pair *pair = *state;
	struct ibv_dm *from =
		ibv_alloc_dm(pair->a.context, &(struct ibv_alloc_dm_attr){ .length = 20000 });
	struct ibv_dm *to =
		ibv_alloc_dm(pair->b.context, &(struct ibv_alloc_dm_attr){ .length = 131072 });
	struct ibv_mr *source = ibv_reg_dm_mr(pair->a.pd, from, 0, 20000, access);
	struct ibv_mr *target = ibv_reg_dm_mr(pair->b.pd, to, 64, 30000, access);
	struct work work;

	assert_null(ibv_alloc_dm(pair->b.context, &(struct ibv_alloc_dm_attr){ .length = 64 }));
	assert_null(ibv_reg_dm_mr(pair->a.pd, from, 4, 20000, access));
	fill_pattern(pair->a.buffer, 20000, 6);
	assert_int_equal(ibv_memcpy_to_dm(from, 0, pair->a.buffer, 20000), 0);

	work_init(&work, &pair->a, (struct contact){ .address = 4, .rkey = target->rkey },
		  IBV_WR_RDMA_WRITE, 0);
	work.sge = (struct ibv_sge){ 0, 20000, source->lkey };
	work_post(&pair->a, &work);
	expect(&pair->a, IBV_WC_SUCCESS);
	assert_int_equal(ibv_memcpy_from_dm(pair->b.buffer, to, 68, 20000), 0);
	assert_true(has_pattern(pair->b.buffer, 20000, 6));

	assert_int_equal(ibv_free_dm(to), EBUSY);
	assert_int_equal(ibv_dereg_mr(source) | ibv_dereg_mr(target), 0);
	assert_int_equal(ibv_free_dm(from) | ibv_free_dm(to), 0);
}

/* The QP is the importer's, and the memory that it sends from is still its parent's. */
static void send_from_imported(int socket, void *arg)
{
	const struct side *exporter = arg;
	struct side side = *exporter;

	side.context = ibv_import_device(dup(exporter->context->cmd_fd));
	assert_non_null(side.context);
	side.pd = ibv_import_pd(side.context, exporter->pd->handle);
	side.mr = ibv_import_mr(side.pd, exporter->mr->handle);
	assert_int_equal(side.mr->lkey, exporter->mr->lkey);
	assert_int_equal(side.mr->length, SIDE_BYTES);
	side.cq = ibv_create_cq(side.context, 8, NULL, NULL, 0);
	side.qp = side_create_qp(&side);

	post(&side, meet(socket, &side), IBV_WR_SEND, 50000);
	expect(&side, IBV_WC_SUCCESS);
	assert_true(is_zero(side.buffer, 50000));
	assert_int_equal(ibv_destroy_qp(side.qp) | ibv_destroy_cq(side.cq), 0);
}

static void another_process_imports_a_context_a_pd_and_a_region(void **state)
{
	struct pair *pair = *state;
	struct child importer;

	pair_open(pair, (struct side_options){});
	importer = child_start(send_from_imported, &pair->a);
	fill_pattern(pair->a.buffer, 50000, 8);
	meet(importer.socket, &pair->b);
	post_receive(&pair->b, 0, 0, 50000);
	expect(&pair->b, IBV_WC_SUCCESS);
	assert_true(has_pattern(pair->b.buffer, 50000, 8));
	child_finish(importer);
}

static void *allocate(struct ibv_pd *pd, void *count, size_t size, size_t alignment, uint64_t type)
{
	void *memory = aligned_alloc(alignment, size);

	++*(int *)count;
	return memset(memory, 0, size);
}

static void release(struct ibv_pd *pd, void *count, void *memory, uint64_t type)
{
	--*(int *)count;
	free(memory);
}

/* The doorbell records and the small SRQ then share their pages with the rest of the heap. */
static void queues_can_come_from_the_programs_own_allocator(void **state)
{
	struct pair *pair = *state;
	struct side *b = &pair->b;
	struct ibv_parent_domain_init_attr init = {
		.comp_mask = IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS |
			     IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT,
		.alloc = allocate,
		.free = release,
		.pd_context = &(int){ 0 },
	};
	struct side custom;

	pair_open(pair, (struct side_options){});
	init.pd = b->pd;
	init.td = ibv_alloc_td(b->context, &(struct ibv_td_init_attr){});
	custom = *b;
	custom.pd = ibv_alloc_parent_domain(b->context, &init);
	custom.srq = ibv_create_srq(custom.pd, &(struct ibv_srq_init_attr){ .attr = { 2, 1, 0 } });
	custom.qp = side_create_qp(&custom);
	assert_int_equal(*(int *)init.pd_context, 4);

	side_connect(&custom, side_contact(&pair->a));
	side_connect(&pair->a, side_contact(&custom));
	for (int i = 0; i < 20; i++) {
		fill_pattern(pair->a.buffer, 100, i);
		post_receive(&custom, i, 0, 100);
		post(&pair->a, (struct contact){}, IBV_WR_SEND, 100);
		assert_int_equal(expect(b, IBV_WC_SUCCESS).wr_id, i);
		assert_true(has_pattern(b->buffer, 100, i));
	}
	assert_int_equal(ibv_destroy_qp(custom.qp) | ibv_destroy_srq(custom.srq), 0);
	assert_int_equal(ibv_dealloc_pd(custom.pd) | ibv_dealloc_td(init.td), 0);
	assert_int_equal(*(int *)init.pd_context, 0);
}

/* Each piece has a second mapping, which the allocator compares when the piece comes back. */
struct shared_pieces {
	struct shared_piece {
		uint8_t *given, *other;
		size_t size;
	} piece[8];
	int count, still_shared;
};

static void *allocate_shared(struct ibv_pd *pd, void *arg, size_t size, size_t alignment,
			     uint64_t type)
{
	struct shared_pieces *pieces = arg;
	uint8_t *given =
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	pieces->piece[pieces->count++] =
		(struct shared_piece){ given, mremap(given, 0, size, MREMAP_MAYMOVE), size };
	return given;
}

static void release_shared(struct ibv_pd *pd, void *arg, void *memory, uint64_t type)
{
	struct shared_pieces *pieces = arg;
	struct shared_piece *piece = pieces->piece;

	while (piece->given != memory)
		piece++;
	piece->given[0]++;
	pieces->still_shared += !memcmp(piece->given, piece->other, piece->size);
	munmap(piece->given, piece->size);
	munmap(piece->other, piece->size);
}

static void shared_memory_comes_back_from_a_queue_as_shared(void **state)
{
	struct side *b = &((struct pair *)*state)->b;
	struct shared_pieces pieces = {};
	struct ibv_parent_domain_init_attr init = {
		.pd = b->pd,
		.comp_mask = IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS |
			     IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT,
		.alloc = allocate_shared,
		.free = release_shared,
		.pd_context = &pieces,
	};
	struct ibv_pd *pd = ibv_alloc_parent_domain(b->context, &init);
	struct ibv_cq_init_attr_ex attr = { .cqe = 100,
					    .comp_mask = IBV_CQ_INIT_ATTR_MASK_PD,
					    .parent_domain = pd };
	struct ibv_cq_ex *cq = ibv_create_cq_ex(b->context, &attr);
	struct ibv_srq *srq =
		ibv_create_srq(pd, &(struct ibv_srq_init_attr){ .attr = { 500, 1, 0 } });

	assert_int_equal(ibv_destroy_cq(ibv_cq_ex_to_cq(cq)) | ibv_destroy_srq(srq), 0);
	assert_int_equal(pieces.count, 4);
	assert_int_equal(pieces.still_shared, 4);
	assert_int_equal(ibv_dealloc_pd(pd), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		OWN_PAIR_TEST(a_type_1_window_opens_its_range_under_its_latest_key),
		OWN_PAIR_TEST(a_type_2_window_is_invalidated_from_either_end),
		PAIR_TEST(a_bound_window_cannot_be_bound_and_a_region_cannot_be_invalidated),
		PAIR_TEST(reregistration_changes_the_range_and_the_rights),
		PAIR_TEST(the_null_region_gives_zeros_and_swallows_writes),
		OWN_PAIR_TEST(an_on_demand_region_follows_the_address_space),
		PAIR_TEST(device_memory_goes_from_one_device_to_another),
		OWN_PAIR_TEST(another_process_imports_a_context_a_pd_and_a_region),
		OWN_PAIR_TEST(queues_can_come_from_the_programs_own_allocator),
		PAIR_TEST(shared_memory_comes_back_from_a_queue_as_shared),
	};

	setenv("MLX5_DEBUG_FILE", "/dev/null", 0);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
