/*
 * Socket calls. Hosts' IPv4 addresses are loopback ones, which the kernel carries unaided: what
 * remains is to choose the source address, and to translate the addresses that it does not have.
 */
#include "base/sys.h"
#include "preload/host/host.h"
#include "preload/host/rdma_netlink.h"

#include <linux/netlink.h>
#include <string.h>

/* What recv() and recvfrom() become in a fortified program. */
ssize_t __recv_chk(int fd, void *buffer, size_t size, size_t room, int flags);
ssize_t __recvfrom_chk(int fd, void *buffer, size_t size, size_t room, int flags,
		       struct sockaddr *from, socklen_t *from_length);

/* The port lies at the same place in both families. */
union ip_socket_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

static socklen_t address_length(const union ip_socket_address *address)
{
	return address->any.sa_family == AF_INET ? sizeof(address->v4) : sizeof(address->v6);
}

static bool address_is(const struct sockaddr *address, u32 ipv4, const struct in6_addr *ipv6)
{
	const union ip_socket_address *ip = (const void *)address;

	if (address->sa_family == AF_INET)
		return ip->v4.sin_addr.s_addr == htonl(ipv4);
	if (IN6_IS_ADDR_V4MAPPED(&ip->v6.sin6_addr))
		return ip->v6.sin6_addr.s6_addr32[3] == htonl(ipv4);
	return IN6_ARE_ADDR_EQUAL(&ip->v6.sin6_addr, ipv6);
}

static bool is_wildcard(const struct sockaddr *address)
{
	return address_is(address, INADDR_ANY, &in6addr_any);
}

static bool is_localhost(const struct sockaddr *address)
{
	return address_is(address, INADDR_LOOPBACK, &in6addr_loopback);
}

static union ip_socket_address address_of(const struct netdev *netdev, int family, in_port_t port)
{
	union ip_socket_address address = { .v6 = { .sin6_family = family, .sin6_port = port } };

	if (family == AF_INET)
		address.v4.sin_addr = netdev->carried_at;
	else
		address.v6.sin6_addr = ip_from_v4(netdev->carried_at);
	return address;
}

/* Returns the interface that a program means by @address, if any, and its real address. */
static const struct netdev *translate(const struct sockaddr *address, socklen_t length,
				      union ip_socket_address *real)
{
	const void *ip = socket_ip_address(address, length);
	const struct netdev *netdev;

	if (!ip)
		return NULL;
	if (is_wildcard(address) || is_localhost(address))
		netdev = host_self() && host_ports_are_private() ? host_interface(host_self()) :
								   NULL;
	else
		netdev = interface_with_address(address->sa_family, ip);
	if (!netdev || !host_self())
		return NULL;
	*real = address_of(netdev, address->sa_family,
			   ((const struct sockaddr_in *)address)->sin_port);
	return netdev;
}

static int get_option(int fd, int level, int name)
{
	socklen_t length = sizeof(int);
	int value = 0;

	sys_call(getsockopt, fd, level, name, &value, &length);
	return value;
}

static void set_option(int fd, int level, int name, int value)
{
	sys_call(setsockopt, fd, level, name, &value, sizeof(value));
}

/* Lets an IPv6 socket use a host's IPv4 address. Returns whether it was for IPv6 alone. */
static bool allow_mapped(int fd, const union ip_socket_address *address)
{
	if (address->any.sa_family != AF_INET6 || !get_option(fd, IPPROTO_IPV6, IPV6_V6ONLY))
		return false;
	set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, false);
	return true;
}

/* Whether the socket has yet to choose its own address. It may have a port, in @local. */
static bool source_is_open(int fd, union ip_socket_address *local)
{
	socklen_t length = sizeof(*local);

	*local = (union ip_socket_address){ .v6 = { 0 } };
	return !sys_call(getsockname, fd, local, &length) &&
	       socket_ip_address(&local->any, length) && is_wildcard(&local->any);
}

/*
 * Servers often bind one port twice, for IPv4 and for IPv6 alone. A host has one real address, so
 * the first socket serves both families and the second is given a port that nobody calls.
 */
static bool is_second_of_pair(const union ip_socket_address *address, bool ipv6_only)
{
	static THREAD_LOCAL struct {
		in_port_t port;
		bool ipv4, ipv6_only;
	} last;
	bool ipv4 = address->any.sa_family == AF_INET;
	bool second = last.port == address->v4.sin_port &&
		      ((ipv4 && last.ipv6_only) || (ipv6_only && last.ipv4));

	last.port = second ? 0 : address->v4.sin_port;
	last.ipv4 = ipv4;
	last.ipv6_only = ipv6_only;
	return second;
}

/* The first socket may have been closed since, as by a program that probes for a free port. */
static bool port_is_taken(int fd, const union ip_socket_address *address)
{
	int type = get_option(fd, SOL_SOCKET, SO_TYPE) | SOCK_CLOEXEC;
	int probe = sys_call(socket, address->any.sa_family, type, 0);
	bool taken = sys_call(bind, probe, address, address_length(address)) == -EADDRINUSE;

	sys_close(probe);
	return taken;
}

EXPORT int socket(int domain, int type, int protocol)
{
	if (domain == AF_NETLINK && place()) {
		if (protocol == NETLINK_RDMA)
			return libc_result(rdma_netlink_open(type));
		if (protocol == NETLINK_ROUTE)
			netlink_socket_opened();
	}
	return REAL(socket)(domain, type, protocol);
}

static bool is_for_rdma_netlink(int fd, const struct sockaddr *address, socklen_t length)
{
	return address && length >= sizeof(address->sa_family) &&
	       address->sa_family == AF_NETLINK && is_rdma_netlink(fd);
}

EXPORT int bind(int fd, __CONST_SOCKADDR_ARG argument, socklen_t length)
{
	const struct sockaddr *address = argument.__sockaddr__;
	union ip_socket_address real;
	const struct netdev *netdev = translate(address, length, &real);

	if (is_for_rdma_netlink(fd, address, length))
		return libc_result(rdma_netlink_bind(fd, address, length));
	/* Any address and any port collide with nobody, and may be meant for the world outside. */
	if (!netdev || (is_wildcard(address) && !real.v4.sin_port))
		return REAL(bind)(fd, argument, length);
	if (interface_host(netdev) != host_self())
		return libc_result(-EADDRNOTAVAIL);
	if (is_second_of_pair(&real, allow_mapped(fd, &real)) && port_is_taken(fd, &real))
		real.v4.sin_port = 0;
	return libc_result(sys_call(bind, fd, &real, address_length(&real)));
}

EXPORT int connect(int fd, __CONST_SOCKADDR_ARG argument, socklen_t length)
{
	union ip_socket_address real, local;
	const struct netdev *peer = translate(argument.__sockaddr__, length, &real);

	if (is_for_rdma_netlink(fd, argument.__sockaddr__, length))
		return 0;
	if (!peer)
		return REAL(connect)(fd, argument, length);

	allow_mapped(fd, &real);
	if (source_is_open(fd, &local) && !local.v4.sin_port) {
		local = address_of(own_interface_towards(peer), local.any.sa_family, 0);
		/* Leaves the port to connect(), which can share one among many peers. */
		set_option(fd, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, true);
		sys_call(bind, fd, &local, address_length(&local));
	}
	argument.__sockaddr__ = &real.any;
	return REAL(connect)(fd, argument, address_length(&real));
}

EXPORT int setsockopt(int fd, int level, int name, const void *value, socklen_t length)
{
	if (level == SOL_NETLINK && is_rdma_netlink(fd))
		return 0;
	if (level == SOL_SOCKET && name == SO_BINDTODEVICE && value &&
	    own_interface_named(value, length))
		return REAL(setsockopt)(fd, level, name, "lo", sizeof("lo"));
	return REAL(setsockopt)(fd, level, name, value, length);
}

/* A datagram names its own source, so that the socket stays free to reach the world outside. */
static ssize_t send_to_host(int fd, struct msghdr message, const struct netdev *peer,
			    union ip_socket_address *to, int flags)
{
	struct {
		struct cmsghdr header;
		struct in_pktinfo info;
	} source = {
		.header = { .cmsg_len = CMSG_LEN(sizeof(source.info)),
			    .cmsg_level = IPPROTO_IP,
			    .cmsg_type = IP_PKTINFO },
		.info = { .ipi_spec_dst = own_interface_towards(peer)->carried_at },
	};
	union ip_socket_address local;

	allow_mapped(fd, to);
	message.msg_name = to;
	message.msg_namelen = address_length(to);
	if (!message.msg_controllen && source_is_open(fd, &local)) {
		message.msg_control = &source;
		message.msg_controllen = source.header.cmsg_len;
	}
	return REAL(sendmsg)(fd, &message, flags);
}

EXPORT ssize_t send(int fd, const void *data, size_t size, int flags)
{
	ssize_t sent = REAL(send)(fd, data, size, flags);

	if (sent > 0)
		netlink_sent(fd, data, sent);
	return sent;
}

EXPORT ssize_t sendto(int fd, const void *data, size_t size, int flags, __CONST_SOCKADDR_ARG to,
		      socklen_t length)
{
	struct iovec part = { (void *)data, size };
	union ip_socket_address real;
	const struct netdev *peer = translate(to.__sockaddr__, length, &real);
	ssize_t sent;

	if (peer)
		return send_to_host(fd, (struct msghdr){ .msg_iov = &part, .msg_iovlen = 1 }, peer,
				    &real, flags);
	sent = REAL(sendto)(fd, data, size, flags, to, length);
	if (sent > 0)
		netlink_sent(fd, data, sent);
	return sent;
}

EXPORT ssize_t sendmsg(int fd, const struct msghdr *message, int flags)
{
	union ip_socket_address real;
	const struct netdev *peer =
		message ? translate(message->msg_name, message->msg_namelen, &real) : NULL;
	ssize_t sent;

	if (peer)
		return send_to_host(fd, *message, peer, &real, flags);
	sent = REAL(sendmsg)(fd, message, flags);
	if (sent > 0 && message)
		netlink_sent(fd, message->msg_iov->iov_base,
			     min((size_t)sent, message->msg_iov->iov_len));
	return sent;
}

static ssize_t receive_reply(int fd, void *buffer, size_t size, int flags, struct sockaddr *from,
			     socklen_t *length)
{
	struct iovec part = { buffer, size };
	struct msghdr message = {
		.msg_name = from,
		.msg_namelen = from && length ? *length : 0,
		.msg_iov = &part,
		.msg_iovlen = 1,
	};
	ssize_t received = netlink_receive(fd, &message, flags);

	if (!from || received < 0)
		return received;
	/* As in Linux, the datagram is gone all the same. */
	if (!length)
		return libc_result(-EFAULT);
	*length = message.msg_namelen;
	return received;
}

EXPORT ssize_t recv(int fd, void *buffer, size_t size, int flags)
{
	if (netlink_awaits_reply(fd))
		return receive_reply(fd, buffer, size, flags, NULL, NULL);
	return REAL(recv)(fd, buffer, size, flags);
}

EXPORT ssize_t recvfrom(int fd, void *buffer, size_t size, int flags, __SOCKADDR_ARG from,
			socklen_t *length)
{
	socklen_t room = from.__sockaddr__ && length ? *length : 0;
	ssize_t received;

	if (netlink_awaits_reply(fd))
		return receive_reply(fd, buffer, size, flags, from.__sockaddr__, length);
	received = REAL(recvfrom)(fd, buffer, size, flags, from, length);
	if (room && received > 0)
		rdma_netlink_fix_sender(from.__sockaddr__, room, *length);
	return received;
}

EXPORT ssize_t recvmsg(int fd, struct msghdr *message, int flags)
{
	socklen_t room = message && message->msg_name ? message->msg_namelen : 0;
	ssize_t received;

	if (message && netlink_awaits_reply(fd))
		return netlink_receive(fd, message, flags);
	received = REAL(recvmsg)(fd, message, flags);
	if (room && received > 0)
		rdma_netlink_fix_sender(message->msg_name, room, message->msg_namelen);
	return received;
}

EXPORT ssize_t __recv_chk(int fd, void *buffer, size_t size, size_t room, int flags)
{
	if (size <= room && netlink_awaits_reply(fd))
		return receive_reply(fd, buffer, size, flags, NULL, NULL);
	return REAL(__recv_chk)(fd, buffer, size, room, flags);
}

EXPORT ssize_t __recvfrom_chk(int fd, void *buffer, size_t size, size_t room, int flags,
			      struct sockaddr *from, socklen_t *length)
{
	if (size <= room)
		return recvfrom(fd, buffer, size, flags, from, length);
	return REAL(__recvfrom_chk)(fd, buffer, size, room, flags, from, length);
}
