/*
 * A threaded worker's life. Its first thread makes and ends connections while the others use them,
 * and starts afresh when the device has died.
 */
#include "soak_threads.h"

#include "side.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#define CQ_ENTRIES (THREADED_WORKERS * MOST_THREADS * 2 + SRQ_DEPTH)
#define TICK_NS 2000000
/* It is ignored by default, so one that is pending across exec() does no harm. */
#define TICK_SIGNAL SIGURG

struct threaded threaded = { .lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP };

static struct thread {
	pthread_t id;
	uint64_t random, stores;
} threads[MOST_THREADS];
/* Each thread counts here too, while the first thread registers and deregisters it. */
static volatile uint64_t tallies[2][512] __attribute__((aligned(4096)));
static int num_threads;
static _Atomic bool must_stop;
/* A registration faults pages in, which would look like a write after ibv_dereg_mr. */
static pthread_mutex_t registering = PTHREAD_MUTEX_INITIALIZER;

/* On hardware this is one system call, which a handler may make. */
static void on_tick(int signal)
{
	struct ibv_port_attr port;
	static _Atomic int handlers;
	int saved = errno;

	/* On a busy machine, ticks would otherwise come to take all of the threads. */
	if (++handlers <= 2 && works(!ibv_query_port(me.context, 1, &port)))
		must(port.lid == me.port.lid || board->seats[me.index].device_is_dead);
	board->counters[COUNT_SIGNALS]++;
	handlers--;
	errno = saved;
}

static void on_interrupt(int signal)
{
	exit(0);
}

/* Our other threads go on meanwhile, and so do the peers' writes. */
static void deregister_window(void)
{
	void *window = threaded.window->addr;

	pthread_mutex_lock(&registering);
	board->seats[me.index].exits++;
	must(!ibv_dereg_mr(threaded.window) && !madvise(window, WINDOW_BYTES, MADV_DONTNEED));
	usleep(2000);
	check_untouched(window, WINDOW_BYTES);
}

static void mask_signal(int how, int signal)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, signal);
	pthread_sigmask(how, &set, NULL);
}

/* With a channel, threads poll only when told to, so a lost event is a hang. */
static bool take_event(void)
{
	struct ibv_cq *cq;
	void *unused;

	if (ibv_get_cq_event(me.channel, &cq, &unused)) {
		works(errno == EAGAIN);
		return false;
	}
	must(cq == me.cq);
	ibv_ack_cq_events(cq, 1);
	must(!ibv_req_notify_cq(cq, 0));
	return true;
}

static void tally(struct thread *thread)
{
	for (int i = 0; i < 1000; i++, thread->stores++)
		if (tallies[thread->stores % 2][thread - threads]++ != thread->stores / 2)
			soak_fail("a store of worker %d was lost", me.index);
}

/* The window may be paged on demand. Then its pages move under the peers' writes. */
static void register_again(void)
{
	struct ibv_mr *mr;

	pthread_mutex_lock(&registering);
	mr = random_below(&me.random, 2) ?
		     ibv_reg_mr(me.pd, (void *)tallies, sizeof(tallies), 0) :
		     ibv_reg_mr(me.pd, threaded.window->addr, WINDOW_BYTES, 0);
	if (works(mr))
		must(!ibv_dereg_mr(mr));
	pthread_mutex_unlock(&registering);
	board->counters[COUNT_REGISTRATIONS]++;
}

static void *run_thread(void *argument)
{
	struct thread *thread = argument;

	mask_signal(SIG_UNBLOCK, SIGINT);
	mask_signal(SIG_UNBLOCK, TICK_SIGNAL);
	while (!must_stop) {
		bool busy;

		tally(thread);
		pthread_rwlock_rdlock(&threaded.lock);
		busy = traffic_post(thread - threads, &thread->random);
		if (!me.channel || take_event())
			while (traffic_poll())
				busy = true;
		pthread_rwlock_unlock(&threaded.lock);
		/* Many threads are to take no more of the cores than a few. */
		if (!busy || !random_below(&thread->random, 4))
			usleep(500 * num_threads);
	}
	return NULL;
}

static void set_state(struct shared_link *link, enum link_state state)
{
	pthread_rwlock_wrlock(&threaded.lock);
	link->state = state;
	pthread_rwlock_unlock(&threaded.lock);
}

static void offer(struct shared_link *link, int peer)
{
	struct ibv_qp_init_attr_ex init = {
		.qp_context = link,
		.send_cq = me.cq,
		.recv_cq = me.cq,
		.srq = threaded.srq,
		.cap = { .max_send_wr = 2 * MOST_THREADS, .max_send_sge = 1 },
		.qp_type = IBV_QPT_RC,
		.sq_sig_all = 1,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = me.pd,
		.send_ops_flags = IBV_QP_EX_WITH_SEND_WITH_IMM | IBV_QP_EX_WITH_RDMA_WRITE |
				  IBV_QP_EX_WITH_RDMA_READ,
	};

	link->qp = ibv_create_qp_ex(me.context, &init);
	if (!works(link->qp))
		return;
	works(!qp_to_init(link->qp));
	link->has_failed = link->has_last_receive = false;
	link->messages = 0;
	memset(link->arrived, 0, sizeof(link->arrived));
	memset(link->batches, 0, sizeof(link->batches));
	session_offer(&link->session, peer,
		      (struct address){ .window = (uintptr_t)threaded.window->addr,
					.window_rkey = threaded.window->rkey,
					.qpn = link->qp->qp_num,
					.port = me.port });
	set_state(link, OFFERED);
}

/* The others are still posting when the QP goes to ERR. */
static void hang_up(struct shared_link *link)
{
	session_end(&link->session);
	works(!ibv_modify_qp(link->qp, &(struct ibv_qp_attr){ .qp_state = IBV_QPS_ERR },
			     IBV_QP_STATE));
	set_state(link, DRAINING);
}

static void close_if_drained(struct shared_link *link)
{
	if (link->session.ours->completed != link->session.ours->posted || !link->has_last_receive)
		return;
	pthread_rwlock_wrlock(&threaded.lock);
	while (traffic_poll())
		;
	link->state = CLOSED;
	pthread_rwlock_unlock(&threaded.lock);
	session_check_arrivals(&link->session);
	must(!ibv_destroy_qp(link->qp));
}

static void advance(struct shared_link *link, int peer)
{
	if (link->state == DRAINING)
		close_if_drained(link);
	else if (link->state == CLOSED)
		offer(link, peer);
	else if (link->has_failed || session_is_over(&link->session))
		hang_up(link);
	else if (link->state == OFFERED && session_take_offer(&link->session) &&
		 works(!session_connect(&link->session, link->qp)))
		set_state(link, CONNECTED);
}

/* Returns false once the device has died. */
static bool take_async_event(void)
{
	const struct seat *seat = &board->seats[me.index];
	struct ibv_async_event event;

	if (poll(&(struct pollfd){ me.context->async_fd, POLLIN, 0 }, 1, 2) < 1)
		return true;
	must(!ibv_get_async_event(me.context, &event));
	switch (event.event_type) {
	case IBV_EVENT_QP_LAST_WQE_REACHED:
		((struct shared_link *)event.element.qp->qp_context)->has_last_receive = true;
		break;
	case IBV_EVENT_DEVICE_FATAL:
		must(seat->device_is_dead);
		break;
	case IBV_EVENT_QP_ACCESS_ERR:
		must(seat->exits % 2);
		break;
	case IBV_EVENT_PORT_ACTIVE:
	case IBV_EVENT_PORT_ERR:
	case IBV_EVENT_CLIENT_REREGISTER:
		break;
	default:
		soak_fail("an event came: %s", ibv_event_type_str(event.event_type));
	}
	ibv_ack_async_event(&event);
	return event.event_type != IBV_EVENT_DEVICE_FATAL;
}

static void open_device(void)
{
	struct ibv_srq_init_attr srq = { .attr = { SRQ_DEPTH, 1, 0 } };

	me.context = open_adapter(atoi(getenv("SOAK_ADAPTER") ?: "0"));
	must(!port_address_query(me.context, &me.port));
	me.pd = ibv_alloc_pd(me.context);
	me.channel = NULL;
	if (random_below(&me.random, 2)) {
		me.channel = ibv_create_comp_channel(me.context);
		must(me.channel && !fcntl(me.channel->fd, F_SETFL, O_NONBLOCK));
	}
	me.cq = ibv_create_cq(me.context, CQ_ENTRIES, NULL, me.channel, 0);
	must(me.pd && me.cq && !(me.channel && ibv_req_notify_cq(me.cq, 0)));
	srq.attr.max_wr <<= 4 * random_below(&me.random, 2);
	threaded.srq = ibv_create_srq(me.pd, &srq);
	must(threaded.srq);
	threaded.inbox = region_create((size_t)SRQ_DEPTH * SLOT_BYTES);
	threaded.outbox = region_create(2 * WINDOW_BYTES);
	threaded.window = region_create(WINDOW_BYTES);
	if (random_below(&me.random, 2))
		must(!ibv_rereg_mr(threaded.window,
				   IBV_REREG_MR_CHANGE_TRANSLATION | IBV_REREG_MR_CHANGE_ACCESS,
				   NULL, threaded.window->addr, WINDOW_BYTES,
				   IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ |
					   IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_ON_DEMAND));
	traffic_fill_srq();
}

static void region_destroy(struct ibv_mr *mr)
{
	struct ibv_mr was = *mr;

	must(!ibv_dereg_mr(mr) && !munmap(was.addr, was.length));
}

static void close_device(void)
{
	for (int i = 0; i < THREADED_WORKERS; i++) {
		must(threaded.links[i].state == CLOSED || !ibv_destroy_qp(threaded.links[i].qp));
		threaded.links[i].state = CLOSED;
	}
	must(!ibv_destroy_srq(threaded.srq) && !ibv_destroy_cq(me.cq));
	must(!me.channel || !ibv_destroy_comp_channel(me.channel));
	region_destroy(threaded.inbox);
	region_destroy(threaded.outbox);
	region_destroy(threaded.window);
	must(!ibv_dealloc_pd(me.pd) && !ibv_close_device(me.context));
}

/* Returns the limit that it has lowered: so that no descriptor is free, a few are, or many. */
static struct rlimit limit_descriptors(void)
{
	static const rlim_t limits[] = { STDERR_FILENO + 1, 24, 256 };
	struct rlimit before;

	must(!getrlimit(RLIMIT_NOFILE, &before));
	must(!setrlimit(RLIMIT_NOFILE,
			&(struct rlimit){ limits[random_below(&me.random, 3)], before.rlim_max }));
	return before;
}

static void work_until_the_device_dies(void)
{
	struct rlimit limit = limit_descriptors();

	must_stop = false;
	num_threads = MOST_THREADS >> random_below(&me.random, 4);
	for (struct thread *thread = threads; thread < threads + num_threads; thread++) {
		thread->random = mix(++me.random);
		must(!pthread_create(&thread->id, NULL, run_thread, thread));
	}
	board->seats[me.index].started = true;
	do {
		for (int peer = PLAIN_WORKERS; peer < WORKERS; peer++)
			if (peer != me.index)
				advance(&threaded.links[peer - PLAIN_WORKERS], peer);
		if (!random_below(&me.random, 64))
			board->counters[COUNT_RESIZES] += works(
				!ibv_resize_cq(me.cq, CQ_ENTRIES << random_below(&me.random, 4)));
		if (!random_below(&me.random, 8))
			register_again();
	} while (take_async_event());

	must_stop = true;
	for (int i = 0; i < num_threads; i++)
		pthread_join(threads[i].id, NULL);
	must(!setrlimit(RLIMIT_NOFILE, &limit));
}

/* Both signals are left to the threads that post. */
static void start_signals(void)
{
	struct sigevent tick = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = TICK_SIGNAL };
	struct itimerspec period = { { 0, TICK_NS }, { 0, TICK_NS } };
	timer_t timer;

	mask_signal(SIG_BLOCK, SIGINT);
	mask_signal(SIG_BLOCK, TICK_SIGNAL);
	sigaction(SIGINT, &(struct sigaction){ .sa_handler = on_interrupt }, NULL);
	sigaction(TICK_SIGNAL, &(struct sigaction){ .sa_handler = on_tick }, NULL);
	must(!atexit(deregister_window));
	must(!timer_create(CLOCK_MONOTONIC, &tick, &timer) &&
	     !timer_settime(timer, 0, &period, NULL));
}

void threaded_worker_run(void)
{
	struct seat *seat = &board->seats[me.index];

	start_signals();
	for (;;) {
		open_device();
		work_until_the_device_dies();
		close_device();
		end_sessions_of(me.index);
		seat->started = false;
		while (seat->device_is_dead)
			usleep(1000);
	}
}
