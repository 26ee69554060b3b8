/* What the transport needs of a link layer: how packets are addressed, and where they go. */
#pragma once

#include "base/registry.h"
#include "net/names.h"
#include "net/route.h"

/* An address vector, as verbs give it. */
struct path {
	struct ib_gid dgid;
	u32 flow_label;
	u16 dlid;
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

enum link_layer_type {
	LINK_LAYER_INFINIBAND
};

struct link_layer {
	enum link_layer_type type;

	/* The header of packets that leave @from for @av. */
	void (*address)(struct net_header *net, const struct port *from, const struct path *av);
	/* The bytes that port counters see of such a packet, from its BTH's end on left out. */
	u32 (*overhead)(const struct net_header *net);
	/* Whether a packet that has reached @at is from the far end of @av. */
	bool (*is_from)(const struct net_header *net, const struct port *at, const struct path *av);
	/* Which of @at's addresses it was for, as a completion tells. */
	u8 (*path_bits)(const struct net_header *net, const struct port *at);

	/* Returns whether the packet arrives. */
	bool (*find_route)(struct route *route, const struct port *from,
			   const struct net_header *net, u16 pkey);
	/* Says why it did not. Returns @text. */
	char *(*describe_end)(const struct route *route, char *text, size_t size);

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
