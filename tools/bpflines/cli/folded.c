/* bpflines folded: the stacks that pass through BPF code, one a line, outermost frame first. */
#include "explain.h"
#include "kallsyms.h"
#include "output.h"

#include <inttypes.h>
#include <string.h>

/*
 * In a stack's key each frame is two pointers: a BPF symbol and its line, or for any other frame
 * NULL and a name.
 */
#define FRAME_LENGTH 2

struct stacks {
	struct kallsyms kallsyms;
	struct tally tally;
	const void **key;
	size_t key_capacity;
};

struct folded {
	char *stack;
	uint64_t samples;
};

static const char *const space_names[] = {
	[BPFLINES_KERNEL] = "[kernel]",
	[BPFLINES_USER] = "[user]",
	[BPFLINES_GUEST] = "[guest]",
};

static void count_stack(void *context, const struct bpflines_sample *sample)
{
	struct stacks *stacks = context;
	const void **key;
	size_t length = 0;

	if (stacks->key_capacity < FRAME_LENGTH * sample->nr_frames) {
		stacks->key_capacity = FRAME_LENGTH * sample->nr_frames;
		stacks->key = need(reallocarray(stacks->key, stacks->key_capacity, sizeof(*key)));
	}
	key = stacks->key;
	for (size_t i = sample->nr_frames; i--;) {
		const struct bpflines_frame *frame = &sample->frames[i];
		const void *detail = frame->line;

		if (!frame->symbol && frame->space == BPFLINES_KERNEL)
			detail = kallsyms_find(&stacks->kallsyms, frame->address);
		if (!frame->symbol && !detail) {
			detail = space_names[frame->space];
			/* A run of frames without names is one frame. */
			if (length && key[length - 1] == detail)
				continue;
		}
		key[length++] = frame->symbol;
		key[length++] = detail;
	}
	tally_add(&stacks->tally, key, length);
}

static char *frame_text(const struct bpflines_symbol *symbol, const void *detail)
{
	const struct bpflines_line *line = detail;

	if (!symbol)
		return text_format("%s", (const char *)detail);
	if (!line)
		return text_format("%s", symbol->name);
	return text_format("%s (%s:%u)", symbol->function_name, text_leaf(line->file),
			   line->number);
}

static char *stack_text(const struct tally_entry *entry)
{
	char *stack = NULL;
	size_t size;
	FILE *out = need(open_memstream(&stack, &size));

	for (size_t i = 0; i < entry->length; i += FRAME_LENGTH) {
		char *frame = frame_text(entry->key[i], entry->key[i + 1]);

		/* The format has no way to quote its separator. */
		for (char *semicolon = frame; (semicolon = strchr(semicolon, ';'));)
			*semicolon = ',';
		fprintf(out, "%s%s", i ? ";" : "", frame);
		free(frame);
	}
	return need(fclose(out) ? NULL : stack);
}

static int by_stack(const void *left, const void *right)
{
	const struct folded *a = left, *b = right;

	return strcmp(a->stack, b->stack);
}

/* Different keys can read the same: a line has several records, and a program several loads. */
static void print_stacks(const struct tally *tally)
{
	struct folded *lines = need(calloc(tally->count + 1, sizeof(*lines)));
	const struct tally_entry *entry;
	size_t count = 0;

	for (size_t at = 0; (entry = tally_next(tally, &at));)
		lines[count++] = (struct folded){ stack_text(entry), entry->count };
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
	struct stacks stacks = { 0 };
	int status = EXIT_SUCCESS;

	if (input->options->kallsyms)
		status = kallsyms_read(&stacks.kallsyms, input->options->kallsyms,
				       bpflines_file_kernel_text(input->file));
	if (!status)
		status = input_walk(input, BPFLINES_CALLERS, count_stack, &stacks);
	if (!status) {
		print_stacks(&stacks.tally);
		explain(input);
	}
	if (!status && stacks.key_capacity == FRAME_LENGTH)
		note("the recording has no call chains, so each stack is one frame; record with -g");
	free(stacks.key);
	tally_free(&stacks.tally);
	kallsyms_free(&stacks.kallsyms);
	return status;
}

int run_folded(const struct options *options)
{
	return input_run(options, fold);
}
