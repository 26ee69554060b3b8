/*
 * A threaded worker's requests, and the checks on their completions. Threads take completions in
 * any order, so a message carries its number as immediate data.
 */
#include "soak_threads.h"

static _Atomic bool is_posted[SRQ_DEPTH];

static uint8_t *slot_in(const struct ibv_mr *mr, size_t slot)
{
	return (uint8_t *)mr->addr + slot * SLOT_BYTES;
}

static size_t slot_of(int worker, int thread)
{
	return (size_t)(worker - PLAIN_WORKERS) * MOST_THREADS + thread;
}

static uint8_t *buffer_of(const struct shared_link *link, int thread, int request)
{
	return slot_in(threaded.outbox, 2 * slot_of(link->session.peer, thread) + request);
}

static void post_receive(uint32_t slot)
{
	struct ibv_sge sge = { (uintptr_t)slot_in(threaded.inbox, slot), SLOT_BYTES,
			       threaded.inbox->lkey };
	struct ibv_recv_wr *bad, wr = { WR_ID(LINK_RECEIVE, 0, slot), NULL, &sge, 1 };

	is_posted[slot] = true;
	must(!ibv_post_srq_recv(threaded.srq, &wr, &bad));
}

void traffic_fill_srq(void)
{
	for (uint32_t slot = 0; slot < SRQ_DEPTH; slot++)
		post_receive(slot);
}

static int post_by_builders(struct ibv_qp *qp, const struct ibv_send_wr *wr)
{
	struct ibv_qp_ex *ex = ibv_qp_to_qp_ex(qp);

	ibv_wr_start(ex);
	for (; wr; wr = wr->next) {
		ex->wr_id = wr->wr_id;
		ex->wr_flags = 0;
		if (wr->opcode == IBV_WR_SEND_WITH_IMM)
			ibv_wr_send_imm(ex, wr->imm_data);
		else if (wr->opcode == IBV_WR_RDMA_WRITE)
			ibv_wr_rdma_write(ex, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr);
		else
			ibv_wr_rdma_read(ex, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr);
		ibv_wr_set_sge_list(ex, wr->num_sge, wr->sg_list);
	}
	return ibv_wr_complete(ex);
}

static void post_batch(struct shared_link *link, int thread, uint64_t *random)
{
	const struct session *session = &link->session;
	struct batch *batch = &link->batches[thread];
	struct ibv_send_wr *bad, wrs[2];
	struct ibv_sge sges[2];
	uint32_t number;
	int count;

	batch->is_send = random_below(random, 4);
	count = batch->is_send ? 1 : 2;
	number = batch->is_send ? link->messages++ : 0;
	batch->key = batch->is_send ? session_key(session, me.index, number) : mix(*random);
	for (int i = 0; i < count; i++) {
		sges[i] = (struct ibv_sge){ (uintptr_t)buffer_of(link, thread, i),
					    length_of(batch->key), threaded.outbox->lkey };
		wrs[i] = (struct ibv_send_wr){
			.wr_id = WR_ID(LINK_SEND, session->peer, 2 * thread + i),
			.next = i + 1 < count ? &wrs[i + 1] : NULL,
			.sg_list = &sges[i],
			.num_sge = sges[i].length > 0,
			.opcode = i ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE,
			.imm_data = number,
			.wr.rdma = { session->address.window +
					     slot_of(me.index, thread) * SLOT_BYTES,
				     session->address.window_rkey },
		};
	}
	if (batch->is_send)
		wrs[0].opcode = IBV_WR_SEND_WITH_IMM;
	payload_fill(buffer_of(link, thread, 0), sges[0].length, batch->key);
	batch->outstanding = (1U << count) - 1;
	session->ours->posted += count;
	must(random_below(random, 2) ? !ibv_post_send(link->qp, wrs, &bad) :
				       !post_by_builders(link->qp, wrs));
}

bool traffic_post(int thread, uint64_t *random)
{
	bool has_posted = false;

	for (int i = 0; i < THREADED_WORKERS; i++) {
		struct shared_link *link = &threaded.links[i];

		if (link->state != CONNECTED || !session_may_post(&link->session) ||
		    link->batches[thread].outstanding)
			continue;
		if (link->messages >= MOST_MESSAGES - MOST_THREADS) {
			session_end(&link->session);
			continue;
		}
		post_batch(link, thread, random);
		has_posted = true;
	}
	return has_posted;
}

static void sent(struct shared_link *link, const struct ibv_wc *wc)
{
	int thread = (uint32_t)wc->wr_id / 2, request = wc->wr_id % 2;
	struct batch *batch = &link->batches[thread];

	must(WR_PEER(wc->wr_id) == link->session.peer);
	if (!wc->status && batch->is_send)
		link->session.ours->acknowledged++;
	else if (!wc->status && request)
		payload_check(buffer_of(link, thread, request), length_of(batch->key), batch->key,
			      "a thread's read of what it wrote");
	if (!(atomic_fetch_and(&batch->outstanding, ~(1U << request)) & 1U << request))
		soak_fail("a request of thread %d completed twice", thread);
	link->session.ours->completed++;
}

static void check_message(struct shared_link *link, const struct ibv_wc *wc, const uint8_t *buffer)
{
	uint32_t number = wc->imm_data;
	uint64_t key = session_key(&link->session, link->session.peer, number);
	uint64_t bit = 1ULL << number % 64;

	must(number < MOST_MESSAGES && wc->byte_len == length_of(key));
	if (atomic_fetch_or(&link->arrived[number / 64], bit) & bit)
		soak_fail("message %u from worker %d was repeated", number, link->session.peer);
	payload_check(buffer, wc->byte_len, key, "a thread's send");
	link->session.ours->received++;
}

static void received(struct shared_link *link, const struct ibv_wc *wc)
{
	uint32_t slot = wc->wr_id;

	if (slot >= SRQ_DEPTH || !atomic_exchange(&is_posted[slot], false))
		soak_fail("receive %u completed twice", slot);
	if (!wc->status)
		check_message(link, wc, slot_in(threaded.inbox, slot));
	post_receive(slot);
}

bool traffic_poll(void)
{
	struct ibv_wc wcs[4];
	int found = ibv_poll_cq(me.cq, 4, wcs);

	must(found >= 0);
	for (const struct ibv_wc *wc = wcs; wc < wcs + found; wc++) {
		struct shared_link *link = threaded.links;

		while (link->state == CLOSED || link->qp->qp_num != wc->qp_num)
			must(++link < threaded.links + THREADED_WORKERS);
		if (wc->status) {
			session_check_excuse(&link->session, wc);
			link->has_failed = true;
		}
		if (WR_QUEUE(wc->wr_id) == LINK_SEND)
			sent(link, wc);
		else
			received(link, wc);
		board->counters[COUNT_THREADED_COMPLETIONS] += !wc->status;
	}
	return found;
}
