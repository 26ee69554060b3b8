/* A worker's life. It ends only by a signal, or by finding a fault. */
#include "soak_worker.h"

#include "work.h"

#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

/* Room for all that can be outstanding. */
#define CQ_ENTRIES (PLAIN_WORKERS * (SEND_DEPTH + INBOX_DEPTH))

struct worker me;
static char **arguments;
static struct rlimit descriptor_limit;

struct ibv_mr *region_create(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct ibv_mr *mr;

	must(memory != MAP_FAILED);
	madvise(memory, size, MADV_NOHUGEPAGE);
	/* Executable pages are not pinned, so a region has none, some or all of its pages pinned.
	 */
	mprotect(memory, size / 2 * random_below(&me.random, 3),
		 PROT_READ | PROT_WRITE | PROT_EXEC);
	mr = ibv_reg_mr(me.pd, memory, size, IBV_ACCESS_LOCAL_WRITE | REMOTE_ACCESS);
	must(mr);
	return mr;
}

static uint8_t *inbox_slot(const struct inbox *inbox, uint32_t serial)
{
	return (uint8_t *)inbox->mr->addr + (size_t)(serial % INBOX_DEPTH) * SLOT_BYTES;
}

void inbox_fill(struct inbox *inbox)
{
	for (; inbox->posted - inbox->completed < INBOX_DEPTH; inbox->posted++) {
		struct ibv_sge sge = { (uintptr_t)inbox_slot(inbox, inbox->posted), SLOT_BYTES,
				       inbox->mr->lkey };
		struct ibv_recv_wr wr = { WR_ID(inbox->queue, 0, inbox->posted), NULL, &sge, 1 };
		struct ibv_recv_wr *bad;

		must(inbox->srq ? !ibv_post_srq_recv(inbox->srq, &wr, &bad) :
				  !ibv_post_recv(inbox->qp, &wr, &bad));
	}
}

/* On a wire the packets of two messages mingle, so a shared queue's receives may end out of order.
 */
const uint8_t *inbox_take(struct inbox *inbox, const struct ibv_wc *wc)
{
	uint32_t serial = wc->wr_id, ahead = serial - inbox->completed;

	if (ahead >= inbox->posted - inbox->completed || inbox->early >> ahead & 1 ||
	    (ahead && !(inbox->srq && getenv("SOAK_ADAPTER"))))
		soak_fail("receive %u completed where %u was due", serial, inbox->completed);
	for (inbox->early |= 1ULL << ahead; inbox->early & 1; inbox->early >>= 1)
		inbox->completed++;
	return inbox_slot(inbox, serial);
}

void worker_poll(void)
{
	static void (*const handlers[])(const struct ibv_wc *wc) = {
		[LINK_SEND] = link_sent,
		[LINK_RECEIVE] = link_received,
		[DATAGRAM_SEND] = datagram_sent,
		[DATAGRAM_RECEIVE] = datagram_received,
	};
	struct ibv_wc wc;
	int found;

	while ((found = ibv_poll_cq(me.cq, 1, &wc))) {
		must(found == 1 && WR_QUEUE(wc.wr_id) <= DATAGRAM_RECEIVE);
		handlers[WR_QUEUE(wc.wr_id)](&wc);
	}
}

static void take_async_event(void)
{
	struct ibv_async_event event;

	must(!ibv_get_async_event(me.context, &event));
	switch (event.event_type) {
	case IBV_EVENT_QP_LAST_WQE_REACHED:
		link_last_receive_reached(event.element.qp);
		break;
	case IBV_EVENT_PORT_ACTIVE:
	case IBV_EVENT_PORT_ERR:
	case IBV_EVENT_CLIENT_REREGISTER:
		break;
	default:
		soak_fail("an event came: %s", ibv_event_type_str(event.event_type));
	}
	ibv_ack_async_event(&event);
}

/* A worker with a channel polls only when told to, so a lost event is a hang. */
static void take_news(int timeout_ms)
{
	struct pollfd fds[] = { { me.context->async_fd, POLLIN, 0 },
				{ me.channel ? me.channel->fd : -1, POLLIN, 0 } };
	struct ibv_cq *cq;
	void *unused;

	poll(fds, 2, timeout_ms);
	if (fds[0].revents)
		take_async_event();
	if (fds[1].revents) {
		must(!ibv_get_cq_event(me.channel, &cq, &unused) && cq == me.cq);
		ibv_ack_cq_events(cq, 1);
		must(!ibv_req_notify_cq(cq, 0));
	}
	if (fds[1].revents || !me.channel)
		worker_poll();
}

/* The child may use the adapter itself, and may outlive us with our descriptors in its hands. */
static void fork_child(void)
{
	uint32_t choice = random_below(&me.random, 4);
	pid_t pid = fork();

	must(pid >= 0);
	if (pid) {
		board->counters[COUNT_FORKS]++;
		return;
	}
	if (choice == 0)
		must(ibv_create_cq(open_adapter(0), 16, NULL, NULL, 0));
	if (choice == 1)
		usleep(50000);
	_exit(0);
}

static void resize_cq(void)
{
	must(!ibv_resize_cq(me.cq, CQ_ENTRIES << random_below(&me.random, 4)));
	board->counters[COUNT_RESIZES]++;
}

static void open_queues(void)
{
	struct ibv_srq_init_attr srq = { .attr = { INBOX_DEPTH, 1, 0 } };

	me.context = open_adapter(atoi(getenv("SOAK_ADAPTER") ?: "0"));
	must(!port_address_query(me.context, &me.port));
	me.pd = ibv_alloc_pd(me.context);
	if (random_below(&me.random, 2)) {
		me.channel = ibv_create_comp_channel(me.context);
		must(me.channel);
	}
	me.cq = ibv_create_cq(me.context, CQ_ENTRIES, NULL, me.channel, 0);
	must(me.pd && me.cq && !(me.channel && ibv_req_notify_cq(me.cq, 0)));
	me.counter = region_create(sizeof(uint64_t));
	datagrams_open();
	if (random_below(&me.random, 2))
		return;

	/* A ring of less than a page stays in our own memory, and peers reach it another way. */
	srq.attr.max_wr <<= 4 * random_below(&me.random, 2);
	me.shared = (struct inbox){ .srq = ibv_create_srq(me.pd, &srq),
				    .mr = region_create((size_t)INBOX_DEPTH * SLOT_BYTES),
				    .queue = LINK_RECEIVE };
	must(me.shared.srq);
	inbox_fill(&me.shared);
}

static void replace_self(int signal)
{
	setrlimit(RLIMIT_NOFILE, &descriptor_limit);
	execv("/proc/self/exe", arguments);
	_exit(1);
}

void worker_run(int index, char **argv)
{
	struct sigaction on_order = { .sa_handler = replace_self, .sa_flags = SA_NODEFER };
	struct seat *seat = &board->seats[index];

	arguments = argv;
	me.index = index;
	me.random = mix(mix(board->seed + index) + ++seat->lives);
	getrlimit(RLIMIT_NOFILE, &descriptor_limit);
	sigaction(SIGUSR1, &on_order, NULL);
	signal(SIGCHLD, SIG_IGN);
	end_sessions_of(index);
	if (is_threaded(index))
		threaded_worker_run();
	seat->started = true;

	open_queues();
	for (;;) {
		bool busy = false;

		for (int peer = 0; peer < WORKERS; peer++)
			busy |= are_peers(index, peer) && link_advance(peer);
		if (busy && !random_below(&me.random, 64))
			resize_cq();
		if (busy && !random_below(&me.random, 256))
			fork_child();
		take_news(busy ? 0 : 2);
	}
}
