#include "edit/callers.h"

#include "isa/trace.h"

struct node {
	const struct kernel *routine;
	struct offsets callers; /* by their indexes */
	bool reaches;
};

struct graph {
	VECTOR(struct node) nodes; /* in the order of the code */
	struct offsets pending;
};

static int compare_nodes(const void *a, const void *b)
{
	return compare_u64(((const struct node *)a)->routine->at,
			   ((const struct node *)b)->routine->at);
}

static int compare_place(const void *key, const void *node)
{
	const struct kernel *routine = ((const struct node *)node)->routine;
	uint64_t at = *(const uint64_t *)key;

	return at < routine->at ? -1 : at - routine->at >= routine->public.size;
}

static void mark(struct graph *graph, size_t index)
{
	if (!graph->nodes.at[index].reaches)
		vector_push(&graph->pending, index);
	graph->nodes.at[index].reaches = true;
}

static void add_edge(struct graph *graph, size_t from, uint64_t target)
{
	const struct kernel *routine = graph->nodes.at[from].routine;
	uint64_t at = routine->at + target;
	struct node *callee;

	if (target < routine->public.size)
		return;
	callee = vector_search(&graph->nodes, &at, compare_place);
	if (callee)
		vector_push(&callee->callers, from);
}

static void add_edges(struct graph *graph, size_t index)
{
	const struct kernel *routine = graph->nodes.at[index].routine;
	AUTO_FREE struct program program = program_decode(routine->isa.chip, kernel_code(routine));
	AUTO_TRACE trace = trace_program(&program, NULL);

	if (trace.jumps_blindly)
		mark(graph, index);
	for (size_t i = 0; i < trace.references.count; i++)
		add_edge(graph, index, trace.references.at[i].target);
	for (size_t i = 0; i < program.insns.count; i++) {
		if (insn_has_target(&program.insns.at[i]))
			add_edge(graph, index, insn_target(&program.insns.at[i]));
	}
}

struct callers callers_of(const struct kernel *function)
{
	const struct gcnpatch_file *file = function->layer->file;
	struct callers callers = { 0 };
	struct graph graph = { 0 };

	for (size_t i = 0; i < file_routines(file); i++) {
		const struct kernel *routine = file_routine(file, i);

		if (routine->layer == function->layer && routine->isa.chip)
			vector_push(&graph.nodes, (struct node){ .routine = routine });
	}
	vector_sort(&graph.nodes, compare_nodes);
	for (size_t i = 0; i < graph.nodes.count; i++) {
		if (graph.nodes.at[i].routine == function)
			mark(&graph, i);
		add_edges(&graph, i);
	}
	while (graph.pending.count) {
		const struct node *node = &graph.nodes.at[graph.pending.at[--graph.pending.count]];

		for (size_t i = 0; i < node->callers.count; i++)
			mark(&graph, node->callers.at[i]);
	}
	for (size_t i = 0; i < graph.nodes.count; i++) {
		if (graph.nodes.at[i].reaches && !graph.nodes.at[i].routine->public.is_function)
			vector_push(&callers.kernels, graph.nodes.at[i].routine);
		free(graph.nodes.at[i].callers.at);
	}
	free(graph.nodes.at);
	free(graph.pending.at);
	return callers;
}
