/*
 * Large numbers and sizes work, and past each limit a call fails. With no argument it runs the
 * tests that are not named slow_*; with one, those that match it.
 */
#include "lib/refusal.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#define GIB (1ULL << 30)
#define QPS 10000
#define REGIONS 100000
#define PROCESSES 128
#define MOST_PROCESSES 4095

static struct ibv_device_attr limits_of(const struct side *side)
{
	struct ibv_device_attr limits;

	assert_int_equal(ibv_query_device(side->context, &limits), 0);
	return limits;
}

/* Has the test run by itself on a fabric of this shape, unless this is that run. */
static bool moved_to_fabric(const char *shape, const char *test)
{
	char command[512];

	if (getenv("ON_OWN_FABRIC"))
		return false;
	snprintf(command, sizeof(command),
		 "ON_OWN_FABRIC=1 ibweave run --hosts 1 %s /proc/%d/exe %s", shape, getpid(), test);
	assert_int_equal(system(command), 0); /* NOLINT(cert-env33-c): our own command. */
	return true;
}

/* Another QP, which shares all the rest with @side. */
static struct side sibling(const struct side *side)
{
	struct side other = *side;

	other.options.depth = 1;
	other.qp = side_create_qp(&other);
	return other;
}

static void ten_thousand_qps_each_carry_a_message(void **state)
{
	struct pair *pair = *state, *pairs = calloc(QPS / 2, sizeof(*pairs));
	struct contact a = side_contact(&pair->a), b = side_contact(&pair->b);

	for (struct pair *it = pairs; it < pairs + QPS / 2; it++) {
		*it = (struct pair){ sibling(&pair->a), sibling(&pair->b) };
		a.qpn = it->a.qp->qp_num;
		b.qpn = it->b.qp->qp_num;
		side_connect(&it->a, b);
		side_connect_until(&it->b, a, IBV_QPS_RTR);
	}
	for (int i = 0; i < QPS / 2; i++) {
		fill_pattern(pair->a.buffer, 100, i);
		post_receive(&pairs[i].b, i, 0, 100);
		post(&pairs[i].a, b, IBV_WR_SEND, 100);
		assert_int_equal(expect(&pair->a, IBV_WC_SUCCESS).qp_num, pairs[i].a.qp->qp_num);
		assert_int_equal(expect(&pair->b, IBV_WC_SUCCESS).qp_num, pairs[i].b.qp->qp_num);
		assert_true(has_pattern(pair->b.buffer, 100, i));
	}
	for (int i = 0; i < QPS / 2; i++)
		assert_int_equal(ibv_destroy_qp(pairs[i].a.qp) | ibv_destroy_qp(pairs[i].b.qp), 0);
	free(pairs);
}

static void slow_a_hundred_thousand_regions_each_take_a_write(void **state)
{
	static struct ibv_mr *regions[REGIONS];
	struct pair *pair = *state;
	uint64_t *words = (void *)pair->b.buffer;

	for (int i = 0; i < REGIONS; i++) {
		regions[i] = ibv_reg_mr(pair->b.pd, &words[i], sizeof(*words), FULL_ACCESS);
		assert_non_null(regions[i]);
	}
	for (uint64_t i = 0; i < REGIONS; i++) {
		memcpy(pair->a.buffer, &i, sizeof(i));
		post(&pair->a, (struct contact){ (uintptr_t)&words[i], regions[i]->rkey, 0, {} },
		     IBV_WR_RDMA_WRITE, sizeof(i));
		expect(&pair->a, IBV_WC_SUCCESS);
		assert_int_equal(words[i], i);
	}
	for (int i = 0; i < REGIONS; i++)
		assert_int_equal(ibv_dereg_mr(regions[i]), 0);
}

static void add_one_when_told(int socket, void *unused)
{
	struct contact peer;
	struct side side;
	struct work work;
	uint64_t before;

	side_open(&side, (struct side_options){ .depth = 1 });
	peer = meet(socket, &side);
	hear(socket);
	work_init(&work, &side, peer, IBV_WR_ATOMIC_FETCH_AND_ADD, sizeof(before));
	work.wr.wr.atomic.compare_add = 1;
	work_post(&side, &work);
	expect(&side, IBV_WC_SUCCESS);
	memcpy(&before, side.buffer, sizeof(before));
	tell(socket, before);
}

static void a_crowd_of_processes_each_draw_their_own_number(void **state)
{
	static struct side sides[PROCESSES];
	struct child children[PROCESSES];
	bool drawn[PROCESSES] = {};
	struct pair *pair = *state;

	for (int i = 0; i < PROCESSES; i++)
		children[i] = child_start(add_one_when_told, NULL);
	side_open(&pair->b, (struct side_options){ .adapter = 1 });
	for (int i = 0; i < PROCESSES; i++) {
		sides[i] = sibling(&pair->b);
		meet(children[i].socket, &sides[i]);
	}
	for (int i = 0; i < PROCESSES; i++)
		tell(children[i].socket, 0);
	for (int i = 0; i < PROCESSES; i++) {
		uint64_t number = hear(children[i].socket);

		assert_true(number < PROCESSES && !drawn[number]);
		drawn[number] = true;
		child_finish(children[i]);
		assert_int_equal(ibv_destroy_qp(sides[i].qp), 0);
	}
}

static struct ibv_mr *untouched_region(const struct side *side, size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	struct ibv_mr *mr;

	assert_true(memory != MAP_FAILED);
	madvise(memory, size, MADV_NOHUGEPAGE);
	mr = ibv_reg_mr(side->pd, memory, size, FULL_ACCESS);
	assert_non_null(mr);
	return mr;
}

static void release_region(struct ibv_mr *mr)
{
	struct ibv_mr gone = *mr;

	assert_int_equal(ibv_dereg_mr(mr), 0);
	munmap(gone.addr, gone.length);
}

static size_t resident_pages(const struct ibv_mr *mr)
{
	size_t pages = mr->length / getpagesize(), count = 0;
	unsigned char *resident = malloc(pages);

	assert_int_equal(mincore(mr->addr, mr->length, resident), 0);
	for (size_t i = 0; i < pages; i++)
		count += resident[i] & 1;
	free(resident);
	return count;
}

static void a_region_of_16_gib_costs_only_what_is_touched(void **state)
{
	struct pair *pair = *state;
	struct ibv_mr *mr = untouched_region(&pair->b, 16 * GIB);

	for (int i = 1; i <= 16; i++) {
		uint8_t *at = (uint8_t *)mr->addr + i * GIB - 100;

		fill_pattern(pair->a.buffer, 100, i);
		post(&pair->a, (struct contact){ (uintptr_t)at, mr->rkey, 0, {} },
		     IBV_WR_RDMA_WRITE, 100);
		expect(&pair->a, IBV_WC_SUCCESS);
		assert_true(has_pattern(at, 100, i));
	}
	assert_int_equal(resident_pages(mr), 16);
	release_region(mr);
}

/* All of @local, in @parts elements. */
static void post_whole(struct side *side, enum ibv_wr_opcode opcode, const struct ibv_mr *local,
		       const struct ibv_mr *remote, int parts)
{
	uint32_t first = local->length / parts;
	struct ibv_sge sges[] = { { (uintptr_t)local->addr, first, local->lkey },
				  { (uintptr_t)local->addr + first, local->length - first,
				    local->lkey } };
	struct work work;

	work_init(&work, side, (struct contact){ (uintptr_t)remote->addr, remote->rkey, 0, {} },
		  opcode, 0);
	work.wr.sg_list = sges;
	work.wr.num_sge = parts;
	work_post(side, &work);
}

/* The source is zeros but for a mark in each MiB, so that only the target takes memory. */
static void move_1_gib(struct pair *pair, enum ibv_wr_opcode opcode, int parts)
{
	bool reads = opcode == IBV_WR_RDMA_READ;
	struct ibv_mr *local = untouched_region(&pair->a, GIB);
	struct ibv_mr *remote = untouched_region(&pair->b, GIB);
	uint8_t *source = (reads ? remote : local)->addr;
	struct ibv_sge sge = { (uintptr_t)remote->addr, GIB, remote->lkey };
	struct ibv_recv_wr *bad, receive = { .sg_list = &sge, .num_sge = 1 };

	for (uint64_t end = 1 << 20; end <= GIB; end += 1 << 20)
		fill_pattern(source + end - 16, 16, end >> 20);
	if (opcode == IBV_WR_SEND)
		assert_int_equal(ibv_post_recv(pair->b.qp, &receive, &bad), 0);
	post_whole(&pair->a, opcode, local, remote, parts);
	expect(&pair->a, IBV_WC_SUCCESS);
	if (opcode == IBV_WR_SEND)
		assert_int_equal(expect(&pair->b, IBV_WC_SUCCESS).byte_len, GIB);
	assert_int_equal(memcmp(local->addr, remote->addr, GIB), 0);
	release_region(local);
	release_region(remote);
}

static void slow_1_gib_goes_in_one_element(void **state)
{
	move_1_gib(*state, IBV_WR_SEND, 1);
}

static void slow_1_gib_goes_in_two_elements(void **state)
{
	move_1_gib(*state, IBV_WR_RDMA_READ, 2);
}

static void a_message_past_1_gib_is_a_length_error(void **state)
{
	struct pair *pair = *state;
	struct ibv_mr *mr = untouched_region(&pair->a, GIB + 1);

	post_whole(&pair->a, IBV_WR_SEND, mr, pair->b.mr, 2);
	expect(&pair->a, IBV_WC_LOC_LEN_ERR);
	release_region(mr);
}

static struct ibv_qp *qp_of_size(const struct side *side, struct ibv_qp_cap cap)
{
	struct ibv_qp_init_attr init = {
		.send_cq = side->cq, .recv_cq = side->cq, .cap = cap, .qp_type = IBV_QPT_RC
	};

	return ibv_create_qp(side->pd, &init);
}

static struct ibv_srq *srq_of_size(const struct side *side, uint32_t entries, uint32_t elements)
{
	return ibv_create_srq(side->pd,
			      &(struct ibv_srq_init_attr){ .attr = { entries, elements, 0 } });
}

/* As on a ConnectX, a QP's elements are bounded by an entry's bytes, which leave a few spare. */
static void a_queue_past_its_size_is_einval(void **state)
{
	const struct side *side = &((struct pair *)*state)->a;
	struct ibv_device_attr most = limits_of(side);
	const struct ibv_qp_cap largest[] = {
		{ most.max_qp_wr, 4 * most.max_qp_wr, 1, 1, 0 },
		{ 1, 1, most.max_sge, most.max_sge, 0 },
		{ 1, 1, 1, 32, 0 },
	}, too_large[] = {
		{ most.max_qp_wr + 1, 1, 1, 1, 0 },
		{ 1, 4 * most.max_qp_wr + 1, 1, 1, 0 },
		{ 1, 1, 64, 1, 0 },
		{ 1, 1, 1, 33, 0 },
		{ 1, 1, 1, 1, 1024 },
	};
	struct ibv_srq *srq = srq_of_size(side, most.max_srq_wr, 1);
	struct ibv_srq *wide = srq_of_size(side, 1, most.max_srq_sge);

	for (size_t i = 0; i < sizeof(largest) / sizeof(*largest); i++) {
		struct ibv_qp *qp = qp_of_size(side, largest[i]);

		assert_true(qp && !ibv_destroy_qp(qp));
	}
	for (size_t i = 0; i < sizeof(too_large) / sizeof(*too_large); i++)
		assert_refused(qp_of_size(side, too_large[i]), EINVAL);

	assert_true(srq && wide && !ibv_destroy_srq(srq) && !ibv_destroy_srq(wide));
	assert_refused(srq_of_size(side, most.max_srq_wr + 2, 1), EINVAL);
	assert_refused(srq_of_size(side, 1, most.max_srq_sge + 1), EINVAL);
	assert_refused(ibv_create_cq(side->context, 1, NULL, NULL, side->context->num_comp_vectors),
		       EINVAL);
}

static void slow_a_cq_past_its_size_is_einval(void **state)
{
	const struct side *side = &((struct pair *)*state)->a;
	int most = limits_of(side).max_cqe;
	struct ibv_cq *cq = ibv_create_cq(side->context, most, NULL, NULL, 0);

	assert_true(cq && !ibv_destroy_cq(cq));
	assert_refused(ibv_create_cq(side->context, most + 1, NULL, NULL, 0), EINVAL);
	assert_int_equal(ibv_resize_cq(side->cq, most + 1), EINVAL);
}

static void too_many_outstanding_reads_is_einval(void **state)
{
	struct pair *pair = *state;
	struct side side = sibling(&pair->a);
	struct ibv_qp_attr *attr = &side.attr;

	side_connect_until(&side, side_contact(&pair->b), IBV_QPS_INIT);
	attr->qp_state = IBV_QPS_RTR;
	attr->max_dest_rd_atomic = limits_of(&side).max_qp_rd_atom + 1;
	assert_int_equal(ibv_modify_qp(side.qp, attr,
				       IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU |
					       IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
					       IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER),
			 EINVAL);
	attr->max_dest_rd_atomic--;
	side_connect_until(&side, side_contact(&pair->b), IBV_QPS_RTR);
	attr->qp_state = IBV_QPS_RTS;
	attr->max_rd_atomic = limits_of(&side).max_qp_init_rd_atom + 1;
	assert_int_equal(ibv_modify_qp(side.qp, attr,
				       IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT |
					       IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
					       IBV_QP_MAX_QP_RD_ATOMIC),
			 EINVAL);
	assert_int_equal(ibv_destroy_qp(side.qp), 0);
}

/* One that is paged on demand is the quickest to make. */
static void *one_more_mr(const struct side *side)
{
	return ibv_reg_mr(side->pd, side->buffer, 1, IBV_ACCESS_ON_DEMAND);
}

static void *one_more_cq(const struct side *side)
{
	return ibv_create_cq(side->context, 1, NULL, NULL, 0);
}

static void *one_more_qp(const struct side *side)
{
	return qp_of_size(side, (struct ibv_qp_cap){ 1, 1, 1, 1, 0 });
}

static void *one_more_srq(const struct side *side)
{
	return srq_of_size(side, 1, 1);
}

static void *one_more_attachment(const struct side *side)
{
	static union ibv_gid group = { .raw[0] = 0xff };

	group.global.interface_id++;
	errno = ibv_attach_mcast(side->qp, &group, 0xc000);
	return errno ? NULL : &group;
}

static struct ibv_dm *device_memory(const struct side *side, size_t length)
{
	return ibv_alloc_dm(side->context, &(struct ibv_alloc_dm_attr){ .length = length });
}

static void *one_more_kib_of_device_memory(const struct side *side)
{
	return device_memory(side, 1024);
}

struct kind {
	void *(*one_more)(const struct side *side);
	int most;
	int in_a_side; /* how many there are to start with */
};

/* Opens the adapter; when told to, takes all it can and tells how many it has. */
static void hoard(int socket, void *arg)
{
	const struct kind *kind = arg;
	int count = kind->in_a_side;
	struct side side;

	side_open(&side, (struct side_options){ .type = IBV_QPT_UD });
	tell(socket, 0);
	hear(socket);
	while (count <= kind->most && kind->one_more(&side))
		count++;
	assert_int_equal(errno, ENOMEM);
	tell(socket, count);
	pause();
}

/* By as many processes as it takes. All of them are open before the first starts to take. */
static void exhaust_with(struct kind kind, int processes)
{
	struct child children[processes];
	int total = 0;

	for (int i = 0; i < processes; i++) {
		children[i] = child_start(hoard, &kind);
		hear(children[i].socket);
	}
	for (int i = 0; i < processes; i++) {
		tell(children[i].socket, 0);
		total += hear(children[i].socket);
	}
	for (int i = 0; i < processes; i++)
		child_kill(children[i]);
	assert_int_equal(total, kind.most);
}

static void exhaust(struct kind kind)
{
	exhaust_with(kind, 1);
}

/* The end of one owner must give all back at once, or the next would not find the adapter empty. */
static void one_too_many_is_enomem_until_their_owner_has_gone(void **state)
{
	struct side next;

	exhaust((struct kind){ one_more_srq, 65536, 0 });
	exhaust((struct kind){ one_more_kib_of_device_memory, 128, 0 });
	side_open(&next, (struct side_options){ .with_srq = true });
	assert_int_equal(ibv_free_dm(device_memory(&next, 128 << 10)), 0);
	side_close(&next);
	assert_true(has_record("limit", "the fabric as a whole has no room for another SRQ"));
}

static void slow_a_fabric_runs_out_of_cqs(void **state)
{
	/* Its QP has a ring too. */
	exhaust((struct kind){ one_more_cq, 28672, 2 });
	exhaust_with((struct kind){ one_more_cq, 131072, 1 }, 5);
}

static void slow_a_fabric_runs_out_of_qps(void **state)
{
	exhaust((struct kind){ one_more_qp, 262144, 1 });
}

static void slow_a_fabric_runs_out_of_keys(void **state)
{
	exhaust((struct kind){ one_more_mr, 1048576, 1 });
}

static void slow_a_fabric_runs_out_of_attachments(void **state)
{
	exhaust((struct kind){ one_more_attachment, 262144, 0 });
}

/* A process counts from the time that it first opens a device. */
static void visit_and_stay(int socket, void *unused)
{
	int fd = open("/dev/infiniband/rdma_cm", O_RDWR);

	tell(socket, fd < 0 ? errno : close(fd));
	pause();
}

static void slow_a_fabric_runs_out_of_processes(void **state)
{
	static struct child children[MOST_PROCESSES + 1];
	struct rlimit files;

	/* The daemon has four descriptors for each, and a few of its own. */
	if (getrlimit(RLIMIT_NOFILE, &files) || files.rlim_max < 4 * MOST_PROCESSES + 100)
		skip();
	if (moved_to_fabric("", __func__))
		return;
	for (int i = 0; i <= MOST_PROCESSES; i++) {
		children[i] = child_start(visit_and_stay, NULL);
		assert_int_equal(hear(children[i].socket), i < MOST_PROCESSES ? 0 : ENOMEM);
		close(children[i].socket);
		children[i].socket = -1;
	}
	for (int i = 0; i <= MOST_PROCESSES; i++)
		child_kill(children[i]);
}

static void a_block_past_all_device_memory_is_einval(void **state)
{
	assert_refused(device_memory(&((struct pair *)*state)->a, (128 << 10) + 1), EINVAL);
}

/* A region locks every page that it touches. */
static void a_page_past_memlock_is_enomem(void **state)
{
	static char pages[3 * 4096] __attribute__((aligned(4096)));
	struct ibv_context *context;
	struct ibv_mr *last;
	struct ibv_pd *pd;

	if (moved_to_fabric("--memlock 8192", __func__))
		return;
	context = open_adapter(0);
	pd = ibv_alloc_pd(context);
	assert_refused(ibv_reg_mr(pd, pages + 1, 8192, 0), ENOMEM);
	for (int round = 0; round < 2; round++) {
		last = ibv_reg_mr(pd, pages, 8192, 0);
		assert_non_null(last);
		assert_refused(ibv_reg_mr(pd, pages, 1, 0), ENOMEM);
		assert_refused(ibv_create_cq(context, 1, NULL, NULL, 0), ENOMEM);
		assert_int_equal(ibv_dereg_mr(last), 0);
	}
	assert_int_equal(ibv_dealloc_pd(pd) | ibv_close_device(context), 0);
}

static void any_region_is_eperm_if_memlock_is_0(void **state)
{
	struct ibv_context *context;
	struct ibv_pd *pd;

	if (moved_to_fabric("--memlock 0", __func__))
		return;
	context = open_adapter(0);
	pd = ibv_alloc_pd(context);
	assert_refused(ibv_reg_mr(pd, &pd, 1, 0), EPERM);
	assert_int_equal(ibv_dealloc_pd(pd) | ibv_close_device(context), 0);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		PAIR_TEST(ten_thousand_qps_each_carry_a_message),
		OWN_PAIR_TEST(a_crowd_of_processes_each_draw_their_own_number),
		PAIR_TEST(a_region_of_16_gib_costs_only_what_is_touched),
		PAIR_TEST(a_message_past_1_gib_is_a_length_error),
		PAIR_TEST(a_queue_past_its_size_is_einval),
		PAIR_TEST(too_many_outstanding_reads_is_einval),
		PAIR_TEST(a_block_past_all_device_memory_is_einval),
		cmocka_unit_test(one_too_many_is_enomem_until_their_owner_has_gone),
		cmocka_unit_test(a_page_past_memlock_is_enomem),
		cmocka_unit_test(any_region_is_eperm_if_memlock_is_0),
		PAIR_TEST(slow_a_hundred_thousand_regions_each_take_a_write),
		PAIR_TEST(slow_1_gib_goes_in_one_element),
		PAIR_TEST(slow_1_gib_goes_in_two_elements),
		PAIR_TEST(slow_a_cq_past_its_size_is_einval),
		cmocka_unit_test(slow_a_fabric_runs_out_of_attachments),
		cmocka_unit_test(slow_a_fabric_runs_out_of_cqs),
		cmocka_unit_test(slow_a_fabric_runs_out_of_qps),
		cmocka_unit_test(slow_a_fabric_runs_out_of_keys),
		cmocka_unit_test(slow_a_fabric_runs_out_of_processes),
	};

	if (argc > 1)
		cmocka_set_test_filter(argv[1]);
	else
		cmocka_set_skip_filter("slow_*");
	return cmocka_run_group_tests(tests, NULL, NULL);
}
