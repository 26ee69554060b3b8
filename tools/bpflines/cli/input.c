#include "input.h"
#include "choice.h"
#include "output.h"
#include "path.h"

#include <glob.h>
#include <string.h>
#include <unistd.h>

/* How far back to look for a file with programs. */
#define MAX_OPEN_FILES 8

/* One input_read_files(). */
struct reading {
	char *const *paths;
	struct bpflines_file **files;
	size_t count;
	const struct bpflines_file *lender;
	bool has_program;	    /* some file has a symbol that --program chooses */
	const char *why_no_symbols; /* or only a program */
};

/* perf record --switch-output leaves no file under the name that it was given. */
static void suggest_run(const char *path)
{
	char *pattern = text_format("%s.[0-9]*", path);
	glob_t found;

	if (access(path, F_OK) && !glob(pattern, GLOB_NOSORT, NULL, &found)) {
		note("to read the files of a --switch-output run together, name them all: %s",
		     pattern);
		globfree(&found);
	}
	free(pattern);
}

static int open_file(const struct input *input, struct reading *reading, size_t index)
{
	const char *path = reading->paths[index];

	if (reading->files[index] ||
	    !bpflines_file_open(path, input->snapshots, &stderr_log, &reading->files[index]))
		return EXIT_SUCCESS;
	suggest_run(path);
	return EXIT_FAILURE;
}

/*
 * Each file of a run stores all programs seen so far, except one that perf did not finish. So the
 * last that has any stays open, and lends them to the others, which are open one at a time.
 */
static int find_lender(const struct input *input, struct reading *reading)
{
	for (size_t i = reading->count; i-- && !reading->lender;) {
		if (open_file(input, reading, i))
			return EXIT_FAILURE;
		if (bpflines_programs_at(bpflines_file_programs(reading->files[i]), 0))
			reading->lender = reading->files[i];
		else if (reading->count - i == MAX_OPEN_FILES)
			break;
	}
	return EXIT_SUCCESS;
}

static void choose_symbols(struct input *input, struct reading *reading)
{
	const struct bpflines_programs *set = bpflines_file_programs(input->file);
	const char *choice = input->options->program;
	const struct bpflines_program *program;

	for (input->nr_symbols = 0; bpflines_file_symbol(input->file, input->nr_symbols);)
		input->nr_symbols++;
	input->symbols = need(calloc(input->nr_symbols + 1, sizeof(*input->symbols)));
	for (size_t i = 0; i < input->nr_symbols; i++) {
		input->symbols[i].chosen =
			is_chosen_symbol(bpflines_file_symbol(input->file, i), choice);
		reading->has_program |= input->symbols[i].chosen;
	}
	for (size_t i = 0; choice && (program = bpflines_programs_at(set, i)); i++)
		if (is_chosen_program(program, choice))
			reading->why_no_symbols = program->why_no_lines;
}

static int read_file(struct input *input, struct reading *reading, size_t index, input_file_fn *use,
		     void *context)
{
	int status = open_file(input, reading, index);

	if (status)
		return status;
	input->path = reading->paths[index];
	input->file = reading->files[index];
	input->lender = reading->lender ?: input->file;
	if (input->lender != input->file &&
	    bpflines_file_borrow(input->file, bpflines_file_programs(input->lender)))
		return EXIT_FAILURE;
	choose_symbols(input, reading);
	status = kallsyms_check_boot(&input->kallsyms, bpflines_file_kernel_text(input->file));
	status = status ?: use(input, context);

	for (size_t i = 0; i < input->nr_symbols; i++)
		free(input->symbols[i].scopes);
	free(input->symbols);
	input->symbols = NULL;
	input->file = NULL;
	input->lender = NULL;
	if (reading->files[index] != reading->lender) {
		bpflines_file_close(reading->files[index]);
		reading->files[index] = NULL;
	}
	return status;
}

static int check_output(const char *output, const char *const *paths, size_t count)
{
	for (size_t i = 0; output && i < count; i++)
		if (path_is_same_file(output, paths[i]))
			return usage_error(
				"%s is being read, and would be lost; choose another name", output);
	return EXIT_SUCCESS;
}

static int check_paths(const struct options *options, const char *const *paths, size_t count)
{
	const char *repeated = path_find_repeated(paths, count);

	if (repeated)
		return usage_error("%s is given twice, and would count twice", repeated);
	return check_output(options->output, paths, count) ?:
		       check_output(options->output, options->snapshots.list,
				    options->snapshots.count);
}

static int check_choices(const struct input *input, const struct reading *reading)
{
	const char *choice = input->options->program;

	if (!choice || reading->has_program)
		return summary_check_event(&input->summary, input->options->event);
	if (reading->why_no_symbols)
		return fail("program %s has no lines: %s", choice, reading->why_no_symbols);
	return fail("no program has the name, id or tag '%s'; see 'bpflines list %s'", choice,
		    reading->paths[reading->count - 1]);
}

int input_read_files(struct input *input, char *const *paths, size_t count, input_file_fn *use,
		     void *context)
{
	struct reading reading = { .paths = paths, .count = count };
	int status = check_paths(input->options, (const char *const *)paths, count);

	reading.files = need(calloc(count, sizeof(*reading.files)));
	status = status ?: find_lender(input, &reading);
	for (size_t i = 0; !status && i < count; i++)
		status = read_file(input, &reading, i, use, context);
	status = status ?: check_choices(input, &reading);
	for (size_t i = 0; i < count; i++)
		bpflines_file_close(reading.files[i]);
	free(reading.files);
	return status;
}

int input_read(struct input *input, input_file_fn *use, void *context)
{
	static char *const fallback[] = { DEFAULT_RECORDING };
	const struct options *options = input->options;

	return input_read_files(input, options->nr_operands ? options->operands : fallback,
				options->nr_operands ?: 1, use, context);
}

static int input_init(struct input *input)
{
	const struct options *options = input->options;

	if (bpflines_programs_new(&stderr_log, &input->snapshots))
		return EXIT_FAILURE;
	for (size_t i = 0; i < options->snapshots.count; i++)
		if (bpflines_programs_add_file(input->snapshots, options->snapshots.list[i]))
			return EXIT_FAILURE;
	if (options->kallsyms && kallsyms_read(&input->kallsyms, options->kallsyms))
		return EXIT_FAILURE;
	return sources_init(&input->sources, &options->sources) ?:
		       inlining_init(&input->inlining, &options->objects);
}

int input_run(const struct options *options, int (*run)(struct input *input))
{
	struct input input = { .options = options };
	int status = input_init(&input) ?: run(&input);

	summary_free(&input.summary);
	sources_free(&input.sources);
	inlining_free(&input.inlining);
	kallsyms_free(&input.kallsyms);
	bpflines_programs_free(input.snapshots);
	return status;
}

bool input_shows_idle(const struct input *input)
{
	return input->options->program || bpflines_file_is_snapshot(input->file);
}

void input_explain_source(const struct input *input)
{
	sources_explain(&input->sources);
	inlining_explain(&input->inlining);
}

void input_explain(const struct input *input)
{
	summary_explain(&input->summary, input->options, "");
	input_explain_source(input);
}
