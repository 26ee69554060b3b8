/*
 * Who reads a lane:
 *
 * - A thread of its owner that keeps polling a CQ. The daemon then stays away, so that a packet
 *   wakes nobody, and only looks each millisecond whether the polling goes on.
 * - Else, if the owner waits for responses, its helper thread, which the daemon wakes.
 * - Else, or if the owner is stopped, the daemon.
 */
#include "netdev/serve.h"

#include "base/clock.h"
#include "carrier/udp/receive.h"
#include "carrier/udp/transmit.h"
#include "shm/thread_state.h"

#include <sys/epoll.h>
#include <sys/socket.h>
#include <uv.h>

#define TICK_MS 1
/* So many polls between two looks are a spin, and no program that sleeps on a channel. */
#define SPIN_POLLS 5
/*
 * A program may poll, and then spin on memory or sleep. If it has left packets waiting, and has
 * itself read only a few, the daemon stays for a while.
 */
#define FEW_DATAGRAMS 16
#define STAY_NS (20 * NS_PER_MS)
/* A helper that is not halted, and yet reads nothing, is given so long. */
#define HELPER_TICKS 50
/* Then the daemon's other work gets a turn. */
#define BATCHES_PER_TURN 16
#define EVENTS 32

static int epoll_fd;
static uv_timer_t timer;
static LIST(ticking);

static void on_tick(uv_timer_t *handle);

/* It is edge-triggered, since packets may be left for another reader. Each call looks afresh. */
static void watch(struct served_lane *served, bool wanted)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLET, .data.ptr = served };
	int change = served->is_watched ? EPOLL_CTL_MOD : EPOLL_CTL_ADD;

	if (!epoll_ctl(epoll_fd, wanted ? change : EPOLL_CTL_DEL, served->receiver, &event))
		served->is_watched = wanted;
}

static void keep_ticking(struct served_lane *served)
{
	if (list_empty(&served->ticking))
		list_add_tail(&ticking, &served->ticking);
	if (!uv_is_active((uv_handle_t *)&timer))
		uv_timer_start(&timer, on_tick, TICK_MS, TICK_MS);
}

static u32 polls_since_last_look(struct served_lane *served)
{
	u32 before = served->polls;

	served->polls = load_relaxed(&served->lane->polls);
	return served->polls - before;
}

static void read_lane(struct served_lane *served, bool insists)
{
	struct reception reception = { .thread = section_enter(), .lane = served->lane };
	enum reception_end end = RECEIVED_SOME;

	for (int i = 0; i < BATCHES_PER_TURN && end == RECEIVED_SOME; i++) {
		if (i && !insists && load_acquire(&served->lane->waiting))
			break;
		end = udp_receive(&reception, insists);
	}
	section_leave(reception.thread);
	if (end == RECEIVED_SOME)
		watch(served, true);
	/* The other reader may be stopped, or may be a poller that goes on to other things. */
	if (end == RECEIVED_NOTHING)
		keep_ticking(served);
}

static void look(struct served_lane *served)
{
	struct lane *lane = served->lane;
	struct process *owner = process_find_alive(lane->owner);

	store_relaxed(&lane->has_traffic, true);
	served->is_unattended &= load_acquire(&lane->wants_helper);
	if (polls_since_last_look(served) >= SPIN_POLLS && clock_now() >= served->stays_until) {
		watch(served, false);
		served->polled_datagrams = load_relaxed(&lane->polled_datagrams);
		store_release(&lane->daemon_is_away, true);
		keep_ticking(served);
	} else if (owner && load_acquire(&lane->waiting) && !served->is_unattended) {
		if (!exchange(&lane->wants_helper, true)) {
			served->idle_ticks = 0;
			process_wake_helper(owner);
		}
		keep_ticking(served);
	} else {
		read_lane(served, served->is_unattended);
	}
}

static void on_packets(uv_poll_t *poll, int status, int ready)
{
	struct epoll_event events[EVENTS];
	int count = epoll_wait(epoll_fd, events, EVENTS, 0);

	for (int i = 0; i < count; i++)
		look(events[i].data.ptr);
}

static void send_held_ack(struct lane *lane)
{
	struct thread_slot *thread = section_enter();

	transmit_held_ack(thread, lane);
	transmit_flush(thread);
	section_leave(thread);
}

static bool has_packets(const struct served_lane *served)
{
	return recv(served->receiver, NULL, 0, MSG_PEEK | MSG_DONTWAIT) >= 0;
}

static void come_back(struct served_lane *served)
{
	/* Pairs with lane_hold_ack(). */
	exchange(&served->lane->daemon_is_away, false);
	send_held_ack(served->lane);
	if (load_relaxed(&served->lane->polled_datagrams) - served->polled_datagrams <
		    FEW_DATAGRAMS &&
	    has_packets(served))
		served->stays_until = clock_now() + STAY_NS;
	watch(served, true);
}

/* Returns whether it must be asked again. */
static bool wait_for_helper(struct served_lane *served)
{
	struct process *owner = process_find_alive(served->lane->owner);

	if (!load_acquire(&served->lane->wants_helper))
		return false;
	if (owner && ++served->idle_ticks < HELPER_TICKS &&
	    !thread_is_halted(process_helper(owner)))
		return true;
	served->is_unattended = true;
	return false;
}

static void tick(struct served_lane *served)
{
	struct lane *lane = served->lane;

	if (lane->daemon_is_away) {
		if (polls_since_last_look(served))
			return;
		list_del(&served->ticking);
		come_back(served);
		return;
	}
	if (!served->is_unattended && wait_for_helper(served))
		return;
	list_del(&served->ticking);
	if (!has_packets(served))
		return;
	if (served->is_unattended || !load_acquire(&lane->waiting) ||
	    !process_find_alive(lane->owner))
		read_lane(served, true);
	else
		look(served);
}

static void on_tick(uv_timer_t *handle)
{
	list_for_each_safe(struct served_lane, served, &ticking, ticking)
		tick(served);
	if (list_empty(&ticking))
		uv_timer_stop(&timer);
}

int serve_start(void)
{
	static uv_poll_t poll;

	epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (epoll_fd < 0)
		return -errno;
	uv_timer_init(uv_default_loop(), &timer);
	return uv_poll_init(uv_default_loop(), &poll, epoll_fd) ?:
		       uv_poll_start(&poll, UV_READABLE, on_packets);
}

void serve_lane(struct served_lane *served)
{
	list_init(&served->ticking);
	watch(served, true);
}

void serve_send_held_acks(void)
{
	list_for_each(struct served_lane, served, &ticking, ticking)
		send_held_ack(served->lane);
}
