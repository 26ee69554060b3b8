/* The console commands that change cables, addresses and counters. */
#include "daemon/console.h"
#include "daemon/faults.h"
#include "mgmt/pma/pma.h"
#include "net/change.h"
#include "topology/ibsim.h"

#include <inttypes.h>
#include <string.h>

static bool is_linked(const struct port *port)
{
	return port->peer && !port->unplugged;
}

static int refuse_port(struct console_call *call, const struct port *port, const char *problem)
{
	return console_refuse(call, "port %u of \"%s\" %s", port->num,
			      ibsim_id(port_node(port)).text, problem);
}

static int need_port(struct console_call *call, const struct endpoint *target)
{
	if (target->port)
		return 0;
	return console_refuse(call, "give a port, as in \"%s\"[1]", ibsim_id(target->node).text);
}

int console_link(struct console_call *call)
{
	struct port *a = call->targets[0].port, *b = call->targets[1].port;

	for (size_t i = 0; i < ARRAY_SIZE(call->targets); i++) {
		const struct port *port = call->targets[i].port;

		if (need_port(call, &call->targets[i]))
			return -EINVAL;
		if (!port->num)
			return refuse_port(call, port, "is inside the switch, and takes no cable");
		if (is_linked(port))
			return refuse_port(call, port, "is linked already; Unlink it first");
	}
	/* Both ends of a new cable run at what the slower can do. */
	a->max_width = b->max_width = min(a->max_width, b->max_width);
	a->max_speed = b->max_speed = min(a->max_speed, b->max_speed);
	link_connect(a, b);
	return 0;
}

int console_unlink(struct console_call *call)
{
	const struct port *port = call->targets[0].port;

	if (port && !is_linked(port))
		return refuse_port(call, port, "is not linked");
	cables_set_plugged(&call->targets[0], false);
	return 0;
}

int console_relink(struct console_call *call)
{
	const struct port *port = call->targets[0].port;

	if (port && (!port->peer || is_linked(port)))
		return refuse_port(call, port, "has no pulled cable to put back");
	cables_set_plugged(&call->targets[0], true);
	return 0;
}

int console_clear(struct console_call *call)
{
	const struct endpoint *target = &call->targets[0];

	cables_set_plugged(target, false);
	for (unsigned int num = 0; num <= target->node->num_ports; num++) {
		struct port *port = node_port(target->node, num);

		if ((!target->port || target->port == port) && (port->lid || port->sm_lid)) {
			port->lid = port->lmc = port->sm_lid = 0;
			port_changed(port, PORT_CHANGED_LID | PORT_CHANGED_SM);
		}
	}
	return 0;
}

int console_guid(struct console_call *call)
{
	const struct endpoint *target = &call->targets[0];
	bool is_switch = target->node->type == NODE_SWITCH;
	u64 guid = call->command->numbers[0];

	if (!guid)
		return console_refuse(call, "a GUID cannot be 0");
	if (is_switch || !target->port)
		target->node->guid = guid;
	for (unsigned int num = !is_switch; num <= target->node->num_ports; num++) {
		struct port *port = node_port(target->node, num);

		if (is_switch || (target->port && num == target->port->num))
			port->guid = guid;
		port_changed(port, port->guid == guid ? PORT_CHANGED_GIDS : PORT_CHANGED_OTHER);
	}
	return 0;
}

int console_baselid(struct console_call *call)
{
	const struct endpoint *target = &call->targets[0];
	const struct console_command *command = call->command;
	struct port *port = target->port;
	u64 lid = command->numbers[0], lmc;

	if (target->node->type == NODE_SWITCH)
		port = node_port(target->node, 0);
	else if (need_port(call, target))
		return -EINVAL;
	if (port_is_ethernet(port))
		return console_refuse(call, "an Ethernet port has no LID");
	lmc = command->num_numbers > 1 ? command->numbers[1] : port->lmc;
	if (!lid || lid > IB_LID_UNICAST_MAX || lmc > TOPOLOGY_MAX_LMC)
		return console_refuse(call, "a LID is 1 to %u, and an LMC 0 to %u",
				      IB_LID_UNICAST_MAX, TOPOLOGY_MAX_LMC);
	if (lid % BIT(lmc))
		return console_refuse(call, "with an LMC of %" PRIu64 ", a LID is a multiple of %u",
				      lmc, BIT(lmc));
	port->lid = lid;
	port->lmc = lmc;
	port_changed(port, PORT_CHANGED_LID);
	return 0;
}

/* A port loses MADs on their way in. A new rate replaces the old one, and a node's its ports'. */
int console_error(struct console_call *call)
{
	const struct console_command *command = call->command;
	const struct endpoint *target = &call->targets[0];
	u64 percent = command->numbers[0];
	u64 attribute = command->num_numbers > 1 ? command->numbers[1] : 0;
	struct fault wanted = fault_template(FAULT_DROP);
	char text[256];

	if (percent > 100 || attribute > UINT16_MAX)
		return console_refuse(call,
				      "a percentage is 0 to 100, and an attribute 0 to 0xffff");
	wanted.node = node_id(target->node);
	wanted.port = target->port && target->port->num ? port_id(target->port) : NO_PORT;
	wanted.inbound_only = wanted.cables_only = true;
	wanted.traffic = TRAFFIC_MADS;
	wanted.attribute = attribute;
	wanted.rate = (double)percent / 100;

	for_each_fault(fault)
		if (fault->inbound_only && fault->node == wanted.node &&
		    (!wanted.port || fault->port == wanted.port))
			fault_remove(fault);
	if (!percent)
		return 0;
	if (!faults_free_slots())
		return console_refuse(call, "a fabric can have at most %d faults", FAULTS_MAX);
	snprintf(text, sizeof(text), "drop of %" PRIu64 "%% of the MADs into %s, from the console",
		 percent, (wanted.port ? port_name(target->port) : node_name(target->node)).text);
	fault_add(&wanted, text, NULL);
	return 0;
}

int console_performance_set(struct console_call *call)
{
	const struct console_command *c = call->command;
	const struct port *port = call->targets[0].port;
	bool basic = !strcasecmp(c->attribute, "PortCounters");
	enum pma_attribute attribute = basic ? PMA_PORT_COUNTERS : PMA_PORT_COUNTERS_EXTENDED;
	const char *name;
	size_t used;

	if (need_port(call, &call->targets[0]))
		return -EINVAL;
	if (!basic && strcasecmp(c->attribute, "PortCountersExtended") != 0)
		return console_refuse(
			call, "only PortCounters and PortCountersExtended can be set, not %s",
			c->attribute);

	used = snprintf(call->why, sizeof(call->why), "%s has no %s; it has:", c->attribute,
			c->field);
	for (unsigned int i = 0; (name = pma_field_name(attribute, i)); i++) {
		if (!strcasecmp(name, c->field)) {
			pma_field_set(port, attribute, i, c->numbers[0]);
			fprintf(call->out, "%s[%u] %s.%s has been set to %" PRIu64 "\n",
				ibsim_id(port_node(port)).text, port->num, c->attribute, c->field,
				c->numbers[0]);
			return 0;
		}
		if (used < sizeof(call->why))
			used += snprintf(call->why + used, sizeof(call->why) - used, " %s", name);
	}
	return -EINVAL;
}
