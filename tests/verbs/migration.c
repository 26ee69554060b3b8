/* Path migration, on a host whose two adapters have two ports each (tests/e2e/verbs.bats). */
#include "lib/work.h"

static void arm(struct side *side, const struct side *peer)
{
	struct ibv_qp_attr attr = { .alt_ah_attr.port_num = 2,
				    .alt_port_num = 2,
				    .alt_timeout = 10,
				    .path_mig_state = IBV_MIG_REARM };
	struct ibv_port_attr port;

	assert_int_equal(ibv_query_port(peer->context, 2, &port), 0);
	attr.alt_ah_attr.dlid = port.lid;
	assert_int_equal(ibv_modify_qp(side->qp, &attr, IBV_QP_ALT_PATH | IBV_QP_PATH_MIG_STATE),
			 0);
}

static void check_path(struct pair *pair, int port, enum ibv_mig_state migration)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	post(&pair->a, side_contact(&pair->b), IBV_WR_ATOMIC_FETCH_AND_ADD, 8);
	expect(&pair->a, IBV_WC_SUCCESS);
	for (struct side *side = &pair->a; side <= &pair->b; side++) {
		assert_int_equal(
			ibv_query_qp(side->qp, &attr, IBV_QP_PORT | IBV_QP_PATH_MIG_STATE, &init),
			0);
		assert_int_equal(attr.port_num, port);
		assert_int_equal(attr.path_mig_state, migration);
	}
}

static void arm_both(struct pair *pair)
{
	arm(&pair->a, &pair->b);
	arm(&pair->b, &pair->a);
	check_path(pair, 1, IBV_MIG_ARMED);
}

static void check_migrated(struct pair *pair)
{
	check_path(pair, 2, IBV_MIG_MIGRATED);
	expect_event(pair->a.context, IBV_EVENT_PATH_MIG);
	expect_event(pair->b.context, IBV_EVENT_PATH_MIG);
	assert_int_equal(*(uint64_t *)pair->b.buffer, 2);
}

static void a_program_migrates_and_its_peer_follows(void **state)
{
	struct ibv_qp_attr attr = { .path_mig_state = IBV_MIG_MIGRATED };
	struct pair *pair = *state;

	arm_both(pair);
	assert_int_equal(ibv_modify_qp(pair->a.qp, &attr, IBV_QP_PATH_MIG_STATE), 0);
	check_migrated(pair);
}

static void a_dead_link_migrates_both_ends(void **state)
{
	struct pair *pair = *state;

	arm_both(pair);
	assert_int_equal(system("ibweave link down $IBWEAVE_HOST:1"), 0);
	assert_int_equal(expect_event(pair->a.context, IBV_EVENT_PORT_ERR).element.port_num, 1);
	check_migrated(pair);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		PAIR_TEST(a_program_migrates_and_its_peer_follows),
		PAIR_TEST(a_dead_link_migrates_both_ends),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
