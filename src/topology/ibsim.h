/* What the daemon keeps of a topology file for ibsim's users: IDs, aliases and `do` commands. */
#pragma once

#include "net/names.h"
#include "topology/topology.h"

/* For topology_install(). @ids gives each of the topology's nodes its place in the fabric. */
int ibsim_install(const struct topology *t, const u32 *ids);

struct ibsim_id {
	char text[TOPOLOGY_ID_BYTES];
};

/* The ID that the file gave a node, or else the one that ibnetdiscover would. It is printable. */
struct ibsim_id ibsim_id(const struct node *node);

/* Like endpoint_parse(), but IDs and aliases come first. */
int ibsim_find(const char *text, struct endpoint *found, char *why, size_t why_size);

const struct topology_command *ibsim_commands(u32 *count);
