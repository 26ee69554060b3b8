/* From an address to an adapter, and to the GID of the peer. */
#include "cma/private.h"
#include "net/eth/neighbour.h"
#include "netdev/interfaces.h"

#define NEIGHBOUR_RETRY_MS 50

static void address_not_found(struct cma_id *id, int err)
{
	id->state = CMA_BOUND;
	cma_fail(id, "rdma_resolve_addr", CMA_EVENT(CMA_ADDR_ERROR, err));
}

static void address_found(struct cma_id *id)
{
	if (cma_check_adapter(id, &id->cause)) {
		cma_detach(id);
		address_not_found(id, -ENODEV);
		return;
	}
	id->state = CMA_HAS_ADDRESS;
	cma_tell(id, CMA_ADDR_RESOLVED);
}

static void address_found_later(struct cma_later *later)
{
	address_found(container_of(later, struct cma_id, later));
}

/* ARP or neighbour discovery would get an answer. No packets stand for them. */
static bool neighbour_answers(struct cma_id *id, const struct netdev *own,
			      const struct netdev *other)
{
	struct in6_addr ip = cma_address_ip(&id->dst);
	const struct port *down;

	if (cma_address_is_link_local(&id->dst) && !id->netdev && other && other->host != own->host)
		return cma_refuse(&id->cause, false, "no-scope",
				  "the link-local address %s needs the sin6_scope_id of %s",
				  cma_address_name(&id->dst).text, own->name);
	if (port_is_ethernet(port_at(own->port)))
		return !eth_find_neighbour(own, &ip, id->dmac, &id->cause);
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

static const struct netdev *find_real_route(const struct cma_id *id)
{
	struct in6_addr ip = cma_address_ip(&id->dst);

	if (ip_family(&ip) != id->dst.family)
		return NULL;
	return id->netdev ?: interfaces_route(&ip);
}

/* The interface that IP routing would choose, if that is one with an adapter; or NULL. */
static const struct netdev *find_route(const struct cma_id *id, const struct netdev *other)
{
	/* IPv4 takes any destination to be on the link of an interface that it is told to use. */
	if (id->netdev && (id->dst.family == AF_INET || cma_address_is_multicast(&id->dst)))
		return id->netdev;
	if (!id->netdev && other && other->host == id->host)
		return other;
	return cma_address_route(&id->dst, id->host, id->netdev) ?:
		       (fabric()->options.netdev ? find_real_route(id) : NULL);
}

static void explain_no_route(struct cma_id *id)
{
	const char *interface = host_netdev(id->host)->name;

	if (cma_address_is_multicast(&id->dst))
		cause_set(
			&id->cause, "not-in-fabric",
			"no route leads to the group %s by %s; give an address of %s as the source",
			cma_address_name(&id->dst).text, interface, interface);
	else
		cause_set(&id->cause, "not-in-fabric",
			  "%s is not in a network of %s; use a host's name, or its address there",
			  cma_address_name(&id->dst).text, interface);
}

/* An id that was bound to an address keeps the GID that it got then. */
static int leave_by(struct cma_id *id, const struct netdev *netdev)
{
	if (cma_address_is_wildcard(&id->src))
		cma_address_set_netdev(&id->src, netdev, &id->dst);
	return id->source.port ? 0 : cma_attach_netdev(id, netdev, &id->cause);
}

static void neighbour_found(struct cma_id *id, const struct netdev *own, const struct netdev *other)
{
	int err = leave_by(id, own);

	if (err) {
		address_not_found(id, err);
		return;
	}
	if (port_is_ethernet(id->port)) {
		id->dgid = cma_roce_gid(&id->dst);
		cma_roce_update_neighbour(id, other);
	} else if (cma_address_is_multicast(&id->dst)) {
		id->dgid = cma_mgid(id, &id->dst);
	} else {
		id->dgid = other->host == id->host ? id->sgid : port_gid(port_at(other->port), 0);
	}
	address_found(id);
}

static bool is_own_address(const struct cma_id *id, const union cma_address *address)
{
	const struct netdev *owner = cma_address_owner(address);

	return owner && owner->host == id->host;
}

/* ip_route_output_key() looks for the source address, then the interface; IPv6 for the latter. */
static int check_bound_source(const struct cma_id *id, struct cause *why)
{
	if (!id->source.port)
		return 0;
	if (id->src.family == AF_INET && !is_own_address(id, &id->src))
		return cma_refuse(why, -ENETUNREACH, "stale-gid",
				  "%s has left %s since the id was bound to it",
				  cma_address_name(&id->src).text, host_at(id->host)->name);
	if (cma_roce_check_interface(id, why))
		return id->src.family == AF_INET ? -ENODEV : -ENETUNREACH;
	return 0;
}

static void find_neighbour(uv_timer_t *timer)
{
	struct cma_id *id = container_of(timer, struct cma_id, timer);
	const struct netdev *other = cma_address_owner(&id->dst), *own = find_route(id, other);
	int err = check_bound_source(id, &id->cause);
	u64 now = uv_now(timer->loop);

	if (err) {
		address_not_found(id, err);
	} else if (!own) {
		explain_no_route(id);
		address_not_found(id, -ENODEV);
	} else if (cma_address_is_multicast(&id->dst) || neighbour_answers(id, own, other)) {
		neighbour_found(id, own, other);
	} else if (now >= id->give_up_ms) {
		address_not_found(id, -ETIMEDOUT);
	} else {
		uv_timer_start(timer, find_neighbour, min(id->give_up_ms - now, NEIGHBOUR_RETRY_MS),
			       0);
	}
}

static void find_neighbour_later(struct cma_later *later)
{
	find_neighbour(&container_of(later, struct cma_id, later)->timer);
}

static int resolve_ip(struct cma_id *id, u32 timeout_ms, struct cause *why)
{
	int err = check_bound_source(id, why);

	if (err)
		return err;
	if (id->src.family == AF_INET && cma_address_is_loopback(&id->src) &&
	    !is_own_address(id, &id->dst) && !cma_address_is_machines(&id->dst))
		return cma_refuse(why, -EINVAL, "loopback-address",
				  "nothing leaves the host from %s; bind an address of %s, or none",
				  cma_address_name(&id->src).text, host_netdev(id->host)->name);
	id->give_up_ms = uv_now(id->timer.loop) + timeout_ms;
	cma_later_start(&id->later, find_neighbour_later);
	return 0;
}

static struct port *first_active_port(const struct host *host)
{
	for (unsigned int i = 0; i < host->num_adapters; i++)
		for_each_port(port, host_adapter(host, i))
			if (port->state == PORT_ACTIVE)
				return port;
	return node_port(host_adapter(host, 0), 1);
}

/* This succeeds for IP addresses too. It is the listener's side that then refuses them. */
static int resolve_loopback(struct cma_id *id)
{
	if (!id->port) {
		struct port *port = first_active_port(host_at(id->host));
		struct ib_gid sgid = port_gid(port, 0);

		cma_attach(id, port, &sgid, port_pkey(port, 0));
		cma_address_set_loopback(&id->src);
	}
	id->dgid = id->sgid;
	cma_later_start(&id->later, address_found_later);
	return 0;
}

/* The first port that has @dgid or is active in its subnet, even if a later one has it. */
static struct port *choose_port(const struct host *host, const struct ib_gid *dgid, u16 pkey)
{
	for (unsigned int i = 0; i < host->num_adapters; i++) {
		for_each_port(port, host_adapter(host, i)) {
			if (port_match_pkey(port, pkey | IB_PKEY_FULL_MEMBER) < 0)
				continue;
			if (cma_port_has_gid(port, dgid) ||
			    (port->state == PORT_ACTIVE &&
			     port_gid(port, 0).prefix == dgid->prefix))
				return port;
		}
	}
	return NULL;
}

static int resolve_gid(struct cma_id *id, struct cause *why)
{
	struct ib_gid dgid = cma_address_bytes(&id->dst), sgid;
	u16 pkey = be16_to_cpu(id->dst.ib.sib_pkey);
	struct port *port;

	if (!id->port) {
		port = choose_port(host_at(id->host), &dgid, pkey);
		if (!port)
			return cma_refuse(
				why, -ENODEV, "no-port-for-gid",
				"no active port has P_Key %#06x and is in the subnet of %s", pkey,
				cma_gid_name(&dgid).text);
		sgid = port->state == PORT_ACTIVE ? port_gid(port, 0) : dgid;
		cma_address_set_bytes(&id->src, &sgid);
		cma_attach(id, port, &sgid, be16_to_cpu(id->src.ib.sib_pkey));
	}
	id->dgid = dgid;
	cma_later_start(&id->later, address_found_later);
	return 0;
}

/* The source of an id that is not bound takes its scope, or its P_Key, from the destination. */
static int bind_for(struct cma_id *id, const union cma_address *dst, struct cause *why)
{
	union cma_address wildcard = { .ib.sib_family = dst->family };
	int err;

	if (dst->family == AF_IB)
		wildcard.ib.sib_pkey = dst->ib.sib_pkey;
	err = cma_bind(id, &wildcard, why);
	if (!err && dst->family == AF_INET6 &&
	    (IN6_IS_ADDR_LINKLOCAL(&dst->in6.sin6_addr) ||
	     IN6_IS_ADDR_MC_LINKLOCAL(&dst->in6.sin6_addr)))
		id->netdev = netdev_with_index(id->host, dst->in6.sin6_scope_id);
	return err;
}

/* Under --private-ports, localhost and the wildcard mean the host's own address. */
static void replace_localhost(struct cma_id *id)
{
	const struct netdev *netdev = id->netdev ?: host_netdev(id->host);

	if (cma_address_is_localhost(&id->src))
		cma_address_set_netdev(&id->src, netdev, &id->dst);
	if (cma_address_is_localhost(&id->dst) || cma_address_is_wildcard(&id->dst))
		cma_address_set_netdev(&id->dst, netdev, &id->dst);
}

int cma_resolve_address(struct cma_id *id, const union cma_address *src,
			const union cma_address *dst, u32 timeout_ms, struct cause *why)
{
	int err = 0;

	if (id->state == CMA_IDLE)
		err = src->family ? cma_bind(id, src, why) : bind_for(id, dst, why);
	if (err)
		return err;
	if (id->state != CMA_BOUND && id->state != CMA_HAS_SERVICE)
		return cma_wrong_state(id, "be new or just bound", why);
	if (id->src.family != dst->family)
		return cma_refuse(why, -EINVAL, "mixed-families",
				  "the source %s and the destination %s are of different families",
				  cma_address_name(&id->src).text, cma_address_name(dst).text);
	id->dst = *dst;
	if (dst->family != AF_IB && fabric()->options.private_ports)
		replace_localhost(id);

	if (cma_address_is_any(&id->dst))
		err = resolve_loopback(id);
	else if (dst->family == AF_IB)
		err = resolve_gid(id, why);
	else
		err = resolve_ip(id, timeout_ms, why);
	if (!err)
		id->state = CMA_FINDING_ADDRESS;
	return err;
}
