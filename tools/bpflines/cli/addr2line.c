/* bpflines addr2line: the lines at addresses, or in a kernel trace. */
#include "lines.h"
#include "location.h"
#include "output.h"
#include "place.h"

#include <inttypes.h>
#include <search.h>
#include <string.h>

/* One location, looked up in every symbol: an address may have had several tenants. */
struct lookup {
	struct input *input;
	struct location location;
	bool is_return;
	void *answers; /* a tsearch() tree of those printed, since reloads repeat them */
	size_t nr_answers;
	bool incomplete;
};

static int compare_text(const void *a, const void *b)
{
	return strcmp(a, b);
}

static char *answer_text(const struct place *place, uint64_t offset)
{
	const struct bpflines_line *line = place->line;

	if (!line)
		return text_format("%s+0x%" PRIx64 "\t??:0", place->symbol->name, offset);
	return text_format("%s+0x%" PRIx64 "\t%s:%u\t%s", place->symbol->name, offset, line->file,
			   line->number, text_unindented(place_text(place)));
}

static void print_inlined_calls(struct place place)
{
	for (const struct scope *scope = place.scope; place_step_out(&place); scope = place.scope) {
		char *text =
			text_format("  %s inlined at\t%s:%u\t%s", scope->name, place.line->file,
				    place.line->number, text_unindented(place_text(&place)));

		print_clean(text);
		putchar('\n');
		free(text);
	}
}

static const struct bpflines_line *line_at(const struct bpflines_symbol *symbol, uint64_t offset)
{
	return symbol->function ? bpflines_function_line(symbol->function, offset) : NULL;
}

/* Only the kernel writes a size after the offset, and most of what it writes so is a caller. */
static void hint_at_call(const struct lookup *lookup, const struct bpflines_symbol *symbol,
			 uint64_t offset, const struct bpflines_line *line)
{
	const struct bpflines_line *call = line_at(symbol, offset - 1);

	if (lookup->location.size && !lookup->location.interrupted && call &&
	    call->number != line->number)
		note("if that is a return address, the call is at %s:%u; see --callers", call->file,
		     call->number);
}

static void answer(struct lookup *lookup, const struct bpflines_symbol *symbol, uint64_t offset)
{
	const struct bpflines_line *line = line_at(symbol, offset - lookup->is_return);
	struct place place = place_at(lookup->input, symbol, line);
	char *text = answer_text(&place, offset);

	if (*(char **)need(tsearch(text, &lookup->answers, compare_text)) != text) {
		free(text);
		return;
	}
	lookup->nr_answers++;
	print_clean(text);
	putchar('\n');
	print_inlined_calls(place);
	if (!line) {
		lookup->incomplete = true;
		note("no lines for %s: %s", symbol->name,
		     bpflines_why_no_lines(lookup->input->file, symbol));
	} else if (!lookup->is_return) {
		hint_at_call(lookup, symbol, offset, line);
	}
}

static void search_symbols(struct lookup *lookup)
{
	const struct location *location = &lookup->location;
	const struct bpflines_symbol *symbol;

	lookup->is_return = lookup->input->options->callers && !location->interrupted;
	for (size_t i = 0; (symbol = bpflines_file_symbol(lookup->input->file, i)); i++) {
		uint64_t offset = location->offset - (location->name ? 0 : symbol->address);

		if (offset - lookup->is_return < symbol->size &&
		    (!location->name || location_names(location, symbol)))
			answer(lookup, symbol, offset);
	}
	tdestroy(lookup->answers, free);
}

static int not_found(const struct input *input, const char *text)
{
	print_clean(text);
	puts("\t??:0");
	if (!bpflines_file_symbol(input->file, 0))
		return fail("the file has no BPF function: %s",
			    bpflines_why_no_programs(input->file));
	return fail("no BPF function in the file has this name, size and offset, or this address; "
		    "see 'bpflines list --lines'");
}

/* In a trace, lines that are not about BPF code are passed over; *count is of the others. */
static int look_up(struct input *input, const char *text, bool in_trace, size_t *count)
{
	struct lookup lookup = { .input = input };

	if (!location_parse(&lookup.location, text))
		return in_trace ? EXIT_SUCCESS :
				  fail("'%s' is neither an address nor SYMBOL+OFFSET", text);
	search_symbols(&lookup);
	if (!lookup.nr_answers && in_trace && !lookup.location.must_match)
		return EXIT_SUCCESS;
	++*count;
	if (!lookup.nr_answers)
		return not_found(input, text_unindented(text));
	if (lookup.nr_answers > 1)
		note("the last %zu lines all answer one query: several programs fit it",
		     lookup.nr_answers);
	return lookup.incomplete ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int look_up_all(struct input *input, __attribute__((unused)) void *context)
{
	const struct options *options = input->options;
	int status = EXIT_SUCCESS;
	char line[LINE_SIZE];
	size_t count = 0;

	for (int i = 1; i < options->nr_operands; i++)
		status |= look_up(input, options->operands[i], false, &count);
	if (options->nr_operands > 1)
		return status;
	while (read_line(stdin, line)) {
		status |= look_up(input, line, true, &count);
		fflush(stdout);
	}
	if (ferror(stdin))
		return fail("standard input: %m");
	return count ? status : fail("standard input has no address, and no frame in BPF code");
}

static int addr2line(struct input *input)
{
	int status = input_read_files(input, input->options->operands, 1, look_up_all, NULL);

	input_explain_source(input);
	return status;
}

int run_addr2line(const struct options *options)
{
	if (options->nr_operands == 1 && !strcmp(options->operands[0], "-"))
		return usage_error("FILE is standard input, so give the addresses as arguments");
	return input_run(options, addr2line);
}
