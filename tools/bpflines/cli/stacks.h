/* The stacks that pass through BPF code, with their counts. */
#pragma once

#include "rows.h"
#include "tally.h"

/* A frame is a row. Outside BPF code it has no program, and only its function's name. */
struct stack {
	const struct row *const *frames; /* outermost first */
	size_t depth;
	uint64_t samples;
};

struct stacks {
	struct stack
		*list; /* in the order of their frames, so those that start alike are together */
	size_t count;
	struct rows frames;
	struct tally tally;
};

/*
 * Reads the operands. Frames are as --by says, and have the source's text if that is asked for.
 * Returns the exit status. Free the stacks even on failure.
 */
int stacks_read(struct stacks *stacks, struct input *input, bool with_text);
void stacks_free(struct stacks *stacks);

/* The innermost function's name, and for a line its file and number too; to be freed. */
char *frame_label(const struct row *frame, enum grouping by);

static inline bool frame_is_bpf(const struct row *frame)
{
	return frame->program[0];
}
