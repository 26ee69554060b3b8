/* bpflines flamegraph: the stacks as one SVG file that needs no other. */
#include "output.h"
#include "stacks.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

/* In pixels. */
#define WIDTH 1200
#define MARGIN 10
#define TOP 56
#define ROW_HEIGHT 19

/* A frame with a smaller share of the samples is left out, which bounds the file's size. */
#define LEAST_SHARE 1e-4

/*
 * Each frame is an <svg> of its own, which clips its label and is placed in percent. So the picture
 * is whole without the script, which only zooms by moving them.
 */
static const char style[] = "text { font: 12px 'DejaVu Sans', Verdana, sans-serif; fill: #111 }\n"
			    ".title { font-size: 16px; font-weight: bold }\n"
			    ".frame { cursor: pointer }\n"
			    ".frame rect { stroke: #fff }\n"
			    ".frame:hover rect { stroke: #111 }\n";

static const char script[] =
	"const frames = [...document.querySelectorAll('.frame')].map(node => ({ node,\n"
	"  start: +node.dataset.start, size: +node.dataset.size }));\n"
	"for (const to of frames) to.node.addEventListener('click', () => {\n"
	"  for (const { node, start, size } of frames) {\n"
	"    const left = Math.max(start - to.start, 0);\n"
	"    const right = Math.min(start + size - to.start, to.size);\n"
	"    node.style.display = right > left ? '' : 'none';\n"
	"    if (right <= left) continue;\n"
	"    node.setAttribute('x', 100 * left / to.size + '%');\n"
	"    node.setAttribute('width', 100 * (right - left) / to.size + '%');\n"
	"  }\n"
	"});\n";

struct box {
	const struct row *frame; /* NULL for the one under all others */
	size_t level;
	uint64_t start, size; /* in samples */
};

struct graph {
	const struct input *input;
	struct box *boxes;
	size_t nr_boxes;
	size_t nr_levels;
};

static void add_box(struct graph *graph, struct box box)
{
	if (box.size < LEAST_SHARE * graph->input->summary.nr_hits || !box.size)
		return;
	append(graph->boxes, graph->nr_boxes, box);
	graph->nr_levels = MAX(graph->nr_levels, box.level + 1);
}

/* A box opens at the first stack that has its frame, and closes at the first that differs. */
static void lay_out(struct graph *graph, const struct stacks *stacks)
{
	const struct stack none = { 0 }, *last = &none;
	uint64_t *starts, position = 0;
	size_t deepest = 0;

	for (size_t i = 0; i < stacks->count; i++)
		deepest = MAX(deepest, stacks->list[i].depth);
	starts = need(calloc(deepest + 1, sizeof(*starts)));
	for (size_t i = 0; i <= stacks->count; i++) {
		const struct stack *next = i < stacks->count ? &stacks->list[i] : &none;
		size_t shared = 0;

		while (shared < MIN(last->depth, next->depth) &&
		       last->frames[shared] == next->frames[shared])
			shared++;
		for (size_t j = shared; j < last->depth; j++)
			add_box(graph, (struct box){ last->frames[j], j + 1, starts[j],
						     position - starts[j] });
		for (size_t j = shared; j < next->depth; j++)
			starts[j] = position;
		position += next->samples;
		last = next;
	}
	add_box(graph, (struct box){ NULL, 0, 0, position });
	free(starts);
}

static void put_text(FILE *out, const char *text)
{
	char *clean = text_clean(text);

	for (const char *next = clean; *next; next++) {
		if (strchr("<>&", *next))
			fprintf(out, "&#%d;", *next);
		else
			fputc(*next, out);
	}
	free(clean);
}

/* BPF code is warm, inlined code green and the rest blue. A function keeps one shade. */
static void put_colour(FILE *out, const struct row *frame)
{
	unsigned int shade = 0;

	if (!frame) {
		fputs("#d8d8d8", out);
		return;
	}
	for (const char *next = frame->inlined[0] ? frame->inlined : frame->function; *next; next++)
		shade = (shade * 31 + (unsigned char)*next) % 61;
	if (!frame_is_bpf(frame))
		fprintf(out, "#%02x%02xf0", 160 + shade / 2, 190 + shade / 2);
	else if (frame->inlined[0])
		fprintf(out, "#%02xdc%02x", 140 + shade, 120 + shade / 2);
	else
		fprintf(out, "#fa%02x%02x", 145 + shade, 80 + shade / 2);
}

static void put_box(FILE *out, const struct graph *graph, const struct box *box)
{
	enum grouping by = graph->input->options->by;
	uint64_t whole = graph->input->summary.nr_hits;
	const struct row *frame = box->frame;
	char *label = frame ? frame_label(frame, by) : text_format("all");

	fprintf(out,
		"<svg class='frame' x='%.4f%%' y='%zu' width='%.4f%%' height='%d' "
		"data-start='%" PRIu64 "' data-size='%" PRIu64 "'><title>",
		percent(box->start, whole), (graph->nr_levels - 1 - box->level) * ROW_HEIGHT,
		percent(box->size, whole), ROW_HEIGHT, box->start, box->size);
	put_text(out, label);
	fprintf(out, ": %" PRIu64 " sample%s, %.2f%%", box->size, plural(box->size),
		percent(box->size, whole));
	if (frame && by == BY_LINE && row_source(frame)[0]) {
		fputc('\n', out);
		put_text(out, text_unindented(row_source(frame)));
	}
	fputs("</title><rect width='100%' height='100%' fill='", out);
	put_colour(out, frame);
	fputs("'/><text x='4' y='14'>", out);
	put_text(out, label);
	if (frame && frame->text[0]) {
		fputs("<tspan dx='10' fill='#444'>", out);
		put_text(out, text_unindented(frame->text));
		fputs("</tspan>", out);
	}
	fputs("</text></svg>\n", out);
	free(label);
}

static int put_graph(FILE *out, const void *context)
{
	const struct graph *graph = context;
	const struct summary *summary = &graph->input->summary;
	size_t height = graph->nr_levels * ROW_HEIGHT;

	fprintf(out,
		"<?xml version='1.0' encoding='UTF-8'?>\n"
		"<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%zu'>\n"
		"<style>\n%s</style>\n<rect width='100%%' height='100%%' fill='#fff'/>\n"
		"<text class='title' x='%d' y='24'>%" PRIu64 " of %" PRIu64
		" samples (%.2f%%) pass through ",
		WIDTH, TOP + height + MARGIN, style, MARGIN, summary->nr_hits, summary->nr_samples,
		percent(summary->nr_hits, summary->nr_samples));
	put_text(out, graph->input->options->program ?: "BPF code");
	fprintf(out,
		"</text>\n<text x='%d' y='43'>Orange is BPF code, %sblue is other code. Width is "
		"samples. Click a frame to zoom in, and one below it to zoom out.</text>\n"
		"<svg x='%d' y='%d' width='%d' height='%zu'>\n",
		MARGIN, graph->input->inlining.nr_objects ? "green is inlined in it, " : "", MARGIN,
		TOP, WIDTH - 2 * MARGIN, height);
	for (size_t i = 0; i < graph->nr_boxes; i++)
		put_box(out, graph, &graph->boxes[i]);
	fprintf(out, "</svg>\n<script><![CDATA[\n%s]]></script>\n</svg>\n", script);
	return 0;
}

static int flamegraph(struct input *input)
{
	struct graph graph = { .input = input };
	struct stacks stacks;
	int status = stacks_read(&stacks, input, true);

	if (!status) {
		lay_out(&graph, &stacks);
		status = write_output(input->options->output, put_graph, &graph);
	}
	if (!status)
		input_explain(input);
	free(graph.boxes);
	stacks_free(&stacks);
	return status;
}

int run_flamegraph(const struct options *options)
{
	return input_run(options, flamegraph);
}
