/* Responses that arrive. Only a QP's owner has its send queue, and so can take them. */
#include "carrier/udp/receive.h"
#include "net/eth/gid_table.h"
#include "transport/responder/connection.h"

/* A later ACK says all that an earlier one did. Data has no room here, and must come again. */
static __cold void leave_as_missed(struct qp *qp, const struct headers *hdr)
{
	struct process *owner = process_find_alive(qp->owner);

	if (hdr->operation == OPERATION_ACK)
		store_release(&qp->wire.missed_ack, missed_ack_of(hdr->psn, hdr->syndrome));
	else
		store_release(&qp->wire.missed_data, true);
	if (!exchange(&lane_of_qpn(qp->node, qp->number)->has_missed, true) && owner)
		process_wake_helper(owner);
}

static struct verdict check_response(const struct port *port, const struct qp *qp,
				     const struct run *run, struct cause *cause)
{
	const struct link_layer *layer = link_layer_of(port);

	if (qp->type != (run->hdr.service == IB_SERVICE_XRC ? QP_XRC_INI : QP_RC))
		return drop(cause, "wrong-qp-type", "%s is of type %s, and expects no such answer",
			    qp_name(qp).text, qp_type_name(qp->type));
	if (!layer->is_from(run->net, port, &qp->path.av))
		return drop(cause, "wrong-gid",
			    "the packet is an answer, but %s is connected to %s", qp_name(qp).text,
			    roce_gid_name(&qp->path.av.dgid).text);
	if (!ib_pkeys_match(run->hdr.pkey, port_pkey(port, qp->path.pkey_index)))
		return drop(cause, "pkey-mismatch", "the answer to %s has the P_Key %#06x",
			    qp_name(qp).text, run->hdr.pkey);
	return verdict_ok();
}

void udp_take_response(struct reception *reception, const struct run *run)
{
	const struct port *port = lane_port(reception->lane);
	struct qp *qp = qp_find(port->node, run->hdr.dest_qpn);
	struct response resp = { .run = *run };
	struct cause cause;

	/* Answers to what was sent twice often come after the end. */
	if (!qp || qp_state(qp) != IBV_QPS_RTS)
		return;
	if (failed(check_response(port, qp, run, &cause)))
		arrival_drop(reception->lane, ARRIVAL_REFUSED, run->net, &cause);
	else if (qp->owner != self.number || !reception->respond ||
		 !reception->respond(reception->thread, qp, &resp))
		leave_as_missed(qp, &run->hdr);
}
