/*
 * A worker's RC connection to one peer, and the checks on all that crosses it.
 *
 * The kind, length and bytes of a message follow from its session, its direction and its number,
 * so the receiver knows what must come next.
 */
#include "soak_session.h"

#include "side.h"

#include <sys/mman.h>
#include <unistd.h>

/* A session's region, in slots. A write with immediate keeps its slot until it has been checked. */
#define LANDING_SLOTS (2 * INBOX_DEPTH)
enum {
	SLOT_OUTBOX = INBOX_DEPTH,
	SLOT_LANDING = SLOT_OUTBOX + SEND_DEPTH,
	SLOT_SCRATCH = SLOT_LANDING + LANDING_SLOTS,
	SLOTS
};
#define REGION_BYTES ((size_t)SLOTS * SLOT_BYTES)

struct request {
	enum ibv_wr_opcode opcode;
	uint32_t length;
	uint64_t key; /* of its payload; for an atomic, what it adds */
};

static struct link {
	enum link_state state;
	struct session session;
	struct ibv_qp *qp;
	struct ibv_mr *mr;
	struct inbox inbox;
	struct request requests[SEND_DEPTH];
	uint32_t messages;
	bool has_failed, has_last_receive;
	bool atomic_in_flight, knows_byte;
	uint8_t byte;  /* ours, of the peer's counter */
	void *retired; /* the last session's region */
} links[PLAIN_WORKERS];

static size_t slot_offset(uint32_t slot)
{
	return (size_t)slot * SLOT_BYTES;
}

static uint8_t *slot_at(const struct link *link, uint32_t slot)
{
	return (uint8_t *)link->mr->addr + slot_offset(slot);
}

static struct request message(const struct link *link, int sender, uint32_t number)
{
	uint64_t key = session_key(&link->session, sender, number);

	return (struct request){ key >> 8 & 3 ? IBV_WR_SEND : IBV_WR_RDMA_WRITE_WITH_IMM,
				 length_of(key), key };
}

static void offer(struct link *link, int peer)
{
	struct ibv_qp_init_attr init = { .qp_context = link,
					 .send_cq = me.cq,
					 .recv_cq = me.cq,
					 .srq = me.shared.srq,
					 .cap = { SEND_DEPTH, INBOX_DEPTH, 1, 1, INLINE_BYTES },
					 .qp_type = IBV_QPT_RC,
					 .sq_sig_all = 1 };

	link->state = OFFERED;
	link->mr = region_create(REGION_BYTES);
	link->qp = ibv_create_qp(me.pd, &init);
	must(link->qp && !qp_to_init(link->qp));
	link->inbox = (struct inbox){ .qp = link->qp, .mr = link->mr, .queue = LINK_RECEIVE };
	if (!me.shared.srq)
		inbox_fill(&link->inbox);
	session_offer(&link->session, peer,
		      (struct address){ (uintptr_t)link->mr->addr, (uintptr_t)me.counter->addr,
					link->mr->rkey, me.counter->rkey, link->qp->qp_num,
					me.datagram_qp->qp_num, me.port });
}

static bool take_offer(struct link *link)
{
	int err;

	if (!session_can_resolve(&link->session) || !session_take_offer(&link->session))
		return false;
	err = session_connect(&link->session, link->qp);
	if (err == ETIMEDOUT && !me.port.lid)
		return false;
	must(!err);
	link->state = CONNECTED;
	return true;
}

static bool fetches(enum ibv_wr_opcode opcode)
{
	return opcode == IBV_WR_RDMA_READ || opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
}

static void post_request(struct link *link, struct request request, uint32_t remote_slot)
{
	uint32_t serial = link->session.ours->posted++;
	uint8_t *buffer = slot_at(link, SLOT_OUTBOX + serial % SEND_DEPTH);
	struct ibv_sge sge = { (uintptr_t)buffer, request.length, link->mr->lkey };
	struct ibv_send_wr *bad, wr = {
		.wr_id = WR_ID(LINK_SEND, link->session.peer, serial),
		.sg_list = &sge,
		.num_sge = request.length > 0,
		.opcode = request.opcode,
		.send_flags = request.opcode == IBV_WR_RDMA_WRITE ? IBV_SEND_FENCE : 0,
		.wr.rdma = { link->session.address.window + slot_offset(remote_slot),
			     link->session.address.window_rkey },
	};

	link->requests[serial % SEND_DEPTH] = request;
	if (!fetches(request.opcode)) {
		payload_fill(buffer, request.length, request.key);
		wr.send_flags |= request.length <= INLINE_BYTES ? IBV_SEND_INLINE : 0;
	}
	if (request.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
		wr.wr.atomic.remote_addr = link->session.address.counter;
		wr.wr.atomic.rkey = link->session.address.counter_rkey;
		wr.wr.atomic.compare_add = request.key;
	}
	must(!ibv_post_send(link->qp, &wr, &bad));
}

/* Each turns our byte from 0 to 1 or back, so an update that is lost or repeated shows. */
static void post_atomic(struct link *link)
{
	uint64_t step = link->knows_byte ? 1ULL << 8 * me.index : 0;

	link->atomic_in_flight = true;
	post_request(link,
		     (struct request){ IBV_WR_ATOMIC_FETCH_AND_ADD, sizeof(step),
				       link->byte ? -step : step },
		     0);
}

static bool post_work(struct link *link)
{
	uint32_t choice = random_below(&me.random, 8);
	uint64_t key = mix(me.random);

	if (!session_may_post(&link->session) ||
	    link->session.ours->posted - link->session.ours->completed + 3 > SEND_DEPTH)
		return false;
	if (choice == 0 && session_can_resolve(&link->session)) {
		datagram_send(&link->session.address);
	} else if (choice == 1) {
		/* A write that is like the last may take the fast path. */
		post_request(link, (struct request){ IBV_WR_RDMA_WRITE, length_of(key), ~key },
			     SLOT_SCRATCH);
		post_request(link, (struct request){ IBV_WR_RDMA_WRITE, length_of(key), key },
			     SLOT_SCRATCH);
		post_request(link, (struct request){ IBV_WR_RDMA_READ, length_of(key), key },
			     SLOT_SCRATCH);
	} else if (choice <= 3 && !link->atomic_in_flight) {
		post_atomic(link);
	} else {
		post_request(link, message(link, me.index, link->messages),
			     SLOT_LANDING + link->messages % LANDING_SLOTS);
		link->messages++;
	}
	return true;
}

static void check_excuse(struct link *link, const struct ibv_wc *wc)
{
	session_check_excuse(&link->session, wc);
	link->has_failed = true;
}

static void check_atomic(struct link *link, const uint8_t *result, uint64_t added)
{
	uint64_t before;
	uint8_t byte;

	/* With sq_sig_all it has come in the completion, as it was on the wire. */
	memcpy(&before, result, sizeof(before));
	before = be64toh(before);
	byte = before >> 8 * me.index;
	if (before & ~0x0101010101010101 || (link->knows_byte && byte != link->byte))
		soak_fail("an atomic of worker %d was lost or repeated: it found %#llx", me.index,
			  (unsigned long long)before);
	link->byte = (before + added) >> 8 * me.index;
	link->knows_byte = true;
	link->atomic_in_flight = false;
	board->counters[COUNT_ATOMICS]++;
}

void link_sent(const struct ibv_wc *wc)
{
	struct link *link = &links[WR_PEER(wc->wr_id) % PLAIN_WORKERS];
	uint32_t serial = wc->wr_id;
	const struct request *request = &link->requests[serial % SEND_DEPTH];
	const uint8_t *buffer;

	must(link->qp && link->qp->qp_num == wc->qp_num);
	if (serial != link->session.ours->completed || serial == link->session.ours->posted)
		soak_fail("request %u completed where %u was due", serial,
			  link->session.ours->completed);
	buffer = slot_at(link, SLOT_OUTBOX + serial % SEND_DEPTH);

	if (wc->status)
		check_excuse(link, wc);
	else if (request->opcode == IBV_WR_RDMA_READ)
		payload_check(buffer, request->length, request->key, "a read of what was written");
	else if (request->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
		check_atomic(link, buffer, request->key);
	else if (request->opcode != IBV_WR_RDMA_WRITE)
		link->session.ours->acknowledged++;
	link->session.ours->completed++;
	board->counters[COUNT_COMPLETIONS] += !wc->status;
}

static void check_message(struct link *link, const struct ibv_wc *wc, const uint8_t *buffer)
{
	uint32_t number = link->session.ours->received;
	struct request due = message(link, link->session.peer, number);
	bool is_send = due.opcode == IBV_WR_SEND;

	if (wc->byte_len != due.length ||
	    wc->opcode != (is_send ? IBV_WC_RECV : IBV_WC_RECV_RDMA_WITH_IMM))
		soak_fail("message %u from worker %d was lost or repeated", number,
			  link->session.peer);
	payload_check(is_send ? buffer : slot_at(link, SLOT_LANDING + number % LANDING_SLOTS),
		      due.length, due.key, is_send ? "a send" : "a write with immediate");
	link->session.ours->received++;
	board->counters[COUNT_COMPLETIONS]++;
}

void link_received(const struct ibv_wc *wc)
{
	struct link *link = links;
	struct inbox *inbox;
	const uint8_t *buffer;

	while (!link->qp || link->qp->qp_num != wc->qp_num)
		must(++link < links + PLAIN_WORKERS);
	inbox = me.shared.srq ? &me.shared : &link->inbox;
	buffer = inbox_take(inbox, wc);
	if (wc->status)
		check_excuse(link, wc);
	else
		check_message(link, wc, buffer);
	if (inbox->srq || (link->state != DRAINING && !link->has_failed))
		inbox_fill(inbox);
}

void link_last_receive_reached(const struct ibv_qp *qp)
{
	((struct link *)qp->qp_context)->has_last_receive = true;
}

static void hang_up(struct link *link)
{
	session_end(&link->session);
	must(!ibv_modify_qp(link->qp, &(struct ibv_qp_attr){ .qp_state = IBV_QPS_ERR },
			    IBV_QP_STATE));
	link->state = DRAINING;
}

static bool close_if_drained(struct link *link)
{
	void *region = link->mr->addr;

	if (link->session.ours->completed != link->session.ours->posted ||
	    link->inbox.completed != link->inbox.posted ||
	    (me.shared.srq && !link->has_last_receive))
		return false;
	worker_poll();
	session_check_arrivals(&link->session);

	must(!ibv_destroy_qp(link->qp) && !ibv_dereg_mr(link->mr));
	must(!madvise(region, REGION_BYTES, MADV_DONTNEED));
	if (link->retired) {
		check_untouched(link->retired, REGION_BYTES);
		munmap(link->retired, REGION_BYTES);
	}
	*link = (struct link){ .retired = region };
	return true;
}

bool link_advance(int peer)
{
	struct link *link = &links[peer];

	if (link->state == DRAINING)
		return close_if_drained(link);
	if (link->state == CLOSED) {
		offer(link, peer);
		return true;
	}
	if (link->has_failed || session_is_over(&link->session)) {
		hang_up(link);
		return true;
	}
	return link->state == OFFERED ? take_offer(link) : post_work(link);
}
