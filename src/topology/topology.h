/*
 * A topology: the plan of a fabric, in plain memory.
 *
 * Each function that can fail tells the user why through log_error(), and returns -errno.
 */
#pragma once

#include "net/fabric.h"
#include "topology/console.h"
#include "topology/text.h"

#define TOPOLOGY_MAX_NODES IB_LID_UNICAST_MAX
#define TOPOLOGY_MAX_PORTS 254
#define TOPOLOGY_MAX_LMC 7
#define TOPOLOGY_MAX_LEVELS 8 /* of a fat tree */
/* libibumad lists no more than this many devices. */
#define HOST_MAX_ADAPTERS 32

struct topology_port {
	u64 guid;
	struct topology_node *peer; /* or NULL */
	u8 peer_num;
	u8 width, speed; /* lanes, and enum link_speed */
	u8 lmc;
	u16 lid;
	struct source at; /* the line that tells of it, if any */
};

struct topology_node {
	const char *id; /* what its file calls it; or NULL */
	u64 guid, system_guid;
	u32 vendor_id;
	u16 device_id;
	u8 type;
	u8 num_ports;
	bool enhanced_port0;
	char description[NODE_DESCRIPTION_BYTES + 1];
	u32 index; /* in the topology's nodes */
	struct source at;
	struct topology_port ports[]; /* from port 0, which only a switch uses */
};

/* A node's ID, or the alias of a port in an ibsim net file. */
struct topology_name {
	const char *text;
	u32 node;
	int port; /* or WHOLE_NODE */
	struct source at;
};

/* A console command that an ibsim net file wants run at the start. */
struct topology_command {
	struct console_command command;
	struct source at;
};

struct topology {
	struct topology_node **nodes;
	struct topology_name **names;
	struct topology_command *commands;
	char **files; /* the names that each struct source points to */
	u32 num_nodes, num_names, num_commands, num_files;
};

/* host1 to hostN: on one switch while they fit, and else on as much of a fat tree as they need. */
int topology_generate_hosts(struct topology **t, unsigned int hosts, unsigned int adapters);
/* A full fat tree. Each host takes @adapters of its leaf ports. */
int topology_generate_fat_tree(struct topology **t, unsigned int radix, unsigned int levels,
			       unsigned int adapters);
/* Reads a file in any of the formats of reader.h. "-" is standard input. */
int topology_read(struct topology **t, const char *path);

/* Creates the fabric's hosts, nodes and cables in the arena. Links stay down. */
int topology_install(const struct topology *t);

struct topology_counts {
	u32 switches, adapters, routers, links;
};

struct topology_counts topology_count(const struct topology *t);

/* Writes the live fabric as ibnetdiscover would, so without the links that are down. */
void topology_dump(FILE *out);

/* @t may be NULL. */
void topology_free(struct topology *t);
