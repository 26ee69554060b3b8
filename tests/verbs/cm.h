/* Steps that the rdma_cm test programs share. A step that fails ends the test or the program. */
#pragma once

#include "lib/address.h"

#include <errno.h>
#include <netdb.h>
#include <poll.h>
#include <rdma/rdma_cma.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define RESOLVE_MS 60000

#define must(call)                                                           \
	do {                                                                 \
		if (call) {                                                  \
			fprintf(stderr, "%s: %s\n", #call, strerror(errno)); \
			fail();                                              \
		}                                                            \
	} while (0)

#define assert_fails(call, expected)               \
	do {                                       \
		assert_int_equal(call, -1);        \
		assert_int_equal(errno, expected); \
	} while (0)

/* Skips the test on Ethernet, where cm_roce.c has what happens instead. */
static inline void skip_on_ethernet(void)
{
	struct ibv_context **devices = rdma_get_devices(NULL);
	bool skips = is_ethernet(devices[0]);

	rdma_free_devices(devices);
	if (skips)
		skip();
}

/* An event that has been acknowledged, with its private data. */
struct event {
	struct rdma_cm_event cm;
	unsigned char data[256];
};

static inline struct event next_event(struct rdma_event_channel *channel)
{
	struct event event = { 0 };
	struct rdma_cm_event *got;

	must(rdma_get_cm_event(channel, &got));
	event.cm = *got;
	if (got->param.conn.private_data_len)
		memcpy(event.data, got->param.conn.private_data, got->param.conn.private_data_len);
	must(rdma_ack_cm_event(got));
	return event;
}

static inline struct event expect_event(struct rdma_event_channel *channel,
					enum rdma_cm_event_type type, int status)
{
	struct event event = next_event(channel);

	assert_string_equal(rdma_event_str(event.cm.event), rdma_event_str(type));
	assert_int_equal(event.cm.status, status);
	return event;
}

static inline struct rdma_cm_id *new_id(struct rdma_event_channel *channel,
					enum rdma_port_space space)
{
	struct rdma_cm_id *id;

	must(rdma_create_id(channel, &id, NULL, space));
	return id;
}

/* A NULL @host is the wildcard. */
static inline struct sockaddr_storage address_of(const char *host, const char *port, int family)
{
	const struct addrinfo hints = { .ai_family = family, .ai_flags = AI_PASSIVE };
	struct sockaddr_storage address = { 0 };
	struct addrinfo *found;

	must(getaddrinfo(host, port, &hints, &found));
	memcpy(&address, found->ai_addr, found->ai_addrlen);
	freeaddrinfo(found);
	return address;
}

static inline void resolve(struct rdma_cm_id *id, void *address)
{
	must(rdma_resolve_addr(id, NULL, address, RESOLVE_MS));
	expect_event(id->channel, RDMA_CM_EVENT_ADDR_RESOLVED, 0);
	must(rdma_resolve_route(id, RESOLVE_MS));
	expect_event(id->channel, RDMA_CM_EVENT_ROUTE_RESOLVED, 0);
}

/* Without a @cq, librdmacm makes two. */
static inline void add_qp(struct rdma_cm_id *id, struct ibv_cq *cq)
{
	struct ibv_qp_init_attr attr = {
		.send_cq = cq,
		.recv_cq = cq,
		.cap = { 4, 4, 1, 1, 0 },
		.qp_type = id->qp_type,
		.sq_sig_all = 1,
	};

	must(rdma_create_qp(id, NULL, &attr));
}

static inline void drop_id(struct rdma_cm_id *id)
{
	if (id->qp)
		rdma_destroy_qp(id);
	must(rdma_destroy_id(id));
}
