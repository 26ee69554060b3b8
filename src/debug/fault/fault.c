#include "debug/fault/fault.h"

#include "ipc/report.h"
#include "net/change.h"

#include <stdarg.h>
#include <stdio.h>

const char *fault_kind_name(enum fault_kind kind)
{
	static const char *const names[FAULT_KINDS] = {
		[FAULT_DROP] = "drop",
		[FAULT_DELAY] = "delay",
		[FAULT_COMPLETION] = "completion",
		[FAULT_CALL] = "call",
		[FAULT_CQ_OVERRUN] = "cq-overrun",
		[FAULT_QP_FATAL] = "qp-fatal",
		[FAULT_FLAP] = "flap",
		[FAULT_DEGRADE] = "degrade",
		[FAULT_DEVICE_FATAL] = "device-fatal",
		[FAULT_HOST_CRASH] = "host-crash",
	};

	return names[kind];
}

/* The finaliser of SplitMix64. */
u64 fault_mix(u64 hash, u64 value)
{
	hash += (value + 1) * 0x9e3779b97f4a7c15ULL;
	hash = (hash ^ hash >> 30) * 0xbf58476d1ce4e5b9ULL;
	hash = (hash ^ hash >> 27) * 0x94d049bb133111ebULL;
	return hash ^ hash >> 31;
}

/* Faults that share a seed must not strike together. Their ids differ from run to run. */
static double draw(const struct fault *fault, u64 occasion)
{
	u64 hash = fault_mix(fault->seed, fault->kind);

	hash = fault_mix(hash, (u64)fault->node << 32 | (fault->port ^ fault->host << 16));
	return (double)(fault_mix(hash, occasion) >> 11) / (1ULL << 53);
}

bool fault_strikes(struct fault *fault, u64 occasion)
{
	u64 nth = __atomic_fetch_add(&fault->seen, 1, __ATOMIC_RELAXED), struck;

	if (nth < fault->after || draw(fault, occasion ?: nth) >= fault->rate)
		return false;
	do {
		struck = load_relaxed(&fault->struck);
		if (struck >= fault->count)
			return false;
	} while (!compare_exchange(&fault->struck, struck, struck + 1));

	if (fault_is_lasting(fault))
		report_send(REPORT_FAULT, &fault->id, sizeof(fault->id));
	return true;
}

static bool is_on_host(const struct fault *fault, const struct node *node)
{
	return fault->host == NO_HOST || fault->host == node->host;
}

bool fault_covers_node(const struct fault *fault, const struct node *node)
{
	return is_on_host(fault, node) && (fault->node == NO_NODE || fault->node == node_id(node));
}

static bool is_at(const struct fault *fault, const struct port *port)
{
	if (fault->port)
		return fault->port == port_id(port);
	return fault->node == NO_NODE ? is_on_host(fault, port_node(port)) :
					fault->node == port->node;
}

bool fault_covers_cable(const struct fault *fault, const struct port *port)
{
	return port->peer && (is_at(fault, port) || is_at(fault, port_at(port->peer)));
}

const struct port *fault_on_route(const struct fault *fault, enum fault_traffic traffic,
				  const struct port *from, const struct route *route)
{
	const struct port *last = port_at(route->last);

	if (!(fault->traffic & traffic) ||
	    (!is_on_host(fault, port_node(from)) && !is_on_host(fault, port_node(last))))
		return NULL;
	if (!route->hops)
		return route->end == ROUTE_ARRIVED && !fault->cables_only && is_at(fault, last) ?
			       last :
			       NULL;

	for (u32 hop = route->hops; hop--;) {
		const struct port *out = port_at(route->out[hop]), *in = port_at(out->peer);

		if (is_at(fault, in) || (!fault->inbound_only && is_at(fault, out)))
			return in;
	}
	return NULL;
}

const struct fault *fault_silencing(const struct node *node)
{
	for_each_fault(fault)
		if (fault_is_lasting(fault) && !fault_is_on_link(fault) &&
		    load_relaxed(&fault->struck) && fault_covers_node(fault, node))
			return fault;
	return NULL;
}

static void degrade_link(struct port *port)
{
	for_each_fault(fault) {
		if (fault->kind != FAULT_DEGRADE || !fault->struck ||
		    !fault_covers_cable(fault, port))
			continue;
		port->width = min(port->width, fault->width);
		port->speed = min(port->speed, fault->speed);
	}
}
ON_LINK_TRAINING(degrade_link);

void fault_cause(struct cause *cause, const struct fault *fault, const char *format, ...)
{
	char what[sizeof(cause->detail)];
	va_list args;

	va_start(args, format);
	vsnprintf(what, sizeof(what), format, args);
	va_end(args);
	cause_set(cause, "injected", "injected by fault %u (%s): %s", fault->id,
		  fault_kind_name(fault->kind), what);
}
