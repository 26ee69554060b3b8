/*
 * The correct part of each example: two ends in one process, on the first adapter. Any call here
 * that fails ends the program.
 */
#pragma once

#include <infiniband/verbs.h>
#include <stdint.h>

#define BUFFER_BYTES 4096
#define QKEY 0x11111111
#define ALL_ACCESS                                                                   \
	(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | \
	 IBV_ACCESS_REMOTE_ATOMIC)

struct end {
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_cq *cq; /* of 15 entries */
	struct ibv_qp *qp; /* with room for 64 requests in each queue */
	struct ibv_mr *mr;
	char *buffer;
	uint16_t lid;
	/* What end_connect() will set. */
	struct ibv_qp_attr attr;
};

/* Leaves the QP in INIT. */
struct end *end_open(enum ibv_qp_type type);
/* Takes it to RTS. */
void end_connect(struct end *end, uint16_t dlid, uint32_t dest_qpn);
void connect_both(struct end *a, struct end *b);

struct ibv_mr *must_register(struct ibv_pd *pd, void *buffer, int access);
void post_receive(struct end *end, uint32_t length);

/* A signalled request, with wr_id 7, for the start of @from's buffer and of @to's. */
struct request {
	struct ibv_send_wr wr;
	struct ibv_sge sge;
};

struct request request_for(const struct end *from, const struct end *to, enum ibv_wr_opcode opcode,
			   uint32_t length);
void post(struct end *end, struct request request);

/* Waits for a completion, prints its status as a program on hardware would, and returns it. */
enum ibv_wc_status await_completion(struct end *end);

/* Prints what a call's errno says, and returns whether it failed. */
int report_call(const char *call, int error);
