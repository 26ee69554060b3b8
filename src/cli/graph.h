/*
 * A picture of the fabric that this process has mapped. A box is a switch, a host, or in a large
 * fabric a group: the hosts of one switch. A line is all the cables of one state between two boxes.
 */
#pragma once

#include "net/ib/route.h"

#include <stdio.h>

struct graph_options {
	bool all_hosts;
	const u64 *sent;	   /* bytes, by port id */
	const char *period;	   /* over which they were sent */
	const struct route *route; /* or NULL */
	const struct port *from, *to;
};

struct box {
	const char *first, *last, *newest; /* host names, of a group */
	u32 members;
	u32 level; /* a leaf switch is at 1, and a host just below its lowest switch */
	bool drawn, singled_out, has_line_up, has_line_down;
};

enum line_state {
	LINE_UP,
	LINE_DOWN,
	LINE_ROUTE
};

struct line {
	u32 upper, lower;
	enum line_state state;
	u32 cables;
	u64 bytes;
};

struct picture {
	const struct graph_options *options;
	struct box *boxes; /* by id, two for each node */
	u32 *drawn;	   /* the ids of those that are, from the top level down and by name */
	struct line *lines;
	u32 num_drawn;
	u32 num_lines, num_loaded;
	u32 num_down, num_left_out; /* cables */
	u64 most_bytes;
	bool grouped; /* hosts share boxes */
};

/* The id of a node's box, which for an adapter is its host's. */
static inline u32 own_box(const struct node *node)
{
	return 2 * (node->host == NO_HOST ? node_id(node) : host_at(node->host)->first_adapter);
}

static inline u32 group_box(const struct node *leaf)
{
	return 2 * node_id(leaf) + 1;
}

static inline bool box_is_group(u32 id)
{
	return id % 2;
}

static inline const struct node *box_node(u32 id)
{
	return node_at(id / 2);
}

static inline bool box_is_switch(u32 id)
{
	return !box_is_group(id) && box_node(id)->type == NODE_SWITCH;
}

/* graph_levels.c. Returns 0 or -ENOMEM. */
int picture_level_switches(struct picture *p);

/* graph_layout.c */

/* Returns 0 or -ENOMEM. The picture needs freeing either way. */
int picture_make(struct picture *p, const struct graph_options *options);
void picture_free(struct picture *p);

/* Whether it carried enough to be marked. */
bool line_is_loaded(const struct picture *p, const struct line *line);

/* graph_dot.c */

void picture_write_dot(FILE *out, const struct picture *p);
