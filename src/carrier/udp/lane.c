#include "carrier/udp/lane.h"

#include "base/clock.h"
#include "base/sys.h"
#include "carrier/udp/address.h"

#include <linux/errqueue.h>

struct lane_socket lane_socket_get(const struct lane *lane, enum fetch_kind kind)
{
	struct guarded_fd *guard = self.borrow_fd(kind, lane_number(lane));

	return (struct lane_socket){ likely(guard) ? guard->fd : -EMFILE, guard };
}

void lane_socket_put(struct lane_socket socket)
{
	if (likely(socket.guard))
		guarded_fd_put(socket.guard);
}

void lane_ask_for_ip_headers(const struct lane *lane)
{
	static const int options[][2] = { { SOL_IP, IP_RECVTTL },
					  { SOL_IP, IP_RECVTOS },
					  { SOL_IPV6, IPV6_RECVHOPLIMIT },
					  { SOL_IPV6, IPV6_RECVTCLASS } };
	struct lane_socket socket = lane_socket_get(lane, FETCH_RECEIVER);
	int on = 1;

	for (size_t i = 0; i < ARRAY_SIZE(options); i++)
		sys_call(setsockopt, socket.fd, options[i][0], options[i][1], &on, sizeof(on));
	lane_socket_put(socket);
}

/* The caller reads the lane, and has taken the ACK before this one. */
void lane_hold_ack(struct lane *lane, const struct net_header *net, const struct headers *hdr)
{
	lane->held.net = *net;
	lane->held.hdr = *hdr;
	/* Pairs with the daemon's return: either it sees this, or we see that it is back. */
	exchange(&lane->held.state, load_relaxed(&lane->held.state) | 1);
}

bool lane_take_ack(struct lane *lane, struct held_ack *ack)
{
	u32 state = load_acquire(&lane->held.state);

	if (!(state & 1))
		return false;
	ack->net = lane->held.net;
	ack->hdr = lane->held.hdr;
	return compare_exchange(&lane->held.state, state, state + 1);
}

void lane_note_refusal(struct lane *lane, const struct ib_gid *to, int err)
{
	lane->refusal = (struct lane_refusal){ *to, clock_now(), err };
}

bool lane_read_errors(struct lane *lane, int fd)
{
	bool had_any = false;

	for (;;) {
		char control[CMSG_SPACE(sizeof(struct sock_extended_err) +
					sizeof(union udp_address))] __attribute__((aligned(8)));
		union udp_address to = {};
		struct msghdr message = { .msg_name = &to,
					  .msg_namelen = sizeof(to),
					  .msg_control = control,
					  .msg_controllen = sizeof(control) };
		const struct sock_extended_err *error =
			(void *)CMSG_DATA((struct cmsghdr *)control);
		struct ib_gid gid;

		if (sys_call(recvmsg, fd, &message, MSG_ERRQUEUE | MSG_DONTWAIT) < 0)
			return had_any;
		had_any = true;
		gid = udp_address_gid(&to);
		if (message.msg_controllen >= CMSG_LEN(sizeof(*error)))
			lane_note_refusal(lane, &gid, error->ee_errno);
	}
}

static void explain_refusal(const struct lane *lane, int err, const char *to, struct cause *why)
{
	const char *interface = netdev_of_port(lane_port(lane))->name;

	if (err == ECONNREFUSED)
		cause_set(
			why, "port-unreachable",
			"%s answers by ICMP that nothing listens on UDP port 4791: no fabric or RoCE device is up there, or a firewall rejects it",
			to);
	else if (err == EMSGSIZE)
		cause_set(
			why, "mtu-too-large",
			"the way from %s to %s is too narrow for the path MTU, and RoCE is never fragmented",
			interface, to);
	else if (err == EPERM || err == EACCES)
		cause_set(why, "firewall", "a firewall forbids packets from %s to %s", interface,
			  to);
	else if (err == EINVAL || err == EADDRNOTAVAIL)
		cause_set(
			why, "wrong-gid",
			"the kernel will not send to %s from the source GID, which is no usable address of %s",
			to, interface);
	else
		cause_set(why, "no-route", "packets from %s do not reach %s: %s", interface, to,
			  strerror(err));
}

bool lane_was_refused(struct lane *lane, const struct ib_gid *to, u64 since, struct cause *why)
{
	struct lane_socket socket = lane_socket_get(lane, FETCH_SENDER);
	struct lane_refusal refusal;

	lane_read_errors(lane, socket.fd);
	lane_socket_put(socket);
	refusal = lane->refusal;
	if (!refusal.err || refusal.time < since || !ib_gid_equal(&refusal.to, to))
		return false;
	explain_refusal(lane, refusal.err, roce_gid_name(to).text, why);
	return true;
}
