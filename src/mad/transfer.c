/* RMPP messages on their way in. */
#include "mad/agent.h"
#include "mad/packet.h"
#include "mad/rmpp.h"
#include "mad/timer.h"

#include <stdlib.h>

/* For one agent. Finished transfers make way early; past that, new ones are told to STOP. */
#define MAX_TRANSFERS 512

struct transfer {
	struct list link; /* in the agent's transfers, newest first */
	struct mad_timer timer;
	struct mad_agent *agent;
	struct port *port;
	struct mad_address from;
	u32 response_window;
	struct rmpp_receiver rmpp;
};

static void transfer_free(struct transfer *transfer)
{
	transfer->agent->num_transfers--;
	mad_timer_cancel(&transfer->timer);
	list_del(&transfer->link);
	rmpp_receiver_release(&transfer->rmpp);
	free(transfer);
}

static void expire(struct mad_timer *timer, u64 now)
{
	struct transfer *transfer = container_of(timer, struct transfer, timer);
	struct rmpp_step step;

	rmpp_receiver_expire(&transfer->rmpp, &step);
	if (step.has_reply)
		packet_send(transfer->port, &transfer->from, &step.reply);
	transfer_free(transfer);
}

static struct transfer *find(struct mad_agent *agent, const struct port *port,
			     const struct mad_address *peer, const struct umad_hdr *hdr, u8 method)
{
	list_for_each(struct transfer, transfer, &agent->transfers, link) {
		const struct umad_hdr *first = &transfer->rmpp.first.hdr;

		if (first->tid == hdr->tid && transfer->port == port &&
		    transfer->from.lid == peer->lid && transfer->from.qpn == peer->qpn &&
		    first->mgmt_class == hdr->mgmt_class &&
		    first->class_version == hdr->class_version && first->method == method)
			return transfer;
	}
	return NULL;
}

static bool make_room(struct mad_agent *agent)
{
	if (agent->num_transfers < MAX_TRANSFERS)
		return true;
	for (struct list *at = agent->transfers.prev; at != &agent->transfers; at = at->prev) {
		struct transfer *transfer = container_of(at, struct transfer, link);

		if (rmpp_receiver_complete(&transfer->rmpp)) {
			transfer_free(transfer);
			return true;
		}
	}
	return false;
}

static void refuse(const struct mad_message *packet, enum rmpp_status status)
{
	union mad reply;

	rmpp_refuse(&reply, packet->mad, status);
	packet_send(packet->port, &packet->from, &reply);
}

static struct transfer *start(struct mad_agent *agent, const struct mad_message *first, u64 now)
{
	struct transfer *transfer = make_room(agent) ? malloc(sizeof(*transfer)) : NULL;

	if (!transfer) {
		refuse(first, RMPP_RESOURCES_EXHAUSTED);
		return NULL;
	}
	transfer->agent = agent;
	transfer->port = first->port;
	transfer->from = first->from;
	transfer->response_window = 1;
	rmpp_receiver_start(&transfer->rmpp, first->mad, now);
	mad_timer_init(&transfer->timer, expire);
	list_add_tail(agent->transfers.next, &transfer->link);
	agent->num_transfers++;
	return transfer;
}

/* The agent may unregister as it gets the message, which would free the transfer. */
static void deliver(struct transfer *transfer)
{
	u8 *whole = transfer->rmpp.message;
	struct mad_message message = {
		.port = transfer->port,
		.from = transfer->from,
		.mad = (const union mad *)whole,
		.length = transfer->rmpp.length,
	};

	transfer->rmpp.message = NULL;
	agent_deliver(transfer->agent, &message);
	free(whole);
}

static void take_data(struct mad_agent *agent, struct transfer *transfer,
		      const struct mad_message *packet)
{
	u64 now = clock_now();
	struct rmpp_step step;

	if (!transfer && (packet->mad->rmpp.rmpp_hdr.rmpp_rtime_flags & RMPP_FIRST))
		transfer = start(agent, packet, now);
	if (!transfer)
		return;

	rmpp_receiver_take(&transfer->rmpp, packet->mad, now, &step);
	if (step.has_reply)
		packet_send(transfer->port, &transfer->from, &step.reply);
	if (step.progress == RMPP_FAILED) {
		transfer_free(transfer);
		return;
	}
	mad_timer_set(&transfer->timer, transfer->rmpp.deadline);
	if (step.progress == RMPP_COMPLETE)
		deliver(transfer);
}

void transfer_take(struct mad_agent *agent, const struct mad_message *packet)
{
	const union mad *mad = packet->mad;
	const struct umad_rmpp_hdr *hdr = &mad->rmpp.rmpp_hdr;
	enum rmpp_status status = rmpp_check(mad);
	struct transfer *transfer;
	struct mad_send *send;

	/* A response that no request waits for is not even acknowledged. */
	if (hdr->rmpp_type == RMPP_DATA && mad_is_response(&mad->hdr) && !send_find(agent, packet))
		return;
	if (status) {
		union mad abort = *mad;

		/* Our own send in this transaction ends just as if the peer had aborted it. */
		refuse(packet, status);
		abort.rmpp.rmpp_hdr.rmpp_type = RMPP_ABORT;
		send = hdr->rmpp_type == RMPP_DATA ? NULL : send_find(agent, packet);
		if (send)
			send_take_control(send, &abort);
		return;
	}

	transfer = find(agent, packet->port, &packet->from, &mad->hdr, mad->hdr.method);
	if (hdr->rmpp_type == RMPP_DATA) {
		take_data(agent, transfer, packet);
		return;
	}
	if (transfer && hdr->rmpp_type == RMPP_ACK && !hdr->seg_num)
		transfer->response_window = be32_to_cpu(hdr->paylen_newwin);
	else if (transfer && hdr->rmpp_type != RMPP_ACK && !rmpp_receiver_complete(&transfer->rmpp))
		transfer_free(transfer);

	send = send_find(agent, packet);
	if (send)
		send_take_control(send, mad);
}

u32 transfer_response_window(struct mad_agent *agent, const struct port *port,
			     const struct mad_address *to, const struct umad_hdr *response)
{
	const struct transfer *request = NULL;

	if (response->method & UMAD_METHOD_RESP_MASK)
		request = find(agent, port, to, response, response->method ^ UMAD_METHOD_RESP_MASK);
	return request ? request->response_window : 1;
}

void transfers_cancel_all(struct mad_agent *agent)
{
	list_for_each_safe(struct transfer, transfer, &agent->transfers, link)
		transfer_free(transfer);
}
