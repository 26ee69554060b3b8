#include "preload/host/rdma_netlink.h"

#include "base/sys.h"
#include "ipc/netlink.h"
#include "preload/device/link.h"
#include "preload/preload.h"

#include <linux/netlink.h>

/* Where Linux starts to look for a port id, once the process's own id is taken. */
#define FIRST_SPARE_PORT (-4097U)

_Static_assert(sizeof(struct netlink_name) == sizeof(struct sockaddr_nl), "they trade places");

static int bind_end(int fd, const char *end, u32 port)
{
	struct netlink_name name = { .family = AF_UNIX, .port = port };

	memcpy(name.end, end, sizeof(name.end));
	return sys_call(bind, fd, &name, sizeof(name));
}

static int bind_any_port(int fd, const char *end)
{
	int err = bind_end(fd, end, sys_call(getpid));

	for (u32 port = FIRST_SPARE_PORT; err == -EADDRINUSE; port--)
		err = bind_end(fd, end, port);
	return err;
}

/* With no fabric to answer, it is a kernel without RDMA netlink. */
int rdma_netlink_open(int type)
{
	int flags = type & (SOCK_CLOEXEC | SOCK_NONBLOCK), ends[2], err;

	if (type - flags != SOCK_RAW && type - flags != SOCK_DGRAM)
		return -ESOCKTNOSUPPORT;
	err = sys_call(socketpair, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | flags, 0, ends);
	if (err)
		return err;
	err = bind_any_port(ends[1], NETLINK_KERNEL_END) ?:
		      link_hand_over((struct rpc_request){ .op = OP_NETLINK }, ends[1]);
	sys_close(ends[1]);
	if (err) {
		sys_close(ends[0]);
		return err == -EMFILE || err == -ENFILE ? err : -EPROTONOSUPPORT;
	}
	if (!(flags & SOCK_CLOEXEC))
		sys_call(fcntl, ends[0], F_SETFD, 0);
	return ends[0];
}

bool is_rdma_netlink(int fd)
{
	struct netlink_name peer;
	socklen_t length = sizeof(peer);

	return !sys_call(getpeername, fd, &peer, &length) &&
	       netlink_name_is(&peer, length, NETLINK_KERNEL_END);
}

/* 0 until it is bound. */
static u32 port_of(int fd)
{
	struct netlink_name name = {};

	sys_call(getsockname, fd, &name, &(socklen_t){ sizeof(name) });
	return name.port;
}

/* Any group may be joined, but nothing is ever sent to one. */
int rdma_netlink_bind(int fd, const struct sockaddr *address, socklen_t length)
{
	const struct sockaddr_nl *wanted = (const void *)address;
	u32 port = port_of(fd);

	if (length < sizeof(*wanted))
		return -EINVAL;
	if (port)
		return port == wanted->nl_pid ? 0 : -EINVAL;
	return wanted->nl_pid ? bind_end(fd, NETLINK_PROGRAM_END, wanted->nl_pid) :
				bind_any_port(fd, NETLINK_PROGRAM_END);
}

void rdma_netlink_fix_sender(void *from, socklen_t room, socklen_t length)
{
	if (room >= length && netlink_name_is(from, length, NETLINK_KERNEL_END))
		memcpy(from, &(struct sockaddr_nl){ .nl_family = AF_NETLINK }, length);
}

EXPORT int getsockname(int fd, __SOCKADDR_ARG argument, socklen_t *length)
{
	struct sockaddr *address = argument.__sockaddr__;
	socklen_t room = length ? *length : 0;
	int result = REAL(getsockname)(fd, argument, length);
	struct sockaddr_nl own = { .nl_family = AF_NETLINK };

	if (result || room < sizeof(address->sa_family) || address->sa_family != AF_UNIX ||
	    *length > sizeof(own) || !is_rdma_netlink(fd))
		return result;
	own.nl_pid = port_of(fd);
	memcpy(address, &own, min(room, sizeof(own)));
	*length = sizeof(own);
	return 0;
}

EXPORT int getpeername(int fd, __SOCKADDR_ARG argument, socklen_t *length)
{
	const struct sockaddr_nl kernel = { .nl_family = AF_NETLINK };
	socklen_t room = length ? *length : 0;
	int result = REAL(getpeername)(fd, argument, length);

	if (!result && room && *length == sizeof(kernel) && is_rdma_netlink(fd))
		memcpy(argument.__sockaddr__, &kernel, min(room, sizeof(kernel)));
	return result;
}

/* Netlink makes no difference between SOCK_RAW and SOCK_DGRAM, and we keep no note of it. */
EXPORT int getsockopt(int fd, int level, int name, void *value, socklen_t *length)
{
	int result = REAL(getsockopt)(fd, level, name, value, length);
	int answer = name == SO_DOMAIN ? AF_NETLINK : name == SO_TYPE ? SOCK_RAW : NETLINK_RDMA;

	if (!result && level == SOL_SOCKET &&
	    (name == SO_DOMAIN || name == SO_TYPE || name == SO_PROTOCOL) && *length &&
	    is_rdma_netlink(fd))
		memcpy(value, &answer, min(*length, sizeof(answer)));
	return result;
}
