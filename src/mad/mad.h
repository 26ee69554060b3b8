/*
 * The MAD layer: QP0 and QP1 of every port, shared out among agents as Linux does it.
 *
 * A message is a MAD of up to 256 bytes, which is sent padded with zeros, or an RMPP message of
 * any length: its class's headers, with RMPP_ACTIVE set, and then all of the data.
 *
 * Sending copies the message and only queues it. Callbacks come later, from the event loop, and
 * may call anything here: cancel, send, or unregister their own agent.
 */
#pragma once

#include "base/cause.h"
#include "base/list.h"
#include "net/fabric.h"
#include "wire/mad.h"
#include "wire/packet.h"

/* The far end of a message, and how this port reaches it. */
struct mad_address {
	struct ib_gid gid; /* with has_grh */
	u32 qpn;
	u32 qkey; /* 0 for QP1's own */
	u32 flow_label;
	u16 lid;
	u16 pkey_index; /* in this port's table */
	u8 sl;
	u8 path_bits; /* of this port's LID */
	bool has_grh;
	u8 gid_index; /* in this port's table */
	u8 hop_limit;
	u8 traffic_class;
	/* This port's QP: usually the class's own, and then an SMP goes to QP0 whatever @qpn is. */
	enum {
		MAD_FROM_CLASS_QP,
		MAD_FROM_QP0,
		MAD_FROM_QP1
	} source;
};

/* A message that has arrived. It lasts until the callback returns. */
struct mad_message {
	struct port *port;
	struct mad_address from; /* a reply can be sent to it as it is */
	const union mad *mad;	 /* an RMPP message goes on past the union */
	size_t length;		 /* 256 unless it is RMPP; even then 256 bytes can be read */
};

struct mad_agent {
	/* Set by the owner, before mad_register(). */
	struct port *port; /* an adapter's, or port 0 of a switch; NULL for every adapter's */
	u8 mgmt_class;	   /* 0 for an agent that gets only responses */
	u8 class_version;
	u32 oui;	/* in the classes that have one */
	u64 methods[2]; /* the requests that it takes: MAD_METHOD() bits, then methods from 64 */
	bool rmpp;	/* the layer segments and reassembles; else the agent sees raw segments */
	bool yields;	/* it claims nothing, and gets the requests that no other agent takes */
	/* Gets requests; without .rmpp, also RMPP responses for which no request waits. */
	void (*receive)(struct mad_agent *agent, const struct mad_message *message);

	/* The layer's. */
	u32 id; /* the upper half of its requests' transaction ids */
	u32 num_transfers;
	struct list by_id, on_port, sends, transfers;
};

#define MAD_METHOD(method) (1ULL << (method))

/*
 * Returns -EINVAL if the fields make no sense, or another agent of the port has a method; and
 * -ENOMEM if the port has no room for another OUI in the class.
 */
int mad_register(struct mad_agent *agent);
/* Cancels all that the agent has under way. */
void mad_unregister(struct mad_agent *agent);

/* A message whose sender wants to hear how it ends. Usually part of a larger structure. */
struct mad_request {
	/* Set by the owner. */
	u32 timeout_ms; /* for each try; 0 for an RMPP message that no response will follow */
	u32 retries;
	/*
	 * Called once, unless the request is cancelled; it may free or reuse @request. @err is 0
	 * with a @response, whose status the callee must check; or -ETIMEDOUT; or -ECONNABORTED if
	 * the peer ended an RMPP transfer. Without a timeout, success has no @response.
	 */
	void (*done)(struct mad_request *request, int err, const struct mad_message *response);

	struct mad_send *pending; /* the layer's; NULL while nothing is under way */
};

/*
 * Sends a message from @port, which is the agent's unless that is NULL. Returns 0, -EINVAL or
 * -ENOMEM; a message that the fabric loses is no error.
 *
 * With a @request it is sent again until a response comes, and unless it is a response itself the
 * upper half of its transaction id becomes the agent's id. With NULL it goes once and unchanged,
 * though RMPP still repeats what is not acknowledged.
 */
int mad_post(struct mad_agent *agent, struct port *port, const struct mad_address *to,
	     const void *message, size_t length, struct mad_request *request);

/* Does nothing if the request is not under way. */
void mad_cancel(struct mad_request *request);

/* The transaction id that brings a response back to @agent, and has @low as its lower half. */
static inline __be64 mad_agent_tid(const struct mad_agent *agent, u32 low)
{
	return cpu_to_be64((u64)agent->id << 32 | low);
}

/* A transaction id that no recent message has had, in either half. */
__be64 mad_new_tid(const struct mad_agent *agent);

/*
 * Sends @response back to where @request came from. Its method and status are the caller's to
 * set. A directed SMP's must start as a copy of the request, and is turned round here.
 */
int mad_reply(struct mad_agent *agent, const struct mad_message *request, const void *response,
	      size_t length);

/* The header of a packet from @port to @to. On Ethernet it fails as roce_resolve() does. */
int mad_net_header(struct net_header *net, const struct port *port, const struct mad_address *to,
		   struct cause *why);

/* QP1 of the port's subnet manager, in the default partition. */
struct mad_address mad_address_of_sa(const struct port *port);

/* Delivers what is queued now, without waiting for the event loop. Not for callbacks. */
void mad_flush(void);
