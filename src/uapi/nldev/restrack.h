/* The objects of an adapter that Linux's restrack.c would know, and the two ways to ask for them.
 */
#pragma once

#include "uapi/nldev/message.h"

struct restrack_entry {
	u32 id;
	u8 port;	/* its number, or 0 */
	bool is_detail; /* of a type that only the driver knows, and listed only on request */
	const void *object;
};

struct resources {
	const struct node *adapter;
	struct restrack_entry *all;
	size_t count, room;
	int err;
};

struct resource_type {
	const char *name;
	u16 table, entry, id; /* its attributes */
	bool has_port;
	/* Calls resource_add() for each of found->adapter's. One id may be added several times. */
	void (*find)(struct resources *found);
	/* At most RESOURCE_BYTES. Only an administrator sees keys. */
	void (*put)(struct nldev_call *call, const struct restrack_entry *resource, bool is_admin);
};

#define RESOURCE_BYTES 1024

void resource_add(struct resources *found, struct restrack_entry resource);

int resource_get(struct nldev_call *call, const struct resource_type *type);
int resource_dump(struct nldev_call *call, const struct resource_type *type);

#define RESOURCE_COMMAND(name, type)                    \
	static int get_##name(struct nldev_call *call)  \
	{                                               \
		return resource_get(call, &(type));     \
	}                                               \
	static int dump_##name(struct nldev_call *call) \
	{                                               \
		return resource_dump(call, &(type));    \
	}                                               \
	NLDEV_COMMAND(name, get_##name, dump_##name)

extern const struct resource_type pd_resources, cq_resources, qp_resources, cm_id_resources,
	mr_resources, context_resources, srq_resources;
