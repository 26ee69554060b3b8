/*
 * One end of a connection, for tests that use plain verbs and would also run on hardware.
 *
 * The tests run on a host with two adapters, and connect the one to the other. Every function here
 * fails the test unless its verbs succeed.
 */
#pragma once

#include "address.h"

#include <errno.h>
#include <infiniband/verbs.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
/* After the four that it needs. */
#include <cmocka.h>

#define SIDE_BYTES (1 << 20)
#define SIDE_QKEY 0x11223344
#define REMOTE_ACCESS (IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)
#define FULL_ACCESS (IBV_ACCESS_LOCAL_WRITE | REMOTE_ACCESS | IBV_ACCESS_MW_BIND)

/* What is 0 here gets a default. */
struct side_options {
	int adapter;
	enum ibv_qp_type type;
	int depth, cq_size, receive_sges;
	bool with_channel, with_srq;
	uint64_t send_ops; /* for the ibv_wr_* functions */
};

struct side {
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_comp_channel *channel;
	struct ibv_cq *cq;
	struct ibv_srq *srq;
	struct ibv_qp *qp;
	struct ibv_mr *mr;
	struct ibv_ah *ah; /* of the peer, for UD */
	uint8_t *buffer;   /* SIDE_BYTES of zeros */
	struct side_options options;
	/* What side_connect() will use. A test may change it first. */
	struct ibv_qp_attr attr;
};

/* What a peer needs to know. It can be sent through a pipe. */
struct contact {
	uint64_t address;
	uint32_t rkey, qpn;
	struct port_address port;
};

struct ibv_context *open_adapter(int index);
/* Skips the test on Ethernet. */
void require_infiniband(void);

/* The QP is in RESET. */
void side_open(struct side *side, struct side_options options);
void side_open_device(struct side *side, struct ibv_context *context, struct side_options options);
void side_close(struct side *side);
struct ibv_qp *side_create_qp(const struct side *side);
struct contact side_contact(const struct side *side);

/* Takes the QP from where it is, through INIT and RTR, as far as @state. */
void side_connect_until(struct side *side, struct contact peer, enum ibv_qp_state state);
void side_connect(struct side *side, struct contact peer);

enum ibv_qp_state side_state(const struct side *side);
void side_set_state(struct side *side, enum ibv_qp_state state);

/* A side on each adapter. */
struct pair {
	struct side a, b;
};

void pair_open(struct pair *pair, struct side_options options);
void pair_connect(struct pair *pair);
void pair_close(struct pair *pair);

/* cmocka fixtures: a connected RC pair, and a zeroed one that the test opens. */
int pair_setup(void **state);
int pair_setup_empty(void **state);
int pair_teardown(void **state);

#define PAIR_TEST(test) cmocka_unit_test_setup_teardown(test, pair_setup, pair_teardown)
#define OWN_PAIR_TEST(test) cmocka_unit_test_setup_teardown(test, pair_setup_empty, pair_teardown)
