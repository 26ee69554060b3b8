/* The records of nodes, ports, switches, links and the manager itself. */
#include "mgmt/sa/agent.h"
#include "mgmt/sa/query.h"
#include "mgmt/sma/sma.h"

#include <infiniband/mad.h>
#include <string.h>

#define PORT_OPTIONS BIT(2)
#define LINK_TO_LID BIT(3)

/* Where PortInfo has them. */
#define CAP_MASK_OFFSET 20
#define CAP_MASK2_OFFSET 60

static void copy_attribute(void *to, size_t bytes, struct port *port, u16 attribute)
{
	u8 data[UMAD_LEN_SMP_DATA] = {};

	sma_get(port, attribute, 0, data);
	memcpy(to, data, bytes);
}

static void add_node(struct sa_query *query, struct port *port)
{
	struct sa_node_record record = { .lid = cpu_to_be16(port->lid) };

	copy_attribute(record.node_info, sizeof(record.node_info), port, UMAD_SM_ATTR_NODE_INFO);
	copy_attribute(record.description, sizeof(record.description), port,
		       UMAD_SM_ATTR_NODE_DESC);
	sa_add_if_matching(query, &record);
}

static u16 get_nodes(struct sa_query *query)
{
	return sa_visit_ports(query, add_node);
}

static void add_ports(struct sa_query *query, struct port *end)
{
	for (struct port *port = end; port <= last_port_of(end); port++) {
		struct sa_port_record record = { .lid = cpu_to_be16(end->lid), .port = port->num };

		if (!sa_matches(query, &record, offsetof(struct sa_port_record, port_info)) ||
		    sma_get(end, UMAD_SM_ATTR_PORT_INFO, port->num, record.port_info))
			continue;
		/* An adapter that is the manager's home leaves its own IsSM to programs. */
		if (port == query->home)
			mad_set_field(record.port_info, 0, IB_PORT_CAPMASK_F,
				      mad_get_field(record.port_info, 0, IB_PORT_CAPMASK_F) |
					      IBV_PORT_SM);
		sa_add_if_matching(query, &record);
	}
}

static void care_for_set_bits(struct sa_query *query, size_t offset, size_t bytes)
{
	offset += offsetof(struct sa_port_record, port_info);
	for (size_t i = offset; i < offset + bytes; i++)
		query->care[i] &= ((const u8 *)query->wanted)[i];
}

static u16 get_ports(struct sa_query *query)
{
	if (query->modifier & SA_MATCH_CAP_MASK_BITS)
		care_for_set_bits(query, CAP_MASK_OFFSET, sizeof(u32));
	if (query->modifier & SA_MATCH_CAP_MASK2_BITS)
		care_for_set_bits(query, CAP_MASK2_OFFSET, sizeof(u16));
	return sa_visit_ports(query, add_ports);
}

static void add_switch(struct sa_query *query, struct port *port)
{
	struct sa_switch_record record = { .lid = cpu_to_be16(port->lid) };

	if (port->num)
		return;
	copy_attribute(record.switch_info, sizeof(record.switch_info), port,
		       UMAD_SM_ATTR_SWITCH_INFO);
	sa_add_if_matching(query, &record);
}

static u16 get_switches(struct sa_query *query)
{
	return sa_visit_ports(query, add_switch);
}

static void add_link(struct sa_query *query, const struct port *from, const struct port *to)
{
	const struct sa_link_record *wanted = query->wanted;
	struct sa_link_record record = {
		.from_lid = cpu_to_be16(end_port_of(from)->lid),
		.from_port = from->num,
		.to_port = to->num,
		.to_lid = cpu_to_be16(end_port_of(to)->lid),
	};

	if (sa_has(query, LINK_TO_LID) &&
	    !port_owns_lid(end_port_of(to), be16_to_cpu(wanted->to_lid)))
		return;
	if (sa_is_visible(query, end_port_of(to)))
		sa_add_if_matching(query, &record);
}

static void add_links(struct sa_query *query, struct port *end)
{
	for (struct port *port = end; port <= last_port_of(end); port++)
		if (link_is_up(port))
			add_link(query, port, port_at(port->peer));
}

static u16 get_links(struct sa_query *query)
{
	return sa_visit_ports(query, add_links);
}

static void add_manager(struct sa_query *query, struct port *port)
{
	struct sa_sm_record record = { .lid = cpu_to_be16(port->lid) };
	u8 data[UMAD_LEN_SMP_DATA];

	if (port != query->home)
		return;
	sm_encode_info(port, data);
	memcpy(record.sm_info, data, sizeof(record.sm_info));
	sa_add_if_matching(query, &record);
}

static u16 get_managers(struct sa_query *query)
{
	return sa_visit_ports(query, add_manager);
}

const struct sa_attribute sa_node_attributes[] = {
	{ UMAD_SA_ATTR_NODE_REC, sizeof(struct sa_node_record),
	  WIDTHS(16, 16, 8, 8, 8, 8, 64, 64, 64, 16, 16, 32, 8, 24, 512), SA_COMPONENT_LID,
	  .get = get_nodes },
	{ UMAD_SA_ATTR_PORT_INFO_REC, sizeof(struct sa_port_record),
	  WIDTHS(16, 8, 8, 64, 64, 16, 16, 32, 16, 16, 8, 8, 8, 8, 4, 4, 4, 4, 2, 3, 3, 4, 4, 4, 4,
		 4, 4, 8, 8, 8, 4, 4, 3, 5, 4, 1, 1, 1, 1, 16, 16, 16, 8, 1, 2, 5, 3, 5, 4, 4, 16,
		 8, 24, 16, 4, 4, 3, 5),
	  SA_COMPONENT_LID | PORT_OPTIONS, .get = get_ports },
	{ UMAD_SA_ATTR_SWITCH_INFO_REC, sizeof(struct sa_switch_record),
	  WIDTHS(16, 16, 16, 16, 16, 16, 8, 8, 8, 5, 1, 2, 16, 16, 1, 1, 1, 1, 1), SA_COMPONENT_LID,
	  .get = get_switches },
	{ UMAD_SA_ATTR_LINK_REC, sizeof(struct sa_link_record), WIDTHS(16, 8, 8, 16),
	  SA_COMPONENT_LID | LINK_TO_LID, .get = get_links },
	{ UMAD_SA_ATTR_SM_INFO_REC, sizeof(struct sa_sm_record), WIDTHS(16, 16, 64, 64, 32, 4, 4),
	  SA_COMPONENT_LID, .get = get_managers },
	{},
};
