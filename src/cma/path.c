/* What an id asks the SA: the path to a GID, and the address of a service. */
#include "cma/private.h"

#include <infiniband/umad_sa.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SERVICE_TIMEOUT_MS 2000

static void route_found(struct cma_id *id, const void *path)
{
	memmove(&id->path, path, sizeof(id->path));
	id->has_path = true;
	id->state = CMA_HAS_ROUTE;
	cma_tell(id, CMA_ROUTE_RESOLVED);
}

static void path_answered(struct mad_request *query, int err, const struct mad_message *response)
{
	struct cma_id *id = container_of(query, struct cma_id, query);
	char subject[sizeof(struct name) + 32];

	if (!err && !response->mad->hdr.status) {
		route_found(id, cma_sa_record(response));
		return;
	}
	snprintf(subject, sizeof(subject), "a path to %s with P_Key %#06x",
		 cma_gid_name(&id->dgid).text, id->pkey);
	err = cma_sa_status(id->port, subject, err, response, &id->cause);
	id->state = CMA_HAS_ADDRESS;
	cma_fail(id, "rdma_resolve_route", CMA_EVENT(CMA_ROUTE_ERROR, err));
}

static void ask_for_path(struct cma_later *later)
{
	struct cma_id *id = container_of(later, struct cma_id, later);
	struct ibv_path_record path = {
		.service_id = cpu_to_be64(cma_service_id(id, &id->dst)),
		.pkey = cpu_to_be16(id->pkey),
		.reversible_numpath = IBV_PATH_RECORD_REVERSIBLE | 1,
	};
	struct cma_sa_question question = {
		.method = UMAD_METHOD_GET,
		.attribute = UMAD_SA_ATTR_PATH_REC,
		.components = PATH_SERVICE_ID | PATH_DGID | PATH_SGID | PATH_REVERSIBLE |
			      PATH_NUMB_PATH | PATH_PKEY,
		.record = &path,
		.size = sizeof(path),
		.timeout_ms = id->timeout_ms,
	};

	memcpy(&path.sgid, &id->sgid, sizeof(path.sgid));
	memcpy(&path.dgid, &id->dgid, sizeof(path.dgid));
	if (id->src.family == AF_INET) {
		path.qosclass_sl = cpu_to_be16(id->tos << 4);
		question.components |= PATH_QOS_CLASS;
	} else {
		/* AF_INET6 has its flow information in the same place. */
		path.tclass = be32_to_cpu(id->src.ib.sib_flowinfo) >> 20;
		question.components |= PATH_TRAFFIC_CLASS;
	}
	id->query.done = path_answered;
	if (cma_ask_sa(id->port, &question, &id->query))
		path_answered(&id->query, -ENOMEM, NULL);
}

static void roce_path_found(struct cma_later *later)
{
	struct cma_id *id = container_of(later, struct cma_id, later);

	route_found(id, &id->path);
}

int cma_resolve_route(struct cma_id *id, u32 timeout_ms, struct cause *why)
{
	if (!timeout_ms)
		return cma_refuse(why, -EINVAL, "zero-timeout", "timeout_ms is 0");
	if (id->state != CMA_HAS_ADDRESS)
		return cma_wrong_state(id, "have just resolved its address", why);
	if (port_is_ethernet(id->port)) {
		if (cma_roce_check_interface(id, why))
			return -ENODEV;
		id->path = cma_roce_path(id);
	} else if (cma_check_sa(id->port, why)) {
		return -EAGAIN;
	}
	id->state = CMA_FINDING_ROUTE;
	id->timeout_ms = timeout_ms;
	cma_later_start(&id->later, port_is_ethernet(id->port) ? roce_path_found : ask_for_path);
	return 0;
}

int cma_set_route(struct cma_id *id, const struct ibv_path_record *path, struct cause *why)
{
	if (id->state != CMA_HAS_ADDRESS)
		return cma_wrong_state(id, "have just resolved its address", why);
	if (port_is_ethernet(id->port) && cma_roce_check_interface(id, why))
		return -ENODEV;
	route_found(id, path);
	return 0;
}

static int keep_services(struct cma_id *id, const struct mad_message *response)
{
	const struct umad_sa_packet *answer = (const void *)response->mad;
	size_t stride = be16_to_cpu(answer->attr_offset) * 8;
	size_t count = stride < sizeof(*id->services) || response->length < MAD_SA_HEADER_BYTES ?
			       0 :
			       (response->length - MAD_SA_HEADER_BYTES) / stride;

	if (!count)
		return cma_refuse(&id->cause, -ENOENT, "no-such-service",
				  "the SA has no such ServiceRecord");
	id->services = calloc(count, sizeof(*id->services));
	if (!id->services)
		return cma_refuse(&id->cause, -ENOMEM, "no-memory", "the fabric is out of memory");
	for (id->num_services = 0; id->num_services < count; id->num_services++)
		memcpy(&id->services[id->num_services],
		       (const u8 *)cma_sa_record(response) + id->num_services * stride,
		       sizeof(*id->services));
	return 0;
}

static void services_answered(struct mad_request *query, int err,
			      const struct mad_message *response)
{
	struct cma_id *id = container_of(query, struct cma_id, query);

	err = cma_sa_status(id->port, "a ServiceRecord", err, response, &id->cause) ?:
		      keep_services(id, response);
	if (err) {
		id->state = CMA_BOUND;
		cma_fail(id, "rdma_resolve_addrinfo", CMA_EVENT(CMA_ADDRINFO_ERROR, err));
		return;
	}
	id->dgid = id->services->gid;
	id->pkey = be16_to_cpu(id->services->pkey);
	id->dst.ib = (struct sockaddr_ib){ .sib_family = AF_IB,
					   .sib_pkey = id->services->pkey,
					   .sib_sid = id->services->id };
	cma_address_set_bytes(&id->dst, &id->dgid);
	id->state = CMA_HAS_SERVICE;
	cma_tell(id, CMA_ADDRINFO_RESOLVED);
}

int cma_resolve_service(struct cma_id *id, const u64 *service_id, const char *name,
			struct cause *why)
{
	struct sa_service_record service = { .id = cpu_to_be64(service_id ? *service_id : 0) };
	const struct cma_sa_question question = {
		.method = UMAD_SA_METHOD_GET_TABLE,
		.attribute = UMAD_SA_ATTR_SERVICE_REC,
		.components = (service_id ? SERVICE_ID : 0) | (name ? SERVICE_NAME : 0),
		.record = &service,
		.size = sizeof(service),
		.timeout_ms = SERVICE_TIMEOUT_MS,
	};
	int err;

	if (id->state != CMA_BOUND || !id->port || id->services)
		return cma_wrong_state(id, "be just bound, to an adapter", why);
	if (port_is_ethernet(id->port))
		return cma_refuse(why, -EOPNOTSUPP, "no-sa", "an Ethernet fabric has no SA to ask");
	if (name)
		memcpy(service.name, name, strnlen(name, sizeof(service.name) - 1));
	id->query.done = services_answered;
	err = cma_ask_sa(id->port, &question, &id->query);
	if (!err)
		id->state = CMA_FINDING_SERVICE;
	return err;
}
