/* The life of an rdma_cm id, its options, and its events. */
#include "cma/private.h"
#include "net/eth/gid_table.h"

#include "hca/hotplug.h"

#include <stdio.h>
#include <stdlib.h>

LIST(cma_ids);

struct cma_id *cma_create(u32 host, s32 pid, enum rdma_ucm_port_space port_space,
			  enum ibv_qp_type qp_type)
{
	struct cma_id *id = calloc(1, sizeof(*id));
	static u32 next_number;

	if (!id)
		return NULL;
	id->number = next_number++;
	id->host = host;
	id->pid = pid;
	id->port_space = port_space;
	id->qp_type = qp_type;
	list_init(&id->joins);
	cma_later_init(&id->later, pid);
	uv_timer_init(uv_default_loop(), &id->timer);
	list_add_tail(&cma_ids, &id->link);
	return id;
}

static void stop(struct cma_id *id)
{
	cma_close_conn(id);
	cma_later_cancel(&id->later);
	uv_timer_stop(&id->timer);
	mad_cancel(&id->query);
	list_for_each_safe(struct cma_join, join, &id->joins, on_id)
		cma_leave(join);
	cma_unbind(id);
}

static void free_id(uv_handle_t *timer)
{
	free(container_of(timer, struct cma_id, timer));
}

void cma_destroy(struct cma_id *id)
{
	stop(id);
	cma_detach(id);
	list_del(&id->link);
	free(id->services);
	uv_close((uv_handle_t *)&id->timer, free_id);
}

void cma_remove_adapter(const struct node *adapter)
{
	list_for_each(struct cma_id, id, &cma_ids, link) {
		if (!id->port || port_node(id->port) != adapter || id->state == CMA_REMOVED)
			continue;
		stop(id);
		id->state = CMA_REMOVED;
		cause_set(&id->cause, "device-removed", "%s was removed", node_name(adapter).text);
		cma_fail(id, "rdma_cm id", CMA_EVENT(CMA_DEVICE_REMOVAL, 0));
	}
}
ON_UNPLUG(cma_remove_adapter);

int cma_check_adapter(const struct cma_id *id, struct cause *why)
{
	if (!id->port || !port_node(id->port)->removed)
		return 0;
	return cma_refuse(why, -ENODEV, "device-removed",
			  "%s was removed, and has yet to come back",
			  node_name(port_node(id->port)).text);
}

void cma_attach(struct cma_id *id, struct port *port, const struct ib_gid *sgid, u16 pkey)
{
	id->port = port;
	id->sgid = *sgid;
	id->pkey = pkey;
}

int cma_attach_netdev(struct cma_id *id, const struct netdev *netdev, struct cause *why)
{
	struct port *port = port_at(netdev->port);
	struct ib_gid gid = port_gid(port, 0);

	if (port_is_ethernet(port))
		return cma_roce_attach(id, netdev, why);
	id->netdev = netdev;
	cma_attach(id, port, &gid, port_pkey(port, 0) | IB_PKEY_FULL_MEMBER);
	return 0;
}

void cma_detach(struct cma_id *id)
{
	gid_release(&id->source);
	id->port = NULL;
	id->netdev = NULL;
}

u64 cma_service_id(const struct cma_id *id, const union cma_address *address)
{
	if (address->family == AF_IB)
		return be64_to_cpu(address->ib.sib_sid);
	return (u64)id->port_space << 16 | cma_address_port(address);
}

int cma_set_reuse_address(struct cma_id *id, bool reuse)
{
	if (reuse ? id->state == CMA_LISTENING : id->state != CMA_IDLE)
		return -EINVAL;
	id->reuse_address = reuse;
	return 0;
}

int cma_set_af_only(struct cma_id *id, bool af_only)
{
	if (id->state != CMA_IDLE && id->state != CMA_BOUND)
		return -EINVAL;
	id->af_only = af_only;
	id->af_only_set = true;
	return 0;
}

int cma_set_ack_timeout(struct cma_id *id, u8 timeout)
{
	if (id->qp_type != IBV_QPT_RC && id->qp_type != IBV_QPT_XRC_SEND)
		return -EINVAL;
	id->ack_timeout = timeout;
	id->ack_timeout_set = true;
	return 0;
}

void cma_tell(struct cma_id *id, enum cma_event_type type)
{
	id->handler(id, CMA_EVENT(type, 0));
}

void cma_record(const struct cma_id *id, enum failure_kind kind, const char *verb,
		const char *outcome, const struct cause *cause)
{
	struct failure failure = {
		.kind = kind,
		.host = id->host,
		.pid = id->pid,
		.qpn = id->conn ? id->conn->local_qpn : 0,
		.cause = *cause,
	};

	failure_record(&failure, verb, outcome);
}

void cma_fail(struct cma_id *id, const char *verb, const struct cma_event *event)
{
	static const char *const names[] = {
		[CMA_ADDR_ERROR] = "ADDR_ERROR",	   [CMA_ROUTE_ERROR] = "ROUTE_ERROR",
		[CMA_UNREACHABLE] = "UNREACHABLE",	   [CMA_REJECTED] = "REJECTED",
		[CMA_DISCONNECTED] = "DISCONNECTED",	   [CMA_DEVICE_REMOVAL] = "DEVICE_REMOVAL",
		[CMA_MULTICAST_ERROR] = "MULTICAST_ERROR", [CMA_ADDRINFO_ERROR] = "ADDRINFO_ERROR",
	};
	char outcome[sizeof(((struct failure *)0)->outcome)];

	if (!id->handler(id, event))
		return;
	snprintf(outcome, sizeof(outcome), "RDMA_CM_EVENT_%s, status %d", names[event->resp.event],
		 (int)event->resp.status);
	cma_record(id, FAILURE_CONNECTION, verb, outcome, &id->cause);
}

const char *cma_state_name(const struct cma_id *id)
{
	static const char *const names[] = {
		[CMA_IDLE] = "new",
		[CMA_BOUND] = "bound",
		[CMA_LISTENING] = "listening",
		[CMA_FINDING_SERVICE] = "resolving-service",
		[CMA_HAS_SERVICE] = "service-resolved",
		[CMA_FINDING_ADDRESS] = "resolving-address",
		[CMA_HAS_ADDRESS] = "address-resolved",
		[CMA_FINDING_ROUTE] = "resolving-route",
		[CMA_HAS_ROUTE] = "route-resolved",
		[CMA_CLOSING] = "disconnected",
		[CMA_REMOVED] = "removed",
	};

	if (id->state != CMA_CONNECTING)
		return names[id->state];
	switch (id->conn->state) {
	case CM_ESTABLISHED:
		return "connected";
	case CM_DREQ_SENT:
		return "disconnecting";
	case CM_IDLE:
	case CM_TIMEWAIT:
		return "finished";
	default:
		return "connecting";
	}
}

int cma_wrong_state(const struct cma_id *id, const char *needed, struct cause *why)
{
	return cma_refuse(why, -EINVAL, "wrong-cm-state", "the id must %s, but its state is %s",
			  needed, cma_state_name(id));
}
