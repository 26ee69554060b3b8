#include "stacks.h"
#include "output.h"
#include "path.h"
#include "sites.h"

#include <string.h>

struct folder {
	struct stacks *stacks;
	struct input *input;
	struct sites sites;
	const struct row *spaces[BPFLINES_GUEST + 1];
	const struct row **kernel_frames; /* for each symbol of kallsyms */
	/* The stack being made, which is innermost first until it is complete. */
	const void **key;
	size_t length, capacity;
};

static const char *const space_names[] = {
	[BPFLINES_KERNEL] = "[kernel]",
	[BPFLINES_USER] = "[user]",
	[BPFLINES_GUEST] = "[guest]",
};

static const struct row *named_frame(struct folder *folder, const char *name)
{
	const struct row row = { .program = "",
				 .variant = "",
				 .function = name,
				 .inlined = "",
				 .file = NO_FILE,
				 .text = "",
				 .symbol = name };

	return rows_add(&folder->stacks->frames, &row);
}

static void push(struct folder *folder, const struct row *frame)
{
	if (folder->length == folder->capacity) {
		folder->capacity = 2 * folder->capacity + 1;
		folder->key = need(reallocarray(folder->key, folder->capacity, sizeof(frame)));
	}
	folder->key[folder->length++] = frame;
}

static bool was_last(const struct folder *folder, const struct row *frame)
{
	return folder->length && folder->key[folder->length - 1] == frame;
}

static void push_bpf(struct folder *folder, const struct bpflines_frame *frame)
{
	bool by_program = folder->input->options->by == BY_PROGRAM;
	const struct site *site = sites_find(&folder->sites, frame->symbol, frame->line);

	for (; site; site = site->outer)
		if (!by_program || !was_last(folder, site->row))
			push(folder, site->row);
}

static void push_other(struct folder *folder, const struct bpflines_frame *frame)
{
	const struct kallsyms *kallsyms = &folder->input->kallsyms;
	const struct kernel_symbol *symbol =
		frame->space == BPFLINES_KERNEL ? kallsyms_find(kallsyms, frame->address) : NULL;

	if (symbol) {
		const struct row **row = &folder->kernel_frames[symbol - kallsyms->list];

		if (!*row)
			*row = named_frame(folder, symbol->name);
		push(folder, *row);
	} else if (!was_last(folder, folder->spaces[frame->space])) {
		/* A run of frames without names is one frame. */
		push(folder, folder->spaces[frame->space]);
	}
}

static void count_stack(void *context, const struct bpflines_sample *sample)
{
	struct folder *folder = context;

	folder->length = 0;
	for (size_t i = 0; i < sample->nr_frames; i++) {
		if (sample->frames[i].symbol)
			push_bpf(folder, &sample->frames[i]);
		else
			push_other(folder, &sample->frames[i]);
	}
	for (size_t i = 0, j = folder->length - 1; i < j; i++, j--) {
		const void *outer = folder->key[j];

		folder->key[j] = folder->key[i];
		folder->key[i] = outer;
	}
	tally_add(&folder->stacks->tally, folder->key, folder->length);
}

static int fold_file(struct input *input, void *context)
{
	struct folder *folder = context;
	int status;

	sites_begin(&folder->sites, input);
	status = input_walk(input, BPFLINES_CALLERS, count_stack, folder);
	sites_end(&folder->sites);
	return status;
}

static int by_frames(const void *left, const void *right)
{
	const struct stack *a = left, *b = right;

	for (size_t i = 0; i < a->depth && i < b->depth; i++)
		if (a->frames[i] != b->frames[i])
			return row_compare(a->frames[i], b->frames[i]);
	/* A frame's own samples come after those of what it calls. */
	return COMPARE(b->depth, a->depth);
}

int stacks_read(struct stacks *stacks, struct input *input, bool with_text)
{
	struct folder folder = { .stacks = stacks, .input = input };
	enum grouping by = input->options->by;
	const struct tally_entry *entry;
	int status;

	*stacks = (struct stacks){ 0 };
	folder.sites.rows = &stacks->frames;
	folder.sites.make_row = by == BY_LINE && !with_text ? row_of_position : row_maker(by);
	for (size_t i = 0; i < ARRAY_SIZE(space_names); i++)
		folder.spaces[i] = named_frame(&folder, space_names[i]);
	folder.kernel_frames = need(calloc(input->kallsyms.count + 1, sizeof(void *)));
	status = input_read(input, fold_file, &folder);
	free(folder.kernel_frames);
	free(folder.key);

	for (size_t at = 0; (entry = tally_next(&stacks->tally, &at));)
		append(stacks->list, stacks->count,
		       ((struct stack){ (const struct row *const *)entry->key, entry->length,
					entry->count }));
	vector_sort(stacks->list, stacks->count, sizeof(*stacks->list), by_frames);
	return status;
}

void stacks_free(struct stacks *stacks)
{
	free(stacks->list);
	tally_free(&stacks->tally);
	rows_free(&stacks->frames);
}

char *frame_label(const struct row *frame, enum grouping by)
{
	const char *name = frame->inlined[0] ? frame->inlined : frame->function;

	if (by == BY_PROGRAM && frame_is_bpf(frame))
		return text_format("%s", frame->program);
	if (strcmp(frame->file, NO_FILE) == 0)
		return text_format("%s", frame->symbol);
	if (by != BY_LINE)
		return text_format("%s", name);
	return text_format("%s (%s:%u)", name, path_leaf(frame->file), frame->line);
}
