/* The adapter's objects, with no decoder above them. */
#include "hca_fixture.h"

#include "transport/qp_error.h"

static struct side a, b;

static int open_sides(void **state)
{
	side_open(&a, 0, QP_RC);
	side_open(&b, 1, QP_RC);
	return 0;
}

static int close_sides(void **state)
{
	side_close(&a);
	side_close(&b);
	hca_process_forget(self.number);
	return 0;
}

static void qps_are_created_and_connected(void **state)
{
	struct ibv_qp_attr attr;

	sides_connect(&a, &b);
	assert_int_equal(hca_query_qp(command(&a), a.qp, &attr, 0), 0);
	assert_int_equal(attr.qp_state, IBV_QPS_RTS);
	assert_int_equal(attr.dest_qp_num, b.qp->qp->number);
	assert_int_equal(attr.ah_attr.dlid, host_port(1)->lid);
	assert_true(reaches(port_at(a.qp->qp->path.port), port_at(b.qp->qp->path.port)));
}

static void a_refusal_has_a_cause_and_changes_nothing(void **state)
{
	assert_int_equal(side_step(&a, &b, IBV_QPS_RTR), -EINVAL);
	assert_string_equal(a.cmd.cause.rule, "bad-transition");
	assert_int_equal(a.cmd.qpn, a.qp->qp->number);
	assert_int_equal(qp_state(a.qp->qp), IBV_QPS_RESET);

	assert_int_equal(hca_destroy(command(&a), &a.pd->object), -EBUSY);
	assert_string_equal(a.cmd.cause.rule, "in-use");
}

static void a_creation_that_fails_late_leaves_nothing(void **state)
{
	struct hca_qp_attr attr = qp_attr_of(&a, QP_RC);
	u32 users = a.pd->object.users;
	struct hca_qp *qp;

	attr.rq_entries = 3;
	assert_int_equal(hca_create_qp(command(&a), &attr, &qp), -EINVAL);
	assert_null(a.cmd.created);
	assert_int_equal(a.cmd.num_effects, 0);
	assert_int_equal(a.pd->object.users, users);
}

static void note_readable(void *flag, bool readable)
{
	*(bool *)flag = readable;
}

static void destroying_a_qp_counts_read_events_and_drops_the_rest(void **state)
{
	struct hca_qp_attr attr = qp_attr_of(&a, QP_RC);
	bool readable = false;
	struct hca_event_queue *queue = hca_events_open(&a.context, note_readable, &readable);
	struct hca_qp *qp;
	u32 read;

	attr.events.user_handle = 7;
	assert_int_equal(hca_create_qp(command(&a), &attr, &qp), 0);
	raise_event(IBV_EVENT_COMM_EST, qp->qp->node, qp->qp->number);
	raise_event(IBV_EVENT_QP_FATAL, qp->qp->node, qp->qp->number);
	assert_int_equal(hca_events_peek(queue)->element, 7);
	assert_int_equal(hca_events_peek(queue)->type, IBV_EVENT_COMM_EST);
	hca_events_pop(queue);
	assert_true(readable);

	assert_int_equal(hca_destroy_qp(command(&a), qp, &read), 0);
	assert_int_equal(read, 1);
	assert_false(readable);
	hca_events_close(queue);
}

/* drivers/infiniband/hw/mlx5/main.c: handle_port_change() */
static void a_new_subnet_manager_raises_no_event(void **state)
{
	bool readable = false;
	struct hca_event_queue *queue = hca_events_open(&a.context, note_readable, &readable);

	port_changed(host_port(0), PORT_CHANGED_SM);
	assert_false(readable);
	port_changed(host_port(0), PORT_CHANGED_SM | PORT_CHANGED_REREGISTER);
	assert_int_equal(hca_events_peek(queue)->type, IBV_EVENT_CLIENT_REREGISTER);
	hca_events_close(queue);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, open_sides, close_sides)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(qps_are_created_and_connected),
		TEST(a_new_subnet_manager_raises_no_event),
		TEST(a_refusal_has_a_cause_and_changes_nothing),
		TEST(a_creation_that_fails_late_leaves_nothing),
		TEST(destroying_a_qp_counts_read_events_and_drops_the_rest),
	};

	return cmocka_run_group_tests(tests, start_hosts, NULL);
}
