#include "input.h"
#include "output.h"

#include <string.h>

const char *program_label(const struct bpflines_symbol *symbol)
{
	return symbol->program && symbol->program->name[0] ? symbol->program->name : symbol->name;
}

bool is_chosen_program(const struct bpflines_program *program, const char *choice)
{
	char *end;

	if (!choice || !strcmp(choice, program->name) || !strcasecmp(choice, program->tag))
		return true;
	/* bpftool shows the kernel's copy of the name, which is cut to 15 characters. */
	if (!strncmp(choice, program->block->info.name, BPF_OBJ_NAME_LEN))
		return true;
	return strtoull(choice, &end, 10) == program->block->info.id && !*end;
}

bool is_chosen_symbol(const struct bpflines_symbol *symbol, const char *choice)
{
	if (!choice || !strcmp(choice, symbol->name))
		return true;
	return symbol->program ? is_chosen_program(symbol->program, choice) :
				 !strcmp(choice, symbol->function_name);
}

static int check_program(const struct input *input)
{
	const char *choice = input->options->program;
	const struct bpflines_program *program;
	const struct bpflines_symbol *symbol;

	if (!choice)
		return EXIT_SUCCESS;
	for (size_t i = 0; (symbol = bpflines_file_symbol(input->file, i)); i++)
		if (is_chosen_symbol(symbol, choice))
			return EXIT_SUCCESS;
	for (size_t i = 0; (program = bpflines_programs_at(bpflines_file_programs(input->file), i));
	     i++)
		if (is_chosen_program(program, choice))
			return fail("program %s has no lines: %s", choice, program->why_no_lines);
	return fail("no program has the name, id or tag '%s'; see 'bpflines list %s'", choice,
		    input->options->operands[0]);
}

/* "cycles" chooses "cycles:P" and "cycles/freq=99/" as well. */
static bool is_chosen_event(const char *name, const char *choice)
{
	return !choice ||
	       (!strncasecmp(name, choice, strlen(choice)) && strchr(":/", name[strlen(choice)]));
}

static int choose_events(struct input *input)
{
	const char *choice = input->options->event;
	bool any = !choice;

	while (bpflines_file_event(input->file, input->nr_events))
		input->nr_events++;
	input->events = need(calloc(input->nr_events + 1, sizeof(*input->events)));
	for (size_t i = 0; i < input->nr_events; i++) {
		input->events[i].chosen =
			is_chosen_event(bpflines_file_event(input->file, i), choice);
		any |= input->events[i].chosen;
	}
	if (any)
		return EXIT_SUCCESS;
	fail("the file has no event '%s'", choice);
	for (size_t i = 0; i < input->nr_events; i++)
		note("it has %s", bpflines_file_event(input->file, i));
	return EXIT_FAILURE;
}

static int input_open(struct input *input)
{
	const struct options *options = input->options;

	if (bpflines_programs_new(&stderr_log, &input->snapshots))
		return EXIT_FAILURE;
	for (size_t i = 0; i < options->snapshots.count; i++)
		if (bpflines_programs_add_file(input->snapshots, options->snapshots.list[i]))
			return EXIT_FAILURE;
	if (bpflines_file_open(options->operands[0], input->snapshots, &stderr_log, &input->file))
		return EXIT_FAILURE;
	return check_program(input) ?: choose_events(input);
}

int input_run(const struct options *options, int (*run)(struct input *input))
{
	struct input input = { .options = options };
	int status = input_open(&input) ?: run(&input);

	tally_free(&input.doubts);
	free(input.events);
	bpflines_file_close(input.file);
	bpflines_programs_free(input.snapshots);
	return status;
}

struct walk {
	struct input *input;
	void (*visit)(void *context, const struct bpflines_sample *sample);
	void *context;
};

static int filter_sample(void *context, const struct bpflines_sample *sample)
{
	const struct walk *walk = context;
	struct input *input = walk->input;
	const void *doubt = NULL;
	bool hit = false;

	if (!input->events[sample->event].chosen)
		return 0;
	input->events[sample->event].samples++;
	input->nr_samples++;
	for (size_t i = 0; i < sample->nr_frames; i++) {
		const struct bpflines_frame *frame = &sample->frames[i];

		if (!frame->symbol || !is_chosen_symbol(frame->symbol, input->options->program))
			continue;
		hit = true;
		if (!doubt && (!frame->line || frame->symbol->assumed))
			doubt = frame->symbol;
	}
	if (doubt)
		tally_add(&input->doubts, &doubt, 1);
	if (hit) {
		input->nr_hits++;
		walk->visit(walk->context, sample);
	}
	return 0;
}

int input_walk(struct input *input, unsigned int flags,
	       void (*visit)(void *context, const struct bpflines_sample *sample), void *context)
{
	struct walk walk = { input, visit, context };

	if (bpflines_file_is_snapshot(input->file))
		return fail("%s: %s", input->options->operands[0],
			    bpflines_why_no_samples(input->file));
	if (bpflines_file_samples(input->file, flags, filter_sample, &walk))
		return EXIT_FAILURE;
	return EXIT_SUCCESS;
}
