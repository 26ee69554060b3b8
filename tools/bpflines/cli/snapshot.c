/* bpflines snapshot: saves programs to a file. */
#include "cli.h"
#include "output.h"
#include "path.h"

#include <ctype.h>
#include <string.h>
#include <unistd.h>

/* 0, which is no program's id, if the text is not one. */
static uint32_t parse_id(const char *text)
{
	char *end;
	unsigned long long id = strtoull(text, &end, 10);

	return isdigit((unsigned char)*text) && !*end && id <= UINT32_MAX ? id : 0;
}

/* A snapshot holds no samples, so it must not take the place of the recording that it is from. */
static bool replaces_recording(const struct options *options)
{
	struct bpflines_file *file;
	bool is_recording;

	if (!options->from || !path_is_same_file(options->from, options->output) ||
	    bpflines_file_open(options->from, NULL, NULL, &file))
		return false;
	is_recording = !bpflines_file_is_snapshot(file);
	bpflines_file_close(file);
	return is_recording;
}

static int check_options(const struct options *options)
{
	bool some = options->ids.count || options->pinned.count;

	if (!options->output)
		return usage_error("snapshot needs -o FILE");
	if (some + options->all + !!options->from > 1)
		return usage_error("--all and --from each stand alone");
	if (!strcmp(options->output, "-") && isatty(STDOUT_FILENO))
		return usage_error("a snapshot is binary, and standard output is a terminal");
	if (replaces_recording(options))
		return usage_error(
			"%s is the recording, whose samples would be lost; choose another name",
			options->output);
	for (size_t i = 0; i < options->ids.count; i++)
		if (!parse_id(options->ids.list[i]))
			return usage_error("'%s' is not a program's id; see 'bpflines list'",
					   options->ids.list[i]);
	return EXIT_SUCCESS;
}

static int collect(struct bpflines_programs *set, const struct options *options)
{
	int err = 0;

	if (options->from)
		return bpflines_programs_add_file(set, options->from);
	if (!options->ids.count && !options->pinned.count)
		return bpflines_programs_add_all(set);
	for (size_t i = 0; !err && i < options->ids.count; i++)
		err = bpflines_programs_add_id(set, parse_id(options->ids.list[i]));
	for (size_t i = 0; !err && i < options->pinned.count; i++)
		err = bpflines_programs_add_pinned(set, options->pinned.list[i]);
	return err;
}

/* Now is when the user can still do something about it. */
static void explain_gaps(const struct bpflines_programs *set)
{
	const struct bpflines_program *program;
	const char *last_why = NULL;
	size_t count;

	for (count = 0; (program = bpflines_programs_at(set, count)); count++) {
		if (!program->why_no_lines)
			continue;
		note("no lines for program %u: %s", program->block->info.id,
		     program->why_no_lines == last_why ? "likewise" : program->why_no_lines);
		last_why = program->why_no_lines;
	}
	if (!count)
		note("there was no program to save");
}

int run_snapshot(const struct options *options)
{
	struct bpflines_programs *set;
	int status = check_options(options);

	if (status)
		return status;
	if (bpflines_programs_new(&stderr_log, &set) || collect(set, options) ||
	    bpflines_programs_save(set, options->output))
		status = EXIT_FAILURE;
	else
		explain_gaps(set);
	bpflines_programs_free(set);
	return status;
}
