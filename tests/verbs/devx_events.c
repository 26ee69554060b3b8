/* DevX's event channels, and its asynchronous queries. */
#include "lib/devx.h"
#include "lib/work.h"

#include "uapi/devx/eqe.h"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define COOKIE 0x1122334455667788
#define DC_KEY 0xabcdef0123456789

static struct command command;
static struct devx_side devx;

static struct mlx5dv_devx_event_channel *subscribe(struct side *side, struct object object,
						   u16 type, bool omits_data)
{
	struct mlx5dv_devx_event_channel *channel = mlx5dv_devx_create_event_channel(
		side->context,
		omits_data ? MLX5DV_DEVX_CREATE_EVENT_CHANNEL_FLAGS_OMIT_EV_DATA : 0);

	assert_non_null(channel);
	assert_int_equal(fcntl(channel->fd, F_SETFL, O_NONBLOCK), 0);
	assert_int_equal(mlx5dv_devx_subscribe_devx_event(channel, object.handle, sizeof(type),
							  &type, COOKIE),
			 0);
	return channel;
}

static struct eqe next_event(struct mlx5dv_devx_event_channel *channel, enum eqe_type type)
{
	struct {
		u64 cookie;
		struct eqe eqe;
	} event;

	wait_readable(channel->fd);
	assert_int_equal(mlx5dv_devx_get_event(channel, (void *)&event, sizeof(event)),
			 sizeof(event));
	assert_int_equal(event.cookie, COOKIE);
	assert_int_equal(field_get(&event.eqe, eqe_type), type);
	return event.eqe;
}

static void expect_event_of(struct mlx5dv_devx_event_channel *channel, enum eqe_type type,
			    u32 number)
{
	struct eqe eqe = next_event(channel, type);

	assert_int_equal(field_get(&eqe, eqe_number), number);
}

/* The daemon hears of all that has happened before it answers the read. */
static void close_empty(struct mlx5dv_devx_event_channel *channel)
{
	u64 event[16];

	assert_int_equal(mlx5dv_devx_get_event(channel, (void *)event, sizeof(event)), -1);
	assert_int_equal(errno, EAGAIN);
	mlx5dv_devx_destroy_event_channel(channel);
}

static void send_to_devx(struct pair *pair, u32 qpn)
{
	struct contact contact = side_contact(&pair->a);

	contact.qpn = qpn;
	post(&pair->b, contact, IBV_WR_SEND, 100);
	expect(&pair->b, IBV_WC_SUCCESS);
}

static void open_with_cq(struct pair *pair, u32 cq_offset)
{
	pair_open(pair, (struct side_options){});
	devx_open(&devx, &pair->a);
	devx.cq_offset = cq_offset;
	draft_cq(&command, &devx);
	devx.cq = command_create(&command, &pair->a);
}

static void add_qp(struct pair *pair)
{
	draft_qp(&command, &devx, QPC_ST_RC);
	devx.qp = command_create(&command, &pair->a);
	devx_connect(&devx, side_contact(&pair->b));
	side_connect(&pair->b, devx_contact(&devx));
}

static void an_armed_cq_has_one_event_which_follows_its_completion(void **state)
{
	struct pair *pair = *state;

	for (u32 offset = 0; offset <= 64; offset += 64) {
		struct mlx5dv_devx_event_channel *channel;

		open_with_cq(pair, offset);
		add_qp(pair);
		channel = subscribe(&pair->a, devx.cq, EQE_COMPLETION, false);
		for (int i = 0; i < 20; i++) {
			devx_post_receive(&devx, 0, 100);
			devx_arm(&devx);
			send_to_devx(pair, devx.qp.number);
			expect_event_of(channel, EQE_COMPLETION, devx.cq.number);
			assert_non_null(devx_poll(&devx));
		}
		devx_post_receive(&devx, 0, 100);
		send_to_devx(pair, devx.qp.number);
		devx_expect(&devx, MLX5_CQE_RESP_SEND);
		close_empty(channel);
		devx_close(&devx);
		pair_close(pair);
	}
}

static void without_data_unread_events_are_one_but_an_eventfd_counts_them(void **state)
{
	struct mlx5dv_devx_event_channel *channel;
	struct pair *pair = *state;
	int fd = eventfd(0, 0), epoll = epoll_create1(0);
	u64 value;

	open_with_cq(pair, 0);
	add_qp(pair);
	channel = subscribe(&pair->a, devx.cq, EQE_COMPLETION, true);
	assert_int_equal(mlx5dv_devx_subscribe_devx_event_fd(channel, STDERR_FILENO, devx.cq.handle,
							     EQE_COMPLETION),
			 EINVAL);
	assert_int_equal(
		mlx5dv_devx_subscribe_devx_event_fd(channel, epoll, devx.cq.handle, EQE_COMPLETION),
		EINVAL);
	close(epoll);
	assert_int_equal(
		mlx5dv_devx_subscribe_devx_event_fd(channel, 999, devx.cq.handle, EQE_COMPLETION),
		EBADF);
	assert_int_equal(
		mlx5dv_devx_subscribe_devx_event_fd(channel, fd, devx.cq.handle, EQE_COMPLETION),
		0);
	for (int i = 0; i < 3; i++) {
		devx_post_receive(&devx, 0, 100);
		devx_arm(&devx);
		send_to_devx(pair, devx.qp.number);
		wait_readable(fd);
		assert_int_equal(read(fd, &value, sizeof(value)), sizeof(value));
		assert_int_equal(value, 1);
		devx_expect(&devx, MLX5_CQE_RESP_SEND);
	}
	assert_int_equal(mlx5dv_devx_get_event(channel, (void *)&value, sizeof(value)),
			 sizeof(value));
	assert_int_equal(value, COOKIE);
	close_empty(channel);
	close(fd);
	devx_close(&devx);
}

static void an_rmp_and_its_qp_tell_their_subscribers_and_not_verbs(void **state)
{
	struct mlx5dv_devx_event_channel *limit, *last;
	struct pair *pair = *state;
	u8 *rmpc;

	open_with_cq(pair, 0);
	draft_rmp(&command, &devx, true);
	devx.rmp = command_create(&command, &pair->a);
	add_qp(pair);
	limit = subscribe(&pair->a, devx.rmp, EQE_SRQ_RQ_LIMIT, false);
	last = subscribe(&pair->a, devx.qp, EQE_SRQ_LAST_WQE, false);
	store_release(&devx.memory->rmp_record[0], htobe32(2));

	rmpc = command_begin(&command, CMD_MODIFY_RMP, devx.rmp.number, body_rmpc);
	field_set(command.in, modify_rmp_in_rmp_state, RMPC_STATE_READY);
	field_set(command.in, modify_rmp_in_bitmask_lwm, true);
	field_set(rmpc, rmpc_state, RMPC_STATE_READY);
	field_set(field_at(rmpc, rmpc_wq), wq_lwm, 2);
	assert_int_equal(command_modify(&command, devx.rmp), STATUS_OK);
	assert_int_equal(
		field_get(field_at(command_query(&command, devx.rmp, CMD_QUERY_RMP, body_rmpc),
				   rmpc_wq),
			  wq_lwm),
		2);
	send_to_devx(pair, devx.qp.number);
	expect_event_of(limit, EQE_SRQ_RQ_LIMIT, devx.rmp.number);

	command_begin(&command, CMD_2ERR_QP, devx.qp.number, body_qpc);
	assert_int_equal(command_modify(&command, devx.qp), STATUS_OK);
	expect_event_of(last, EQE_SRQ_LAST_WQE, devx.qp.number);
	close_empty(limit);
	close_empty(last);
	assert_false(is_readable(pair->a.context->async_fd));
	devx_close(&devx);
}

static struct object create_dct(struct side *side)
{
	u8 *dctc = command_begin(&command, CMD_CREATE_DCT, 0, body_dctc);

	field_set(dctc, dctc_pd, side_pdn(side));
	field_set(dctc, dctc_cqn, devx.cq.number);
	field_set(dctc, dctc_srqn_xrqn, devx.rmp.number);
	field_set(dctc, dctc_dc_access_key, DC_KEY);
	field_set(dctc, dctc_port, 1);
	field_set(dctc, dctc_mtu, side->attr.path_mtu);
	return command_create(&command, side);
}

static void send_by_dc(struct devx_side *dci, struct contact to, u64 key)
{
	struct {
		__be64 key;
		__be32 dctn;
		__be16 sl_and_path, lid;
		struct mlx5_wqe_data_seg data;
	} send = { htobe64(key), htobe32(to.qpn), 0, htobe16(to.port.lid),
		   data_segment(dci->side->buffer, 100, dci->side->mr->lkey) };

	devx_post(dci, MLX5_OPCODE_SEND, 0, 0, &send, sizeof(send));
	devx_ring(dci);
}

static void a_dct_receives_tells_of_a_wrong_key_and_is_drained(void **state)
{
	struct mlx5dv_devx_event_channel *violation, *drained;
	struct pair *pair = *state;
	struct devx_side dci;
	struct contact to;

	open_with_cq(pair, 0);
	draft_rmp(&command, &devx, false);
	devx.rmp = command_create(&command, &pair->a);
	store_release(&devx.memory->rmp_record[0], htobe32(2));
	devx.qp = create_dct(&pair->a);
	to = devx_contact(&devx);
	violation = subscribe(&pair->a, devx.qp, EQE_DCT_KEY_VIOLATION, false);
	drained = subscribe(&pair->a, devx.qp, EQE_DCT_DRAINED, false);
	command_begin(&command, CMD_ARM_DCT_FOR_KEY_VIOLATION, to.qpn, body_dctc);
	assert_int_equal(command_modify(&command, devx.qp), STATUS_OK);

	devx_open(&dci, &pair->b);
	draft_cq(&command, &dci);
	dci.cq = command_create(&command, &pair->b);
	draft_qp(&command, &dci, QPC_ST_DCI);
	dci.qp = command_create(&command, &pair->b);
	devx_connect(&dci, (struct contact){});
	fill_pattern(pair->b.buffer, 100, 5);
	send_by_dc(&dci, to, DC_KEY);
	devx_expect(&dci, MLX5_CQE_REQ);
	devx_expect(&devx, MLX5_CQE_RESP_SEND);
	assert_true(has_pattern(pair->a.buffer, 100, 5));

	send_by_dc(&dci, to, DC_KEY + 1);
	devx_expect_error(&dci, MLX5_CQE_SYNDROME_REMOTE_ACCESS_ERR);
	expect_event_of(violation, EQE_DCT_KEY_VIOLATION, to.qpn);
	assert_int_equal(field_get(command_query(&command, devx.qp, CMD_QUERY_DCT, body_dctc),
				   dctc_dc_access_key_violation_count),
			 1);

	assert_false(is_readable(drained->fd));
	devx_close(&devx);
	expect_event_of(drained, EQE_DCT_DRAINED, to.qpn);
	close_empty(violation);
	close_empty(drained);
	devx_close(&dci);
}

static void asynchronous_answers_come_in_order_and_need_room(void **state)
{
	struct pair *pair = *state;
	struct mlx5dv_devx_cmd_comp *answers;
	struct {
		u64 wr_id;
		u32 out[32];
	} answer;

	open_with_cq(pair, 0);
	answers = mlx5dv_devx_create_cmd_comp(pair->a.context);
	assert_non_null(answers);
	command_begin(&command, CMD_QUERY_CQ, devx.cq.number, body_cqc);
	for (u64 wr_id = 1; wr_id <= 2; wr_id++)
		assert_int_equal(mlx5dv_devx_obj_query_async(devx.cq.handle, command.in, 16,
							     sizeof(answer.out), wr_id, answers),
				 0);
	assert_int_equal(
		mlx5dv_devx_get_async_cmd_comp(answers, (void *)&answer, sizeof(answer) - 1),
		ENOSPC);
	for (u64 wr_id = 1; wr_id <= 2; wr_id++) {
		wait_readable(answers->fd);
		assert_int_equal(
			mlx5dv_devx_get_async_cmd_comp(answers, (void *)&answer, sizeof(answer)),
			0);
		assert_int_equal(answer.wr_id, wr_id);
		assert_int_equal(field_get(field_at(answer.out, body_cqc), cqc_log_cq_size),
				 DEVX_LOG_ENTRIES);
	}
	assert_false(is_readable(answers->fd));
	mlx5dv_devx_destroy_cmd_comp(answers);
	devx_close(&devx);
}

/* It comes last, since the port stays down. */
static void a_port_that_goes_down_is_an_event_without_an_object(void **state)
{
	struct pair *pair = *state;
	struct mlx5dv_devx_event_channel *channel =
		subscribe(&pair->a, (struct object){}, EQE_PORT_CHANGE, false);
	struct eqe eqe;

	assert_int_equal(system("ibweave link down host1"),
			 0); /* NOLINT(cert-env33-c): our own command. */
	eqe = next_event(channel, EQE_PORT_CHANGE);
	assert_int_equal(field_get(&eqe, eqe_sub_type), 1);
	assert_int_equal(field_get(&eqe, eqe_port), 1);
	mlx5dv_devx_destroy_event_channel(channel);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		OWN_PAIR_TEST(an_armed_cq_has_one_event_which_follows_its_completion),
		OWN_PAIR_TEST(without_data_unread_events_are_one_but_an_eventfd_counts_them),
		OWN_PAIR_TEST(an_rmp_and_its_qp_tell_their_subscribers_and_not_verbs),
		OWN_PAIR_TEST(a_dct_receives_tells_of_a_wrong_key_and_is_drained),
		OWN_PAIR_TEST(asynchronous_answers_come_in_order_and_need_room),
		PAIR_TEST(a_port_that_goes_down_is_an_event_without_an_object),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
