/* The performance management agent: each attribute is a view of the port counters. */
#include "mgmt/pma/pma.h"

#include "mad/firmware.h"
#include "net/counters.h"
#include "objects/pending_counters.h"

#include <infiniband/mad.h>
#include <string.h>

#define PMA_CLASS_VERSION 1
#define ALL_PORTS 0xff
#define RESPONSE_TIME 18

/* ClassPortInfo's capabilities. */
#define CAN_SELECT_ALL_PORTS BIT(8)
#define HAS_EXTENDED_WIDTH BIT(9)
#define HAS_XMIT_WAIT BIT(12)
#define HAS_EXTENDED_ERRORS BIT(1) /* in CapabilityMask2 */

/* The first bit of CounterSelect2, when it is put above CounterSelect. */
#define SELECT2 16

struct field {
	enum MAD_FIELDS name;
	enum counter counter;
	u8 bits;
	u8 select; /* the bit that makes a Set clear it */
	bool unicast;
};

#define FIELD(name, counter, bits, select)                               \
	{                                                                \
		IB_PC_##name##_F, COUNTER_##counter, bits, select, false \
	}
#define UNICAST(name, counter, select)                                \
	{                                                             \
		IB_PC_##name##_F, COUNTER_##counter, 64, select, true \
	}

static const struct field basic_fields[] = {
	FIELD(ERR_SYM, SYMBOL_ERRORS, 16, 0),
	FIELD(LINK_RECOVERS, LINK_ERROR_RECOVERY, 8, 1),
	FIELD(LINK_DOWNED, LINK_DOWNED, 8, 2),
	FIELD(ERR_RCV, RCV_ERRORS, 16, 3),
	FIELD(ERR_PHYSRCV, RCV_REMOTE_PHYSICAL_ERRORS, 16, 4),
	FIELD(ERR_SWITCH_REL, RCV_SWITCH_RELAY_ERRORS, 16, 5),
	FIELD(XMT_DISCARDS, XMIT_DISCARDS, 16, 6),
	FIELD(ERR_XMTCONSTR, XMIT_CONSTRAINT_ERRORS, 8, 7),
	FIELD(ERR_RCVCONSTR, RCV_CONSTRAINT_ERRORS, 8, 8),
	FIELD(ERR_LOCALINTEG, LOCAL_LINK_INTEGRITY_ERRORS, 4, 9),
	FIELD(ERR_EXCESS_OVR, EXCESSIVE_BUFFER_OVERRUNS, 4, 10),
	FIELD(VL15_DROPPED, VL15_DROPPED, 16, 11),
	FIELD(XMT_BYTES, XMIT_BYTES, 32, 12),
	FIELD(RCV_BYTES, RCV_BYTES, 32, 13),
	FIELD(XMT_PKTS, XMIT_PACKETS, 32, 14),
	FIELD(RCV_PKTS, RCV_PACKETS, 32, 15),
	FIELD(XMT_WAIT, XMIT_WAIT, 32, SELECT2),
	{},
};

/* Unicast packets are all packets less the multicast ones. */
static const struct field extended_fields[] = {
	FIELD(EXT_XMT_BYTES, XMIT_BYTES, 64, 0),
	FIELD(EXT_RCV_BYTES, RCV_BYTES, 64, 1),
	FIELD(EXT_XMT_PKTS, XMIT_PACKETS, 64, 2),
	FIELD(EXT_RCV_PKTS, RCV_PACKETS, 64, 3),
	FIELD(EXT_XMT_MPKTS, MULTICAST_XMIT_PACKETS, 64, 6),
	FIELD(EXT_RCV_MPKTS, MULTICAST_RCV_PACKETS, 64, 7),
	UNICAST(EXT_XMT_UPKTS, XMIT_PACKETS, 4),
	UNICAST(EXT_RCV_UPKTS, RCV_PACKETS, 5),
	FIELD(EXT_ERR_SYM, SYMBOL_ERRORS, 64, SELECT2),
	FIELD(EXT_LINK_RECOVERS, LINK_ERROR_RECOVERY, 64, SELECT2 + 1),
	FIELD(EXT_LINK_DOWNED, LINK_DOWNED, 64, SELECT2 + 2),
	FIELD(EXT_ERR_RCV, RCV_ERRORS, 64, SELECT2 + 3),
	FIELD(EXT_ERR_PHYSRCV, RCV_REMOTE_PHYSICAL_ERRORS, 64, SELECT2 + 4),
	FIELD(EXT_ERR_SWITCH_REL, RCV_SWITCH_RELAY_ERRORS, 64, SELECT2 + 5),
	FIELD(EXT_XMT_DISCARDS, XMIT_DISCARDS, 64, SELECT2 + 6),
	FIELD(EXT_ERR_XMTCONSTR, XMIT_CONSTRAINT_ERRORS, 64, SELECT2 + 7),
	FIELD(EXT_ERR_RCVCONSTR, RCV_CONSTRAINT_ERRORS, 64, SELECT2 + 8),
	FIELD(EXT_ERR_LOCALINTEG, LOCAL_LINK_INTEGRITY_ERRORS, 64, SELECT2 + 9),
	FIELD(EXT_ERR_EXCESS_OVR, EXCESSIVE_BUFFER_OVERRUNS, 64, SELECT2 + 10),
	FIELD(EXT_VL15_DROPPED, VL15_DROPPED, 64, SELECT2 + 11),
	FIELD(EXT_XMT_WAIT, XMIT_WAIT, 64, SELECT2 + 12),
	{},
};

/* The fabric has one way to cause each of these errors, so that way accounts for all of them. */
static const struct field discard_details[] = {
	FIELD(XMT_INACT_DISC, XMIT_DISCARDS, 16, 0),
	{},
};

static const struct field receive_error_details[] = {
	FIELD(RCV_DLID_MAP_ERR, RCV_SWITCH_RELAY_ERRORS, 16, 3),
	{},
};

static const struct view {
	const struct field *fields;
	enum MAD_FIELDS select2;
	u16 id;
} views[] = {
	[PMA_PORT_COUNTERS] = { basic_fields, IB_PC_COUNTER_SELECT2_F, IB_GSI_PORT_COUNTERS },
	[PMA_PORT_COUNTERS_EXTENDED] = { extended_fields, IB_PC_EXT_COUNTER_SELECT2_F,
					 IB_GSI_PORT_COUNTERS_EXT },
	[PMA_XMIT_DISCARD_DETAILS] = { discard_details, IB_NO_FIELD,
				       IB_GSI_PORT_XMIT_DISCARD_DETAILS },
	[PMA_RCV_ERROR_DETAILS] = { receive_error_details, IB_NO_FIELD,
				    IB_GSI_PORT_RCV_ERROR_DETAILS },
};

/* For each direction, the count of all packets and the one of those that were multicast. */
static const struct packet_counters {
	enum counter all, multicast;
} directions[] = {
	{ COUNTER_XMIT_PACKETS, COUNTER_MULTICAST_XMIT_PACKETS },
	{ COUNTER_RCV_PACKETS, COUNTER_MULTICAST_RCV_PACKETS },
};

/* NULL unless the field counts packets. */
static const struct packet_counters *packet_counters_of(const struct field *field)
{
	for (size_t i = 0; i < ARRAY_SIZE(directions); i++)
		if (field->counter == directions[i].all ||
		    field->counter == directions[i].multicast)
			return &directions[i];
	return NULL;
}

static u64 field_read(const struct port *port, const struct field *field)
{
	u64 value = counter_read(port, field->counter) / counter_unit(field->counter);
	u64 multicast =
		field->unicast ? counter_read(port, packet_counters_of(field)->multicast) : 0;

	return value - min(value, multicast);
}

/*
 * All packets remain the sum of the unicast and the multicast ones, whichever of the three is set.
 */
static void field_write(const struct port *port, const struct field *field, u64 value)
{
	const struct packet_counters *packets = packet_counters_of(field);
	u64 multicast = packets ? counter_read(port, packets->multicast) : 0;

	if (field->unicast)
		value += multicast;
	else if (packets && field->counter == packets->multicast)
		counter_add(port, packets->all, value - multicast);
	else if (value < multicast)
		counter_set(port, packets->multicast, value);
	counter_set(port, field->counter,
		    min(value, UINT64_MAX / counter_unit(field->counter)) *
			    counter_unit(field->counter));
}

const char *pma_field_name(enum pma_attribute attribute, unsigned int index)
{
	enum MAD_FIELDS name = views[attribute].fields[index].name;

	return name ? mad_field_name(name) : NULL;
}

void pma_field_set(const struct port *port, enum pma_attribute attribute, unsigned int index,
		   u64 value)
{
	pending_counters_fold_all();
	field_write(port, &views[attribute].fields[index], value);
}

/* Counters stop at their greatest value. */
static void field_encode(u8 *data, const struct field *field, u64 value)
{
	if (field->bits == 64)
		mad_set_field64(data, 0, field->name, value);
	else
		mad_set_field(data, 0, field->name, min(value, (1ULL << field->bits) - 1));
}

static u16 serve_counters(const struct view *view, struct port *own, u8 *data, bool is_set)
{
	const struct node *node = port_node(own);
	u32 num = mad_get_field(data, 0, IB_PC_PORT_SELECT_F);
	u32 select = mad_get_field(data, 0, IB_PC_COUNTER_SELECT_F);
	u32 select2 = view->select2 ? mad_get_field(data, 0, view->select2) : 0;
	u64 clear = is_set ? (u64)select2 << SELECT2 | select : 0;
	const struct port *first = own, *last = own;

	if (num == ALL_PORTS) {
		first = node_port(node, 1);
		last = node_port(node, node->num_ports);
	} else if (num > node->num_ports) {
		return UMAD_STATUS_INVALID_ATTR_VALUE;
	} else if (num) {
		first = last = node_port(node, num);
	}

	pending_counters_fold_all();
	memset(data, 0, IB_PC_DATA_SZ);
	mad_set_field(data, 0, IB_PC_PORT_SELECT_F, num);
	mad_set_field(data, 0, IB_PC_COUNTER_SELECT_F, select);
	if (view->select2)
		mad_set_field(data, 0, view->select2, select2);

	for (const struct field *field = view->fields; field->name; field++) {
		u64 sum = 0;

		for (const struct port *port = first; port <= last; port++) {
			if (clear >> field->select & 1)
				field_write(port, field, 0);
			sum += field_read(port, field);
		}
		field_encode(data, field, sum);
	}
	return UMAD_STATUS_SUCCESS;
}

static u16 get_class_port_info(u8 *data)
{
	memset(data, 0, IB_PC_DATA_SZ);
	mad_set_field(data, 0, IB_CPI_BASEVER_F, UMAD_BASE_VERSION);
	mad_set_field(data, 0, IB_CPI_CLASSVER_F, PMA_CLASS_VERSION);
	mad_set_field(data, 0, IB_CPI_CAPMASK_F,
		      CAN_SELECT_ALL_PORTS | HAS_EXTENDED_WIDTH | HAS_XMIT_WAIT);
	mad_set_field(data, 0, IB_CPI_CAPMASK2_F, HAS_EXTENDED_ERRORS);
	mad_set_field(data, 0, IB_CPI_RESP_TIME_VALUE_F, RESPONSE_TIME);
	return UMAD_STATUS_SUCCESS;
}

static u16 serve(struct port *port, union mad *mad)
{
	bool is_set = mad->hdr.method == UMAD_METHOD_SET;
	u16 id = be16_to_cpu(mad->hdr.attr_id);
	u8 *data = mad->bytes + IB_PC_DATA_OFFS;

	if (mad->hdr.class_version != PMA_CLASS_VERSION)
		return UMAD_STATUS_BAD_VERSION;
	if (id == UMAD_ATTR_CLASS_PORT_INFO && !is_set)
		return get_class_port_info(data);
	for (size_t i = 0; i < ARRAY_SIZE(views); i++)
		if (views[i].id == id)
			return serve_counters(&views[i], port, data, is_set);
	return UMAD_STATUS_ATTR_NOT_SUPPORTED;
}

static enum mad_verdict process(const struct mad_message *request, struct port *entry,
				union mad *response)
{
	response->hdr.status = cpu_to_be16(serve(request->port, response));
	return MAD_ANSWER;
}
MAD_FIRMWARE(performance, UMAD_CLASS_PERF_MGMT, process);
