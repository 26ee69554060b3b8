/*
 * ib0 in rtnetlink: its link, its addresses and its route.
 *
 * A query goes to the kernel unchanged, and our messages are slipped in before the end of the
 * reply. The kernel's last datagram stays queued until then, which keeps poll() right. A program
 * that reads in a way that we do not see gets the kernel's whole answer, without ib0.
 */
#include "base/sys.h"
#include "preload/host/host.h"

#include <linux/if.h>
#include <linux/if_arp.h>
#include <linux/rtnetlink.h>
#include <stdlib.h>
#include <string.h>

#define FOREVER UINT32_MAX

/* The calling thread's latest query that ib0 has a part in. */
static THREAD_LOCAL struct query {
	enum {
		QUERY_NONE,
		QUERY_AT_KERNELS,
		QUERY_AT_OURS,
		QUERY_AT_END,
	} stage;
	int fd;
	struct nlmsghdr request;
	u8 family;
} query;

static bool uses_rtnetlink;

/* A datagram under construction, and the message in it that is being extended. */
struct datagram {
	size_t size;
	struct nlmsghdr *message;
	u32 port;
	u8 bytes[512];
};

static bool is_dump(const struct nlmsghdr *request)
{
	return request->nlmsg_flags & NLM_F_DUMP;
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

static void put_link(struct datagram *to, const struct directory_entry *host)
{
	const struct ifinfomsg link = {
		.ifi_type = ARPHRD_INFINIBAND,
		.ifi_index = IPOIB_INDEX,
		.ifi_flags = host_interface_flags(host),
	};
	const bool running = link.ifi_flags & IFF_RUNNING;

	begin_message(to, RTM_NEWLINK, &link, sizeof(link));
	put_bytes(to, IFLA_IFNAME, IPOIB_NAME, sizeof(IPOIB_NAME));
	put(to, IFLA_TXQLEN, (u32)IPOIB_TX_QUEUE);
	put(to, IFLA_OPERSTATE, (u8)(running ? IF_OPER_UP : IF_OPER_DOWN));
	put(to, IFLA_LINKMODE, (u8)IF_LINK_MODE_DEFAULT);
	put(to, IFLA_MTU, (u32)IPOIB_MTU);
	put(to, IFLA_GROUP, (u32)0);
	put(to, IFLA_CARRIER, (u8)running);
	put_bytes(to, IFLA_QDISC, "mq", sizeof("mq"));
	put(to, IFLA_ADDRESS, ipoib_hardware_address(host->subnet_prefix, host->port_guid));
	put(to, IFLA_BROADCAST, ipoib_broadcast_address());
}

static void begin_address(struct datagram *to, u8 family, u8 prefix, u8 scope)
{
	const struct ifaddrmsg address = { family, prefix, IFA_F_PERMANENT, scope, IPOIB_INDEX };
	const struct ifa_cacheinfo lifetime = { .ifa_prefered = FOREVER, .ifa_valid = FOREVER };

	begin_message(to, RTM_NEWADDR, &address, sizeof(address));
	put(to, IFA_CACHEINFO, lifetime);
}

static void put_addresses(struct datagram *to, const struct directory_entry *host)
{
	if (query.family != AF_INET6) {
		begin_address(to, AF_INET, IPOIB_IPV4_PREFIX, RT_SCOPE_UNIVERSE);
		put(to, IFA_ADDRESS, host_ipv4(host));
		put(to, IFA_LOCAL, host_ipv4(host));
		put(to, IFA_BROADCAST, host_ipv4_broadcast(host));
		put_bytes(to, IFA_LABEL, IPOIB_NAME, sizeof(IPOIB_NAME));
	}
	if (query.family != AF_INET) {
		begin_address(to, AF_INET6, IPOIB_IPV6_PREFIX, RT_SCOPE_LINK);
		put(to, IFA_ADDRESS, ipoib_link_local(host->port_guid));
	}
}

static void put_route(struct datagram *to, const struct directory_entry *host)
{
	const struct rtmsg route = {
		.rtm_family = AF_INET,
		.rtm_dst_len = IPOIB_IPV4_PREFIX,
		.rtm_table = RT_TABLE_MAIN,
		.rtm_protocol = RTPROT_KERNEL,
		.rtm_scope = RT_SCOPE_LINK,
		.rtm_type = RTN_UNICAST,
	};

	begin_message(to, RTM_NEWROUTE, &route, sizeof(route));
	put(to, RTA_TABLE, (u32)RT_TABLE_MAIN);
	put(to, RTA_DST, host_ipv4(host).s_addr & htonl(IPOIB_IPV4_NETMASK));
	put(to, RTA_PREFSRC, host_ipv4(host));
	put(to, RTA_OIF, (u32)IPOIB_INDEX);
}

static void put_answer(struct datagram *to)
{
	if (query.request.nlmsg_type == RTM_GETLINK)
		put_link(to, host_self());
	else if (query.request.nlmsg_type == RTM_GETADDR)
		put_addresses(to, host_self());
	else
		put_route(to, host_self());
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

static bool asks_for_ib0(const struct nlmsghdr *request)
{
	const struct ifinfomsg *link = NLMSG_DATA(request);
	int left = request->nlmsg_len - NLMSG_SPACE(sizeof(*link));

	if (left < 0)
		return false;
	for (struct rtattr *at = IFLA_RTA(link); RTA_OK(at, left); at = RTA_NEXT(at, left)) {
		if (at->rta_type == IFLA_IFNAME && RTA_PAYLOAD(at) >= sizeof(IPOIB_NAME) &&
		    !memcmp(RTA_DATA(at), IPOIB_NAME, sizeof(IPOIB_NAME)))
			return true;
	}
	return link->ifi_index == IPOIB_INDEX;
}

static bool asks_for_another(const struct nlmsghdr *request)
{
	const struct ifaddrmsg *filter = NLMSG_DATA(request);

	return request->nlmsg_len >= NLMSG_LENGTH(sizeof(*filter)) && filter->ifa_index &&
	       filter->ifa_index != IPOIB_INDEX;
}

static bool involves_ib0(const struct nlmsghdr *request, u8 family)
{
	switch (request->nlmsg_type) {
	case RTM_GETLINK:
		return is_dump(request) ? family != AF_BRIDGE : asks_for_ib0(request);
	case RTM_GETADDR:
		return is_dump(request) && !asks_for_another(request) &&
		       (!family || family == AF_INET || family == AF_INET6);
	case RTM_GETROUTE:
		return is_dump(request) && (!family || family == AF_INET);
	default:
		return false;
	}
}

void netlink_socket_opened(void)
{
	store_relaxed(&uses_rtnetlink, true);
}

void netlink_sent(int fd, const void *data, size_t size)
{
	const struct nlmsghdr *request = data;
	u8 family;

	if (likely(!load_relaxed(&uses_rtnetlink)) || size <= NLMSG_HDRLEN ||
	    request->nlmsg_len <= NLMSG_HDRLEN || request->nlmsg_len > size)
		return;
	family = ((const struct rtgenmsg *)NLMSG_DATA(request))->rtgen_family;
	if (involves_ib0(request, family) && is_rtnetlink(fd) && host_self())
		query = (struct query){ QUERY_AT_KERNELS, fd, *request, family };
	else if (fd == query.fd)
		query.stage = QUERY_NONE;
}

bool netlink_awaits_reply(int fd)
{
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
		    (at->nlmsg_type == NLMSG_DONE || at->nlmsg_type == NLMSG_ERROR))
			return at;
	}
	return NULL;
}

/* Any error but "no such device" is the program's to see. */
static bool is_refusal(const struct nlmsghdr *end)
{
	int err = end->nlmsg_len >= NLMSG_LENGTH(sizeof(int)) ? *(const int *)NLMSG_DATA(end) : 0;

	return err && err != -ENODEV;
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

/* The kernel's last datagram becomes three: what it has before @end, ours, and the end. */
static ssize_t deliver_last(struct msghdr *message, int flags, const u8 *last,
			    const struct nlmsghdr *end)
{
	const bool has_end = is_dump(&query.request) || query.request.nlmsg_flags & NLM_F_ACK;
	struct datagram ours = { .port = end->nlmsg_pid };
	size_t before = (const u8 *)end - last;
	ssize_t result;
	int next;

	if (query.stage == QUERY_AT_KERNELS && before) {
		result = deliver(message, flags, last, before);
		next = QUERY_AT_OURS;
	} else if (query.stage != QUERY_AT_END) {
		put_answer(&ours);
		result = deliver(message, flags, ours.bytes, ours.size);
		next = has_end ? QUERY_AT_END : QUERY_NONE;
	} else {
		put_end(&ours);
		result = deliver(message, flags, ours.bytes, ours.size);
		next = QUERY_NONE;
	}
	if (flags & MSG_PEEK)
		return result;
	query.stage = next;
	if (next == QUERY_NONE)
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
