/*
 * The host's interfaces in rtnetlink: their links, addresses and routes.
 *
 * A query goes to the kernel unchanged, and our messages are slipped in before the end of the
 * reply. The kernel's last datagram stays queued until then, which keeps poll() right. A program
 * that reads in a way that we do not see gets the kernel's whole answer, without them. Our answer
 * about a single route takes the place of the kernel's, which would name the loopback interface.
 */
#include "base/sys.h"
#include "net/ip_plan.h"
#include "preload/host/host.h"

#include <linux/if.h>
#include <linux/if_ether.h>
#include <linux/rtnetlink.h>
#include <stdlib.h>
#include <string.h>

#define FOREVER UINT32_MAX
#define LOOPBACK_INDEX 1
/* Each rail has a route to the others. Their metrics differ, as they must. */
#define FIRST_GATEWAY_METRIC 100

/* What `ip route get` asks. */
struct route_query {
	struct in6_addr dst, src;
	bool has_src;
	u32 oif;
};

/*
 * The calling thread's query that they have a part in, and one on another socket: `ip route` asks
 * for an interface's name in the middle of a dump.
 */
static THREAD_LOCAL struct query {
	enum {
		QUERY_NONE,
		QUERY_AT_KERNELS,
		QUERY_AT_OURS,
	} stage;
	int fd;
	struct nlmsghdr request;
	u8 family;
	const struct netdev *next; /* the interface to tell of next, or NULL */
	bool just_one;
	struct route_query route;
} query, other_query;

static bool uses_rtnetlink;

/* A datagram under construction, and the message in it that is being extended. */
struct datagram {
	size_t size;
	struct nlmsghdr *message;
	u32 port;
	u8 bytes[256 + 192 * NETDEV_ADDRESSES];
};

static bool is_dump(const struct nlmsghdr *request)
{
	return request->nlmsg_flags & NLM_F_DUMP;
}

static bool is_single_route(const struct nlmsghdr *request)
{
	return request->nlmsg_type == RTM_GETROUTE && !is_dump(request);
}

static void append(struct datagram *to, const void *data, size_t size)
{
	memcpy(to->bytes + to->size, data, size);
	to->size += NLMSG_ALIGN(size);
	to->message->nlmsg_len += NLMSG_ALIGN(size);
}

static void begin_message(struct datagram *to, u16 type, const void *body, size_t size)
{
	const struct nlmsghdr header = {
		.nlmsg_type = type,
		.nlmsg_flags = is_dump(&query.request) ? NLM_F_MULTI : 0,
		.nlmsg_seq = query.request.nlmsg_seq,
		.nlmsg_pid = to->port,
	};

	to->message = (struct nlmsghdr *)(to->bytes + to->size);
	append(to, &header, sizeof(header));
	append(to, body, size);
}

static void put_bytes(struct datagram *to, u16 type, const void *value, size_t size)
{
	append(to, &(struct rtattr){ RTA_LENGTH(size), type }, sizeof(struct rtattr));
	append(to, value, size);
}

#define put(to, type, value)                                  \
	({                                                    \
		const __auto_type value_ = value;             \
		put_bytes(to, type, &value_, sizeof(value_)); \
	})

static void put_ip(struct datagram *to, u16 type, const struct in6_addr *ip)
{
	if (ip_family(ip) == AF_INET)
		put(to, type, ip_to_v4(ip));
	else
		put(to, type, *ip);
}

/* Attributes that are put between these two are nested. */
static struct rtattr *begin_nest(struct datagram *to, u16 type)
{
	struct rtattr *nest = (struct rtattr *)(to->bytes + to->size);

	append(to, &(struct rtattr){ .rta_type = type }, sizeof(*nest));
	return nest;
}

static void end_nest(const struct datagram *to, struct rtattr *nest)
{
	nest->rta_len = to->bytes + to->size - (u8 *)nest;
}

static void put_vlan(struct datagram *to, const struct netdev *netdev)
{
	struct rtattr *info, *data;

	put(to, IFLA_LINK, own_interface_towards(netdev)->index);
	info = begin_nest(to, IFLA_LINKINFO);
	put_bytes(to, IFLA_INFO_KIND, "vlan", sizeof("vlan"));
	data = begin_nest(to, IFLA_INFO_DATA);
	put(to, IFLA_VLAN_PROTOCOL, htons(ETH_P_8021Q));
	put(to, IFLA_VLAN_ID, netdev->vlan);
	end_nest(to, data);
	end_nest(to, info);
}

static void put_link(struct datagram *to, const struct netdev *netdev)
{
	const struct ifinfomsg link = {
		.ifi_type = netdev->type,
		.ifi_index = netdev->index,
		.ifi_flags = netdev_flags(netdev),
	};
	const bool running = link.ifi_flags & IFF_RUNNING;

	begin_message(to, RTM_NEWLINK, &link, sizeof(link));
	put_bytes(to, IFLA_IFNAME, netdev->name, strlen(netdev->name) + 1);
	put(to, IFLA_TXQLEN, (u32)netdev->tx_queue_len);
	put(to, IFLA_OPERSTATE, (u8)(running ? IF_OPER_UP : IF_OPER_DOWN));
	put(to, IFLA_LINKMODE, (u8)IF_LINK_MODE_DEFAULT);
	put(to, IFLA_MTU, (u32)netdev->mtu);
	put(to, IFLA_GROUP, (u32)0);
	put(to, IFLA_CARRIER, (u8)running);
	put_bytes(to, IFLA_QDISC, "mq", sizeof("mq"));
	put_bytes(to, IFLA_ADDRESS, netdev->hardware, netdev->hardware_len);
	put_bytes(to, IFLA_BROADCAST, netdev->broadcast, netdev->hardware_len);
	if (netdev->vlan)
		put_vlan(to, netdev);
}

static void put_address(struct datagram *to, const struct netdev *netdev,
			const struct ip_prefix *address)
{
	const struct ifa_cacheinfo lifetime = { .ifa_prefered = FOREVER, .ifa_valid = FOREVER };
	const struct ifaddrmsg header = {
		.ifa_family = ip_family(&address->ip),
		.ifa_prefixlen = address->length,
		.ifa_flags = IFA_F_PERMANENT,
		.ifa_scope =
			IN6_IS_ADDR_LINKLOCAL(&address->ip) ? RT_SCOPE_LINK : RT_SCOPE_UNIVERSE,
		.ifa_index = netdev->index,
	};

	begin_message(to, RTM_NEWADDR, &header, sizeof(header));
	put(to, IFA_CACHEINFO, lifetime);
	if (header.ifa_family == AF_INET6) {
		put(to, IFA_ADDRESS, address->ip);
		return;
	}
	put(to, IFA_ADDRESS, ip_to_v4(&address->ip));
	put(to, IFA_LOCAL, ip_to_v4(&address->ip));
	put(to, IFA_BROADCAST, ip_v4_broadcast(address));
	put_bytes(to, IFA_LABEL, netdev->name, strlen(netdev->name) + 1);
}

static void put_gateway(struct datagram *to, const struct ip_prefix *address)
{
	const struct in6_addr gateway = ip_plan_gateway(address);

	put_ip(to, RTA_GATEWAY, &gateway);
}

/* To the network of @address, or with @is_routed to the wider one beyond its gateway. */
static void put_route(struct datagram *to, const struct netdev *netdev,
		      const struct ip_prefix *address, bool is_routed)
{
	const struct ip_prefix prefix = {
		.ip = address->ip,
		.length = is_routed ? address->routed_length : address->length,
	};
	const struct in6_addr network = ip_network(&prefix);
	const bool is_ipv4 = ip_family(&address->ip) == AF_INET;
	const struct rtmsg route = {
		.rtm_family = ip_family(&address->ip),
		.rtm_dst_len = prefix.length,
		.rtm_table = RT_TABLE_MAIN,
		.rtm_protocol = is_routed ? RTPROT_STATIC : RTPROT_KERNEL,
		.rtm_scope = is_ipv4 && !is_routed ? RT_SCOPE_LINK : RT_SCOPE_UNIVERSE,
		.rtm_type = RTN_UNICAST,
	};

	begin_message(to, RTM_NEWROUTE, &route, sizeof(route));
	put(to, RTA_TABLE, (u32)RT_TABLE_MAIN);
	put_ip(to, RTA_DST, &network);
	if (is_ipv4)
		put_ip(to, RTA_PREFSRC, &address->ip);
	put(to, RTA_OIF, netdev->index);
	if (is_routed) {
		put_gateway(to, address);
		put(to, RTA_PRIORITY, (u32)FIRST_GATEWAY_METRIC + netdev->rail);
	}
}

static void put_single_route(struct datagram *to, const struct netdev *netdev)
{
	const struct route_query *asked = &query.route;
	const struct ip_prefix *source = netdev_source(netdev, &asked->dst);
	const bool is_local = netdev_has_address(netdev, &asked->dst);
	const u8 bits = query.family == AF_INET ? 32 : 128;
	const struct rtmsg route = {
		.rtm_family = query.family,
		.rtm_dst_len = bits,
		.rtm_src_len = asked->has_src ? bits : 0,
		.rtm_table = RT_TABLE_MAIN,
		.rtm_protocol = query.family == AF_INET ? RTPROT_UNSPEC : RTPROT_KERNEL,
		.rtm_type = is_local ? RTN_LOCAL : RTN_UNICAST,
		.rtm_flags = query.family == AF_INET ? RTM_F_CLONED : 0,
	};

	begin_message(to, RTM_NEWROUTE, &route, sizeof(route));
	put(to, RTA_TABLE, (u32)RT_TABLE_MAIN);
	put_ip(to, RTA_DST, &asked->dst);
	put(to, RTA_OIF, is_local ? LOOPBACK_INDEX : netdev->index);
	if (netdev_route(netdev, &asked->dst).by_gateway)
		put_gateway(to, source);
	if (asked->has_src)
		put_ip(to, RTA_SRC, &asked->src);
	else if (source)
		put_ip(to, RTA_PREFSRC, &source->ip);
}

static void put_answer(struct datagram *to, const struct netdev *netdev)
{
	if (query.request.nlmsg_type == RTM_GETLINK) {
		put_link(to, netdev);
		return;
	}
	if (is_single_route(&query.request)) {
		put_single_route(to, netdev);
		return;
	}
	for_each_netdev_address(address, netdev) {
		if (query.family && query.family != ip_family(&address->ip))
			continue;
		if (query.request.nlmsg_type == RTM_GETADDR) {
			put_address(to, netdev, address);
			continue;
		}
		put_route(to, netdev, address, false);
		if (address->routed_length)
			put_route(to, netdev, address, true);
	}
}

/* In place of the kernel's, which may say that it knows no such interface. */
static void put_end(struct datagram *to)
{
	const struct nlmsgerr ack = { .msg = query.request };

	if (is_dump(&query.request))
		begin_message(to, NLMSG_DONE, &ack.error, sizeof(ack.error));
	else
		begin_message(to, NLMSG_ERROR, &ack, sizeof(ack));
}

static bool is_rtnetlink(int fd)
{
	int domain = 0, protocol = 0;
	socklen_t length = sizeof(int);

	return !sys_call(getsockopt, fd, SOL_SOCKET, SO_DOMAIN, &domain, &length) &&
	       domain == AF_NETLINK &&
	       !sys_call(getsockopt, fd, SOL_SOCKET, SO_PROTOCOL, &protocol, &length) &&
	       protocol == NETLINK_ROUTE;
}

static const struct netdev *link_asked_for(const struct nlmsghdr *request)
{
	const struct ifinfomsg *link = NLMSG_DATA(request);
	int left = request->nlmsg_len - NLMSG_SPACE(sizeof(*link));

	if (left < 0)
		return NULL;
	for (struct rtattr *at = IFLA_RTA(link); RTA_OK(at, left); at = RTA_NEXT(at, left)) {
		if (at->rta_type == IFLA_IFNAME && !link->ifi_index)
			return own_interface_named(RTA_DATA(at), RTA_PAYLOAD(at));
	}
	return own_interface_with_index(link->ifi_index);
}

static bool read_ip(struct in6_addr *ip, const struct rtattr *from, u8 family)
{
	if (family == AF_INET && RTA_PAYLOAD(from) == sizeof(struct in_addr))
		*ip = ip_from_v4(*(const struct in_addr *)RTA_DATA(from));
	else if (family == AF_INET6 && RTA_PAYLOAD(from) == sizeof(*ip))
		memcpy(ip, RTA_DATA(from), sizeof(*ip));
	else
		return false;
	return ip_family(ip) == family;
}

static bool read_route_query(struct route_query *asked, const struct nlmsghdr *request)
{
	const struct rtmsg *route = NLMSG_DATA(request);
	int left = request->nlmsg_len - NLMSG_SPACE(sizeof(*route));
	bool has_dst = false;

	for (struct rtattr *at = RTM_RTA(route); RTA_OK(at, left); at = RTA_NEXT(at, left)) {
		if (at->rta_type == RTA_DST)
			has_dst = read_ip(&asked->dst, at, route->rtm_family);
		else if (at->rta_type == RTA_SRC)
			asked->has_src = read_ip(&asked->src, at, route->rtm_family);
		else if (at->rta_type == RTA_OIF && RTA_PAYLOAD(at) == sizeof(asked->oif))
			asked->oif = *(const u32 *)RTA_DATA(at);
	}
	return has_dst;
}

/* Every interface is on a link-local network, the machine's too: only a host's address is ours. */
static const struct netdev *route_asked_for(const struct route_query *asked)
{
	const struct netdev *owner = interface_with_address(AF_INET6, &asked->dst);
	struct ip_route best = {};

	if (asked->oif)
		return own_interface_with_index(asked->oif);
	if (owner && interface_host(owner) == host_self())
		return owner;
	if (IN6_IS_ADDR_LINKLOCAL(&asked->dst))
		return owner && host_self() ? own_interface_towards(owner) : NULL;
	/* As on a cluster with routed rails, what comes from a rail's address leaves by that rail.
	 */
	for_each_own_interface(netdev)
		if (asked->has_src && netdev_has_address(netdev, &asked->src) &&
		    netdev_has_gateway_to(netdev, &asked->dst))
			return netdev;
	for_each_own_interface(netdev)
		netdev_improve_route(&best, netdev, &asked->dst);
	return best.netdev;
}

/* The first of the host's interfaces that a request is about, or NULL. Fills in the rest of @new.
 */
static const struct netdev *first_involved(const struct nlmsghdr *request, struct query *new)
{
	const struct ifaddrmsg *filter = NLMSG_DATA(request);
	const bool is_ip = !new->family || new->family == AF_INET || new->family == AF_INET6;

	new->just_one = !is_dump(request);
	if (is_single_route(request))
		return read_route_query(&new->route, request) ? route_asked_for(&new->route) : NULL;
	if (new->just_one)
		return request->nlmsg_type == RTM_GETLINK ? link_asked_for(request) : NULL;
	switch (request->nlmsg_type) {
	case RTM_GETLINK:
		return new->family != AF_BRIDGE ? own_interface_after(NULL) : NULL;
	case RTM_GETADDR:
		if (!is_ip)
			return NULL;
		new->just_one =
			request->nlmsg_len >= NLMSG_LENGTH(sizeof(*filter)) && filter->ifa_index;
		return new->just_one ? own_interface_with_index(filter->ifa_index) :
				       own_interface_after(NULL);
	case RTM_GETROUTE:
		return is_ip ? own_interface_after(NULL) : NULL;
	default:
		return NULL;
	}
}

/* Makes @query the one of this socket, if it has one; or else one that may be replaced. */
static void turn_to(int fd)
{
	struct query was = query;

	if (fd == query.fd || (!query.stage && fd != other_query.fd))
		return;
	query = other_query;
	other_query = was;
}

void netlink_socket_opened(void)
{
	store_relaxed(&uses_rtnetlink, true);
}

void netlink_sent(int fd, const void *data, size_t size)
{
	const struct nlmsghdr *request = data;
	struct query new;

	if (likely(!load_relaxed(&uses_rtnetlink)) || size <= NLMSG_HDRLEN ||
	    request->nlmsg_len <= NLMSG_HDRLEN || request->nlmsg_len > size)
		return;
	new = (struct query){
		.stage = QUERY_AT_KERNELS,
		.fd = fd,
		.request = *request,
		.family = ((const struct rtgenmsg *)NLMSG_DATA(request))->rtgen_family,
	};
	new.next = first_involved(request, &new);
	if (new.next && is_rtnetlink(fd)) {
		turn_to(fd);
		query = new;
	} else if (fd == query.fd || fd == other_query.fd) {
		turn_to(fd);
		query.stage = QUERY_NONE;
	}
}

bool netlink_awaits_reply(int fd)
{
	if (unlikely(other_query.stage) && fd == other_query.fd)
		turn_to(fd);
	if (likely(query.stage == QUERY_NONE) || fd != query.fd)
		return false;
	/* The socket may have been closed, and its number reused. */
	if (!is_rtnetlink(fd))
		query.stage = QUERY_NONE;
	return query.stage != QUERY_NONE;
}

/* The message that ends the reply to our query, if this datagram has it. */
static const struct nlmsghdr *find_end(const struct nlmsghdr *at, long left)
{
	for (; NLMSG_OK(at, left); at = NLMSG_NEXT(at, left)) {
		if (at->nlmsg_seq == query.request.nlmsg_seq &&
		    (at->nlmsg_type == NLMSG_DONE || at->nlmsg_type == NLMSG_ERROR ||
		     is_single_route(&query.request)))
			return at;
	}
	return NULL;
}

/* Any error but "no such device" is the program's to see, unless we know the route better. */
static bool is_refusal(const struct nlmsghdr *end)
{
	int err = end->nlmsg_len >= NLMSG_LENGTH(sizeof(int)) ? *(const int *)NLMSG_DATA(end) : 0;

	return err && err != -ENODEV && !is_single_route(&query.request);
}

/* Copies a datagram out as recvmsg() does. */
static ssize_t deliver(struct msghdr *message, int flags, const u8 *bytes, size_t size)
{
	const struct sockaddr_nl kernel = { .nl_family = AF_NETLINK };
	size_t copied = 0;

	for (size_t i = 0; i < message->msg_iovlen; i++) {
		size_t part = min(size - copied, message->msg_iov[i].iov_len);

		if (part)
			memcpy(message->msg_iov[i].iov_base, bytes + copied, part);
		copied += part;
	}
	if (message->msg_name) {
		memcpy(message->msg_name, &kernel, min(message->msg_namelen, sizeof(kernel)));
		message->msg_namelen = sizeof(kernel);
	}
	message->msg_controllen = 0;
	message->msg_flags = copied < size ? MSG_TRUNC : 0;
	return flags & MSG_TRUNC ? size : copied;
}

/* The kernel's last datagram becomes what it has before @end, one an interface, and the end. */
static ssize_t deliver_last(struct msghdr *message, int flags, const u8 *last,
			    const struct nlmsghdr *end)
{
	/* After a route of its own, the kernel has queued the ACK too. */
	const bool has_end = is_dump(&query.request) || (query.request.nlmsg_flags & NLM_F_ACK &&
							 end->nlmsg_type == NLMSG_ERROR);
	struct datagram ours = { .port = end->nlmsg_pid };
	size_t before = query.stage == QUERY_AT_KERNELS ? (const u8 *)end - last : 0;
	const struct netdev *next = query.next;
	bool more = true;
	ssize_t result;

	if (before) {
		result = deliver(message, flags, last, before);
	} else {
		for (; next && !ours.size; next = query.just_one ? NULL : own_interface_after(next))
			put_answer(&ours, next);
		more = ours.size && has_end;
		if (!ours.size)
			put_end(&ours);
		result = deliver(message, flags, ours.bytes, ours.size);
	}
	if (flags & MSG_PEEK)
		return result;
	query.next = next;
	query.stage = more ? QUERY_AT_OURS : QUERY_NONE;
	if (!more)
		sys_call(recvfrom, query.fd, NULL, 0UL, MSG_DONTWAIT, NULL, NULL);
	return result;
}

ssize_t netlink_receive(int fd, struct msghdr *message, int flags)
{
	/* The kernel fills datagrams up to the largest buffer it has seen, so offer no more. */
	ssize_t size = REAL(recv)(fd, NULL, 0, flags | MSG_PEEK | MSG_TRUNC);
	const struct nlmsghdr *end = NULL;
	ssize_t result;
	void *next;

	if (size < 0)
		return size;
	next = malloc(size);
	if (next)
		end = find_end(next, sys_call(recvfrom, fd, next, size, MSG_PEEK | MSG_DONTWAIT,
					      NULL, NULL));
	if (end && is_refusal(end)) {
		query.stage = QUERY_NONE;
		end = NULL;
	}
	result = end ? deliver_last(message, flags, next, end) : REAL(recvmsg)(fd, message, flags);
	free(next);
	return result;
}
