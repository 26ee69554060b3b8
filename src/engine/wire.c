#include "engine/wire.h"

#include "carrier/udp/receive.h"
#include "carrier/udp/transmit.h"
#include "engine/paused.h"

#include <poll.h>

/* A thread that posts soon lets go of a send queue, unless it waits for a lock that we have. */
#define SQ_PATIENCE_NS NS_PER_MS

bool wire_is_used;

/* By adapter. */
static struct lane *lanes[FABRIC_MAX_NETDEVS];

static bool has_socket(const struct lane *lane, enum fetch_kind kind)
{
	struct lane_socket socket = lane_socket_get(lane, kind);

	lane_socket_put(socket);
	return socket.guard;
}

static bool fetch_sockets(u32 node)
{
	for (const struct lane *lane = lanes_of(node)->lane; lane < lanes_of(node)->lane + LANES;
	     lane++)
		if (load_relaxed(&lane->owner) == self.number)
			return has_socket(lane, FETCH_RECEIVER) && has_socket(lane, FETCH_SENDER);
	return false;
}

/* The sockets are fetched early, since a program may make QPs when it has no descriptor left. */
int wire_add_queue(struct queue *queue)
{
	bool has_sockets = fetch_sockets(queue->node);
	struct thread_slot *thread;
	struct qp *qp;

	if (queue->type != QUEUE_QP)
		return 0;
	if (!has_sockets)
		return -EMFILE;
	queue->udp = udp_sq_create(&queue->local);
	if (!queue->udp)
		return -ENOMEM;
	thread = section_enter();
	qp = qp_find(queue->node, queue->number);
	if (qp)
		store_release(&qp->wire.handle, queue->handle);
	if (qp && qp->type == QP_UD)
		lane_ask_for_ip_headers(queue->udp->lane);
	section_leave(thread);
	store_release(&lanes[queue->node], queue->udp->lane);
	store_relaxed(&wire_is_used, true);
	return 0;
}

void wire_forget_lanes(void)
{
	if (wire_is_used)
		transmit_forget();
	wire_is_used = false;
	memset(lanes, 0, sizeof(lanes));
}

static bool respond(struct thread_slot *thread, struct qp *qp, const struct response *resp)
{
	struct queue *queue = queue_of(load_acquire(&qp->wire.handle));

	if (!queue || !queue->udp || queue->number != qp->number || queue->node != qp->node)
		return true;
	for (u64 deadline = 0; !mutex_trylock(&queue->sq_lock, LEVEL_SQ);) {
		deadline = deadline ?: clock_now() + SQ_PATIENCE_NS;
		if (clock_now() > deadline)
			return false;
		sys_yield();
	}
	udp_sq_respond(queue->udp, thread, qp, resp);
	queue_run(queue, thread);
	mutex_unlock(&queue->sq_lock, LEVEL_SQ);
	return true;
}

static enum reception_end read_lane(struct lane *lane, bool is_polling)
{
	struct reception reception;
	enum reception_end end;

	reception.thread = section_enter();
	reception.lane = lane;
	reception.respond = respond;
	reception.is_polling = is_polling;
	reception.datagrams = reception.owes_ack = 0;
	end = udp_receive(&reception, false);
	if (is_polling) {
		store_relaxed(&lane->polls, load_relaxed(&lane->polls) + 1 + reception.datagrams);
		store_relaxed(&lane->polled_datagrams,
			      load_relaxed(&lane->polled_datagrams) + reception.datagrams);
	}
	section_leave(reception.thread);
	return end;
}

static struct lane *busy_lane(u32 node)
{
	struct lane *lane = load_acquire(&lanes[node]);

	return lane && load_relaxed(&lane->has_traffic) ? lane : NULL;
}

/* What this leaves in the socket the daemon finds, unless the thread goes on polling. */
void wire_poll(void)
{
	for (u32 node = 0; node < host_at(0)->num_adapters; node++) {
		struct lane *lane = busy_lane(node);

		if (lane)
			read_lane(lane, true);
	}
}

bool wire_nap(u64 ns)
{
	struct lane_socket sockets[FABRIC_MAX_NETDEVS];
	struct timespec longest = ns_to_timespec(ns);
	struct pollfd fds[FABRIC_MAX_NETDEVS];
	u32 count = 0;

	signals_hold();
	for (u32 node = 0; node < host_at(0)->num_adapters; node++) {
		struct lane *lane = busy_lane(node);

		if (!lane || !load_relaxed(&lane->daemon_is_away))
			continue;
		sockets[count] = lane_socket_get(lane, FETCH_RECEIVER);
		fds[count] = (struct pollfd){ .fd = sockets[count].fd, .events = POLLIN };
		count++;
	}
	if (count)
		sys_call(ppoll, fds, count, &longest, NULL, 0UL);
	for (u32 i = 0; i < count; i++)
		lane_socket_put(sockets[i]);
	signals_release();
	if (count)
		wire_poll();
	return count;
}

/* Responses come before timers: they may have waited while the process was stopped. */
bool wire_serve(void)
{
	bool has_more = false;

	for (u32 node = 0; node < host_at(0)->num_adapters; node++) {
		struct lane *lane = busy_lane(node);

		if (lane && (exchange(&lane->wants_helper, false) || load_acquire(&lane->waiting)))
			has_more |= read_lane(lane, false) == RECEIVED_SOME;
		if (lane && exchange(&lane->has_missed, false))
			paused_resume(NEVER);
	}
	return has_more;
}
