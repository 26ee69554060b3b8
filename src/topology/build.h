/* For the generators and readers, which put a topology together. */
#pragma once

#include "topology/topology.h"

#define VENDOR_MELLANOX 0x2c9
#define DEVICE_CONNECTX5 0x1017
#define DEVICE_SWITCH_IB2 0xcf08
/* GUIDs that we make up are locally administered EUI-64s, so that they are nobody's hardware. */
#define GUID_BASE 0x0200000000000000ULL
#define GUID_STRIDE 16ULL

/*
 * Makes room for element @count of an array that only this function has sized. Returns the array,
 * or NULL with the old one untouched.
 */
void *array_grow(void *array, size_t count, size_t element_size);

/* Adds a node whose ports are uncabled and 4x EDR. Returns NULL if memory has run out. */
struct topology_node *topology_add_node(struct topology *t, enum node_type type,
					unsigned int num_ports);

/* Also gives it the system and port GUIDs that it lacks. */
void topology_set_guid(struct topology_node *node, u64 guid);

void topology_cable(struct topology_node *a, unsigned int a_num, struct topology_node *b,
		    unsigned int b_num);

/* One block, for free(). Returns NULL if memory has run out. */
struct topology_name *topology_new_name(const char *text, u32 node, int port);

/* The ID that ibnetdiscover gives a node, "H-0002c90300080e84", and the way back. */
void topology_standard_id(char id[TOPOLOGY_ID_BYTES], enum node_type type, u64 guid);
bool topology_id_guid(const char *id, u64 *guid);

/* Frees a tsearch() tree, but not its keys. */
void tree_free(void *tree);

/* Says so, and returns -ENOMEM. */
int topology_no_memory(void);
