#include "netdev/sockets.h"

#include "carrier/udp/address.h"
#include "carrier/udp/lane.h"
#include "net/eth/neighbour.h"

#include <linux/filter.h>
#include <netinet/udp.h>
#include <sys/time.h>
#include <unistd.h>

/* The kernel cuts these down to net.core.rmem_max and wmem_max, and doubles them. */
#define WANTED_BUFFER_BYTES (4 << 20)
#define LEAST_BUFFER_BYTES 212992 /* Linux's default */
/* A sender waits this long for a slow link. Then its packets count as lost. */
#define SEND_TIMEOUT_US 20000

struct option {
	int level, name, value;
};

static int family_of(int fd)
{
	socklen_t size = sizeof(int);
	int family = AF_INET;

	getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &family, &size);
	return family;
}

/* A kernel may lack IPv6. */
static int open_on(const char *interface, const struct option *options, size_t count)
{
	int fd = socket(AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0), err = 0, off = 0;
	bool has_ipv6 = fd >= 0;

	if (!has_ipv6)
		fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (fd < 0)
		return -errno;
	if (setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, interface, strlen(interface)) ||
	    (has_ipv6 && setsockopt(fd, SOL_IPV6, IPV6_V6ONLY, &off, sizeof(off))))
		err = -errno;
	for (const struct option *it = options; it < options + count && !err; it++)
		if ((has_ipv6 || it->level != SOL_IPV6) &&
		    setsockopt(fd, it->level, it->name, &it->value, sizeof(it->value)))
			err = -errno;
	if (err)
		close(fd);
	return err ?: fd;
}

static int set(int fd, int level, int name, int value)
{
	return setsockopt(fd, level, name, &value, sizeof(value)) ? -errno : 0;
}

static int bind_port(int fd, u16 port)
{
	const union udp_address any = { .in6 = { .sin6_family = family_of(fd),
						 .sin6_port = htons(port) } };

	return bind(fd, &any.any, sizeof(any)) ? -errno : 0;
}

static int attach(int fd, int name, struct sock_filter *code, u16 length)
{
	const struct sock_fprog program = { length, code };

	return setsockopt(fd, SOL_SOCKET, name, &program, sizeof(program)) ? -errno : 0;
}

/* lane_of_qpn(), in classic BPF. A packet that is too short ends it with 0. */
static int steer(int fd, u8 salt)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct ib_bth, dest_qpn)),
		BPF_STMT(BPF_ALU | BPF_AND | BPF_K, IB_QPN_MASK),
		BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, IB_QPN_GSI, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, LANE_OF_DAEMON),
		BPF_STMT(BPF_MISC | BPF_TAX, 0),
		BPF_STMT(BPF_ALU | BPF_RSH | BPF_K, LANE_QPN_SHIFT),
		BPF_STMT(BPF_ALU | BPF_XOR | BPF_X, 0),
		BPF_STMT(BPF_ALU | BPF_XOR | BPF_K, salt),
		BPF_STMT(BPF_ALU | BPF_AND | BPF_K, LANES - 1),
		BPF_STMT(BPF_RET | BPF_A, 0),
	};

	return attach(fd, SO_ATTACH_REUSEPORT_CBPF, code, ARRAY_SIZE(code));
}

int socket_open_receiver(const char *interface, bool is_first, u8 salt)
{
	const struct option options[] = {
		{ SOL_SOCKET, SO_RCVBUF, WANTED_BUFFER_BYTES },
		{ SOL_SOCKET, SO_REUSEPORT, !is_first },
		{ SOL_UDP, UDP_GRO, true },
		/* RoCE leaves the checksum 0, even over IPv6. */
		{ SOL_UDP, UDP_NO_CHECK6_RX, true },
		{ SOL_IP, IP_MULTICAST_ALL, false },
		{ SOL_IPV6, IPV6_RECVPKTINFO, true },
		{ SOL_IPV6, IPV6_MULTICAST_ALL, false },
	};
	int fd = open_on(interface, options, ARRAY_SIZE(options)), err;

	if (fd < 0)
		return fd;
	err = set(fd, SOL_IP, IP_PKTINFO, family_of(fd) == AF_INET) ?:
								      bind_port(fd, ROCE_V2_UDP_PORT);
	if (!err && is_first)
		err = set(fd, SOL_SOCKET, SO_REUSEPORT, true);
	/* A group exists only from its second socket on. */
	if (!err && !is_first)
		err = steer(fd, salt);
	if (err)
		close(fd);
	return err ?: fd;
}

u32 socket_most_buffer_bytes(void)
{
	int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), bytes = LEAST_BUFFER_BYTES;
	socklen_t size = sizeof(bytes);

	if (fd < 0)
		return bytes;
	set(fd, SOL_SOCKET, SO_RCVBUF, WANTED_BUFFER_BYTES);
	getsockopt(fd, SOL_SOCKET, SO_RCVBUF, &bytes, &size);
	close(fd);
	return bytes;
}

int socket_open_sender(const char *interface, u16 *port)
{
	static const struct option options[] = {
		{ SOL_SOCKET, SO_SNDBUF, WANTED_BUFFER_BYTES },
		/* The ICRC covers IPv4's identification, which this makes predictable. */
		{ SOL_IP, IP_MTU_DISCOVER, IP_PMTUDISC_DO },
		{ SOL_IP, IP_RECVERR, true },
		{ SOL_IP, IP_TTL, IP_DEFAULT_HOP_LIMIT },
		{ SOL_IP, IP_MULTICAST_TTL, IP_DEFAULT_HOP_LIMIT },
		{ SOL_IP, IP_MULTICAST_LOOP, false },
		{ SOL_IPV6, IPV6_MTU_DISCOVER, IPV6_PMTUDISC_DO },
		{ SOL_IPV6, IPV6_RECVERR, true },
		{ SOL_IPV6, IPV6_UNICAST_HOPS, IP_DEFAULT_HOP_LIMIT },
		{ SOL_IPV6, IPV6_MULTICAST_HOPS, IP_DEFAULT_HOP_LIMIT },
		{ SOL_IPV6, IPV6_MULTICAST_LOOP, false },
	};
	static const struct timeval timeout = { .tv_usec = SEND_TIMEOUT_US };
	struct sock_filter drop_all = BPF_STMT(BPF_RET | BPF_K, 0);
	int fd = open_on(interface, options, ARRAY_SIZE(options)), err;
	union udp_address own = {};
	socklen_t size = sizeof(own);

	if (fd < 0)
		return fd;
	err = attach(fd, SO_ATTACH_FILTER, &drop_all, 1) ?: bind_port(fd, 0);
	if (!err && (setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout)) ||
		     getsockname(fd, &own.any, &size)))
		err = -errno;
	*port = ntohs(own.in.sin_port);
	if (err)
		close(fd);
	return err ?: fd;
}

int socket_set_membership(int fd, u32 ifindex, const struct ib_gid *group, bool is_member)
{
	struct group_req request = { .gr_interface = ifindex };

	udp_address_of((union udp_address *)&request.gr_group, group);
	return setsockopt(fd, request.gr_group.ss_family == AF_INET ? SOL_IP : SOL_IPV6,
			  is_member ? MCAST_JOIN_GROUP : MCAST_LEAVE_GROUP, &request,
			  sizeof(request)) ?
		       -errno :
		       0;
}
