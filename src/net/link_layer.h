/* What the transport needs of a link layer: how packets are addressed, and where they go. */
#pragma once

#include "base/cause.h"
#include "base/registry.h"
#include "net/names.h"
#include "net/route.h"

/* An address vector, as verbs give it. */
struct path {
	struct ib_gid dgid;
	u32 flow_label;
	u16 dlid;
	u16 udp_sport; /* these two are RoCE's */
	u8 dmac[ETH_MAC_BYTES];
	u8 sl;
	u8 path_bits;
	u8 static_rate;
	u8 sgid_index;
	u8 hop_limit;
	u8 traffic_class;
	bool is_global;
};

static inline bool path_equal(const struct path *a, const struct path *b)
{
	return !memcmp(a, b, offsetofend(struct path, is_global));
}

struct link_layer {
	enum link_layer_type type;
	const char *wrong_address_rule; /* for a packet that has gone to the wrong port */

	/* The header of packets that leave @from for @av. */
	void (*address)(struct net_header *net, const struct port *from, const struct path *av);
	/* The bytes that port counters see of such a packet, from its BTH's end on left out. */
	u32 (*overhead)(const struct net_header *net);
	/* The index of the GID that a packet with a GRH is for; or -ENOENT, if @at drops it. */
	int (*find_destination)(const struct net_header *net, const struct port *at,
				struct cause *why);
	/* Whether a packet that has reached @at is from the far end of @av. */
	bool (*is_from)(const struct net_header *net, const struct port *at, const struct path *av);
	/* Says why it is not, to the QP that is called @qp. */
	void (*explain_stranger)(const struct net_header *net, const struct port *at,
				 const struct path *av, const char *qp, struct cause *why);
	/* Which of @at's addresses it was for, as a completion tells. */
	u8 (*path_bits)(const struct net_header *net, const struct port *at);

	/* Returns whether the packet arrives. */
	bool (*find_route)(struct route *route, const struct port *from,
			   const struct net_header *net, u16 pkey);
	/* Says why it did not. Returns @text. */
	char *(*describe_end)(const struct route *route, char *text, size_t size);
	/* Says where a route is too narrow for a path MTU of @mtu bytes. */
	void (*explain_mtu)(const struct route *route, u32 mtu, struct cause *why);

	bool (*is_multicast)(const struct net_addr *addr);
	/*
	 * Sends one packet to a group, counting it on each cable, and calls @arrive for each
	 * adapter port that it reaches. It never comes back to @from.
	 */
	void (*multicast)(const struct port *from, const struct net_header *net, u16 pkey,
			  u64 bytes, void (*arrive)(const struct port *port, void *arg), void *arg);

	/* For explanations: "LID 5"; and the port that has an address, reachable or not, or NULL.
	 */
	struct name (*name)(const struct net_addr *addr);
	const struct port *(*owner)(const struct net_addr *addr);
};

#define LINK_LAYER(layer) REGISTER(link_layers, layer)

const struct link_layer *link_layer_of(const struct port *port);
