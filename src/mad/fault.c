/* What injected faults do to MADs. */
#include "debug/fault/fault.h"

#include "mad/packet.h"
#include "mad/timer.h"
#include "net/counters.h"
#include "net/names.h"

#include <stdlib.h>

struct delayed {
	struct mad_timer timer;
	struct mad_packet packet;
};

static void arrive_late(struct mad_timer *timer, u64 now)
{
	struct delayed *delayed = container_of(timer, struct delayed, timer);

	packet_arrive(&delayed->packet);
	free(delayed);
}

static void delay(const struct mad_packet *packet, u64 time)
{
	struct delayed *delayed = malloc(sizeof(*delayed));

	if (!delayed)
		return;
	delayed->packet = *packet;
	mad_timer_init(&delayed->timer, arrive_late);
	mad_timer_set(&delayed->timer, clock_now() + time);
}

static void lose(struct mad_packet *packet, const struct fault *fault, const struct port *at)
{
	const struct umad_hdr *header = &packet_mad(packet)->hdr;
	struct failure failure = { .host = port_node(packet->from)->host, .kind = FAILURE_DROP };

	counter_add(at, COUNTER_RCV_ERRORS, 1);
	fault_cause(
		&failure.cause, fault,
		"a MAD of class %#x, method %#x and attribute %#x from %s was lost on its way into %s",
		header->mgmt_class, header->method, be16_to_cpu(header->attr_id),
		node_name(port_node(packet->from)).text, port_name(at).text);
	failure_record(&failure, "MAD", "dropped");
}

/* As in ibsim, a port that looks at attributes sees only the MADs that are for its own node. */
static bool has_attribute(struct mad_packet *packet, const struct fault *fault,
			  const struct port *at)
{
	return fault->attribute == be16_to_cpu(packet_mad(packet)->hdr.attr_id) &&
	       (!fault->inbound_only || at == packet->entry);
}

bool packet_meets_fault(struct mad_packet *packet, const struct route *route)
{
	u64 time = 0;

	for_each_fault(fault) {
		const struct port *at = fault_on_route(fault, TRAFFIC_MADS, packet->from, route);

		if (!at || (fault->attribute && !has_attribute(packet, fault, at)) ||
		    !fault_strikes(fault, 0))
			continue;
		if (fault->kind == FAULT_DELAY)
			time += fault->time;
		if (fault->kind == FAULT_DROP) {
			lose(packet, fault, at);
			return true;
		}
	}
	if (fault_silencing(port_node(packet->from)) ||
	    fault_silencing(port_node(port_at(route->last))))
		return true;
	if (time)
		delay(packet, time);
	return time;
}
