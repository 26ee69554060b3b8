/* What strict mode reports, and what it must let pass. */
#include "lib/command.h"
#include "lib/work.h"

#include <stdio.h>
#include <sys/mman.h>

#define PAGE 4096UL

/* Misuses so far that are of this rule. */
static long reports(const char *rule)
{
	char command[160];

	snprintf(command, sizeof(command),
		 "ibweave explain --json | jq 'map(select(.rule == \"%s\").count) | add // 0'",
		 rule);
	return command_number(command);
}

static uint8_t *map(void *where, size_t size)
{
	void *memory = mmap(where, size, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | (where ? MAP_FIXED : 0), -1, 0);

	assert_ptr_not_equal(memory, MAP_FAILED);
	return memory;
}

static struct ibv_mr *region(const struct side *side, void *memory, size_t size)
{
	struct ibv_mr *mr = ibv_reg_mr(side->pd, memory, size, FULL_ACCESS);

	assert_non_null(mr);
	return mr;
}

static void write_to(struct pair *pair, const struct ibv_mr *mr, size_t offset)
{
	struct contact target = { .address = (uintptr_t)mr->addr + offset, .rkey = mr->rkey };

	post(&pair->a, target, IBV_WR_RDMA_WRITE, 64);
	expect(&pair->a, IBV_WC_SUCCESS);
}

/* Reads from b, and then sends the same buffer back. */
static void read_and_return(struct pair *pair, unsigned int flags)
{
	struct work read, send;

	fill_pattern(pair->b.buffer, 256, 3);
	post_receive(&pair->b, 1, PAGE, 256);
	work_init(&read, &pair->a, side_contact(&pair->b), IBV_WR_RDMA_READ, 256);
	work_init(&send, &pair->a, side_contact(&pair->b), IBV_WR_SEND, 256);
	send.wr.send_flags |= flags;
	read.wr.next = &send.wr;
	work_post(&pair->a, &read);
	assert_int_equal(expect(&pair->a, IBV_WC_SUCCESS).opcode, IBV_WC_RDMA_READ);
	assert_int_equal(expect(&pair->a, IBV_WC_SUCCESS).opcode, IBV_WC_SEND);
	expect(&pair->b, IBV_WC_SUCCESS);
	assert_true(has_pattern(pair->a.buffer, 256, 3));
}

static void fenced_send_waits_for_the_read(void **state)
{
	struct pair *pair = *state;

	read_and_return(pair, IBV_SEND_FENCE);
	assert_true(has_pattern(pair->b.buffer + PAGE, 256, 3));
	assert_int_equal(reports("missing-fence") + reports("buffer-changed"), 0);
}

static void unfenced_send_passes_the_read(void **state)
{
	struct pair *pair = *state;

	read_and_return(pair, 0);
	assert_true(is_zero(pair->b.buffer + PAGE, 256));
	assert_int_equal(reports("missing-fence"), 1);
}

static void unfenced_write_changes_what_the_read_gets(void **state)
{
	struct pair *pair = *state;
	struct work read, write;

	fill_pattern(pair->a.buffer + PAGE, 64, 5);
	work_init(&read, &pair->a, side_contact(&pair->b), IBV_WR_RDMA_READ, 64);
	work_init(&write, &pair->a, side_contact(&pair->b), IBV_WR_RDMA_WRITE, 64);
	write.sge.addr += PAGE;
	read.wr.next = &write.wr;
	work_post(&pair->a, &read);
	expect(&pair->a, IBV_WC_SUCCESS);
	assert_true(has_pattern(pair->a.buffer, 64, 5));
}

static void bad_write_does_not_fail_the_read_before_it(void **state)
{
	struct pair *pair = *state;
	struct work read, write;

	work_init(&read, &pair->a, side_contact(&pair->b), IBV_WR_RDMA_READ, 8);
	work_init(&write, &pair->a, side_contact(&pair->b), IBV_WR_RDMA_WRITE, 8);
	write.wr.wr.rdma.rkey++;
	read.wr.next = &write.wr;
	work_post(&pair->a, &read);
	expect(&pair->a, IBV_WC_SUCCESS);
	expect(&pair->a, IBV_WC_REM_ACCESS_ERR);
}

static void inline_buffer_is_free_at_once(void **state)
{
	struct pair *pair = *state;
	struct work write;

	fill_pattern(pair->a.buffer, 16, 4);
	work_init(&write, &pair->a, side_contact(&pair->b), IBV_WR_RDMA_WRITE, 16);
	write.wr.send_flags |= IBV_SEND_INLINE;
	work_post(&pair->a, &write);
	memset(pair->a.buffer, 0, 16);
	expect(&pair->a, IBV_WC_SUCCESS);
	assert_true(has_pattern(pair->b.buffer, 16, 4));
	assert_int_equal(reports("buffer-changed"), 0);
}

static void intact_part_and_late_deregistration_are_no_fault(void **state)
{
	struct pair *pair = *state;
	uint8_t *memory = map(NULL, 2 * PAGE);
	struct ibv_mr *mr = region(&pair->b, memory, 2 * PAGE);

	map(memory + PAGE, PAGE);
	write_to(pair, mr, 0);
	munmap(memory, 2 * PAGE);
	assert_int_equal(ibv_dereg_mr(mr), 0);
	assert_int_equal(reports("stale-registration"), 0);
}

static void replaced_target_is_reported_touched_or_not(void **state)
{
	struct pair *pair = *state;
	long before = reports("stale-registration");

	for (int touch = 0; touch < 2; touch++) {
		uint8_t *memory = map(NULL, PAGE);
		struct ibv_mr *mr = region(&pair->b, memory, PAGE);

		write_to(pair, mr, 0);
		write_to(pair, mr, 0);
		memset(map(memory, PAGE), 1, touch);
		write_to(pair, mr, 0);
		assert_int_equal(ibv_dereg_mr(mr), 0);
	}
	assert_int_equal(reports("stale-registration"), before + 2);
}

static void new_registration_does_not_excuse_the_old_key(void **state)
{
	struct pair *pair = *state;
	long before = reports("stale-registration");
	uint8_t *memory = map(NULL, PAGE);
	struct ibv_mr *old = region(&pair->b, memory, PAGE);
	struct ibv_mr *new = region(&pair->b, map(memory, PAGE), PAGE);

	write_to(pair, new, 0);
	assert_int_equal(reports("stale-registration"), before);
	write_to(pair, old, 0);
	assert_int_equal(reports("stale-registration"), before + 1);
	assert_int_equal(ibv_dereg_mr(old) | ibv_dereg_mr(new), 0);
}

static void replaced_receive_buffer_is_reported(void **state)
{
	struct pair *pair = *state;
	long before = reports("stale-registration");
	struct ibv_mr *mr = region(&pair->b, map(NULL, PAGE), PAGE);
	struct ibv_sge sge = { (uintptr_t)mr->addr, PAGE, mr->lkey };
	struct ibv_recv_wr wr = { .sg_list = &sge, .num_sge = 1 }, *bad;

	assert_int_equal(ibv_post_recv(pair->b.qp, &wr, &bad), 0);
	map(mr->addr, PAGE);
	post(&pair->a, side_contact(&pair->b), IBV_WR_SEND, 256);
	expect(&pair->b, IBV_WC_SUCCESS);
	assert_int_equal(reports("stale-registration"), before + 1);
	assert_int_equal(ibv_dereg_mr(mr), 0);
}

static int fill_queue(struct pair *pair, struct work *write)
{
	struct ibv_send_wr *bad;
	int posted = 0;

	while (!ibv_post_send(pair->a.qp, &write->wr, &bad)) {
		write->wr.send_flags = 0;
		posted++;
	}
	return posted;
}

/* The queue has more places than were asked for. */
static void full_queue_is_a_fault_only_if_nothing_can_empty_it(void **state)
{
	struct pair *pair = *state;
	struct work write;

	pair_open(pair, (struct side_options){ .depth = 6 });
	pair_connect(pair);
	work_init(&write, &pair->a, side_contact(&pair->b), IBV_WR_RDMA_WRITE, 8);
	assert_true(fill_queue(pair, &write) > 6);
	assert_int_equal(reports("unsignalled-queue"), 0);
	assert_int_equal(fill_queue(pair, &write), 0);
	assert_int_equal(reports("unsignalled-queue"), 0);

	expect(&pair->a, IBV_WC_SUCCESS);
	assert_int_equal(fill_queue(pair, &write), 1);
	assert_int_equal(reports("unsignalled-queue"), 1);
}

static void flushes_do_not_overtake_the_error_behind_them(void **state)
{
	struct pair *pair = *state;
	struct work good, bad;

	post_receive(&pair->a, 7, 0, 8);
	work_init(&good, &pair->a, side_contact(&pair->b), IBV_WR_RDMA_WRITE, 8);
	work_init(&bad, &pair->a, side_contact(&pair->b), IBV_WR_RDMA_WRITE, 8);
	bad.wr.wr.rdma.rkey++;
	good.wr.next = &bad.wr;
	work_post(&pair->a, &good);
	expect(&pair->a, IBV_WC_SUCCESS);
	expect(&pair->a, IBV_WC_REM_ACCESS_ERR);
	expect(&pair->a, IBV_WC_WR_FLUSH_ERR);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		PAIR_TEST(fenced_send_waits_for_the_read),
		PAIR_TEST(unfenced_send_passes_the_read),
		PAIR_TEST(unfenced_write_changes_what_the_read_gets),
		PAIR_TEST(bad_write_does_not_fail_the_read_before_it),
		PAIR_TEST(flushes_do_not_overtake_the_error_behind_them),
		PAIR_TEST(inline_buffer_is_free_at_once),
		PAIR_TEST(intact_part_and_late_deregistration_are_no_fault),
		PAIR_TEST(replaced_target_is_reported_touched_or_not),
		PAIR_TEST(new_registration_does_not_excuse_the_old_key),
		PAIR_TEST(replaced_receive_buffer_is_reported),
		OWN_PAIR_TEST(full_queue_is_a_fault_only_if_nothing_can_empty_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
