/* What the parts of the MAD layer ask of each other on behalf of agents. */
#pragma once

#include "mad/mad.h"

/* The agent that a MAD arriving at @port is for, or NULL. */
struct mad_agent *agent_find(const struct port *port, const union mad *mad);

/* Gives a whole message to the request that waits for it, or else to the agent. */
void agent_deliver(struct mad_agent *agent, const struct mad_message *message);

/* The agent's send that @message answers or acknowledges, or NULL. */
struct mad_send *send_find(struct mad_agent *agent, const struct mad_message *message);
/* Ends a send, and tells its owner. */
void send_finish(struct mad_send *send, int err, const struct mad_message *response);
/* Takes an RMPP ACK, STOP or ABORT. */
void send_take_control(struct mad_send *send, const union mad *packet);
void sends_cancel_all(struct mad_agent *agent);

/* Takes any RMPP packet for an agent that leaves RMPP to the layer. */
void transfer_take(struct mad_agent *agent, const struct mad_message *packet);
/* The window that the sender of an RMPP request has offered to @response. */
u32 transfer_response_window(struct mad_agent *agent, const struct port *port,
			     const struct mad_address *to, const struct umad_hdr *response);
void transfers_cancel_all(struct mad_agent *agent);
