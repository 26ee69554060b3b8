/*
 * The fabric's shared records: hosts, nodes and ports.
 *
 * Only the daemon writes them, and it calls fabric_changed() or port_changed() afterwards.
 * Programs read them at any time without a lock. The three arrays are allocated once, before any
 * program connects, so their elements never move.
 */
#pragma once

#include "base/arena.h"
#include "wire/ib.h"

#define FABRIC_MAX_HOSTS 49151
#define HOST_NAME_BYTES 65
#define NODE_DESCRIPTION_BYTES 64
#define ADAPTER_NAME_BYTES 16
#define PORT_PKEYS 128
#define PORT_GUIDS 8
#define FABRIC_NETWORK_BITS 16
#define FABRIC_MAX_NETDEVS 16 /* under --netdev */

#define NO_HOST UINT32_MAX
#define NO_PORT 0
#define NO_NETDEV 0

struct host {
	char name[HOST_NAME_BYTES]; /* a valid host name, unique in the fabric */
	u32 first_adapter;	    /* a host's adapters are consecutive nodes */
	u32 num_adapters;
	u32 first_netdev;
};

/* NodeInfo's NodeType. */
enum node_type {
	NODE_CA = 1,
	NODE_SWITCH = 2,
	NODE_ROUTER = 3
};

#define LFT_NO_ROUTE 0xff

struct node {
	u64 guid;
	u64 system_guid;
	u32 vendor_id;
	u16 device_id;
	u8 type;
	u8 num_ports;
	u32 first_port; /* the id of port 0, which only a switch uses; port N is N further */
	u32 host;	/* NO_HOST unless this is an adapter */
	/* Forwarding, for a switch: see net/ib/forwarding.h. */
	arena_ref lft, mft;
	u16 lft_top, mft_top;
	arena_ref distances; /* on Ethernet: see net/eth/forwarding.h */
	arena_ref lanes;     /* on a real network: see carrier/udp/lane.h */
	bool enhanced_port0;
	bool description_repeats; /* of a switch or a router: see net/names.h */
	char description[NODE_DESCRIPTION_BYTES + 1];
	/* An adapter as its host's kernel knows it: see hca/hotplug.h. */
	char name[ADAPTER_NAME_BYTES]; /* "mlx5_0" */
	bool removed;
	u32 device_index;
};

/* PortInfo's PortState and PortPhysicalState. */
enum port_state {
	PORT_DOWN = 1,
	PORT_INIT,
	PORT_ARMED,
	PORT_ACTIVE
};
enum port_phys_state {
	PHYS_SLEEP = 1,
	PHYS_POLLING,
	PHYS_DISABLED,
	PHYS_TRAINING,
	PHYS_LINK_UP
};

enum link_speed {
	SPEED_SDR,
	SPEED_DDR,
	SPEED_QDR,
	SPEED_FDR10,
	SPEED_FDR,
	SPEED_EDR,
	SPEED_HDR,
	SPEED_NDR,
	SPEED_XDR,
	SPEED_COUNT
};

/* As in the kernel's enum ib_uverbs_gid_type. */
enum gid_type {
	GID_TYPE_IB,
	GID_TYPE_ROCE_V1,
	GID_TYPE_ROCE_V2
};

struct gid_entry {
	struct ib_gid gid;
	u32 netdev;  /* the interface whose address it is; or NO_NETDEV */
	u32 holders; /* see net/eth/gid_table.h */
	u16 vlan;
	u8 type;
	bool valid;
};

/* An object's hold on an entry, or zeros. */
struct gid_hold {
	u32 port;
	u8 index;
};

enum link_layer_type {
	LINK_LAYER_INFINIBAND,
	LINK_LAYER_ETHERNET
};

struct port {
	u64 guid; /* a switch's ports all have port 0's */
	u64 subnet_prefix;
	u32 node;
	u32 peer; /* the far end of the cable, plugged in or not; or NO_PORT */
	u32 cap_mask;
	arena_ref pkeys; /* u16[PORT_PKEYS], or 0 for the default P_Key alone */
	arena_ref gids;	 /* struct gid_entry[], or 0 for the subnet prefix and port GUID alone */
	u16 gid_table_len;
	/* u16[num_ports + 1]: the SLs that leave here on VL 15, by the port that they came in by.
	 */
	arena_ref discarded_sls;
	u16 cap_mask2;
	u16 lid;		       /* of a switch, only port 0 has a LID and an SM */
	u16 announced_lid, former_lid; /* the latest that port_changed() saw, and the one before */
	u16 sm_lid;
	u8 link_layer; /* enum link_layer_type */
	u8 num;
	u8 lmc;
	u8 sm_sl;
	u8 subnet_timeout;
	u8 state;
	u8 phys_state;
	u8 mtu; /* NeighborMTU */
	u8 operational_vls;
	u8 width, speed;		 /* active: lanes, and enum link_speed */
	u8 max_width, max_speed;	 /* what the port and its cable support */
	u8 enabled_width, enabled_speed; /* the most that the link will train to */
	bool unplugged;
	bool enforce_inbound, enforce_outbound; /* partition enforcement, on a switch */
};

/* What was asked for when the fabric started. */
struct fabric_options {
	u64 seed;
	u64 memlock; /* bytes that a process may lock, or UINT64_MAX */
	u16 mtu;     /* of Ethernet interfaces, at first */
	bool roce;
	bool netdev;  /* and the network is real: see net/eth/real.h */
	bool hairpin; /* even between two adapters of this machine */
	bool builtin_sm;
	bool private_ports;
	bool strict;
	bool is_private; /* started by `run` for one command */
};

/* Reasons for the data path to look at each message more closely. */
enum {
	WATCHED_CAPTURE = BIT(0),
	WATCHED_FAULTS = BIT(1)
};

/* Which addresses the interfaces start with: see net/ip_plan.h. */
struct ip_plan {
	u32 network;	 /* the fabric's /16 within 127.0.0.0/8, in host byte order */
	u8 host_bits;	 /* of an IPv4 address. Those above them number the rail */
	bool has_rails;	 /* more than one */
	bool is_altered; /* `ibweave net` has added addresses, which may be any */
};

struct fabric {
	u32 watched;
	/* Changes whenever a route, a P_Key table or a fault might have. Never 0. */
	u32 generation;
	u32 num_hosts, num_nodes, num_ports; /* port ids start at 1, and are below num_ports */
	arena_ref hosts, nodes, ports, counters;
	u32 num_netdevs; /* their ids start at 1 too: see net/netdev.h */
	arena_ref netdevs;
	struct ip_plan ip;
	struct fabric_options options;
};

static inline struct fabric *fabric(void)
{
	return (struct fabric *)(arena_base + ARENA_FABRIC);
}

/* bench/instructions.sh builds with 0, to measure what looking costs. */
#ifndef WATCHABLE
#define WATCHABLE (WATCHED_CAPTURE | WATCHED_FAULTS)
#endif

static inline bool fabric_is_watched(u32 by)
{
	return load_relaxed(&fabric()->watched) & by & WATCHABLE;
}

static inline struct host *host_at(u32 id)
{
	return (struct host *)(arena_base + arena_offset(fabric()->hosts)) + id;
}

static inline struct node *node_at(u32 id)
{
	return (struct node *)(arena_base + arena_offset(fabric()->nodes)) + id;
}

static inline struct port *port_at(u32 id)
{
	return (struct port *)(arena_base + arena_offset(fabric()->ports)) + id;
}

static inline u32 node_id(const struct node *node)
{
	return node - node_at(0);
}

static inline u32 port_id(const struct port *port)
{
	return port - port_at(0);
}

static inline struct node *port_node(const struct port *port)
{
	return node_at(port->node);
}

static inline struct port *node_port(const struct node *node, unsigned int num)
{
	return port_at(node->first_port + num);
}

static inline struct node *host_adapter(const struct host *host, unsigned int index)
{
	return node_at(host->first_adapter + index);
}

/* An adapter's place among its host's, and the N of its uverbsN. Its name may have another. */
static inline unsigned int adapter_index(const struct node *adapter)
{
	return node_id(adapter) - host_at(adapter->host)->first_adapter;
}

/* The IPv4 address that a host's name resolves to, in host byte order. */
static inline u32 host_address(u32 host)
{
	return fabric()->ip.network + host + 1;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): @it is declared here. */
#define for_each_node(it) \
	for (struct node *it = node_at(0); it < node_at(fabric()->num_nodes); it++)

/* The physical ports: a switch's port 0 is left out. */
#define for_each_port(it, node) \
	for (struct port *it = node_port(node, 1); it <= node_port(node, (node)->num_ports); it++)
/* NOLINTEND(bugprone-macro-parentheses) */

static inline bool port_is_ethernet(const struct port *port)
{
	return port->link_layer == LINK_LAYER_ETHERNET;
}

static inline unsigned int port_pkey_table_len(const struct port *port)
{
	return port_is_ethernet(port) ? 1 : PORT_PKEYS;
}

/* As programs are told it: mlx5 calls an Ethernet port without a link disabled. */
static inline enum port_phys_state port_phys_state(const struct port *port)
{
	return port_is_ethernet(port) && port->state == PORT_DOWN ? PHYS_DISABLED :
								    port->phys_state;
}

static inline bool port_owns_lid(const struct port *port, u16 lid)
{
	return port->lid && !((port->lid ^ lid) >> port->lmc);
}

/* @index is below PORT_PKEYS. */
static inline u16 port_pkey(const struct port *port, unsigned int index)
{
	arena_ref table = load_acquire(&port->pkeys);

	if (!table)
		return index ? 0 : IB_PKEY_DEFAULT;
	return ((const u16 *)arena_at(table, PORT_PKEYS * sizeof(u16)))[index];
}

static inline size_t port_gid_table_bytes(const struct port *port)
{
	return port->gid_table_len * sizeof(struct gid_entry);
}

/* @index is below the port's gid_table_len. An unused entry has a GUID of 0. */
struct gid_entry port_gid_entry(const struct port *port, unsigned int index);
struct ib_gid port_gid(const struct port *port, unsigned int index);

/* These return an index, or -ENOENT. */
int port_find_gid(const struct port *port, const struct ib_gid *gid);
/* The entry that admits a packet which carries @pkey; full membership is preferred. */
int port_match_pkey(const struct port *port, u16 pkey);

/* "EDR", and so on. */
const char *link_speed_name(enum link_speed speed);
/* The nominal rate of one lane, in units of 0.1 Gb/s, as Linux reports it. */
unsigned int link_lane_rate(enum link_speed speed);
/* PortInfo's LinkWidthActive for a number of lanes. */
u8 link_width_code(unsigned int lanes);
/* "Active" and "LinkUp", as ibstat spells them. */
const char *port_state_name(enum port_state state);
const char *port_phys_state_name(enum port_phys_state state);
