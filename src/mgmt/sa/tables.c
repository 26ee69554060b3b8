/* The records that each hold one block of a node's tables, as its SMA encodes it. */
#include "mgmt/sa/query.h"
#include "mgmt/sma/sma.h"

#include <string.h>

#define VL_ARBITRATION_BLOCKS 4
#define SL_TO_VL_RECORD_BYTES 16

/* @index is the three bytes that follow the record's LID. */
static void add_block(struct sa_query *query, struct port *end, u32 index, u16 attribute,
		      u32 modifier)
{
	struct sa_table_record record = { .lid = cpu_to_be16(end->lid),
					  .index = { index >> 16, index >> 8, index } };

	if (!sa_matches(query, &record, offsetof(struct sa_table_record, block)))
		return;
	/* Clients expect all four arbitration blocks: those past the port's capacity are empty. */
	if (!sma_get(end, attribute, modifier, record.block) ||
	    attribute == UMAD_SM_ATTR_VL_ARB_TABLE)
		sa_add_if_matching(query, &record);
}

/* An adapter's LID names its port, so the index's port numbers do not matter: clients give 0. */
static void ignore_ports_of_adapter(struct sa_query *query, size_t first, size_t count)
{
	const struct sa_table_record *wanted = query->wanted;
	const struct port *port = sa_port_by_lid(query, be16_to_cpu(wanted->lid));

	if (sa_has(query, SA_COMPONENT_LID) && port && port->num)
		memset(query->care + offsetof(struct sa_table_record, index) + first, 0, count);
}

static void add_linear(struct sa_query *query, struct port *end)
{
	for (u32 block = 0; !end->num && block <= port_node(end)->lft_top / LFT_BLOCK_LIDS; block++)
		add_block(query, end, block << 8, UMAD_SM_ATTR_LINEAR_FT, block);
}

static u16 get_linear(struct sa_query *query)
{
	return sa_visit_ports(query, add_linear);
}

static void add_multicast(struct sa_query *query, struct port *end)
{
	const struct node *node = port_node(end);

	for (u32 block = 0; IB_LID_MULTICAST_MIN + block * MFT_BLOCK_LIDS <= node->mft_top; block++)
		for (u32 position = 0; position <= node->num_ports / MFT_POSITION_PORTS; position++)
			add_block(query, end, position << 20 | block << 8, UMAD_SM_ATTR_MCAST_FT,
				  position << 28 | block);
}

static u16 get_multicast(struct sa_query *query)
{
	return sa_visit_ports(query, add_multicast);
}

static void add_guids(struct sa_query *query, struct port *end)
{
	add_block(query, end, 0, UMAD_SM_ATTR_GUID_INFO, 0);
}

static u16 get_guids(struct sa_query *query)
{
	return sa_visit_ports(query, add_guids);
}

static void add_pkeys(struct sa_query *query, struct port *end)
{
	for (struct port *port = end; port <= last_port_of(end); port++)
		for (u32 block = 0; block < PORT_PKEYS / PKEY_BLOCK_ENTRIES; block++)
			add_block(query, end, block << 8 | port->num, UMAD_SM_ATTR_PKEY_TABLE,
				  (end->num ? 0 : port->num << 16) | block);
}

static u16 get_pkeys(struct sa_query *query)
{
	ignore_ports_of_adapter(query, 2, 1);
	return query->trusted ? sa_visit_ports(query, add_pkeys) : SA_STATUS(REQ_INVALID);
}

/* Port 0 has no virtual lanes to send on, unless it is enhanced. */
static struct port *first_output(struct port *end)
{
	return end->num || port_node(end)->enhanced_port0 ? end : end + 1;
}

static void add_sl_to_vl(struct sa_query *query, struct port *end)
{
	u32 last_input = end->num ? 0 : port_node(end)->num_ports;

	for (struct port *out = first_output(end); out <= last_port_of(end); out++)
		for (u32 in = 0; in <= last_input; in++)
			add_block(query, end, in << 16 | out->num << 8, UMAD_SM_ATTR_SLVL_TABLE,
				  end->num ? 0 : in << 8 | out->num);
}

static u16 get_sl_to_vl(struct sa_query *query)
{
	ignore_ports_of_adapter(query, 0, 2);
	return sa_visit_ports(query, add_sl_to_vl);
}

static void add_arbitration(struct sa_query *query, struct port *end)
{
	for (struct port *port = first_output(end); port <= last_port_of(end); port++)
		for (u32 block = 1; block <= VL_ARBITRATION_BLOCKS; block++)
			add_block(query, end, port->num << 16 | block << 8,
				  UMAD_SM_ATTR_VL_ARB_TABLE, block << 16 | port->num);
}

static u16 get_arbitration(struct sa_query *query)
{
	ignore_ports_of_adapter(query, 0, 1);
	return sa_visit_ports(query, add_arbitration);
}

const struct sa_attribute sa_table_attributes[] = {
	{ UMAD_SA_ATTR_LINEAR_FT_REC, sizeof(struct sa_table_record), WIDTHS(16, 16),
	  SA_COMPONENT_LID, .get = get_linear },
	{ UMAD_SA_ATTR_MCAST_FT_REC, sizeof(struct sa_table_record), WIDTHS(16, 4, 3, 9),
	  SA_COMPONENT_LID, .get = get_multicast },
	{ UMAD_SA_ATTR_GUID_INFO_REC, sizeof(struct sa_table_record),
	  WIDTHS(16, 8, 8, 32, 64, 64, 64, 64, 64, 64, 64, 64), SA_COMPONENT_LID,
	  .get = get_guids },
	{ UMAD_SA_ATTR_PKEY_TABLE_REC, sizeof(struct sa_table_record), WIDTHS(16, 16, 8),
	  SA_COMPONENT_LID, .get = get_pkeys },
	{ UMAD_SA_ATTR_SLVL_REC, SL_TO_VL_RECORD_BYTES, WIDTHS(16, 8, 8), SA_COMPONENT_LID,
	  .get = get_sl_to_vl },
	{ UMAD_SA_ATTR_VL_ARB_REC, sizeof(struct sa_table_record), WIDTHS(16, 8, 8),
	  SA_COMPONENT_LID, .get = get_arbitration },
	{},
};
