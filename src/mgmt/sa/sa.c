/* From a request to the attribute that serves it, and from its records to a response. */
#include "mgmt/sa/sa.h"

#include "mgmt/sa/query.h"
#include "mgmt/sm/lids.h"

#include <stdlib.h>
#include <string.h>

/* OpenSM's default, so that `saquery --smkey 1` works under either manager. */
#define SM_KEY 1
#define RESPONSE_TIME_VALUE 18

static u16 get_class_port_info(struct sa_query *query)
{
	u32 cap_mask2 = UMAD_SA_CAP_MASK2_IS_MCAST_TOP_SUP |
			UMAD_SA_CAP_MASK2_IS_FULL_PORTINFO_REC_SUP |
			UMAD_SA_CAP_MASK2_IS_EXT_SPEEDS_SUP |
			UMAD_SA_CAP_MASK2_IS_PORT_INFO_CAPMASK2_MATCH_SUP |
			SA_CAP_MASK2_SEND_ONLY_FULL_MEMBER | SA_CAP_MASK2_LINK_WIDTH_2X |
			SA_CAP_MASK2_LINK_SPEED_HDR | SA_CAP_MASK2_LINK_SPEED_NDR;
	struct umad_class_port_info info = {
		.base_ver = UMAD_BASE_VERSION,
		.class_ver = UMAD_SA_CLASS_VERSION,
		.cap_mask = cpu_to_be16(UMAD_SA_CAP_MASK_IS_UD_MCAST_SUP |
					UMAD_SA_CAP_MASK_IS_MULTIPATH_SUP |
					UMAD_SA_CAP_MASK_IS_PORTINFO_CAP_MASK_MATCH_SUP),
		.cap_mask2_resp_time = cpu_to_be32(cap_mask2 << 5 | RESPONSE_TIME_VALUE),
		.redir_qp = cpu_to_be32(IB_QPN_GSI),
		.redir_qkey = cpu_to_be32(IB_QKEY_GSI),
		.trap_qkey = cpu_to_be32(IB_QKEY_GSI),
	};

	if (query->method != UMAD_METHOD_GET)
		return UMAD_STATUS_ATTR_NOT_SUPPORTED;
	sa_add(query, &info);
	return 0;
}

static const struct sa_attribute class_attributes[] = {
	{ UMAD_ATTR_CLASS_PORT_INFO, sizeof(struct umad_class_port_info),
	  .get = get_class_port_info },
	{},
};

static const struct sa_attribute *find_attribute(u16 id)
{
	static const struct sa_attribute *const lists[] = {
		class_attributes,    sa_node_attributes,   sa_table_attributes,
		sa_path_attributes,  sa_member_attributes, sa_service_attributes,
		sa_event_attributes,
	};
	static const struct sa_attribute unknown;

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		for (const struct sa_attribute *attribute = lists[i]; attribute->id; attribute++)
			if (attribute->id == id)
				return attribute;
	return &unknown;
}

static u16 call(u16 (*method)(struct sa_query *), struct sa_query *query)
{
	return method ? method(query) : UMAD_STATUS_ATTR_NOT_SUPPORTED;
}

static u16 dispatch(struct sa_query *query, const struct umad_hdr *header)
{
	const struct sa_attribute *attribute = find_attribute(be16_to_cpu(header->attr_id));

	query->record_bytes = attribute->record_bytes;
	sa_select_components(query, attribute);
	switch (query->method) {
	case UMAD_METHOD_GET:
	case UMAD_SA_METHOD_GET_TABLE:
		return call(attribute->get, query);
	case UMAD_SA_METHOD_GET_MULTI:
		return call(attribute->get_multi, query);
	case UMAD_METHOD_SET:
		return call(attribute->set, query);
	case UMAD_SA_METHOD_DELETE:
		return call(attribute->remove, query);
	default:
		return UMAD_STATUS_METHOD_NOT_SUPPORTED;
	}
}

static bool wants_table(const struct sa_query *query)
{
	return query->method == UMAD_SA_METHOD_GET_TABLE ||
	       query->method == UMAD_SA_METHOD_GET_MULTI;
}

/* A table may be empty. Any other method answers with exactly one record. */
static u16 check_count(const struct sa_query *query)
{
	if (wants_table(query))
		return query->overflowed ? SA_STATUS(NO_RESOURCES) : 0;
	if (!query->count)
		return SA_STATUS(NO_RECORDS);
	return query->count > 1 ? SA_STATUS(TOO_MANY_RECORDS) : 0;
}

/* Fills in the headers, and returns the response's length. */
static size_t finish(struct sa_query *query, const struct umad_sa_packet *request, u16 status)
{
	struct umad_sa_packet *answer = query->answer;
	u8 method = query->method == UMAD_METHOD_SET ? UMAD_METHOD_GET : query->method;

	answer->mad_hdr = request->mad_hdr;
	answer->mad_hdr.method = method | UMAD_METHOD_RESP_MASK;
	answer->mad_hdr.status = cpu_to_be16(status);
	answer->comp_mask = request->comp_mask;
	if (request->mad_hdr.attr_id == cpu_to_be16(UMAD_SA_ATTR_MULTI_PATH_REC))
		answer->mad_hdr.attr_id = cpu_to_be16(UMAD_SA_ATTR_PATH_REC);
	if (status) {
		memcpy(answer->data, request->data, sizeof(answer->data));
		return sizeof(*answer);
	}

	answer->attr_offset = cpu_to_be16(query->count ? query->record_bytes / 8 : 0);
	if (!wants_table(query))
		return sizeof(*answer);
	answer->rmpp_hdr.rmpp_rtime_flags = RMPP_ACTIVE;
	return MAD_SA_HEADER_BYTES + query->count * query->record_bytes;
}

struct umad_sa_packet *sa_answer(const struct mad_message *request, size_t *length)
{
	const struct umad_sa_packet *packet = (const void *)request->mad;
	struct sa_query query = {
		.home = request->port,
		.requester = sm_lid_owner(request->from.lid),
		.from = &request->from,
		.method = packet->mad_hdr.method,
		.modifier = be32_to_cpu(packet->mad_hdr.attr_mod),
		.components = be64_to_cpu(packet->comp_mask),
		.wanted = packet->data,
		.wanted_bytes = max(request->length, MAD_SA_HEADER_BYTES) - MAD_SA_HEADER_BYTES,
		.capacity = sizeof(*packet),
	};
	__be64 key;
	u16 status;

	/* A request with a wrong key gets no answer, which could help to guess the right one. */
	memcpy(&key, packet->sm_key, sizeof(key));
	query.trusted = be64_to_cpu(key) == SM_KEY;
	if ((key && !query.trusted) || !query.requester || sm_home(query.requester) != query.home)
		return NULL;
	query.answer = calloc(1, query.capacity);
	if (!query.answer)
		return NULL;

	status = dispatch(&query, &packet->mad_hdr) ?: check_count(&query);
	*length = finish(&query, packet, status);
	return query.answer;
}
