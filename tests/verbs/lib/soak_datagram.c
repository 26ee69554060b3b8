/* A worker's UD traffic. A datagram may be lost, but never damaged, repeated or overtaken. */
#include "soak_worker.h"

#include "side.h"

#define GRH_BYTES 40
#define MOST_BYTES 2048

static struct inbox inbox = { .queue = DATAGRAM_RECEIVE };
static struct ibv_mr *outbox;
static struct ibv_ah *in_flight;
static uint64_t latest[WORKERS];

/* A datagram starts with its label: its serial number times WORKERS, plus its sender. */
static uint32_t payload_bytes(uint64_t label)
{
	return mix(label) % MOST_BYTES;
}

void datagrams_open(void)
{
	struct ibv_qp_init_attr init = { .send_cq = me.cq,
					 .recv_cq = me.cq,
					 .cap = { 1, INBOX_DEPTH, 1, 1, 0 },
					 .qp_type = IBV_QPT_UD,
					 .sq_sig_all = 1 };
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT, .qkey = SIDE_QKEY, .port_num = 1 };
	struct ibv_qp *qp = ibv_create_qp(me.pd, &init);

	must(qp && !ibv_modify_qp(qp, &attr,
				  IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY));
	attr.qp_state = IBV_QPS_RTR;
	must(!ibv_modify_qp(qp, &attr, IBV_QP_STATE));
	attr.qp_state = IBV_QPS_RTS;
	must(!ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_SQ_PSN));

	me.datagram_qp = inbox.qp = qp;
	outbox = region_create(SLOT_BYTES);
	inbox.mr = region_create((size_t)INBOX_DEPTH * SLOT_BYTES);
	inbox_fill(&inbox);
}

void datagram_send(const struct address *to)
{
	uint64_t label = ++board->seats[me.index].datagrams * WORKERS + me.index;
	struct ibv_sge sge = { (uintptr_t)outbox->addr, sizeof(label) + payload_bytes(label),
			       outbox->lkey };
	struct ibv_send_wr *bad, wr = { .wr_id = WR_ID(DATAGRAM_SEND, 0, 0),
					.sg_list = &sge,
					.num_sge = 1,
					.opcode = IBV_WR_SEND,
					.wr.ud = { NULL, to->datagram_qpn, SIDE_QKEY } };
	struct ibv_ah_attr address = port_address_vector(to->port);

	if (in_flight)
		return;
	memcpy(outbox->addr, &label, sizeof(label));
	payload_fill((uint8_t *)outbox->addr + sizeof(label), payload_bytes(label), mix(label));
	in_flight = ibv_create_ah(me.pd, &address);
	/* On Ethernet the neighbour must answer, and a cable may have been pulled. */
	if (!in_flight && errno == ETIMEDOUT)
		return;
	wr.wr.ud.ah = in_flight;
	must(in_flight && !ibv_post_send(me.datagram_qp, &wr, &bad));
}

void datagram_sent(const struct ibv_wc *wc)
{
	must(!wc->status && in_flight && !ibv_destroy_ah(in_flight));
	in_flight = NULL;
}

void datagram_received(const struct ibv_wc *wc)
{
	const uint8_t *bytes = inbox_take(&inbox, wc) + GRH_BYTES;
	uint64_t label;

	memcpy(&label, bytes, sizeof(label));
	must(!wc->status && wc->byte_len == GRH_BYTES + sizeof(label) + payload_bytes(label));
	must(label > latest[label % WORKERS]);
	latest[label % WORKERS] = label;
	payload_check(bytes + sizeof(label), payload_bytes(label), mix(label), "a datagram");
	board->counters[COUNT_DATAGRAMS]++;
	inbox_fill(&inbox);
}
