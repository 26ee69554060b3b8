#include "work.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <time.h>

#define PATIENCE_MS 60000

void work_init(struct work *work, const struct side *side, struct contact peer,
	       enum ibv_wr_opcode opcode, uint32_t length)
{
	struct ibv_send_wr *wr = &work->wr;

	work->sge = (struct ibv_sge){ (uintptr_t)side->buffer, length, side->mr->lkey };
	*wr = (struct ibv_send_wr){
		.wr_id = 1,
		.sg_list = &work->sge,
		.num_sge = 1,
		.opcode = opcode,
		.send_flags = IBV_SEND_SIGNALED,
	};
	if (side->qp->qp_type == IBV_QPT_UD) {
		wr->wr.ud.ah = side->ah;
		wr->wr.ud.remote_qpn = peer.qpn;
		wr->wr.ud.remote_qkey = SIDE_QKEY;
	} else if (opcode == IBV_WR_ATOMIC_CMP_AND_SWP || opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
		wr->wr.atomic.remote_addr = peer.address;
		wr->wr.atomic.rkey = peer.rkey;
		wr->wr.atomic.compare_add = 1;
	} else {
		wr->wr.rdma.remote_addr = peer.address;
		wr->wr.rdma.rkey = peer.rkey;
	}
}

void work_post(const struct side *side, struct work *work)
{
	struct ibv_send_wr *bad;

	assert_int_equal(ibv_post_send(side->qp, &work->wr, &bad), 0);
}

void post(const struct side *side, struct contact peer, enum ibv_wr_opcode opcode, uint32_t length)
{
	struct work work;

	work_init(&work, side, peer, opcode, length);
	work_post(side, &work);
}

void post_receive(const struct side *side, uint64_t wr_id, size_t offset, uint32_t length)
{
	struct ibv_sge sge = { (uintptr_t)side->buffer + offset, length, side->mr->lkey };
	struct ibv_recv_wr wr = { .wr_id = wr_id, .sg_list = &sge, .num_sge = 1 }, *bad;

	assert_int_equal(side->srq ? ibv_post_srq_recv(side->srq, &wr, &bad) :
				     ibv_post_recv(side->qp, &wr, &bad),
			 0);
}

uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

uint64_t patience(void)
{
	return now_ns() + PATIENCE_MS * 1000000ULL;
}

void check_patience(uint64_t deadline)
{
	if (now_ns() > deadline)
		fail_msg("waited in vain");
}

struct ibv_wc expect_on(struct ibv_cq *cq, enum ibv_wc_status status)
{
	struct ibv_wc wc;
	int found;

	for (uint64_t deadline = patience(); !(found = ibv_poll_cq(cq, 1, &wc));)
		check_patience(deadline);
	assert_int_equal(found, 1);
	assert_string_equal(ibv_wc_status_str(wc.status), ibv_wc_status_str(status));
	return wc;
}

struct ibv_wc expect(const struct side *side, enum ibv_wc_status status)
{
	return expect_on(side->cq, status);
}

void expect_nothing(const struct side *side)
{
	struct ibv_wc wc;

	assert_int_equal(ibv_poll_cq(side->cq, 1, &wc), 0);
}

bool is_readable(int fd)
{
	return poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, 0) == 1;
}

void wait_readable(int fd)
{
	assert_int_equal(poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, PATIENCE_MS), 1);
}

struct ibv_async_event expect_event(struct ibv_context *context, enum ibv_event_type type)
{
	struct ibv_async_event event;

	wait_readable(context->async_fd);
	assert_int_equal(ibv_get_async_event(context, &event), 0);
	ibv_ack_async_event(&event);
	assert_string_equal(ibv_event_type_str(event.event_type), ibv_event_type_str(type));
	return event;
}

/* Never 0, and with no short period. */
static uint8_t pattern_at(size_t i, uint32_t seed)
{
	return ((uint32_t)(i + seed * 7919) * 2654435761U >> 24) | 1;
}

void fill_pattern(void *buffer, size_t size, uint32_t seed)
{
	for (size_t i = 0; i < size; i++)
		((uint8_t *)buffer)[i] = pattern_at(i, seed);
}

bool has_pattern(const void *buffer, size_t size, uint32_t seed)
{
	for (size_t i = 0; i < size; i++)
		if (((const uint8_t *)buffer)[i] != pattern_at(i, seed))
			return false;
	return true;
}

bool is_zero(const void *buffer, size_t size)
{
	const uint8_t *bytes = buffer;

	return !size || (!bytes[0] && !memcmp(bytes, bytes + 1, size - 1));
}

uint64_t read_counter(const struct side *side, const char *name)
{
	char path[512], text[32] = "";
	FILE *file;

	snprintf(path, sizeof(path), "%s/ports/1/%s", side->context->device->ibdev_path, name);
	file = fopen(path, "r");
	assert_non_null(file);
	assert_non_null(fgets(text, sizeof(text), file));
	fclose(file);
	return strtoull(text, NULL, 10);
}
