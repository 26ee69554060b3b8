/*
 * What Linux 6.12 makes of a registration. Each test names the function, under drivers/infiniband,
 * that it follows.
 */
#include "lib/refusal.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/vfs.h>
#include <unistd.h>

#define PAGE 4096UL
#define MIB (1UL << 20)
#define WRITE IBV_ACCESS_LOCAL_WRITE
#define ON_DEMAND IBV_ACCESS_ON_DEMAND

/* ibweave looks at small ranges in one way, and at large ones in another. */
static const size_t sizes[] = { 4 * PAGE, 4 * MIB };

static void *map(size_t size, int flags, int fd)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, fd, 0);

	assert_true(memory != MAP_FAILED);
	return memory;
}

/* The errno of a registration. */
static int try_region(struct ibv_pd *pd, void *address, size_t length, int access)
{
	struct ibv_mr *mr = ibv_reg_mr(pd, address, length, access);

	return mr ? ibv_dereg_mr(mr) : errno;
}

static int try_file(struct ibv_pd *pd, int fd, size_t size, int flags, int access)
{
	void *memory = map(size, flags, fd);
	int err = try_region(pd, memory, size, access);

	munmap(memory, size);
	return err;
}

/* core/umem.c: ib_umem_get(), which pins with FOLL_LONGTERM */
static void a_shared_file_on_a_disk_is_not_pinned_for_writing(void **state)
{
	struct ibv_pd *pd = ((struct pair *)*state)->a.pd;
	char name[] = "/var/tmp/ibweave-test.XXXXXX";
	int fd = mkstemp(name);
	struct statfs fs;

	if (fd < 0 || unlink(name) || fstatfs(fd, &fs) || fs.f_type == TMPFS_MAGIC)
		skip();
	for (int i = 0; i < 2; i++) {
		assert_int_equal(ftruncate(fd, sizes[i]), 0);
		assert_int_equal(try_file(pd, fd, sizes[i], MAP_SHARED, WRITE), EFAULT);
		assert_int_equal(try_file(pd, fd, sizes[i], MAP_SHARED, IBV_ACCESS_REMOTE_READ), 0);
		assert_int_equal(try_file(pd, fd, sizes[i], MAP_SHARED, WRITE | ON_DEMAND), 0);
		assert_int_equal(try_file(pd, fd, sizes[i], MAP_PRIVATE, WRITE), 0);
	}
	close(fd);
	assert_true(has_record("cannot-pin", "a file on a disk"));
}

/* core/umem.c: ib_umem_get() */
static void shared_memory_is_pinned_as_far_as_its_end(void **state)
{
	struct ibv_pd *pd = ((struct pair *)*state)->a.pd;
	const int fds[] = { memfd_create("test", 0), open("/dev/shm", O_TMPFILE | O_RDWR, 0600) };

	for (int i = 0; i < 4; i++) {
		size_t size = sizes[i % 2];
		int fd = fds[i / 2];

		assert_int_equal(ftruncate(fd, size - PAGE), 0);
		assert_int_equal(try_file(pd, fd, size - PAGE, MAP_SHARED, WRITE), 0);
		assert_int_equal(try_file(pd, fd, size, MAP_SHARED, WRITE), EFAULT);
		assert_int_equal(try_file(pd, fd, size, MAP_PRIVATE, 0), EFAULT);
		assert_int_equal(try_file(pd, -1, size, MAP_SHARED | MAP_ANONYMOUS, WRITE), 0);
	}
	close(fds[0]);
	close(fds[1]);
	assert_true(has_record("cannot-pin", "past the end"));
}

static void register_without_descriptors(int socket, void *unused)
{
	struct ibv_pd *pd = ibv_alloc_pd(open_adapter(0));
	struct rlimit files;

	getrlimit(RLIMIT_NOFILE, &files);
	files.rlim_cur = 64;
	assert_int_equal(setrlimit(RLIMIT_NOFILE, &files), 0);
	while (dup(socket) >= 0)
		;
	for (int i = 0; i < 2; i++) {
		uint8_t *memory = map(sizes[i], MAP_PRIVATE | MAP_ANONYMOUS, -1);

		assert_int_equal(try_region(pd, memory, sizes[i], WRITE), 0);
		munmap(memory + PAGE, PAGE);
		assert_int_equal(try_region(pd, memory, sizes[i], WRITE), EFAULT);
	}
}

/* core/umem.c: ib_umem_get(), which opens nothing */
static void registering_needs_no_free_descriptor(void **state)
{
	child_finish(child_start(register_without_descriptors, NULL));
}

static void lock_ten_pages(int socket, void *unused)
{
	uint8_t *memory = map(16 * PAGE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
	struct ibv_pd *pd = ibv_alloc_pd(open_adapter(0));
	struct ibv_qp_init_attr qp = { .cap = { 1, 1, 1, 1, 0 }, .qp_type = IBV_QPT_UD };
	struct ibv_srq_init_attr srq = { .attr = { 1, 1, 0 } };
	struct ibv_cq *cq, *second;
	struct ibv_mr *mr;

	assert_int_equal(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ 10 * PAGE, 10 * PAGE }), 0);
	if (is_capable(CAP_IPC_LOCK))
		assert_int_equal(try_region(pd, memory, 16 * PAGE, 0), 0);
	drop_capabilities();
	assert_int_equal(try_region(pd, memory, 10 * PAGE + 1, 0), ENOMEM);
	assert_int_equal(try_region(pd, memory, 16 * PAGE, ON_DEMAND), 0);

	/* A page for each ring, and one for both doorbell records. */
	cq = qp.send_cq = qp.recv_cq = ibv_create_cq(pd->context, 63, NULL, NULL, 0);
	second = ibv_create_cq(pd->context, 63, NULL, NULL, 0);
	mr = ibv_reg_mr(pd, memory, 7 * PAGE, 0);
	assert_true(cq && second && mr);
	assert_refused(ibv_create_cq(pd->context, 1, NULL, NULL, 0), ENOMEM);
	assert_refused(ibv_create_qp(pd, &qp), ENOMEM);
	assert_refused(ibv_create_srq(pd, &srq), ENOMEM);
	assert_int_equal(ibv_resize_cq(cq, 1), ENOMEM);

	assert_int_equal(ibv_dereg_mr(mr) | ibv_resize_cq(cq, 127), 0);
	assert_int_equal(try_region(pd, memory, 6 * PAGE, 0), 0);
	assert_int_equal(try_region(pd, memory, 7 * PAGE, 0), ENOMEM);
	assert_int_equal(ibv_destroy_cq(cq) | ibv_destroy_cq(second), 0);
	assert_int_equal(try_region(pd, memory, 10 * PAGE, 0), 0);

	assert_int_equal(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ 0, 0 }), 0);
	assert_int_equal(try_region(pd, memory, 1, 0), EPERM);
}

/* core/umem.c: ib_umem_get(); hw/mlx5/doorbell.c: mlx5_ib_db_map_user() */
static void a_lowered_memlock_limit_counts_regions_and_queues(void **state)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_MEMLOCK, &limit) || limit.rlim_cur <= 10 * PAGE)
		skip();
	child_finish(child_start(lock_ten_pages, NULL));
	assert_true(has_record("memlock", "RLIMIT_MEMLOCK"));
}

static void write_to(struct pair *pair, const void *address, uint32_t rkey,
		     enum ibv_wc_status status)
{
	post(&pair->a, (struct contact){ (uintptr_t)address, rkey, 0, {} }, IBV_WR_RDMA_WRITE, 8);
	expect(&pair->a, status);
}

/* hw/mlx5/mr.c: create_real_mr(), which takes the iova as given */
static void zero_based_changes_nothing_for_host_memory(void **state)
{
	struct pair *pair = *state;
	struct ibv_mr *mr =
		ibv_reg_mr(pair->b.pd, pair->b.buffer, PAGE, FULL_ACCESS | IBV_ACCESS_ZERO_BASED);

	write_to(pair, mr->addr, mr->rkey, IBV_WC_SUCCESS);
	write_to(pair, NULL, mr->rkey, IBV_WC_REM_ACCESS_ERR);
	assert_true(has_record("out-of-bounds", "ibv_reg_mr_iova"));
	assert_int_equal(ibv_dereg_mr(mr), 0);
}

/* core/umem_odp.c: ib_init_umem_odp(), ib_umem_odp_alloc_implicit(); ib_check_mr_access() */
static void flags_and_lengths_have_their_own_errors(void **state)
{
	struct side *side = &((struct pair *)*state)->a;

	assert_int_equal(try_region(side->pd, side->buffer, SIZE_MAX - 1, ON_DEMAND), EOVERFLOW);
	assert_int_equal(try_region(side->pd, side->buffer, 1UL << 40, ON_DEMAND), ENOMEM);
	assert_int_equal(try_region(side->pd, side->buffer, 1UL << 44, 0), EINVAL);
	assert_int_equal(try_region(side->pd, NULL, SIZE_MAX, ON_DEMAND | IBV_ACCESS_HUGETLB),
			 EINVAL);
	assert_int_equal(try_region(side->pd, side->buffer, 1, 1 << 8), EOPNOTSUPP);
}

static int change_access(struct ibv_mr *mr, int access)
{
	return ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, access) ? errno : 0;
}

static bool changes_key(struct ibv_mr *mr, size_t length, int access)
{
	int flags = IBV_REREG_MR_CHANGE_ACCESS | (length ? IBV_REREG_MR_CHANGE_TRANSLATION : 0);
	uint32_t key = mr->rkey;

	assert_int_equal(ibv_rereg_mr(mr, flags, NULL, mr->addr, length, access), 0);
	return mr->rkey != key;
}

/* hw/mlx5/mr.c: mlx5_ib_rereg_user_mr(), can_use_umr_rereg_access(), can_use_umr_rereg_pas() */
static void registering_again_keeps_only_a_key_that_can_be_changed(void **state)
{
	const int access = WRITE | IBV_ACCESS_REMOTE_WRITE;
	struct pair *pair = *state;
	struct ibv_mr *mr = ibv_reg_mr(pair->b.pd, pair->b.buffer, PAGE, WRITE);
	uint32_t first = mr->rkey;

	assert_false(changes_key(mr, 0, access));
	assert_false(changes_key(mr, 4 * PAGE, access));
	assert_true(changes_key(mr, 5 * PAGE, access));
	assert_false(changes_key(mr, PAGE, access));
	assert_false(changes_key(mr, 8 * PAGE, access));
	assert_true(changes_key(mr, 0, access | IBV_ACCESS_MW_BIND));
	assert_true(changes_key(mr, PAGE, access | ON_DEMAND));
	assert_true(changes_key(mr, PAGE, access | ON_DEMAND));
	assert_false(changes_key(mr, 0, access | ON_DEMAND | IBV_ACCESS_REMOTE_READ));
	assert_int_equal(change_access(mr, access), EOPNOTSUPP);

	write_to(pair, mr->addr, mr->rkey, IBV_WC_SUCCESS);
	write_to(pair, mr->addr, first, IBV_WC_REM_ACCESS_ERR);
	assert_int_equal(ibv_dereg_mr(mr), 0);
}

/* core/umem.c: ib_umem_check_rereg() */
static void pages_that_were_taken_for_reading_do_not_become_writable(void **state)
{
	struct side *side = &((struct pair *)*state)->a;
	struct ibv_mr *mr = ibv_reg_mr(side->pd, side->buffer, PAGE, 0);

	assert_int_equal(change_access(mr, WRITE), EACCES);
	assert_false(changes_key(mr, PAGE, WRITE));
	assert_int_equal(change_access(mr, 0) | change_access(mr, WRITE), 0);
	assert_int_equal(ibv_dereg_mr(mr), 0);
}

static int advise(const struct ibv_mr *mr, uint32_t length, uint32_t flags)
{
	struct ibv_sge sge = { (uintptr_t)mr->addr, length, mr->lkey };

	return ibv_advise_mr(mr->pd, IBV_ADVISE_MR_ADVICE_PREFETCH, flags, &sge, 1);
}

/* hw/mlx5/odp.c: get_prefetchable_mr(), mlx5_ib_advise_mr_prefetch() */
static void only_advice_that_waits_hears_of_a_bad_range(void **state)
{
	struct side *side = &((struct pair *)*state)->a;
	uint8_t *memory = map(2 * PAGE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
	struct ibv_mr *mr = ibv_reg_mr(side->pd, memory, 2 * PAGE, ON_DEMAND);

	assert_int_equal(advise(side->mr, 1, 0), ENOENT);
	munmap(memory + PAGE, PAGE);
	for (int pages = 1; pages <= 3; pages++) {
		assert_int_equal(advise(mr, pages * PAGE, 0), 0);
		assert_int_equal(advise(mr, pages * PAGE, IBV_ADVISE_MR_FLAG_FLUSH),
				 pages > 1 ? EFAULT : 0);
	}
	assert_int_equal(ibv_dereg_mr(mr), 0);
}

static void connect_on_demand(struct pair *pair, enum ibv_qp_type type)
{
	pair_close(pair);
	pair_open(pair, (struct side_options){ .type = type });
	assert_true(changes_key(pair->a.mr, SIDE_BYTES, FULL_ACCESS | ON_DEMAND));
	assert_true(changes_key(pair->b.mr, SIDE_BYTES, FULL_ACCESS | ON_DEMAND));
	pair_connect(pair);
}

/* hw/mlx5/odp.c: internal_fill_odp_caps() */
static void paging_fails_where_it_is_not_offered(void **state)
{
	struct pair *pair = *state;

	connect_on_demand(pair, IBV_QPT_UD);
	post_receive(&pair->b, 0, 0, PAGE);
	post(&pair->a, side_contact(&pair->b), IBV_WR_SEND, 1000);
	expect(&pair->a, IBV_WC_SUCCESS);
	expect(&pair->b, IBV_WC_LOC_PROT_ERR);

	connect_on_demand(pair, IBV_QPT_UC);
	post(&pair->a, side_contact(&pair->b), IBV_WR_SEND, 1000);
	expect(&pair->a, IBV_WC_LOC_PROT_ERR);

	connect_on_demand(pair, IBV_QPT_RC);
	post(&pair->a, side_contact(&pair->b), IBV_WR_ATOMIC_FETCH_AND_ADD, 8);
	expect(&pair->a, IBV_WC_REM_ACCESS_ERR);
	assert_true(has_record("cannot-page", "UD QPs"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		PAIR_TEST(a_shared_file_on_a_disk_is_not_pinned_for_writing),
		PAIR_TEST(shared_memory_is_pinned_as_far_as_its_end),
		cmocka_unit_test(registering_needs_no_free_descriptor),
		cmocka_unit_test(a_lowered_memlock_limit_counts_regions_and_queues),
		PAIR_TEST(zero_based_changes_nothing_for_host_memory),
		PAIR_TEST(flags_and_lengths_have_their_own_errors),
		PAIR_TEST(registering_again_keeps_only_a_key_that_can_be_changed),
		PAIR_TEST(pages_that_were_taken_for_reading_do_not_become_writable),
		PAIR_TEST(only_advice_that_waits_hears_of_a_bad_range),
		OWN_PAIR_TEST(paging_fails_where_it_is_not_offered),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
