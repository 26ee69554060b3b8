/* bpflines folded: the stacks that pass through BPF code, one a line, outermost frame first. */
#include "output.h"
#include "stacks.h"

#include <inttypes.h>
#include <string.h>

struct folded {
	char *stack;
	uint64_t samples;
};

static char *stack_text(const struct stack *stack, enum grouping by)
{
	char *text = NULL;
	size_t size;
	FILE *out = need(open_memstream(&text, &size));

	for (size_t i = 0; i < stack->depth; i++) {
		char *frame = frame_label(stack->frames[i], by);

		/* The format has no way to quote its separator. */
		for (char *semicolon = frame; (semicolon = strchr(semicolon, ';'));)
			*semicolon = ',';
		fprintf(out, "%s%s", i ? ";" : "", frame);
		free(frame);
	}
	return need(fclose(out) ? NULL : text);
}

static int by_stack(const void *left, const void *right)
{
	const struct folded *a = left, *b = right;

	return strcmp(a->stack, b->stack);
}

/* Different stacks can read the same, since a label has neither program nor folder. */
static void print_stacks(const struct stacks *stacks, enum grouping by)
{
	struct folded *lines = need(calloc(stacks->count + 1, sizeof(*lines)));
	size_t count = stacks->count;

	for (size_t i = 0; i < count; i++)
		lines[i] = (struct folded){ stack_text(&stacks->list[i], by),
					    stacks->list[i].samples };
	qsort(lines, count, sizeof(*lines), by_stack);
	for (size_t i = 0; i < count; i++) {
		if (i + 1 < count && !by_stack(&lines[i], &lines[i + 1])) {
			lines[i + 1].samples += lines[i].samples;
		} else {
			print_clean(lines[i].stack);
			printf(" %" PRIu64 "\n", lines[i].samples);
		}
		free(lines[i].stack);
	}
	free(lines);
}

static int fold(struct input *input)
{
	struct stacks stacks;
	int status = stacks_read(&stacks, input, false);

	if (!status) {
		print_stacks(&stacks, input->options->by);
		input_explain(input);
	}
	stacks_free(&stacks);
	return status;
}

int run_folded(const struct options *options)
{
	return input_run(options, fold);
}
