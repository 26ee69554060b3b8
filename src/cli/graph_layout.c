/* Which boxes and lines a picture has, and on which levels. */
#include "cli/graph.h"
#include "topology/hosts.h"

#include <stdlib.h>
#include <string.h>

/* Beyond this many adapters, the hosts of one switch become one box. */
#define MAX_SINGLE_ADAPTERS 40

/* Less than this is management traffic, or noise beside the busiest line. */
#define MIN_LOAD_BYTES (64 << 10)
#define MIN_LOAD_SHARE 0.02

/* Graphviz takes minutes over many more lines than this, and they would be one grey area. */
#define MAX_LINES 2500

static bool is_switch(const struct port *port)
{
	return port_node(port)->type == NODE_SWITCH;
}

static bool leads_to_host(const struct port *port)
{
	return port->peer && port_node(port_at(port->peer))->host != NO_HOST;
}

static u32 box_of(const struct picture *p, const struct port *port)
{
	u32 own = own_box(port_node(port));

	if (!p->grouped || port_node(port)->host == NO_HOST || p->boxes[own].singled_out ||
	    !is_switch(port_at(port->peer)))
		return own;
	return group_box(port_node(port_at(port->peer)));
}

/* The ends of the route get boxes of their own, and so does a host whose link alone is down. */
static void single_out_hosts(struct picture *p)
{
	if (p->options->route) {
		p->boxes[own_box(port_node(p->options->from))].singled_out = true;
		p->boxes[own_box(port_node(p->options->to))].singled_out = true;
	}
	for_each_node(node) {
		bool any_up = false;

		for_each_port(port, node)
			any_up |= leads_to_host(port) && port->state != PORT_DOWN;
		for_each_port(port, node)
			if (any_up && leads_to_host(port) && port->state == PORT_DOWN)
				p->boxes[own_box(port_node(port_at(port->peer)))].singled_out =
					true;
	}
}

static void add_member(struct box *group, const char *name)
{
	/* A host's adapters are consecutive nodes, so it can only be repeated at once. */
	if (name == group->newest)
		return;
	group->newest = name;
	if (!group->members++)
		group->first = group->last = name;
	if (strverscmp(name, group->first) < 0)
		group->first = name;
	if (strverscmp(name, group->last) > 0)
		group->last = name;
}

static enum line_state cable_state(const struct route *route, const struct port *port)
{
	if (port->state == PORT_DOWN)
		return LINE_DOWN;
	for (u32 i = 0; route && i < route->hops; i++)
		if (route->out[i] == port_id(port) || route->out[i] == port->peer)
			return LINE_ROUTE;
	return LINE_UP;
}

static void add_cable(struct picture *p, const struct port *port)
{
	u32 a = box_of(p, port), b = box_of(p, port_at(port->peer));
	bool a_above = p->boxes[a].level == p->boxes[b].level ?
			       a < b :
			       p->boxes[a].level > p->boxes[b].level;

	p->boxes[a].drawn = p->boxes[b].drawn = true;
	p->lines[p->num_lines++] = (struct line){
		.upper = a_above ? a : b,
		.lower = a_above ? b : a,
		.state = cable_state(p->options->route, port),
		.cables = 1,
		.bytes = p->options->sent[port_id(port)] + p->options->sent[port->peer],
	};
	p->num_down += port->state == PORT_DOWN;
}

static int compare_lines(const void *a_at, const void *b_at)
{
	const struct line *a = a_at, *b = b_at;

	if (a->upper != b->upper)
		return (int)(a->upper - b->upper);
	return (int)(a->lower - b->lower) ?: (int)(a->state - b->state);
}

bool line_is_loaded(const struct picture *p, const struct line *line)
{
	return line->state != LINE_DOWN && line->bytes >= MIN_LOAD_BYTES &&
	       (double)line->bytes >= MIN_LOAD_SHARE * (double)p->most_bytes;
}

static void merge_lines(struct picture *p)
{
	u32 kept = 0;

	qsort(p->lines, p->num_lines, sizeof(*p->lines), compare_lines);
	for (u32 i = 0; i < p->num_lines; i++) {
		if (kept && !compare_lines(&p->lines[kept - 1], &p->lines[i])) {
			p->lines[kept - 1].cables++;
			p->lines[kept - 1].bytes += p->lines[i].bytes;
		} else {
			p->lines[kept++] = p->lines[i];
		}
		p->most_bytes = max(p->most_bytes, p->lines[kept - 1].bytes);
	}
	p->num_lines = kept;
	for (u32 i = 0; i < kept; i++)
		p->num_loaded += line_is_loaded(p, &p->lines[i]);
}

/* Of the idle lines, keeps just those that hold a box at its level. */
static void thin_out_lines(struct picture *p)
{
	u32 kept = 0;

	for (u32 i = 0; i < p->num_lines; i++) {
		const struct line *line = &p->lines[i];
		struct box *upper = &p->boxes[line->upper], *lower = &p->boxes[line->lower];

		if (line->state == LINE_UP && !line_is_loaded(p, line) && upper->has_line_down &&
		    lower->has_line_up) {
			p->num_left_out += line->cables;
			continue;
		}
		upper->has_line_down = lower->has_line_up = true;
		p->lines[kept++] = *line;
	}
	p->num_lines = kept;
}

/* An aggregation node is part of its switch, and is drawn only when it matters. */
static bool is_hidden(const struct picture *p, const struct port *port)
{
	return !p->options->all_hosts && describes_aggregation_node(port_node(port)->description) &&
	       is_switch(port_at(port->peer)) && cable_state(p->options->route, port) == LINE_UP;
}

static void collect(struct picture *p)
{
	for_each_node(node) {
		bool cabled = false;

		for_each_port(port, node) {
			cabled |= port->peer;
			if (!port->peer || is_hidden(p, port) || is_hidden(p, port_at(port->peer)))
				continue;
			if (box_is_group(box_of(p, port)))
				add_member(&p->boxes[box_of(p, port)], host_at(node->host)->name);
			if (port->peer >= port_id(port))
				add_cable(p, port);
		}
		p->boxes[own_box(node)].drawn |= !cabled || node->type == NODE_SWITCH;
	}
	merge_lines(p);
	if (p->num_lines > MAX_LINES)
		thin_out_lines(p);
}

/* A line to a host then crosses no level, unless the host is cabled to several. */
static void level_hosts(struct picture *p)
{
	for (u32 id = 0; id < 2 * fabric()->num_nodes; id++)
		if (!box_is_switch(id))
			p->boxes[id].level = UINT32_MAX;
	for (u32 i = 0; i < p->num_lines; i++) {
		const struct line *line = &p->lines[i];
		struct box *lower = &p->boxes[line->lower];

		if (box_is_switch(line->upper) && !box_is_switch(line->lower))
			lower->level = min(lower->level, p->boxes[line->upper].level - 1);
	}
	for (u32 id = 0; id < 2 * fabric()->num_nodes; id++)
		if (p->boxes[id].level == UINT32_MAX)
			p->boxes[id].level = 0;
}

static int compare_boxes(const void *a_at, const void *b_at, void *boxes_at)
{
	u32 a = *(const u32 *)a_at, b = *(const u32 *)b_at;
	const struct box *boxes = boxes_at;

	if (boxes[a].level != boxes[b].level)
		return (int)(boxes[b].level - boxes[a].level);
	return strverscmp(box_node(a)->description, box_node(b)->description) ?: (int)(a - b);
}

/* Graphviz starts from this order, and leaves it only to save crossings. */
static void order_boxes(struct picture *p)
{
	for (u32 id = 0; id < 2 * fabric()->num_nodes; id++)
		if (p->boxes[id].drawn)
			p->drawn[p->num_drawn++] = id;
	qsort_r(p->drawn, p->num_drawn, sizeof(*p->drawn), compare_boxes, p->boxes);
}

int picture_make(struct picture *p, const struct graph_options *options)
{
	const struct host *last = host_at(fabric()->num_hosts - 1);

	*p = (struct picture){
		.options = options,
		.boxes = calloc(2 * fabric()->num_nodes, sizeof(struct box)),
		.drawn = calloc(2 * fabric()->num_nodes, sizeof(u32)),
		.lines = calloc(fabric()->num_ports, sizeof(struct line)),
		.grouped = !options->all_hosts &&
			   last->first_adapter + last->num_adapters > MAX_SINGLE_ADAPTERS,
	};
	if (!p->boxes || !p->drawn || !p->lines || picture_level_switches(p))
		return -ENOMEM;
	single_out_hosts(p);
	collect(p);
	level_hosts(p);
	order_boxes(p);
	return 0;
}

void picture_free(struct picture *p)
{
	free(p->boxes);
	free(p->drawn);
	free(p->lines);
}
