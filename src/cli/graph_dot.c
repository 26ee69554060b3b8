/*
 * The fabric as DOT. A box is a switch, a host, or in a large fabric the hosts of one switch. A
 * line is all the cables of one state between two boxes. Lines point down the tree, from which
 * Graphviz finds its levels.
 */
#include "base/log.h"
#include "cli/graph.h"
#include "daemon/command.h"
#include "fabric/names.h"
#include "topology/hosts.h"

#include <stdlib.h>
#include <string.h>

/* Less than this is management traffic, or noise beside the busiest line. */
#define MIN_LOAD_BYTES (64 << 10)
#define MIN_LOAD_SHARE 0.02
#define MAX_LOAD_LABELS 32
/* With more boxes than this side by side, the tree lies on its side, where labels take less room.
 */
#define MAX_ROW 16

/* Graphviz takes minutes over many more lines than this, and they would be one grey area. */
#define MAX_LINES 2500

#define COLOUR_IDLE "#9aa5b1"
#define COLOUR_FAINT "#52606d50" /* marked lines show through */
#define COLOUR_LOAD "#1f6fd0"
#define COLOUR_DOWN "#d62728"
#define COLOUR_ROUTE "#e08600"

/* Box 2N is node N, or the host whose first adapter that is. Box 2N+1 is the hosts of switch N. */
struct box {
	const char *first, *last; /* host names, of a group */
	u32 members;
	u32 level; /* hosts are at 0, and leaf switches at 1 */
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

struct graph {
	FILE *out;
	const struct graph_options *options;
	struct box *boxes;
	struct line *lines;
	u32 num_lines, num_loaded, num_down, num_left_out;
	u64 most_bytes;
	bool grouped;
};

static bool is_switch(const struct port *port)
{
	return port_node(port)->type == NODE_SWITCH;
}

static u32 own_box(const struct node *node)
{
	return 2 * (node->host == NO_HOST ? node_id(node) : host_at(node->host)->first_adapter);
}

static bool leads_to_host(const struct port *port)
{
	return port->peer && port_node(port_at(port->peer))->host != NO_HOST;
}

static u32 box_of(const struct graph *g, const struct port *port)
{
	u32 own = own_box(port_node(port));

	if (!g->grouped || port_node(port)->host == NO_HOST || g->boxes[own].singled_out ||
	    !is_switch(port_at(port->peer)))
		return own;
	return 2 * port_at(port->peer)->node + 1;
}

/* The ends of the route get boxes of their own, and so does a host whose link alone is down. */
static void single_out_hosts(struct graph *g)
{
	if (g->options->route) {
		g->boxes[own_box(port_node(g->options->from))].singled_out = true;
		g->boxes[own_box(port_node(g->options->to))].singled_out = true;
	}
	for_each_node(node) {
		bool any_up = false;

		for_each_port(port, node)
			any_up |= leads_to_host(port) && port->state != PORT_DOWN;
		for_each_port(port, node)
			if (any_up && leads_to_host(port) && port->state == PORT_DOWN)
				g->boxes[own_box(port_node(port_at(port->peer)))].singled_out =
					true;
	}
}

static u32 count_hosts(const struct node *node)
{
	u32 hosts = 0;

	for_each_port(port, node)
		hosts += leads_to_host(port);
	return node->type == NODE_SWITCH ? hosts : 0;
}

/* A spine may have a manager or an aggregation node on it, so a leaf is a switch with many hosts.
 */
static void find_levels(struct graph *g, u32 *queue)
{
	u32 most = 1, queued = 0;

	for_each_node(node)
		most = max(most, count_hosts(node));
	for_each_node(node) {
		if (4 * count_hosts(node) > most) {
			g->boxes[own_box(node)].level = 1;
			queue[queued++] = node_id(node);
		}
	}
	for (u32 i = 0; i < queued; i++) {
		for_each_port(port, node_at(queue[i])) {
			const struct port *peer = port_at(port->peer);

			if (!port->peer || !is_switch(peer) || g->boxes[2 * peer->node].level)
				continue;
			g->boxes[2 * peer->node].level = g->boxes[2 * queue[i]].level + 1;
			queue[queued++] = peer->node;
		}
	}
}

static u32 enter_box(struct graph *g, const struct port *port)
{
	u32 id = box_of(g, port);
	struct box *box = &g->boxes[id];

	box->drawn = true;
	if (id % 2) {
		const char *name = host_at(port_node(port)->host)->name;

		if (!box->members++)
			box->first = box->last = name;
		if (strverscmp(name, box->first) < 0)
			box->first = name;
		if (strverscmp(name, box->last) > 0)
			box->last = name;
	}
	return id;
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

static void add_cable(struct graph *g, const struct port *port)
{
	u32 a = enter_box(g, port), b = enter_box(g, port_at(port->peer));
	bool a_above = g->boxes[a].level == g->boxes[b].level ?
			       a < b :
			       g->boxes[a].level > g->boxes[b].level;

	g->lines[g->num_lines++] = (struct line){
		.upper = a_above ? a : b,
		.lower = a_above ? b : a,
		.state = cable_state(g->options->route, port),
		.cables = 1,
		.bytes = g->options->sent[port_id(port)] + g->options->sent[port->peer],
	};
	g->num_down += port->state == PORT_DOWN;
}

static int compare_lines(const void *a_at, const void *b_at)
{
	const struct line *a = a_at, *b = b_at;

	return (int)(a->upper - b->upper)	  ?:
		       (int)(a->lower - b->lower) ?:
						    (int)(a->state - b->state);
}

static bool is_loaded(const struct graph *g, const struct line *line)
{
	return line->state != LINE_DOWN && line->bytes >= MIN_LOAD_BYTES &&
	       (double)line->bytes >= MIN_LOAD_SHARE * (double)g->most_bytes;
}

static void merge_lines(struct graph *g)
{
	u32 kept = 0;

	qsort(g->lines, g->num_lines, sizeof(*g->lines), compare_lines);
	for (u32 i = 0; i < g->num_lines; i++) {
		if (kept && !compare_lines(&g->lines[kept - 1], &g->lines[i])) {
			g->lines[kept - 1].cables++;
			g->lines[kept - 1].bytes += g->lines[i].bytes;
		} else {
			g->lines[kept++] = g->lines[i];
		}
		g->most_bytes = max(g->most_bytes, g->lines[kept - 1].bytes);
	}
	g->num_lines = kept;
	for (u32 i = 0; i < kept; i++)
		g->num_loaded += is_loaded(g, &g->lines[i]);
}

/* Of the idle lines, keeps just those that hold a box at its level. */
static void thin_out_lines(struct graph *g)
{
	u32 kept = 0;

	for (u32 i = 0; i < g->num_lines; i++) {
		const struct line *line = &g->lines[i];
		struct box *upper = &g->boxes[line->upper], *lower = &g->boxes[line->lower];

		if (line->state == LINE_UP && !is_loaded(g, line) && upper->has_line_down &&
		    lower->has_line_up) {
			g->num_left_out += line->cables;
			continue;
		}
		upper->has_line_down = lower->has_line_up = true;
		g->lines[kept++] = *line;
	}
	g->num_lines = kept;
}

/* An aggregation node is part of its switch, and is drawn only when it matters. */
static bool is_hidden(const struct graph *g, const struct port *port)
{
	return !g->options->all_hosts && describes_aggregation_node(port_node(port)->description) &&
	       is_switch(port_at(port->peer)) && cable_state(g->options->route, port) == LINE_UP;
}

static void collect(struct graph *g)
{
	for_each_node(node) {
		bool cabled = false;

		for_each_port(port, node) {
			cabled |= port->peer;
			if (port->peer >= port_id(port) && !is_hidden(g, port) &&
			    !is_hidden(g, port_at(port->peer)))
				add_cable(g, port);
		}
		g->boxes[own_box(node)].drawn |= !cabled || node->type == NODE_SWITCH;
	}
	merge_lines(g);
	if (g->num_lines > MAX_LINES)
		thin_out_lines(g);
}

/* Character references mean the same in a quoted label and in an HTML one, and nothing else does.
 */
static void print_text(FILE *out, const char *text)
{
	char clean[512];
	json_t *utf8 = json_text(printable(clean, sizeof(clean), text));

	for (const char *c = json_string_value(utf8) ?: ""; *c; c++) {
		if (*c == '\\')
			fputs("\\\\", out);
		else if (strchr("\"&<>", *c))
			fprintf(out, "&#%d;", *c);
		else
			fputc(*c, out);
	}
	json_decref(utf8);
}

static void print_bytes(FILE *out, u64 bytes)
{
	const char *unit = "kMGTPE";
	double value = (double)bytes / 1000;

	for (; value >= 999.5; unit++)
		value /= 1000;
	fprintf(out, "%.3g %cB", value, *unit);
}

static void print_box(const struct graph *g, u32 id)
{
	const struct graph_options *options = g->options;
	const struct node *node = node_at(id / 2);
	const struct box *box = &g->boxes[id];

	fprintf(g->out, "\tn%u [label=\"", id);
	if (id % 2 && box->first != box->last)
		fprintf(g->out, "%s … %s  (%u)", box->first, box->last, box->members);
	else if (id % 2 || node->host != NO_HOST)
		fputs(id % 2 ? box->first : host_at(node->host)->name, g->out);
	else
		print_text(g->out, node->description);
	fputc('"', g->out);
	if (id % 2 || node->host != NO_HOST)
		fputs(", style=\"filled,rounded\", fillcolor=\"#f4f6f8\"", g->out);
	if (options->route &&
	    (id == own_box(port_node(options->from)) || id == own_box(port_node(options->to))))
		fputs(", color=\"" COLOUR_ROUTE "\", penwidth=2", g->out);
	fputs("];\n", g->out);
}

static void print_line(const struct graph *g, const struct line *line)
{
	static const char *const colours[] = { COLOUR_LOAD, COLOUR_DOWN, COLOUR_ROUTE };
	bool loaded = is_loaded(g, line);
	bool show_load = loaded && !g->boxes[line->lower].level && g->num_loaded <= MAX_LOAD_LABELS;
	bool show_count = line->cables > 1 && line->lower % 2 == 0 && line->upper % 2 == 0 &&
			  (!g->grouped || line->state == LINE_DOWN);
	double width = loaded ? 1.5 + 2.5 * (double)line->bytes / (double)g->most_bytes : 2;

	fprintf(g->out, "\tn%u -> n%u [tooltip=\"%u cable%s", line->upper, line->lower,
		line->cables, line->cables == 1 ? "" : "s");
	if (loaded) {
		fputs(", ", g->out);
		print_bytes(g->out, line->bytes);
	}
	fputc('"', g->out);
	if (loaded || line->state != LINE_UP)
		fprintf(g->out, ", color=\"%s\", fontcolor=\"%s\", penwidth=%.1f",
			colours[line->state], colours[line->state], width);
	if (line->state == LINE_DOWN)
		fputs(", style=dashed", g->out);
	if (show_count || show_load) {
		fputs(", xlabel=\" ", g->out);
		if (show_count)
			fprintf(g->out, "×%u ", line->cables);
		if (show_load)
			print_bytes(g->out, line->bytes);
		fputs(" \"", g->out);
	}
	fputs("];\n", g->out);
}

static void print_legend(const struct graph *g)
{
	const struct graph_options *options = g->options;
	char text[256];

	fprintf(g->out, "\tlabel=< <br/>%u host%s", fabric()->num_hosts,
		fabric()->num_hosts == 1 ? "" : "s");
	if (g->num_left_out)
		fprintf(g->out, "; %u idle links are left out", g->num_left_out);
	if (g->num_down)
		fprintf(g->out,
			"<br/><font color=\"" COLOUR_DOWN "\">dashed: %u link%s down</font>",
			g->num_down, g->num_down == 1 ? "" : "s");
	if (g->num_loaded) {
		fprintf(g->out, "<br/><font color=\"" COLOUR_LOAD "\">width: load %s, up to ",
			options->period);
		print_bytes(g->out, g->most_bytes);
		fputs("</font>", g->out);
	}
	if (options->route) {
		fputs("<br/><font color=\"" COLOUR_ROUTE "\">", g->out);
		if (options->route->end == ROUTE_ARRIVED)
			snprintf(text, sizeof(text), "the route from %s to %s",
				 node_owner_name(port_node(options->from)).text,
				 node_owner_name(port_node(options->to)).text);
		else
			route_describe_end(options->route, text, sizeof(text));
		print_text(g->out, text);
		fputs("</font>", g->out);
	}
	fputs(">;\n", g->out);
}

static void print_graph(const struct graph *g)
{
	u32 row = 0;

	for (u32 id = 0; id < 2 * fabric()->num_nodes; id++)
		row += g->boxes[id].drawn && !g->boxes[id].level;
	fputs("digraph fabric {\n"
	      "\tgraph [fontname=Helvetica, fontsize=11, splines=line, outputorder=edgesfirst, pad=0.15,\n"
	      "\t       nslimit=2, mclimit=0.2];\n",
	      g->out);
	fputs(row > MAX_ROW ? "\trankdir=LR; nodesep=0.08; ranksep=2.5;\n" :
			      "\tnodesep=0.2; ranksep=0.8;\n",
	      g->out);
	fputs("\tnode [shape=box, style=filled, fillcolor=\"#d9e4f0\", color=\"#52606d\", height=0.3,\n"
	      "\t      fontname=Helvetica, fontsize=11];\n"
	      "\tedge [dir=none, color=\"" COLOUR_IDLE "\", fontname=Helvetica, fontsize=10];\n",
	      g->out);
	if (row > MAX_ROW)
		fputs("\tedge [tailport=e, headport=w, penwidth=0.5, color=\"" COLOUR_FAINT
		      "\"];\n",
		      g->out);
	print_legend(g);
	for (u32 id = 0; id < 2 * fabric()->num_nodes; id++)
		if (g->boxes[id].drawn)
			print_box(g, id);
	for (u32 i = 0; i < g->num_lines; i++)
		print_line(g, &g->lines[i]);
	fputs("}\n", g->out);
}

int graph_write(FILE *out, const struct graph_options *options)
{
	const struct host *last = host_at(fabric()->num_hosts - 1);
	u32 *queue = calloc(fabric()->num_nodes, sizeof(*queue));
	struct graph g = {
		.out = out,
		.options = options,
		.boxes = calloc(2 * fabric()->num_nodes, sizeof(struct box)),
		.lines = calloc(fabric()->num_ports, sizeof(struct line)),
		.grouped = !options->all_hosts &&
			   last->first_adapter + last->num_adapters > GRAPH_MAX_SINGLE_HOSTS,
	};
	int err = queue && g.boxes && g.lines ? 0 : -ENOMEM;

	if (!err) {
		single_out_hosts(&g);
		find_levels(&g, queue);
		collect(&g);
		print_graph(&g);
	}
	free(queue);
	free(g.boxes);
	free(g.lines);
	return err;
}
