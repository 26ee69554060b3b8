/*
 * A routed fabric for tests of the MAD layer and its agents:
 *
 *   A (LID 1) -- 1 [LEFT, LID 3] 3 -- 4 [RIGHT, LID 4] 2 -- B (LID 2)
 */
#pragma once

#include "mad/mad.h"
#include "mad/timer.h"
#include "net/change.h"
#include "net/ib/forwarding.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

enum {
	A,
	B,
	LEFT,
	RIGHT,
	NODES
};

#define TIMEOUT_MS 1000

static inline struct port *end_port(unsigned int node)
{
	return node_port(node_at(node), node < LEFT);
}

static inline void make_fabric(void)
{
	static const u8 tables[NODES][5] = {
		[LEFT] = { 0xff, 1, 3, 0, 3 }, [RIGHT] = { 0xff, 4, 2, 4, 0 }
	};

	assert_true(arena_create() >= 0);
	assert_int_equal(fabric_alloc(2, NODES, NODES * 5), 0);
	for_each_node(node) {
		u32 id = node_id(node);

		node->guid = 0x100 * (id + 1ULL);
		node->type = id < LEFT ? NODE_CA : NODE_SWITCH;
		node->host = id < LEFT ? id : NO_HOST;
		node->num_ports = id < LEFT ? 1 : 4;
		node_init_ports(node, 1 + 5 * id);
		end_port(id)->lid = id + 1;
		if (node->type == NODE_SWITCH) {
			node->lft_top = 4;
			lft_set(node, 0, tables[id], 5);
		}
	}
	*host_at(0) = (struct host){ "a", A, 1, NO_NETDEV };
	*host_at(1) = (struct host){ "b", B, 1, NO_NETDEV };
	link_connect(end_port(A), node_port(node_at(LEFT), 1));
	link_connect(node_port(node_at(LEFT), 3), node_port(node_at(RIGHT), 4));
	link_connect(node_port(node_at(RIGHT), 2), end_port(B));
}

static inline void activate_links(void)
{
	for_each_node(node)
		for_each_port(port, node)
			if (port->peer)
				port_set_state(port, PORT_ACTIVE);
}

/* An agent that remembers the last thing that happened to it. */
struct witness {
	struct mad_agent agent;
	struct mad_request request;
	unsigned int received, ended;
	int err;
	struct mad_message last;
	union {
		union mad mad;
		u8 bytes[32768];
	};
};

static inline void remember(struct witness *witness, const struct mad_message *message)
{
	assert_in_range(message->length, MAD_HEADER_BYTES, sizeof(witness->bytes));
	memcpy(witness->bytes, message->mad, max(message->length, IB_MAD_BYTES));
	witness->last = *message;
	witness->last.mad = &witness->mad;
}

static inline void witness_receive(struct mad_agent *agent, const struct mad_message *message)
{
	struct witness *witness = container_of(agent, struct witness, agent);

	witness->received++;
	remember(witness, message);
}

static inline void witness_done(struct mad_request *request, int err,
				const struct mad_message *response)
{
	struct witness *witness = container_of(request, struct witness, request);

	witness->ended++;
	witness->err = err;
	if (response)
		remember(witness, response);
}

static inline int enlist(struct witness *witness, struct mad_agent agent)
{
	*witness = (struct witness){
		.agent = agent,
		.request = { .timeout_ms = TIMEOUT_MS, .retries = 2, .done = witness_done },
	};
	witness->agent.class_version = 1;
	witness->agent.receive = witness_receive;
	return mad_register(&witness->agent);
}

static inline union mad make_mad(u8 mgmt_class, u8 method, u16 attribute)
{
	static u32 tid;
	union mad mad = { .bytes = {} };

	mad.hdr = (struct umad_hdr){
		.base_version = UMAD_BASE_VERSION,
		.mgmt_class = mgmt_class,
		.class_version = 1,
		.method = method,
		.tid = cpu_to_be64(++tid),
		.attr_id = cpu_to_be16(attribute),
	};
	return mad;
}

/* Sends a request to a LID, and lets the fabric settle. */
static inline void ask(struct witness *witness, u16 lid, const void *message, size_t length)
{
	const struct mad_address to = { .lid = lid, .qpn = IB_QPN_GSI };

	witness->ended = 0;
	assert_int_equal(mad_post(&witness->agent, witness->agent.port, &to, message, length,
				  &witness->request),
			 0);
	mad_flush();
}

/* Runs each timer that is set once, as if long enough had passed. */
static inline void time_out(void)
{
	static u64 skipped;

	skipped += 100 * NS_PER_S;
	mad_timers_run(clock_now() + skipped);
	mad_flush();
}
