/*
 * Any sequence of MADs, sent by any agent to any node, leaves the MAD layer and the agents sound.
 *
 * The fabric is not rebuilt between inputs, but what would cut the agents off is put back.
 */
#include "fuzz.h"

#include "mad/mad.h"
#include "mad/timer.h"
#include "mgmt/sma/state.h"
#include "net/change.h"
#include "net/ib/forwarding.h"
#include "topology/topology.h"

#include <stdlib.h>
#include <string.h>

/* The input is a series of these, each followed by .size bytes that start the message. */
struct order {
	u8 agent;
	u8 lid;
	u8 flags;
	u8 segments; /* to add to an RMPP message's length */
	u8 size;
};

enum {
	WANT_RESPONSE = BIT(0),
	WITH_GRH = BIT(1),
	THEN_WAIT = BIT(2),
	AS_REPLY = BIT(3), /* take the transaction id of what the agent last received */
	SANE_HEADER = BIT(4),
};

/* On each host, an agent that leaves RMPP to the layer and one that sends raw segments. */
static struct fuzzed_agent {
	struct mad_agent agent;
	struct mad_request request;
	__be64 last_tid;
} agents[4];

static const u8 classes[] = { UMAD_CLASS_SUBN_ADM, UMAD_CLASS_SUBN_DIRECTED_ROUTE,
			      UMAD_CLASS_SUBN_LID_ROUTED, UMAD_CLASS_PERF_MGMT };

/* The sanitizer checks that all of the message can be read. */
static void inspect(const struct mad_message *message)
{
	size_t size = max(message->length, IB_MAD_BYTES);
	u8 *volatile copy = malloc(size);

	require(copy && message->length >= RMPP_HEADER_BYTES);
	memcpy(copy, message->mad, size);
	free(copy);
}

static void receive(struct mad_agent *agent, const struct mad_message *message)
{
	container_of(agent, struct fuzzed_agent, agent)->last_tid = message->mad->hdr.tid;
	inspect(message);
}

static void done(struct mad_request *request, int err, const struct mad_message *response)
{
	if (response)
		inspect(response);
}

static struct port *host_port(unsigned int host)
{
	return node_port(host_adapter(host_at(host), 0), 1);
}

static void prepare_fabric(void)
{
	static const u16 full_member = IB_PKEY_DEFAULT;
	struct topology *t = NULL;
	struct node *hub;

	if (!arena_base) {
		require(arena_create() >= 0 && !topology_generate_hosts(&t, 2, 1) &&
			!topology_install(t));
		topology_free(t);
	}
	hub = port_node(port_at(host_port(0)->peer));
	hub->lft_top = node_port(hub, 0)->lid = 3;
	sma_state_for_writing(node_port(hub, 0))->mkey = 0;
	for (unsigned int host = 0; host < 2; host++) {
		struct port *ends[] = { host_port(host), port_at(host_port(host)->peer) };

		ends[0]->lid = host + 1;
		sma_state_for_writing(ends[0])->mkey = 0;
		lft_set(hub, ends[0]->lid, &ends[1]->num, 1);
		for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
			ends[i]->state = PORT_ACTIVE;
			ends[i]->phys_state = PHYS_LINK_UP;
			ends[i]->lmc = 0;
			port_set_pkeys(ends[i], 0, &full_member, 1);
		}
	}
}

static void register_agents(void)
{
	for (unsigned int i = 0; i < ARRAY_SIZE(agents); i++) {
		agents[i] = (struct fuzzed_agent){
			.agent = { .port = host_port(i / 2),
				   .mgmt_class = UMAD_CLASS_SUBN_ADM,
				   .class_version = 1,
				   .methods = { i % 2 ? 0xaaaaaaaa : 0x55555555 },
				   .rmpp = i % 2,
				   .receive = receive },
			.request = { .timeout_ms = 100, .retries = 2, .done = done },
		};
		require(!mad_register(&agents[i].agent));
	}
}

static void obey(const struct order *order, const u8 *bytes)
{
	struct fuzzed_agent *sender = &agents[order->agent % ARRAY_SIZE(agents)];
	size_t length = order->size + order->segments * 100;
	const struct mad_address to = {
		.lid = order->lid % 5,
		.qpn = IB_QPN_GSI,
		.has_grh = order->flags & WITH_GRH,
		.gid = port_gid(host_port(order->lid % 5 == 2), 0),
	};
	u8 *message = calloc(1, length ?: 1);
	struct umad_hdr *hdr = (struct umad_hdr *)message;

	require(message);
	memcpy(message, bytes, order->size);
	if (length >= sizeof(*hdr) && (order->flags & SANE_HEADER)) {
		hdr->base_version = hdr->class_version = 1;
		hdr->mgmt_class = classes[hdr->mgmt_class % ARRAY_SIZE(classes)];
	}
	if (length >= sizeof(*hdr) && (order->flags & AS_REPLY))
		hdr->tid = sender->last_tid;
	if (order->flags & WANT_RESPONSE)
		mad_cancel(&sender->request);
	mad_post(&sender->agent, sender->agent.port, &to, message, length,
		 order->flags & WANT_RESPONSE ? &sender->request : NULL);
	free(message);

	if (order->flags & THEN_WAIT)
		mad_timers_run(clock_now() + order->agent * NS_PER_S);
	mad_flush();
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct order order;

	prepare_fabric();
	register_agents();
	while (size >= sizeof(order)) {
		memcpy(&order, data, sizeof(order));
		order.size = min(order.size, size - sizeof(order));
		obey(&order, data + sizeof(order));
		data += sizeof(order) + order.size;
		size -= sizeof(order) + order.size;
	}
	for (size_t i = 0; i < ARRAY_SIZE(agents); i++)
		mad_unregister(&agents[i].agent);
	return 0;
}
