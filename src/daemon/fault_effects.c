/* What the daemon does for a fault: to cables, to adapters and to processes. */
#include "base/clock.h"
#include "daemon/faults.h"
#include "debug/fault/inject.h"
#include "hca/context.h"
#include "hca/hotplug.h"
#include "mad/mad.h"
#include "mgmt/sm/sm.h"
#include "mgmt/sma/sma.h"
#include "net/change.h"
#include "net/counters.h"
#include "net/names.h"
#include "objects/cq.h"
#include "uapi/umad/umad.h"

#include <inttypes.h>
#include <stdlib.h>
#include <uv.h>

struct effects {
	struct list link;
	uv_timer_t timer;
	struct fault fault; /* a copy, which outlasts its slot */
	u64 flaps;
	bool down;
	u32 num_cables;
	struct cable {
		struct port *port;
		bool pulled; /* by us, so that no cable is put back which another pulled */
	} cables[];
};

static LIST(in_effect);

/* A cable counts once: at the end that the fault names. */
static bool is_own_end(const struct fault *fault, const struct port *port)
{
	if (!port->peer)
		return false;
	if (fault->port)
		return fault->port == port_id(port);
	if (fault->node != NO_NODE)
		return fault->node == port->node;
	return fault->host == port_node(port)->host;
}

static u32 find_cables(const struct fault *fault, struct cable *cables)
{
	u32 count = 0;

	for (u32 id = 1; id < fabric()->num_ports; id++) {
		if (!is_own_end(fault, port_at(id)))
			continue;
		if (cables)
			cables[count].port = port_at(id);
		count++;
	}
	return count;
}

static void set_down(struct effects *effects, bool down)
{
	effects->down = down;
	sm_hold();
	for (u32 i = 0; i < effects->num_cables; i++) {
		struct cable *cable = &effects->cables[i];

		if (down)
			cable->pulled |= !cable->port->unplugged;
		if (cable->pulled)
			link_set_plugged(cable->port, !down);
		cable->pulled &= down;
	}
	sm_release();
}

static void record_on_cables(const struct effects *effects, const char *outcome)
{
	for (u32 i = 0; i < effects->num_cables; i++) {
		const struct port *port = effects->cables[i].port;
		struct failure failure = { .host = port_node(port)->host, .kind = FAILURE_EVENT };

		if (effects->fault.kind == FAULT_FLAP)
			fault_cause(&failure.cause, &effects->fault, "the link of %s went down",
				    port_name(port).text);
		else
			fault_cause(&failure.cause, &effects->fault,
				    "the link of %s runs at %ux %s, with %" PRIu64
				    " new symbol errors",
				    port_name(port).text, port->width, link_speed_name(port->speed),
				    effects->fault.symbol_errors);
		failure_record(&failure, "link", outcome);
	}
}

static void flap(uv_timer_t *timer)
{
	struct effects *effects = container_of(timer, struct effects, timer);
	const struct fault *fault = &effects->fault;

	set_down(effects, !effects->down);
	if (effects->down)
		record_on_cables(effects, "down");
	else if (++effects->flaps == fault->flaps)
		return;
	uv_update_time(timer->loop);
	uv_timer_start(timer, flap,
		       div_round_up(effects->down ? fault->time : fault->up_time, NS_PER_MS), 0);
}

/* A link changes its width or speed only by training again. */
static void retrain(const struct effects *effects)
{
	if (effects->fault.width == UINT8_MAX && effects->fault.speed == SPEED_COUNT)
		return;
	sm_hold();
	for (u32 i = 0; i < effects->num_cables; i++)
		link_reset(effects->cables[i].port);
	sm_release();
}

static void degrade(const struct effects *effects)
{
	u64 errors = effects->fault.symbol_errors;

	retrain(effects);
	for (u32 i = 0; errors && i < effects->num_cables; i++) {
		struct port *port = effects->cables[i].port;

		counter_add(port, COUNTER_SYMBOL_ERRORS, errors);
		counter_add(port, COUNTER_LOCAL_LINK_INTEGRITY_ERRORS, 1);
		trap_link_integrity(port);
	}
	record_on_cables(effects, "degraded");
}

static void record_on_host(const struct fault *fault, u32 host, s32 pid)
{
	struct failure failure = { .host = host, .pid = pid, .kind = FAILURE_EVENT };
	bool crash = fault->kind == FAULT_HOST_CRASH;

	fault_cause(&failure.cause, fault, "%s",
		    crash ? "its links are down, and its processes were killed" :
			    "the adapter was removed");
	failure_record(&failure, crash ? "host" : "device", crash ? "crashed" : "fatal error");
}

/* Each process gets a record of its own, for whoever follows only that one. */
static void record_on_processes(const struct fault *fault)
{
	bool any = false;

	list_for_each(struct client, client, &clients, link) {
		if (client->host != fault->host)
			continue;
		record_on_host(fault, client->host, client->pid);
		any = true;
	}
	if (!any)
		record_on_host(fault, fault->host, 0);
}

static bool is_to_be_removed(const struct node *adapter)
{
	list_for_each(const struct effects, effects, &in_effect, link)
		if (effects->fault.kind == FAULT_DEVICE_FATAL &&
		    fault_covers_node(&effects->fault, adapter))
			return true;
	return false;
}

/* An adapter comes back when the last fault that removed it ends. */
static void hotplug_adapters(const struct fault *fault)
{
	for_each_node(node) {
		if (node->host == NO_HOST || !fault_covers_node(fault, node))
			continue;
		if (is_to_be_removed(node))
			hca_unplug(node);
		else
			hca_plug(node);
	}
}

static void kill_processes(u32 host)
{
	list_for_each(struct client, client, &clients, link)
		if (client->host == host)
			client_kill(client);
}

struct effects *effects_begin(const struct fault *fault)
{
	u32 count = find_cables(fault, NULL);
	struct effects *effects = calloc(1, sizeof(*effects) + count * sizeof(struct cable));

	if (!effects)
		return NULL;
	effects->fault = *fault;
	effects->num_cables = find_cables(fault, effects->cables);
	uv_timer_init(uv_default_loop(), &effects->timer);
	list_add_tail(&in_effect, &effects->link);

	if (fault->kind == FAULT_FLAP) {
		flap(&effects->timer);
	} else if (fault->kind == FAULT_DEGRADE) {
		degrade(effects);
	} else {
		record_on_processes(fault);
		if (fault->kind == FAULT_HOST_CRASH)
			kill_processes(fault->host);
		else
			hotplug_adapters(fault);
		set_down(effects, true);
	}
	return effects;
}

/* The farewells that the end of a killed process's files sends must find the host still down. */
bool effects_linger(const struct effects *effects)
{
	if (effects->fault.kind != FAULT_HOST_CRASH)
		return false;
	list_for_each(struct client, client, &clients, link)
		if (client->host == effects->fault.host &&
		    !process_find_alive(client->shared->number))
			return true;
	files_release_closed();
	mad_flush();
	return false;
}

static void free_effects(uv_handle_t *timer)
{
	free(container_of(timer, struct effects, timer));
}

void effects_end(struct effects *effects)
{
	list_del(&effects->link);
	if (effects->fault.kind == FAULT_DEVICE_FATAL)
		hotplug_adapters(&effects->fault);
	if (effects->fault.kind == FAULT_DEGRADE)
		retrain(effects);
	else
		set_down(effects, false);
	/* A cable that this fault pulled must stay out for one that found it so. */
	list_for_each(struct effects, other, &in_effect, link)
		if (other->down)
			set_down(other, true);
	uv_close((uv_handle_t *)&effects->timer, free_effects);
}

static void fail_qps(struct fault *fault)
{
	for (struct qp *qp = NULL; (qp = record_next(RECORD_QP, qp));)
		if (qp_is_receiving(qp) && fault_covers_node(fault, node_at(qp->node)) &&
		    fault_strikes(fault, 0))
			inject_qp_fatal(qp, fault);
}

static void overrun_cqs(struct fault *fault)
{
	for (struct cq *cq = NULL; (cq = record_next(RECORD_CQ, cq));)
		if (!cq->overrun && fault_covers_node(fault, node_at(cq->node)) &&
		    fault_strikes(fault, 0))
			inject_cq_overrun(cq, fault);
}

static bool is_in_use(const struct fault *fault)
{
	for_each_node(node)
		if (fault_covers_node(fault, node) && hca_adapter_is_open(node))
			return true;
	list_for_each(const struct file, file, &open_files, link)
		if (umad_file_port(file) &&
		    fault_covers_node(fault, port_node(umad_file_port(file))))
			return true;
	return false;
}

void effects_strike_now(struct fault *fault)
{
	if (fault->kind == FAULT_QP_FATAL)
		fail_qps(fault);
	else if (fault->kind == FAULT_CQ_OVERRUN)
		overrun_cqs(fault);
	else if (fault_is_lasting(fault) && (fault->kind != FAULT_DEVICE_FATAL || is_in_use(fault)))
		fault_strikes(fault, 0);
}
