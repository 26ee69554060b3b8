/* Each host's port spaces: binding, listening, and finding the listener for a request. */
#include "cma/private.h"
#include "shm/pid.h"

#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Linux's defaults. */
#define FIRST_EPHEMERAL_PORT 32768
#define EPHEMERAL_PORTS 28232
#define FIRST_UNPRIVILEGED_PORT 1024

#define PORT_SPACE_MASK 0xffffffffffff0000ULL

/* The ids of a host that are bound to one port of one space. */
struct cma_binding {
	u32 host;
	u32 service_id;
	struct list ids;
};

static void *bindings;

static int compare_bindings(const void *left, const void *right)
{
	const struct cma_binding *a = left, *b = right;

	if (a->host != b->host)
		return a->host < b->host ? -1 : 1;
	return (a->service_id > b->service_id) - (a->service_id < b->service_id);
}

static struct cma_binding *find_binding(u32 host, u64 service_id)
{
	struct cma_binding key = { .host = host, .service_id = service_id }, **node;

	node = service_id >> 32 ? NULL : tfind(&key, &bindings, compare_bindings);
	return node ? *node : NULL;
}

static struct cma_binding *add_binding(u32 host, u32 service_id)
{
	struct cma_binding *binding = malloc(sizeof(*binding));

	if (!binding)
		return NULL;
	*binding = (struct cma_binding){ .host = host, .service_id = service_id };
	list_init(&binding->ids);
	if (tsearch(binding, &bindings, compare_bindings))
		return binding;
	free(binding);
	return NULL;
}

void cma_unbind(struct cma_id *id)
{
	if (!id->binding)
		return;
	list_del(&id->on_binding);
	if (list_empty(&id->binding->ids)) {
		tdelete(id->binding, &bindings, compare_bindings);
		free(id->binding);
	}
	id->binding = NULL;
}

const char *cma_port_space_name(u64 space)
{
	switch (space) {
	case RDMA_PS_TCP:
		return "TCP";
	case RDMA_PS_UDP:
		return "UDP";
	case RDMA_PS_IB:
		return "IB";
	case RDMA_PS_IPOIB:
		return "IPoIB";
	default:
		return NULL;
	}
}

struct name cma_service_name(u64 service_id)
{
	const char *kind = cma_port_space_name(service_id >> 16);
	struct name name;

	if (kind)
		snprintf(name.text, sizeof(name.text), "%s port %u", kind, (u16)service_id);
	else
		snprintf(name.text, sizeof(name.text), "service id %#llx",
			 (unsigned long long)service_id);
	return name;
}

/* Whether @id may have the port beside its other holders. */
static int check_sharing(const struct cma_id *id, const struct cma_binding *binding, bool reuse,
			 struct cause *why)
{
	list_for_each(const struct cma_id, other, &binding->ids, on_binding) {
		bool wildcard = cma_address_is_any(&id->src) || cma_address_is_any(&other->src);

		if (other == id || (reuse && other->reuse_address))
			continue;
		if (id->af_only && other->af_only && id->src.family != other->src.family)
			continue;
		if (wildcard || cma_address_same(&id->src, &other->src))
			return cma_refuse(why, wildcard ? -EADDRNOTAVAIL : -EADDRINUSE,
					  "port-in-use", "process %d has bound %s, %s",
					  pid_local(other->pid), cma_address_name(&other->src).text,
					  cma_service_name(binding->service_id).text);
	}
	return 0;
}

/* Returns the port's number, or 0. Ports go round, so that one just closed is not reused. */
static u16 find_free_port(u32 host, u32 space)
{
	static u32 rover;

	for (u32 tries = 0; tries < EPHEMERAL_PORTS; tries++) {
		u16 port = FIRST_EPHEMERAL_PORT + rover;

		rover = (rover + 1) % EPHEMERAL_PORTS;
		if (!find_binding(host, space << 16 | port))
			return port;
	}
	return 0;
}

/*
 * An AF_IB address names its space in the service id, as far as its mask goes. Returns 0 if none.
 */
static u32 select_ib_space(struct cma_id *id)
{
	static const u32 spaces[] = { RDMA_PS_IB, RDMA_PS_TCP, RDMA_PS_UDP };
	struct sockaddr_ib *ib = &id->src.ib;
	u64 mask = be64_to_cpu(ib->sib_sid_mask) & PORT_SPACE_MASK;

	for (size_t i = 0; i < ARRAY_SIZE(spaces); i++) {
		if (id->port_space != RDMA_PS_IB && id->port_space != spaces[i])
			continue;
		if ((be64_to_cpu(ib->sib_sid) ^ spaces[i] << 16) & mask)
			continue;
		ib->sib_sid = cpu_to_be64(spaces[i] << 16 | cma_address_port(&id->src));
		ib->sib_sid_mask |= cpu_to_be64(PORT_SPACE_MASK);
		return spaces[i];
	}
	return 0;
}

static int take_port(struct cma_id *id, struct cause *why)
{
	u32 space = id->src.family == AF_IB ? select_ib_space(id) : id->port_space;
	u16 port = cma_address_port(&id->src);
	struct cma_binding *binding;
	int err;

	if (!space)
		return cma_refuse(why, -EPROTONOSUPPORT, "wrong-port-space",
				  "%s is not in the id's port space",
				  cma_service_name(cma_service_id(id, &id->src)).text);
	if (port && port < FIRST_UNPRIVILEGED_PORT && geteuid())
		return cma_refuse(why, -EACCES, "privileged-port",
				  "port %u is below %u, so only root may bind it", port,
				  FIRST_UNPRIVILEGED_PORT);
	port = port ?: find_free_port(id->host, space);
	if (!port)
		return cma_refuse(why, -EADDRNOTAVAIL, "out-of-ports",
				  "all %u ephemeral ports of the host are bound", EPHEMERAL_PORTS);

	binding = find_binding(id->host, space << 16 | port) ?:
			  add_binding(id->host, space << 16 | port);
	if (!binding)
		return -ENOMEM;
	err = check_sharing(id, binding, id->reuse_address, why);
	if (err)
		return err;
	cma_address_set_port(&id->src, port);
	id->binding = binding;
	list_add_tail(&binding->ids, &id->on_binding);
	return 0;
}

bool cma_port_has_gid(const struct port *port, const struct ib_gid *gid)
{
	int index = port_find_gid(port, gid);

	return index >= 0 && port_gid(port, index).prefix == gid->prefix;
}

static int attach_by_gid(struct cma_id *id, struct cause *why)
{
	const struct host *host = host_at(id->host);
	struct ib_gid gid = cma_address_bytes(&id->src);

	for (unsigned int i = 0; i < host->num_adapters; i++) {
		for_each_port(port, host_adapter(host, i)) {
			if (port_is_ethernet(port) || !cma_port_has_gid(port, &gid))
				continue;
			cma_attach(id, port, &gid, be16_to_cpu(id->src.ib.sib_pkey));
			return 0;
		}
	}
	return cma_refuse(why, -ENODEV, "not-own-address",
			  "no InfiniBand port of %s has the GID %s", host->name,
			  cma_gid_name(&gid).text);
}

static int refuse_other_interface(const struct cma_id *id, struct cause *why)
{
	return cma_refuse(why, id->port_space == RDMA_PS_IPOIB ? -EINVAL : -ENODEV, "not-in-fabric",
			  "%s is on an interface that has no adapter; use an address of %s",
			  cma_address_name(&id->src).text, host_netdev(id->host)->name);
}

/* Linux goes by the scope alone, and does not look whether the interface has the address. */
static int attach_by_scope(struct cma_id *id, struct cause *why)
{
	const struct netdev *netdev = netdev_with_index(id->host, id->src.in6.sin6_scope_id);

	if (!id->src.in6.sin6_scope_id)
		return cma_refuse(why, -EINVAL, "no-scope",
				  "the link-local address %s needs a sin6_scope_id",
				  cma_address_name(&id->src).text);
	if (!netdev)
		return refuse_other_interface(id, why);
	return cma_attach_netdev(id, netdev, why);
}

static int attach_by_ip(struct cma_id *id, struct cause *why)
{
	const struct netdev *netdev;

	if (cma_address_is_link_local(&id->src))
		return attach_by_scope(id, why);
	netdev = cma_address_owner(&id->src);
	if (!netdev && cma_address_is_machines(&id->src))
		return refuse_other_interface(id, why);
	if (!netdev || netdev->host != id->host)
		return cma_refuse(why, -EADDRNOTAVAIL, "not-own-address",
				  "%s is not an address of %s", cma_address_name(&id->src).text,
				  host_at(id->host)->name);
	return cma_attach_netdev(id, netdev, why);
}

int cma_bind(struct cma_id *id, const union cma_address *address, struct cause *why)
{
	int err = 0;

	if (id->state != CMA_IDLE)
		return cma_wrong_state(id, "be new", why);
	id->src = *address;
	if (!id->af_only_set)
		id->af_only = address->family == AF_INET;
	if (!cma_address_is_any(address))
		err = address->family == AF_IB ? attach_by_gid(id, why) : attach_by_ip(id, why);
	err = err ?: cma_check_adapter(id, why) ?: take_port(id, why);
	if (err) {
		id->src = (union cma_address){ .ib = { 0 } };
		cma_detach(id);
		return err;
	}
	id->dst.family = address->family;
	id->state = CMA_BOUND;
	return 0;
}

int cma_listen(struct cma_id *id, struct cause *why)
{
	const union cma_address wildcard = { .ib.sib_family = AF_INET };
	int err = id->state == CMA_IDLE ? cma_bind(id, &wildcard, why) : 0;

	if (err)
		return err;
	if (id->state != CMA_BOUND)
		return cma_wrong_state(id, "be new or just bound", why);
	/* A listener shares its port with nobody, whatever they asked for. */
	err = check_sharing(id, id->binding, false, why);
	if (err)
		return err;
	id->reuse_address = false;
	id->state = CMA_LISTENING;
	return 0;
}

bool cma_has_listener(u32 host, u64 service_id)
{
	const struct cma_binding *binding = find_binding(host, service_id);

	if (!binding)
		return false;
	list_for_each(struct cma_id, id, &binding->ids, on_binding)
		if (id->state == CMA_LISTENING)
			return true;
	return false;
}

static bool listens_at(const struct cma_id *id, const struct port *port,
		       const union cma_address *dst)
{
	if (id->port && id->port != port)
		return false;
	if (id->src.family == AF_IB)
		return true;
	if (cma_address_is_any(&id->src))
		return dst->family && (!id->af_only || dst->family == id->src.family);
	return cma_address_same(&id->src, dst);
}

/* "fe80::1%roce0" */
static struct name scoped_name(u32 host, const union cma_address *address)
{
	struct name name = cma_address_name(address);
	const struct netdev *scope = cma_address_is_link_local(address) ?
					     netdev_with_index(host, address->in6.sin6_scope_id) :
					     NULL;
	size_t used = strlen(name.text);

	if (scope)
		snprintf(name.text + used, sizeof(name.text) - used, "%%%s", scope->name);
	return name;
}

int cma_find_listener(const struct cm_conn *conn, const union cma_address *dst,
		      struct cma_id **listener, struct cause *why)
{
	const struct port *port = port_at(conn->peer.port);
	u32 host = port_node(port)->host;
	u64 service_id = be64_to_cpu(conn->path.service_id);
	const struct cma_binding *binding = find_binding(host, service_id);
	const struct cma_id *elsewhere = NULL;

	if (!binding)
		return cma_refuse(why, CM_REJ_INVALID_SERVICE_ID, "no-listener",
				  "nothing on %s listens on %s", host_at(host)->name,
				  cma_service_name(service_id).text);
	list_for_each(struct cma_id, id, &binding->ids, on_binding) {
		if (id->state != CMA_LISTENING || (id->port && id->port->node != port->node))
			continue;
		if (listens_at(id, port, dst)) {
			*listener = id;
			return 0;
		}
		elsewhere = id;
	}
	if (elsewhere)
		return cma_refuse(why, CM_REJ_CONSUMER, "listener-elsewhere",
				  "process %d on %s listens on %s at %s, but the request is for %s",
				  pid_local(elsewhere->pid), host_at(host)->name,
				  cma_service_name(service_id).text,
				  scoped_name(host, &elsewhere->src).text,
				  dst->family ? scoped_name(host, dst).text : "an AF_IB address");
	return cma_refuse(
		why, CM_REJ_INVALID_SERVICE_ID, "no-listener",
		"process %d has bound %s, but does not listen on it at %s",
		pid_local(container_of(binding->ids.next, struct cma_id, on_binding)->pid),
		cma_service_name(service_id).text, node_name(port_node(port)).text);
}
