/* A picture as DOT. Each level is a rank, and lines point down the tree. */
#include "base/log.h"
#include "cli/graph.h"
#include "daemon/command.h"
#include "net/link_layer.h"

#include <string.h>

#define MAX_LOAD_LABELS 32
/* With more boxes than this in a row, the tree lies on its side, where labels take less room. */
#define MAX_ROW 16
/* Graphviz takes long to lead more lines than this round the boxes. */
#define MAX_CURVED_LINES 1000

/* Generous for 11 points, in any font that stands in for Helvetica. */
#define INCHES_PER_CHARACTER 0.095
#define INCHES_OF_MARGIN 0.25

#define COLOUR_IDLE "#9aa5b1"
#define COLOUR_FAINT "#52606d50" /* marked lines show through */
#define COLOUR_LOAD "#1f6fd0"
#define COLOUR_DOWN "#d62728"
#define COLOUR_ROUTE "#e08600"

/* Only character references mean the same in a quoted label and in an HTML one. */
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

/* In characters, of the label's first line. */
static size_t label_length(const struct picture *p, u32 id)
{
	const struct node *node = box_node(id);
	const struct box *box = &p->boxes[id];

	if (!box_is_group(id))
		return strlen(node->host == NO_HOST ? node->description :
						      host_at(node->host)->name);
	return strlen(box->first) + (box->first == box->last ? 0 : strlen(box->last) + 9);
}

static void print_box(FILE *out, const struct picture *p, u32 id)
{
	const struct graph_options *options = p->options;
	const struct node *node = box_node(id);
	const struct box *box = &p->boxes[id];

	fprintf(out, "\t\tn%u [label=\"", id);
	if (box_is_group(id) && box->first != box->last)
		fprintf(out, "%s … %s  (%u)", box->first, box->last, box->members);
	else if (box_is_group(id) || node->host != NO_HOST)
		fputs(box_is_group(id) ? box->first : host_at(node->host)->name, out);
	else
		print_text(out, node->description);
	if (!box_is_group(id) && node->description_repeats)
		fprintf(out, "\\n%s", node_address_name(node).text);
	fputc('"', out);
	if (box_is_group(id) || node->host != NO_HOST)
		fputs(", style=\"filled,rounded\", fillcolor=\"#f4f6f8\"", out);
	if (options->route &&
	    (id == own_box(port_node(options->from)) || id == own_box(port_node(options->to))))
		fputs(", color=\"" COLOUR_ROUTE "\", penwidth=2", out);
	fputs("];\n", out);
}

static u32 levels_spanned(const struct picture *p, const struct line *line)
{
	return p->boxes[line->upper].level - p->boxes[line->lower].level;
}

static void print_line(FILE *out, const struct picture *p, const struct line *line)
{
	static const char *const colours[] = { COLOUR_LOAD, COLOUR_DOWN, COLOUR_ROUTE };
	bool loaded = line_is_loaded(p, line);
	bool show_load = loaded && !box_is_switch(line->lower) && p->num_loaded <= MAX_LOAD_LABELS;
	bool show_count = line->cables > 1 && !box_is_group(line->lower) &&
			  !box_is_group(line->upper) && (!p->grouped || line->state == LINE_DOWN);
	double width = loaded ? 1.5 + 2.5 * (double)line->bytes / (double)p->most_bytes : 2;

	fprintf(out, "\tn%u -> n%u [tooltip=\"%u cable%s", line->upper, line->lower, line->cables,
		line->cables == 1 ? "" : "s");
	if (loaded) {
		fputs(", ", out);
		print_bytes(out, line->bytes);
	}
	fputc('"', out);
	if (loaded || line->state != LINE_UP)
		fprintf(out, ", color=\"%s\", fontcolor=\"%s\", penwidth=%.1f",
			colours[line->state], colours[line->state], width);
	if (!levels_spanned(p, line))
		fputs(", tailport=_, headport=_, minlen=4", out);
	if (line->state == LINE_DOWN)
		fputs(", style=dashed", out);
	if (show_count || show_load) {
		fputs(", xlabel=\" ", out);
		if (show_count)
			fprintf(out, "×%u ", line->cables);
		if (show_load)
			print_bytes(out, line->bytes);
		fputs(" \"", out);
	}
	fputs("];\n", out);
}

static void print_legend(FILE *out, const struct picture *p)
{
	const struct graph_options *options = p->options;
	char text[256];

	fprintf(out, "\tlabel=< <br/>%u host%s", fabric()->num_hosts,
		fabric()->num_hosts == 1 ? "" : "s");
	if (p->num_left_out)
		fprintf(out, "; %u idle links are left out", p->num_left_out);
	if (p->num_down)
		fprintf(out, "<br/><font color=\"" COLOUR_DOWN "\">dashed: %u link%s down</font>",
			p->num_down, p->num_down == 1 ? "" : "s");
	if (p->num_loaded) {
		fprintf(out, "<br/><font color=\"" COLOUR_LOAD "\">width: load %s, up to ",
			options->period);
		print_bytes(out, p->most_bytes);
		fputs("</font>", out);
	}
	if (options->route) {
		fputs("<br/><font color=\"" COLOUR_ROUTE "\">", out);
		if (options->route->end == ROUTE_ARRIVED)
			snprintf(text, sizeof(text), "the route from %s to %s",
				 node_owner_name(port_node(options->from)).text,
				 node_owner_name(port_node(options->to)).text);
		else
			link_layer_of(options->from)
				->describe_end(options->route, text, sizeof(text));
		print_text(out, text);
		fputs("</font>", out);
	}
	fputs(">;\n", out);
}

/* A straight line would run through boxes, unless it joins one level to the next. */
static bool needs_curves(const struct picture *p)
{
	for (u32 i = 0; p->num_lines <= MAX_CURVED_LINES && i < p->num_lines; i++)
		if (levels_spanned(p, &p->lines[i]) != 1)
			return true;
	return false;
}

/* How many boxes, from the @first that is drawn, have its level. */
static u32 row_length(const struct picture *p, u32 first)
{
	u32 end = first;

	while (end < p->num_drawn &&
	       p->boxes[p->drawn[end]].level == p->boxes[p->drawn[first]].level)
		end++;
	return end - first;
}

/* In a column, a line to a narrow box would run through its wider neighbours. */
static void print_width(FILE *out, const struct picture *p, u32 first)
{
	size_t longest = 0;

	for (u32 i = first, end = first + row_length(p, first); i < end; i++)
		longest = max(longest, label_length(p, p->drawn[i]));
	fprintf(out, "\t\tnode [width=%.2f];\n",
		INCHES_OF_MARGIN + INCHES_PER_CHARACTER * (double)longest);
}

static void print_rows(FILE *out, const struct picture *p, bool as_columns)
{
	for (u32 i = 0; i < p->num_drawn;) {
		fputs("\t{\n\t\trank=same;\n", out);
		if (as_columns)
			print_width(out, p, i);
		for (u32 left = row_length(p, i); left; left--)
			print_box(out, p, p->drawn[i++]);
		fputs("\t}\n", out);
	}
}

void picture_write_dot(FILE *out, const struct picture *p)
{
	u32 row = 0;

	for (u32 i = 0; i < p->num_drawn; i += row_length(p, i))
		row = max(row, row_length(p, i));
	fprintf(out,
		"digraph fabric {\n"
		"\tgraph [fontname=Helvetica, fontsize=11, splines=%s, outputorder=edgesfirst, pad=0.15,\n"
		"\t       nslimit=2, mclimit=0.2];\n",
		needs_curves(p) ? "spline" : "line");
	fputs(row > MAX_ROW ? "\trankdir=LR; nodesep=0.08; ranksep=2.5;\n" :
			      "\tnodesep=0.2; ranksep=0.8;\n",
	      out);
	fputs("\tnode [shape=box, style=filled, fillcolor=\"#d9e4f0\", color=\"#52606d\", height=0.3,\n"
	      "\t      fontname=Helvetica, fontsize=11];\n"
	      "\tedge [dir=none, color=\"" COLOUR_IDLE "\", fontname=Helvetica, fontsize=10];\n",
	      out);
	/* A line that leaves by the side that faces the next level passes no neighbour. */
	fputs(row > MAX_ROW ? "\tedge [tailport=e, headport=w, penwidth=0.5, color=\"" COLOUR_FAINT
			      "\"];\n" :
			      "\tedge [tailport=s, headport=n];\n",
	      out);
	print_legend(out, p);
	print_rows(out, p, row > MAX_ROW);
	for (u32 i = 0; i < p->num_lines; i++)
		print_line(out, p, &p->lines[i]);
	fputs("}\n", out);
}
