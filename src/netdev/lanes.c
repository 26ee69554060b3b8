#include "netdev/lanes.h"

#include "base/clock.h"
#include "base/heap.h"
#include "base/log.h"
#include "carrier/gsi.h"
#include "carrier/udp/transmit.h"
#include "net/netdev.h"
#include "netdev/serve.h"
#include "netdev/sockets.h"

#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

/* Lower numbers may mean something else, as QP1 and the null key do. */
#define FIRST_NUMBER 0x100
#define NUMBER_TRIES 64
/* A fabric that has just stopped may still have the port. */
#define BIND_TRIES 100
#define BIND_RETRY_US 10000
#define REFUSAL_STANDS_NS (30 * NS_PER_S)

/* Closing a socket would give its place in the group to another, so a lane is kept for its next
 * owner. */
static struct adapter {
	u32 count;
	struct served_lane lanes[LANES];
} * adapters;

u32 lanes_random(void)
{
	u32 value = 0;

	while (getrandom(&value, sizeof(value), 0) < 0 && errno == EINTR)
		;
	return value;
}

static const struct netdev *interface_of(u32 node)
{
	return netdev_of_port(node_port(node_at(node), 1));
}

static int add_lane(u32 node)
{
	struct adapter *adapter = &adapters[node];
	struct served_lane *served = &adapter->lanes[adapter->count];
	struct lane *lane = &lanes_of(node)->lane[adapter->count];
	const char *interface = interface_of(node)->name;
	int sender = socket_open_sender(interface, &lane->source_port), receiver;

	if (sender < 0)
		return sender;
	receiver = socket_open_receiver(interface, !adapter->count, lanes_of(node)->salt);
	if (receiver < 0) {
		close(sender);
		return receiver;
	}
	lane->node = node;
	lane->index = adapter->count++;
	*served = (struct served_lane){ .lane = lane, .receiver = receiver, .sender = sender };
	serve_lane(served);
	return 0;
}

static struct lane *lane_for(u32 node, u32 process)
{
	struct lanes *lanes = lanes_of(node);
	struct lane *vacant = NULL;

	for (u32 i = adapters[node].count - 1; i > LANE_OF_DAEMON; i--) {
		if (lanes->lane[i].owner == process)
			return &lanes->lane[i];
		if (!process_find(lanes->lane[i].owner))
			vacant = &lanes->lane[i];
	}
	if (!vacant && (adapters[node].count == LANES || add_lane(node)))
		return NULL;
	vacant = vacant ?: &lanes->lane[adapters[node].count - 1];
	vacant->owner = process;
	vacant->waiting = 0;
	vacant->has_traffic = vacant->has_missed = vacant->wants_helper = false;
	return vacant;
}

void *lanes_alloc_record(enum record_type type, u32 node, u32 process)
{
	const struct lane *lane =
		type == RECORD_QP || type == RECORD_CQ ? lane_for(node, process) : NULL;
	void *record = NULL;

	if (type == RECORD_CQ)
		return record_alloc(type, node);
	if (type == RECORD_QP && !lane)
		return NULL;
	for (int i = 0; i < NUMBER_TRIES && !record; i++) {
		u32 number = lanes_random() & IB_QPN_MASK;

		if (lane)
			number ^= lane->index ^ (lane_of_qpn(node, number) - lanes_of(node)->lane);
		if (number >= FIRST_NUMBER && number != IB_QPN_MULTICAST)
			record = record_alloc_numbered(type, node, number);
	}
	return record;
}

int lanes_find_fd(enum fetch_kind kind, u32 number)
{
	u32 node = number / LANES, index = number % LANES;
	const struct served_lane *served;

	if (!adapters || node >= host_at(0)->num_adapters || index >= adapters[node].count)
		return -ENOENT;
	served = &adapters[node].lanes[index];
	return kind == FETCH_RECEIVER ? served->receiver : served->sender;
}

int lanes_set_membership(u32 node, const struct ib_gid *group, bool is_member)
{
	return socket_set_membership(adapters[node].lanes[LANE_OF_DAEMON].receiver,
				     interface_of(node)->index, group, is_member);
}

void lanes_send_mad(u32 node, const struct datagram *datagram)
{
	static u32 psn;
	struct thread_slot *thread;
	struct spans payload;
	struct run run = { &datagram->net, gsi_headers(datagram), 1, IB_MAD_BYTES, &payload };

	run.hdr.psn = psn++ & IB_PSN_MASK;
	spans_of_buffer(&payload, datagram->mad, sizeof(datagram->mad));
	serve_send_held_acks();
	thread = section_enter();
	transmit_run(thread, &lanes_of(node)->lane[LANE_OF_DAEMON], &run);
	transmit_flush(thread);
	section_leave(thread);
}

bool lanes_mads_were_refused(u32 node, const struct ib_gid *to, struct cause *why)
{
	u64 now = clock_now();

	return lane_was_refused(&lanes_of(node)->lane[LANE_OF_DAEMON], to,
				now - min(now, REFUSAL_STANDS_NS), why);
}

static int open_port(u32 node)
{
	int err;

	node_at(node)->lanes = heap_alloc(sizeof(struct lanes));
	if (!node_at(node)->lanes)
		return -ENOMEM;
	lanes_of(node)->salt = lanes_random();
	for (int i = 0; (err = add_lane(node)) == -EADDRINUSE && i < BIND_TRIES; i++)
		usleep(BIND_RETRY_US);
	if (err == -EADDRINUSE)
		log_error(
			"UDP port 4791 of %s is taken, by Soft-RoCE (see `rdma link`) or by another fabric (see `ss -ulpn 'sport = 4791'`)",
			interface_of(node)->name);
	if (!err)
		lane_ask_for_ip_headers(&lanes_of(node)->lane[LANE_OF_DAEMON]);
	lanes_of(node)->buffer_bytes = socket_most_buffer_bytes();
	return err;
}

static int open_ports(void)
{
	int err;

	if (!fabric()->options.netdev)
		return 0;
	adapters = calloc(host_at(0)->num_adapters, sizeof(*adapters));
	err = adapters ? serve_start() : -ENOMEM;
	for (u32 node = 0; !err && node < host_at(0)->num_adapters; node++)
		err = open_port(node);
	return err;
}
AT_STARTUP(STARTUP_CORE, open_ports);
