#include "assembly.h"
#include "count.h"
#include "disassembler.h"
#include "output.h"
#include "path.h"
#include "place.h"

#include <inttypes.h>
#include <search.h>
#include <string.h>
#include <sys/utsname.h>

struct instruction {
	uint32_t offset;
	struct count count;
	char *text;
	char *source; /* the line that starts here, or NULL */
};

/* One function, however often it was loaded. It has the addresses of the first load. */
struct listing {
	char *title;
	uint64_t layout; /* tells apart loads that the verifier made into different code */
	struct count count;
	struct instruction *instructions;
	size_t nr_instructions;
};

struct assembly {
	struct input *input;
	struct listing **listings;
	size_t nr_listings;
	void *index;	    /* the same, in a tsearch() tree */
	char *without_code; /* the first function whose program has none stored */
	/* For the open file. */
	struct disassembler *disassembler;
	struct listing **by_symbol;
};

static char *source_text(struct place place)
{
	const char *source = place.line->number ? text_unindented(place_text(&place)) :
						  "(code that the compiler added)";
	char *text = NULL;
	size_t size;
	FILE *out = need(open_memstream(&text, &size));

	fprintf(out, "%s:%u", path_leaf(place.line->file), place.line->number);
	while (place_step_out(&place))
		fprintf(out, " < %s:%u", path_leaf(place.line->file), place.line->number);
	fprintf(out, "  %s", source);
	return need(fclose(out) ? NULL : text);
}

/* Takes an instruction's text. If that ends in the address of a known function, names it. */
static char *name_target(char *text, const struct input *input,
			 const struct bpflines_symbol *symbol)
{
	const struct bpflines_program *program = symbol->program;
	const char *operand = strrchr(text, ' ') + 1;
	const struct kernel_symbol *callee;
	int length = operand - text;
	char *named = NULL, *end;
	uint64_t target = strtoull(operand + (*operand == '#'), &end, 16);

	if (*end || !strstr(operand, "0x"))
		return text;
	for (size_t i = 0; !named && i < program->nr_functions; i++) {
		const struct bpflines_function *function = &program->functions[i];

		if (target - function->address < function->size)
			named = text_format("%.*s%s%s+0x%" PRIx64, length, text,
					    function->name[0] ? function->name : "bpf_prog_",
					    function->name[0] ? "" : function->tag,
					    target - function->address);
	}
	/* Code from a snapshot may be of another boot. */
	callee = symbol->address == symbol->function->address ?
			 kallsyms_find(&input->kallsyms, target) :
			 NULL;
	if (!named && callee)
		named = text_format("%s <%s>", text, callee->name);
	if (named)
		free(text);
	return named ?: text;
}

/* A line record starts an instruction, so bytes that cannot be read confuse no more than a line. */
static void disassemble_function(struct assembly *assembly, const struct bpflines_symbol *symbol,
				 struct listing *listing)
{
	const struct bpflines_function *function = symbol->function;
	const char *last_source = "";
	size_t next_line = 0;

	for (size_t offset = 0, size; offset < function->size; offset += size) {
		struct instruction instruction = { .offset = offset };
		const struct bpflines_line *line = NULL;

		while (next_line < function->nr_lines && function->offsets[next_line] <= offset)
			line = &function->lines[next_line++];
		size = next_line < function->nr_lines ? function->offsets[next_line] :
							function->size;
		size -= offset;
		instruction.text =
			name_target(disassemble(assembly->disassembler, function->code + offset,
						&size, function->address + offset),
				    assembly->input, symbol);
		if (line)
			instruction.source = source_text(place_at(assembly->input, symbol, line));
		if (line && !strcmp(instruction.source, last_source)) {
			free(instruction.source);
			instruction.source = NULL;
		}
		last_source = instruction.source ?: last_source;
		append(listing->instructions, listing->nr_instructions, instruction);
	}
}

static uint64_t layout_of(const struct bpflines_symbol *symbol)
{
	const struct bpflines_function *function = symbol->function;
	uint64_t hash = (uint64_t)(function - symbol->program->functions) << 32 | function->size;

	for (size_t i = 0; i < function->nr_lines; i++)
		hash = (hash * 8191 + function->lines[i].offset) * 8191 + function->lines[i].number;
	return hash;
}

static int by_identity(const void *left, const void *right)
{
	const struct listing *a = left, *b = right;

	return strcmp(a->title, b->title) ?: COMPARE(a->layout, b->layout);
}

static struct listing *add_listing(struct assembly *assembly, const struct bpflines_symbol *symbol)
{
	struct listing *listing = need(calloc(1, sizeof(*listing))), *known;

	listing->title = text_format("%s in %s (tag %s)", symbol->function_name,
				     program_label(symbol), symbol->program->tag);
	listing->layout = layout_of(symbol);
	known = *(struct listing **)need(tsearch(listing, &assembly->index, by_identity));
	if (known == listing) {
		append(assembly->listings, assembly->nr_listings, listing);
		disassemble_function(assembly, symbol, listing);
	} else {
		free(listing->title);
		free(listing);
	}
	return known;
}

/* NULL for a function whose code the file lacks. */
static struct listing *find_listing(struct assembly *assembly, const struct bpflines_symbol *symbol)
{
	struct listing **listing = &assembly->by_symbol[symbol->index];

	if (*listing)
		return *listing;
	if (symbol->function && symbol->function->code)
		*listing = add_listing(assembly, symbol);
	else if (!assembly->without_code)
		assembly->without_code = need(strdup(symbol->name));
	return *listing;
}

static int starts_by(const void *instruction, const void *offset)
{
	return -(((const struct instruction *)instruction)->offset <= *(const uint64_t *)offset);
}

static void count_sample(void *context, const struct bpflines_sample *sample)
{
	struct assembly *assembly = context;
	uint64_t number = assembly->input->summary.nr_hits;

	for (size_t i = 0; i < sample->nr_frames; i++) {
		const struct bpflines_frame *frame = &sample->frames[i];
		struct listing *listing = input_is_chosen(assembly->input, sample, i) ?
						  find_listing(assembly, frame->symbol) :
						  NULL;
		uint64_t offset;
		size_t begun;

		if (!listing)
			continue;
		offset = frame->address - frame->symbol->address;
		begun = vector_rank(&offset, listing->instructions, listing->nr_instructions,
				    sizeof(struct instruction), starts_by);
		count_add(&listing->instructions[begun - 1].count, number, 1, !i);
		count_add(&listing->count, number, 1, !i);
	}
}

static struct disassembler *open_disassembler(const struct input *input)
{
	const char *arch = input->options->arch ?: bpflines_file_arch(input->file);
	struct utsname host;

	arch = arch ?: bpflines_file_arch(input->lender);
	if (arch)
		return disassembler_open(arch);
	uname(&host);
	note("%s does not say what machine its code is for, so it is read as %s; see --arch",
	     input->path, host.machine);
	return disassembler_open(host.machine);
}

static int annotate_file(struct input *input, void *context)
{
	struct assembly *assembly = context;
	int status = EXIT_SUCCESS;

	assembly->disassembler = open_disassembler(input);
	if (!assembly->disassembler)
		return EXIT_FAILURE;
	assembly->by_symbol = need(calloc(input->nr_symbols + 1, sizeof(*assembly->by_symbol)));
	if (!bpflines_file_is_snapshot(input->file))
		status = input_walk(input, input_count_flags(input), count_sample, assembly);
	for (size_t i = 0; input_shows_idle(input) && i < input->nr_symbols; i++)
		if (input->symbols[i].chosen)
			find_listing(assembly, bpflines_file_symbol(input->file, i));
	free(assembly->by_symbol);
	disassembler_close(assembly->disassembler);
	return status;
}

static void print_listing(const struct listing *listing, bool with_total)
{
	const char *heading = count_heading(with_total);

	print_clean(listing->title);
	count_print_title(&listing->count, with_total);
	printf("\n%s  Offset\n", heading);
	for (size_t i = 0; i < listing->nr_instructions; i++) {
		const struct instruction *instruction = &listing->instructions[i];

		if (instruction->source) {
			printf("%*s", (int)strlen(heading) + 10, "");
			print_clean(instruction->source);
			putchar('\n');
		}
		count_print(&instruction->count, listing->count.total, with_total);
		printf(" %7x      ", instruction->offset);
		print_clean(instruction->text);
		putchar('\n');
	}
}

static int by_samples(const void *left, const void *right)
{
	const struct listing *a = *(struct listing *const *)left,
			     *b = *(struct listing *const *)right;

	return COMPARE(b->count.total, a->count.total) ?: by_identity(a, b);
}

static void free_listing(void *node)
{
	struct listing *listing = node;

	for (size_t i = 0; i < listing->nr_instructions; i++) {
		free(listing->instructions[i].text);
		free(listing->instructions[i].source);
	}
	free(listing->instructions);
	free(listing->title);
	free(listing);
}

int annotate_assembly(struct input *input)
{
	struct assembly assembly = { .input = input };
	int status = input_read(input, annotate_file, &assembly);

	vector_sort(assembly.listings, assembly.nr_listings, sizeof(*assembly.listings),
		    by_samples);
	for (size_t i = 0; !status && i < assembly.nr_listings; i++) {
		if (i)
			putchar('\n');
		print_listing(assembly.listings[i], input_has_totals(input, &input->summary));
	}
	if (!status && assembly.without_code)
		note("functions whose machine code the file lacks, such as %s, are left out",
		     assembly.without_code);
	if (!status)
		input_explain(input);
	tdestroy(assembly.index, free_listing);
	free(assembly.listings);
	free(assembly.without_code);
	return status;
}
