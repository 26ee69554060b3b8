/* Messages under way: requests that wait for a response, and RMPP that waits for ACKs. */
#include "mad/agent.h"
#include "mad/packet.h"
#include "mad/rmpp.h"
#include "mad/timer.h"

#include <stdlib.h>
#include <string.h>

/* For an RMPP message whose sender has not said. */
#define DEFAULT_RETRIES 3

struct mad_send {
	struct list link; /* in the agent's sends */
	struct mad_timer timer;
	struct mad_request *request; /* or NULL */
	struct port *port;
	struct mad_address to;
	u32 timeout_ms;
	u32 retries_left;
	bool is_rmpp;
	struct rmpp_sender rmpp;
	union mad mad; /* an RMPP message goes on past it */
};

static void send_free(struct mad_send *send)
{
	if (send->request)
		send->request->pending = NULL;
	mad_timer_cancel(&send->timer);
	list_del(&send->link);
	free(send);
}

void send_finish(struct mad_send *send, int err, const struct mad_message *response)
{
	struct mad_request *request = send->request;

	send_free(send);
	if (request)
		request->done(request, err, response);
}

static void await_response(struct mad_send *send, u64 now)
{
	mad_timer_set(&send->timer, now + send->timeout_ms * NS_PER_MS);
}

static void transmit(struct mad_send *send, u64 now)
{
	union mad segment;

	if (!send->is_rmpp) {
		packet_send(send->port, &send->to, &send->mad);
		await_response(send, now);
		return;
	}
	while (rmpp_sender_next(&send->rmpp, &segment))
		packet_send(send->port, &send->to, &segment);
	mad_timer_set(&send->timer, send->rmpp.deadline);
}

static void expire(struct mad_timer *timer, u64 now)
{
	struct mad_send *send = container_of(timer, struct mad_send, timer);
	bool again = send->is_rmpp ? rmpp_sender_expire(&send->rmpp, now) : send->retries_left--;

	if (again)
		transmit(send, now);
	else
		send_finish(send, -ETIMEDOUT, NULL);
}

void send_take_control(struct mad_send *send, const union mad *packet)
{
	u64 now = clock_now();
	struct rmpp_step step;

	if (!send->is_rmpp || send->rmpp.acked == send->rmpp.segments)
		return;
	rmpp_sender_take(&send->rmpp, packet, now, &step);
	if (step.has_reply)
		packet_send(send->port, &send->to, &step.reply);

	if (step.progress == RMPP_GOING) {
		transmit(send, now);
	} else if (step.progress == RMPP_FAILED) {
		send_finish(send, -ECONNABORTED, NULL);
	} else if (!send->timeout_ms) {
		send_finish(send, 0, NULL);
	} else {
		/* The transfer is double-sided: this turns it round, and offers a window. */
		rmpp_ack(&step.reply, packet, 0, 1);
		packet_send(send->port, &send->to, &step.reply);
		await_response(send, now);
	}
}

/*
 * A response may come from anywhere, but must come to the address that its request left from. A
 * response's ACK must come from where it went. Both have a GRH, or neither.
 */
static bool addresses_match(const struct mad_send *send, const struct mad_message *message)
{
	const struct mad_address *to = &send->to, *from = &message->from;

	if (send->mad.hdr.mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE)
		return true;
	if (to->has_grh != from->has_grh)
		return false;
	if (mad_is_response(&send->mad.hdr))
		return to->has_grh ? ib_gid_equal(&to->gid, &from->gid) : to->lid == from->lid;
	if (to->has_grh)
		return to->gid_index == from->gid_index;
	return !((to->path_bits ^ from->path_bits) & (BIT(send->port->lmc) - 1));
}

struct mad_send *send_find(struct mad_agent *agent, const struct mad_message *message)
{
	const struct umad_hdr *hdr = &message->mad->hdr;

	list_for_each(struct mad_send, send, &agent->sends, link) {
		const struct umad_hdr *sent = &send->mad.hdr;

		if (sent->tid != hdr->tid || sent->mgmt_class != hdr->mgmt_class ||
		    send->port != message->port || mad_is_response(sent) == mad_is_response(hdr))
			continue;
		if (addresses_match(send, message))
			return send;
	}
	return NULL;
}

static int send_start(struct mad_agent *agent, struct port *port, const struct mad_address *to,
		      const void *message, size_t length, struct mad_request *request, bool is_rmpp)
{
	struct mad_send *send = malloc(offsetof(struct mad_send, mad) + max(length, IB_MAD_BYTES));
	u64 now = clock_now();
	struct umad_hdr *hdr;
	u8 *copy;

	if (!send)
		return -ENOMEM;
	*send = (struct mad_send){
		.request = request,
		.port = port,
		.to = *to,
		.timeout_ms = request ? request->timeout_ms : 0,
		.retries_left = request ? request->retries : DEFAULT_RETRIES,
		.is_rmpp = is_rmpp,
	};
	copy = (u8 *)send + offsetof(struct mad_send, mad);
	memcpy(copy, message, length);
	mad_timer_init(&send->timer, expire);
	list_add_tail(&agent->sends, &send->link);

	hdr = &send->mad.hdr;
	if (request)
		request->pending = send;
	if (request && !mad_is_response(hdr))
		hdr->tid = mad_agent_tid(agent, be64_to_cpu(hdr->tid));
	if (is_rmpp)
		rmpp_sender_start(&send->rmpp, copy, length,
				  transfer_response_window(agent, port, to, hdr), send->timeout_ms,
				  send->retries_left, now);
	transmit(send, now);
	return 0;
}

int mad_post(struct mad_agent *agent, struct port *port, const struct mad_address *to,
	     const void *message, size_t length, struct mad_request *request)
{
	union mad first = {};
	bool is_rmpp;

	memcpy(&first, message, min(length, sizeof(first)));
	is_rmpp = agent->rmpp && mad_is_rmpp(&first);
	if (length < (is_rmpp ? rmpp_data_offset(first.hdr.mgmt_class) : MAD_HEADER_BYTES) ||
	    length > (is_rmpp ? MAD_MAX_MESSAGE_BYTES : IB_MAD_BYTES) ||
	    (request && !request->timeout_ms && !is_rmpp) || packet_check(port, to, &first))
		return -EINVAL;

	if (request || is_rmpp)
		return send_start(agent, port, to, message, length, request, is_rmpp);
	packet_send(port, to, &first);
	return 0;
}

int mad_reply(struct mad_agent *agent, const struct mad_message *request, const void *response,
	      size_t length)
{
	union mad smp = {};

	if (request->mad->hdr.mgmt_class != UMAD_CLASS_SUBN_DIRECTED_ROUTE)
		return mad_post(agent, request->port, &request->from, response, length, NULL);

	memcpy(&smp, response, min(length, sizeof(smp)));
	smp.hdr.status |= cpu_to_be16(UMAD_SMP_DIRECTION);
	return mad_post(agent, request->port, &request->from, &smp, sizeof(smp), NULL);
}

void mad_cancel(struct mad_request *request)
{
	if (request->pending)
		send_free(request->pending);
}

void sends_cancel_all(struct mad_agent *agent)
{
	list_for_each_safe(struct mad_send, send, &agent->sends, link)
		send_free(send);
}

struct mad_address mad_address_of_sa(const struct port *port)
{
	int index = port_match_pkey(port, IB_PKEY_DEFAULT);

	return (struct mad_address){
		.lid = port->sm_lid,
		.sl = port->sm_sl,
		.qpn = IB_QPN_GSI,
		.qkey = IB_QKEY_GSI,
		.pkey_index = max(index, 0),
	};
}
