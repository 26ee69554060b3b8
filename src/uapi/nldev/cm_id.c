/* `rdma resource show cm_id`. */
#include "cma/cma.h"
#include "uapi/nldev/restrack.h"

#include <string.h>

/* Linux's enum rdma_cm_state. */
enum {
	KERNEL_CM_IDLE,
	KERNEL_CM_ADDR_QUERY,
	KERNEL_CM_ADDR_RESOLVED,
	KERNEL_CM_ROUTE_QUERY,
	KERNEL_CM_ROUTE_RESOLVED,
	KERNEL_CM_CONNECT,
	KERNEL_CM_DISCONNECT,
	KERNEL_CM_ADDR_BOUND,
	KERNEL_CM_LISTEN,
};

static u8 kernel_state(const struct cma_id *id)
{
	switch (id->state) {
	case CMA_LISTENING:
		return KERNEL_CM_LISTEN;
	case CMA_FINDING_ADDRESS:
		return KERNEL_CM_ADDR_QUERY;
	case CMA_HAS_ADDRESS:
		return KERNEL_CM_ADDR_RESOLVED;
	case CMA_FINDING_ROUTE:
		return KERNEL_CM_ROUTE_QUERY;
	case CMA_HAS_ROUTE:
		return KERNEL_CM_ROUTE_RESOLVED;
	case CMA_CONNECTING:
		return KERNEL_CM_CONNECT;
	case CMA_CLOSING:
		return KERNEL_CM_DISCONNECT;
	default:
		return KERNEL_CM_ADDR_BOUND;
	}
}

/* An id that listens on the wildcard address does so on every adapter, and on no one port. */
static bool is_on(const struct cma_id *id, const struct node *adapter)
{
	if (id->port)
		return port_node(id->port) == adapter && id->state != CMA_REMOVED;
	return id->host == adapter->host && id->state == CMA_LISTENING;
}

static void find_ids(struct resources *found)
{
	list_for_each(const struct cma_id, id, &cma_ids, link)
		if (is_on(id, found->adapter))
			resource_add(found,
				     (struct restrack_entry){ .id = id->number,
							      .port = id->port ? id->port->num : 0,
							      .object = id });
}

static void put_address(struct nldev_call *call, u16 type, const union cma_address *address)
{
	struct sockaddr_storage storage = {};

	memcpy(&storage, address, cma_address_size(address->family));
	if (address->family)
		nldev_put(call, type, &storage, sizeof(storage));
}

static void put_id(struct nldev_call *call, const struct restrack_entry *resource, bool is_admin)
{
	const struct cma_id *id = resource->object;

	if (resource->port)
		nldev_put_u32(call, RDMA_NLDEV_ATTR_PORT_INDEX, resource->port);
	if (id->conn && id->conn->local_qpn) {
		nldev_put_u32(call, RDMA_NLDEV_ATTR_RES_LQPN, id->conn->local_qpn);
		nldev_put_u8(call, RDMA_NLDEV_ATTR_RES_TYPE, id->qp_type);
	}
	nldev_put_u32(call, RDMA_NLDEV_ATTR_RES_PS, id->port_space);
	nldev_put_u8(call, RDMA_NLDEV_ATTR_RES_STATE, kernel_state(id));
	put_address(call, RDMA_NLDEV_ATTR_RES_SRC_ADDR, &id->src);
	/* What listens for the id on an adapter is given its source alone. */
	if (id->port)
		put_address(call, RDMA_NLDEV_ATTR_RES_DST_ADDR, &id->dst);
	nldev_put_u32(call, RDMA_NLDEV_ATTR_RES_CM_IDN, resource->id);
	nldev_put_pid(call, id->pid);
}

const struct resource_type cm_id_resources = {
	.name = "cm_id",
	.table = RDMA_NLDEV_ATTR_RES_CM_ID,
	.entry = RDMA_NLDEV_ATTR_RES_CM_ID_ENTRY,
	.id = RDMA_NLDEV_ATTR_RES_CM_IDN,
	.has_port = true,
	.find = find_ids,
	.put = put_id,
};
RESOURCE_COMMAND(RES_CM_ID_GET, cm_id_resources);
