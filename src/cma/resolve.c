/* From a service to an address, from an address to a GID, and from a GID to a path. */
#include "cma/private.h"
#include "net/netdev.h"

#include <infiniband/umad_sa.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NEIGHBOUR_RETRY_MS 50
#define SERVICE_TIMEOUT_MS 2000

static void address_found(struct cma_id *id, struct ib_gid dgid)
{
	id->dgid = dgid;
	id->state = CMA_HAS_ADDRESS;
	cma_tell(id, CMA_ADDR_RESOLVED);
}

static void address_not_found(struct cma_id *id, int err)
{
	id->state = CMA_BOUND;
	cma_fail(id, "rdma_resolve_addr", CMA_EVENT(CMA_ADDR_ERROR, err));
}

/* ARP or neighbour discovery would get an answer. No packets stand for them. */
static bool neighbour_answers(struct cma_id *id, const struct netdev *own,
			      const struct netdev *other)
{
	const struct port *down;

	if (!other)
		return cma_refuse(&id->cause, false, "no-such-host",
				  "no host of the fabric has the address %s",
				  cma_address_name(&id->dst).text);
	if (other->host == own->host)
		return true;
	if (own->carrier && other->carrier)
		return cma_check_neighbour(own, other, &id->cause);
	down = port_at(own->carrier ? other->port : own->port);
	return cma_refuse(&id->cause, false, "port-down", "%s cannot be reached: %s is %s%s",
			  host_at(other->host)->name, port_name(down).text,
			  port_state_name(down->state),
			  down->state == PORT_DOWN ? "" : ", and waits for a subnet manager");
}

/* The id's own interface, or else the first with a route to its destination; or NULL. */
static const struct netdev *find_route(const struct cma_id *id)
{
	struct in6_addr ip = cma_address_ip(&id->dst);

	for_each_netdev(netdev, id->host)
		if ((!id->netdev || id->netdev == netdev) && netdev_route(netdev, &ip))
			return netdev;
	return NULL;
}

/* Chooses the source as IP routing would. Another host cannot be given a name for this machine. */
static void leave_by(struct cma_id *id, const struct netdev *netdev, bool remote)
{
	bool choose = cma_address_is_wildcard(&id->src);
	int family = cma_address_is_link_local(choose ? &id->dst : &id->src) ? AF_INET6 : AF_INET;

	if (choose || remote)
		cma_address_set_ip(&id->src, &netdev_address(netdev, family)->ip, netdev);
	cma_attach_netdev(id, netdev);
}

static void find_neighbour(uv_timer_t *timer)
{
	struct cma_id *id = container_of(timer, struct cma_id, timer);
	const struct netdev *other = cma_address_owner(&id->dst, id->host);
	const struct netdev *own = other && other->host == id->host ? other : find_route(id);
	u64 now = uv_now(timer->loop);

	if (!own) {
		cause_set(&id->cause, "not-in-fabric", "%s is not in a network of %s",
			  cma_address_name(&id->dst).text, host_netdev(id->host)->name);
		address_not_found(id, -ENODEV);
	} else if (neighbour_answers(id, own, other)) {
		leave_by(id, own, other != own);
		address_found(id, port_gid(port_at(other->port), 0));
	} else if (now >= id->give_up_ms) {
		address_not_found(id, -ETIMEDOUT);
	} else {
		uv_timer_start(timer, find_neighbour, min(id->give_up_ms - now, NEIGHBOUR_RETRY_MS),
			       0);
	}
}

/* The port that has @dgid, or else the first active one in its subnet. Any will do for loopback. */
static struct port *choose_port(const struct cma_id *id, const struct ib_gid *dgid, u16 pkey)
{
	const struct host *host = host_at(id->host);
	struct port *choice = NULL;

	for (unsigned int i = 0; i < host->num_adapters; i++) {
		for_each_port(port, host_adapter(host, i)) {
			if (dgid && port_match_pkey(port, pkey | IB_PKEY_FULL_MEMBER) < 0)
				continue;
			if (dgid && port_find_gid(port, dgid) >= 0)
				return port;
			if (!choice && port->state == PORT_ACTIVE &&
			    (!dgid || port->subnet_prefix == be64_to_cpu(dgid->prefix)))
				choice = port;
		}
	}
	return choice ?: dgid ? NULL : node_port(host_adapter(host, 0), 1);
}

static int resolve_gid(struct cma_id *id, struct cause *why)
{
	bool loopback = cma_address_is_wildcard(&id->dst);
	struct ib_gid dgid = cma_address_bytes(&id->dst), sgid;
	u16 pkey = be16_to_cpu(id->dst.ib.sib_pkey);
	struct port *port;

	if (!id->port) {
		port = choose_port(id, loopback ? NULL : &dgid, pkey);
		if (!port)
			return cma_refuse(
				why, -ENODEV, "no-port-for-gid",
				"no active port has P_Key %#06x and is in the subnet of %s", pkey,
				cma_gid_name(&dgid).text);
		sgid = port_find_gid(port, &dgid) < 0 ? port_gid(port, 0) : dgid;
		cma_address_set_bytes(&id->src, &sgid);
		cma_attach(id, port, &sgid, loopback ? port_pkey(port, 0) : pkey);
	}
	address_found(id, loopback ? id->sgid : dgid);
	return 0;
}

int cma_resolve_address(struct cma_id *id, const union cma_address *src,
			const union cma_address *dst, u32 timeout_ms, struct cause *why)
{
	union cma_address wildcard = { .ib.sib_family = dst->family };

	if (dst->family == AF_IB)
		wildcard.ib.sib_pkey = dst->ib.sib_pkey;
	if (id->state == CMA_IDLE) {
		int err = cma_bind(id, src->family ? src : &wildcard, why);

		if (err)
			return err;
	}
	if (id->state != CMA_BOUND && id->state != CMA_HAS_SERVICE)
		return cma_wrong_state(id, "be new or just bound", why);
	if (id->src.family != dst->family)
		return cma_refuse(why, -EINVAL, "mixed-families",
				  "the source %s and the destination %s are of different families",
				  cma_address_name(&id->src).text, cma_address_name(dst).text);
	id->dst = *dst;
	if (dst->family == AF_IB)
		return resolve_gid(id, why);
	if (cma_address_is_multicast(dst)) {
		leave_by(id, id->netdev ?: host_netdev(id->host), true);
		address_found(id, cma_mgid(id, dst));
		return 0;
	}
	id->state = CMA_FINDING_ADDRESS;
	id->give_up_ms = uv_now(id->timer.loop) + timeout_ms;
	find_neighbour(&id->timer);
	return 0;
}

static void route_found(struct cma_id *id, const void *path)
{
	memcpy(&id->path, path, sizeof(id->path));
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

int cma_resolve_route(struct cma_id *id, u32 timeout_ms, struct cause *why)
{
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
		.timeout_ms = timeout_ms,
	};
	int err;

	if (!timeout_ms)
		return cma_refuse(why, -EINVAL, "zero-timeout", "timeout_ms is 0");
	if (id->state != CMA_HAS_ADDRESS)
		return cma_wrong_state(id, "have just resolved its address", why);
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
	err = cma_ask_sa(id->port, &question, &id->query);
	if (!err)
		id->state = CMA_FINDING_ROUTE;
	return err;
}

int cma_set_route(struct cma_id *id, const struct ibv_path_record *path, struct cause *why)
{
	if (id->state != CMA_HAS_ADDRESS)
		return cma_wrong_state(id, "have just resolved its address", why);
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
	if (name)
		memcpy(service.name, name, strnlen(name, sizeof(service.name) - 1));
	id->query.done = services_answered;
	err = cma_ask_sa(id->port, &question, &id->query);
	if (!err)
		id->state = CMA_FINDING_SERVICE;
	return err;
}
