/* What a program that goes round the libraries meets: raw commands, and raw work requests. */
#include "lib/work.h"

#include <endian.h>
#include <fcntl.h>
#include <infiniband/mlx5dv.h>
#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/ib_user_verbs.h>
#include <rdma/rdma_user_ioctl_cmds.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

struct alloc_pd {
	struct ib_uverbs_cmd_hdr header;
	uint64_t response;
};

static int write_error(int fd, const void *command, size_t size)
{
	return write(fd, command, size) == (ssize_t)size ? 0 : errno;
}

static void a_malformed_write_gets_the_kernels_errno(void **state)
{
	int fd = ((struct pair *)*state)->a.context->cmd_fd;
	uint32_t response[2], dealloc[3] = { IB_USER_VERBS_CMD_DEALLOC_PD, 3, 0 };
	const struct alloc_pd good = { { IB_USER_VERBS_CMD_ALLOC_PD, 4, 2 }, (uintptr_t)response };
	const struct {
		struct alloc_pd command;
		size_t size;
		int error;
	} cases[] = {
		{ good, 4, EINVAL },
		{ good, 12, EINVAL },
		{ { { IB_USER_VERBS_CMD_ALLOC_PD, 3, 2 }, good.response }, 12, ENOSPC },
		{ { { IB_USER_VERBS_CMD_ALLOC_PD, 4, 0 }, good.response }, 16, ENOSPC },
		{ { good.header, 8 }, 16, EFAULT },
		{ { { IB_USER_VERBS_CMD_POST_SEND, 4, 2 }, good.response }, 16, EOPNOTSUPP },
		{ { { 0x100 | IB_USER_VERBS_CMD_ALLOC_PD, 4, 2 }, good.response }, 16, EINVAL },
		{ { { IB_USER_VERBS_CMD_GET_CONTEXT, 4, 2 }, good.response }, 16, EINVAL },
	};
	void *unreadable = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	int fresh = open("/dev/infiniband/uverbs0", O_RDWR);

	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++)
		assert_int_equal(write_error(fd, &cases[i].command, cases[i].size), cases[i].error);
	assert_int_equal(write_error(fd, unreadable, 16), EFAULT);
	assert_int_equal(write_error(fresh, &good, sizeof(good)), EINVAL);
	close(fresh);
	munmap(unreadable, 1);

	assert_int_equal(write_error(fd, &good, sizeof(good)), 0);
	dealloc[2] = response[0];
	assert_int_equal(write_error(((struct pair *)*state)->b.context->cmd_fd, dealloc, 12),
			 ENOENT);
	assert_int_equal(write_error(fd, dealloc, 12), 0);
	assert_int_equal(write_error(fd, dealloc, 12), ENOENT);
}

struct query_port {
	uint64_t header[sizeof(struct ib_uverbs_ioctl_hdr) / 8];
	struct ib_uverbs_attr attrs[3];
};

static void a_malformed_ioctl_gets_the_kernels_errno(void **state)
{
	enum {
		GOOD,
		LENGTH,
		DRIVER,
		METHOD,
		MISSING,
		TWICE,
		UNKNOWN,
		SHORT,
		ADDRESS,
		PORT,
		CASES
	};
	const int errors[CASES] = { 0,	    EINVAL,	     EINVAL, EPROTONOSUPPORT, EINVAL,
				    EINVAL, EPROTONOSUPPORT, EINVAL, EFAULT,	      EINVAL };
	int fd = ((struct pair *)*state)->a.context->cmd_fd;
	struct ib_uverbs_query_port_resp_ex response = {};

	for (int i = 0; i < CASES; i++) {
		int count = i == MISSING ? 1 : i == TWICE || i == UNKNOWN ? 3 : 2;
		struct query_port command = { .attrs = {
						      { UVERBS_ATTR_QUERY_PORT_PORT_NUM, 8,
							.data = i == PORT ? 9 : 1 },
						      { UVERBS_ATTR_QUERY_PORT_RESP,
							i == SHORT ? 4 : sizeof(response),
							.data = i == ADDRESS ?
									8 :
									(uintptr_t)&response },
						      { i == TWICE ? 0 : 99, 8,
							UVERBS_ATTR_F_MANDATORY, .data = 1 },
					      } };
		struct ib_uverbs_ioctl_hdr header = {
			.length = sizeof(header) + count * sizeof(*command.attrs) + (i == LENGTH),
			.method_id = i == METHOD ? 99 : UVERBS_METHOD_QUERY_PORT,
			.num_attrs = count,
			.driver_id = i == DRIVER ? RDMA_DRIVER_RXE : RDMA_DRIVER_MLX5,
		};

		memcpy(command.header, &header, sizeof(header));
		assert_int_equal(ioctl(fd, RDMA_VERBS_IOCTL, &command) ? errno : 0, errors[i]);
	}
	assert_int_equal(response.legacy_resp.state, IBV_PORT_ACTIVE);
	assert_int_equal(ioctl(fd, RDMA_VERBS_IOCTL + 1, NULL) ? errno : 0, ENOTTY);
}

struct raw_write {
	struct mlx5_wqe_ctrl_seg control;
	struct mlx5_wqe_raddr_seg remote;
	struct mlx5_wqe_data_seg data;
};

static struct raw_write make_write(const struct pair *pair)
{
	struct raw_write write = { .remote = { htobe64((uintptr_t)pair->b.buffer),
					       htobe32(pair->b.mr->rkey), 0 } };

	mlx5dv_set_ctrl_seg(&write.control, 0, MLX5_OPCODE_RDMA_WRITE, 0, pair->a.qp->qp_num,
			    MLX5_WQE_CTRL_CQ_UPDATE, 3, 0, 0);
	mlx5dv_set_data_seg(&write.data, 100, pair->a.mr->lkey, (uintptr_t)pair->a.buffer);
	return write;
}

/* No library call follows, so only the watcher can notice. */
static void ring(struct side *side, const struct raw_write *write, uint32_t blocks)
{
	struct mlx5dv_qp queue = {};
	struct mlx5dv_obj object = { .qp = { side->qp, &queue } };

	assert_int_equal(mlx5dv_init_obj(&object, MLX5DV_OBJ_QP), 0);
	memcpy(queue.sq.buf, write, sizeof(*write));
	__atomic_store_n(&queue.dbrec[MLX5_SND_DBR], htobe32(blocks), __ATOMIC_RELEASE);
	__atomic_store_n((uint64_t *)queue.bf.reg, *(uint64_t *)queue.sq.buf, __ATOMIC_RELEASE);
}

static void a_doorbell_that_the_program_rings_itself_is_heard(void **state)
{
	struct pair *pair = *state;
	struct raw_write write = make_write(pair);

	fill_pattern(pair->a.buffer, 100, 1);
	ring(&pair->a, &write, 1);
	expect(&pair->a, IBV_WC_SUCCESS);
	assert_true(has_pattern(pair->b.buffer, 100, 1));
}

static void a_corrupt_request_completes_in_error(void **state)
{
	enum {
		OPCODE,
		INDEX,
		QPN,
		NO_SIZE,
		TOO_SMALL,
		WILD_INLINE,
		WILD_DOORBELL,
		CASES
	};
	struct pair *pair = *state;

	for (int i = 0; i < CASES; i++) {
		struct raw_write write;

		pair_open(pair, (struct side_options){});
		pair_connect(pair);
		write = make_write(pair);
		write.control.opmod_idx_opcode ^= htobe32(i == OPCODE ? 0x70 :
							  i == INDEX  ? 0x100 :
									0);
		write.control.qpn_ds ^= htobe32(i == QPN       ? 0x100 :
						i == NO_SIZE   ? 3 :
						i == TOO_SMALL ? 2 :
								 0);
		if (i == WILD_INLINE)
			write.data.byte_count = htobe32(MLX5_INLINE_SEG | 0x7fffffff);

		ring(&pair->a, &write, i == WILD_DOORBELL ? 0x7000 : 1);
		if (i == WILD_DOORBELL)
			expect_event(pair->a.context, IBV_EVENT_QP_FATAL);
		else
			expect(&pair->a, IBV_WC_LOC_QP_OP_ERR);
		assert_int_equal(side_state(&pair->a), IBV_QPS_ERR);
		assert_int_equal(side_state(&pair->b), IBV_QPS_RTS);
		pair_close(pair);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		PAIR_TEST(a_malformed_write_gets_the_kernels_errno),
		PAIR_TEST(a_malformed_ioctl_gets_the_kernels_errno),
		PAIR_TEST(a_doorbell_that_the_program_rings_itself_is_heard),
		OWN_PAIR_TEST(a_corrupt_request_completes_in_error),
	};

	setenv("MLX5_DEBUG_FILE", "/dev/null", 0);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
