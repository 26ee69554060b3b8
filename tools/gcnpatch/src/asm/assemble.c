/* From a user's text to machine code, through llvm-mc. */
#include "asm/listing.h"
#include "asm/llvm.h"
#include "asm/source.h"
#include "asm/spare.h"
#include "elf/symbols.h"
#include "format/metadata.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define MAX_DIAGNOSTIC_LINES 30

static int check_text(const char *name, struct span text)
{
	const char *label = "\n" KERNEL_LABEL ":";
	const uint8_t *first = memmem(text.data, text.size, label, strlen(label));

	if (memchr(text.data, 0, text.size))
		return fail(EINVAL, "%s is not UTF-8 text: machine code goes with --code", name);
	if (first && memmem(first + 1, text.data + text.size - first - 1, label, strlen(label)))
		return fail(EINVAL,
			    "%s lists several kernels: make it with disasm --kernel and --target",
			    name);
	return 0;
}

/* LLVM's own messages, under the user's name for the text. */
static int report(const char *name, char *diagnostics)
{
	const char *input = "<stdin>";

	error_set("cannot assemble %s:", name);
	for (int i = 0; diagnostics && *diagnostics && i < MAX_DIAGNOSTIC_LINES; i++) {
		char *line = strsep(&diagnostics, "\n");
		bool located = !strncmp(line, input, strlen(input));
		AUTO_FREE char *shown = NULL;

		line[strcspn(line, "\r")] = '\0';
		for (char *tab = strchr(line, '\t'); tab; tab = strchr(tab, '\t'))
			*tab = ' ';
		shown = printable(span_string(line + (located ? strlen(input) : 0)));
		error_append("\n%s%s", located ? name : "", shown);
	}
	return -EINVAL;
}

static bool holds(struct span text, const char *word)
{
	return memmem(text.data, text.size, word, strlen(word));
}

/* Lines that were put above the label come first in the code, so it moves above them. */
static struct gcnpatch_buffer with_label_first(struct span text)
{
	const char *label = KERNEL_LABEL ":";
	struct gcnpatch_buffer copy = buffer_copy(text);
	char *at = strstr((char *)copy.data, "\n" KERNEL_LABEL ":");

	if (at) {
		memset(at + 1, ' ', strlen(label));
		buffer_resize(&copy, 0, strlen(label));
		memcpy(copy.data, label, strlen(label));
	}
	return copy;
}

static int run_llvm(const struct kernel *kernel, struct span text, struct source *source)
{
	static const char *const features[][2] = {
		{ ":xnack+", "-mattr=+xnack" },
		{ ":xnack-", "-mattr=-xnack" },
		{ ":sramecc+", "-mattr=+sramecc" },
		{ ":sramecc-", "-mattr=-sramecc" },
	};
	const char *options[3 + ARRAY_SIZE(features)] = { "--filetype=obj", "--save-temp-labels" };
	AUTO_FREE struct gcnpatch_buffer input = with_label_first(text);
	CLEANUP(process_free) struct process process = { 0 };
	int err;

	/* That directive has to agree with the options. */
	for (size_t i = 0, count = 2; i < ARRAY_SIZE(features); i++) {
		if (strstr(kernel->public.target, features[i][0]) &&
		    holds(text, ".amdgcn_target") && holds(text, features[i][0]))
			options[count++] = features[i][1];
	}
	if (holds(text, SPARE_COMMENT)) {
		AUTO_FREE uint8_t *unlabelled = input.data;

		input = spare_bits_label((const char *)unlabelled);
	}
	err = llvm_mc(&kernel->isa, options, span_of(&input), &process);
	if (err)
		return err;
	if (process.status)
		return report(source->name, (char *)process.err.data);
	source->object = process.out;
	process.out.data = NULL;
	return 0;
}

static bool is_function(const struct symbol *symbol)
{
	unsigned int type = GELF_ST_TYPE(symbol->sym.st_info);

	return section_is_code(symbol->section) && type != STT_OBJECT &&
	       (type == STT_FUNC || symbol->sym.st_size);
}

/* The one of the kernel's name, or else the only one. NULL: all of .text is the code. */
static int choose_function(const struct assembly *assembly, const struct symbol **chosen)
{
	const struct image *image = &assembly->image;
	size_t sized = 0;

	*chosen = NULL;
	for (size_t i = 0; i < image->symbols.count; i++) {
		const struct symbol *symbol = &image->symbols.at[i];

		if (section_is_code(symbol->section) &&
		    span_equal(span_string(symbol->name), assembly->kernel->name)) {
			*chosen = symbol;
			return 0;
		}
		if (is_function(symbol) && symbol->sym.st_size) {
			*chosen = symbol;
			sized++;
		}
	}
	if (sized <= 1)
		return 0;
	return fail(EINVAL, "%s defines %zu functions, and none is called %s",
		    assembly->source->name, sized, assembly->kernel->public.name);
}

static bool file_has(const struct kernel *kernel, const char *name)
{
	const struct gcnpatch_file *file = kernel->layer->file;

	for (size_t i = 0; i < file_routines(file); i++) {
		if (file_routine(file, i)->layer == kernel->layer &&
		    span_equal(file_routine(file, i)->name, span_string(name)))
			return true;
	}
	return false;
}

/* Code without a size runs to a descriptor, or to a function that the file has by itself. */
static uint64_t find_end(const struct assembly *assembly)
{
	const struct image *image = &assembly->image;
	uint64_t end = assembly->section->hdr.sh_size;

	for (size_t i = 0; i < image->symbols.count; i++) {
		const struct symbol *symbol = &image->symbols.at[i];

		if (symbol->section != assembly->section ||
		    symbol->sym.st_value <= assembly->start || symbol->sym.st_value >= end)
			continue;
		if (symbol_is_descriptor(symbol) ||
		    (GELF_ST_TYPE(symbol->sym.st_info) == STT_FUNC &&
		     file_has(assembly->kernel, symbol->name)))
			end = symbol->sym.st_value;
	}
	return end;
}

static int take_header(struct assembly *assembly, struct span *code)
{
	const struct kernel *kernel = assembly->kernel;
	size_t size = kernel_header_size(*code);

	if (size && (kernel->record != RECORD_HEADER ||
		     memcmp(code->data, kernel->layer->bytes.data + kernel->record_at,
			    KERNEL_HEADER_SIZE) != 0))
		return fail(
			EINVAL,
			"%s starts with a kernel header that is not the file's: leave it out, and use the options",
			assembly->source->name);
	*code = span_from(*code, size);
	assembly->start += size;
	return 0;
}

/* A compiler's output has other functions and padding around the one. Those stay behind. */
static int take_code(struct assembly *assembly)
{
	struct source *source = assembly->source;
	const struct symbol *function;
	struct span code;
	uint64_t size;
	int err = choose_function(assembly, &function);

	if (err)
		return err;
	assembly->section = function ? function->section : image_section(&assembly->image, ".text");
	if (!assembly->section)
		return fail(EINVAL, "%s has no instructions in .text", source->name);
	if (function) {
		assembly->start = function->sym.st_value;
		source->function = span_string(function->name);
	}
	size = function && function->sym.st_size ? function->sym.st_size :
						   find_end(assembly) - assembly->start;
	code = image_contents(&assembly->image, assembly->section);
	if (!span_holds(code, assembly->start, size))
		return fail(EINVAL, "%s gives its function a .size that runs past the code",
			    source->name);
	code = span_at(code.data + assembly->start, size);
	err = take_header(assembly, &code);
	if (!err)
		source->code = buffer_copy(code);
	return err;
}

static struct span next_word(const char **line)
{
	const char *word = *line + strspn(*line, " \t\"");

	*line = word + strcspn(word, " \t\"\r\n;/");
	return span_at(word, *line - word);
}

/*
 * The object does not tell a stated value from a default, so we read the directives' names: those
 * of the kernel's own block or, where a macro makes that, of all blocks.
 */
static int find_directives(struct source *source, const char *text, struct span name)
{
	const char *prefix = ".amdhsa_";
	struct descriptor_edit all = { 0 };
	bool inside = false, own = false;

	for (const char *line = text; line; line = strpbrk(line, "\r\n"), line += !!line) {
		struct span word = next_word(&line);
		AUTO_FREE char *shown = NULL;

		if (span_equal(word, span_string(".amdhsa_kernel"))) {
			inside = true;
			own = span_equal(next_word(&line), name);
		} else if (span_equal(word, span_string(".end_amdhsa_kernel"))) {
			inside = own = false;
		} else if (span_starts_with(word, prefix) &&
			   !descriptor_state(own ? &source->descriptor : &all,
					     span_from(word, strlen(prefix))) &&
			   inside) {
			shown = printable(word);
			return fail(ENOTSUP, "%s has the directive %s, which gcnpatch cannot apply",
				    source->name, shown);
		}
	}
	if (!source->descriptor.stated)
		source->descriptor.stated = all.stated;
	return descriptor_states(&source->descriptor, DESCRIPTOR_RSRC1) ?
		       0 :
		       fail(ENOTSUP,
			    "cannot tell which .amdhsa_ directives %s states: write them in that file, one to a line",
			    source->name);
}

static int take_descriptor(const struct assembly *assembly, struct span text)
{
	AUTO_FREE struct symbol_index descriptors = symbols_index(&assembly->image, ".kd");
	AUTO_FREE struct gcnpatch_buffer string = { 0 };
	const struct kernel *kernel = assembly->kernel;
	struct source *source = assembly->source;
	struct span name = source->function.size ? source->function : kernel->name;
	const struct symbol *symbol = symbols_find(&descriptors, name);
	size_t at;

	for (size_t i = 0; i < assembly->image.symbols.count && !symbol && !source->function.size;
	     i++) {
		if (symbol_is_descriptor(&assembly->image.symbols.at[i]))
			return fail(EINVAL, "%s has an .amdhsa_kernel block, but none for %s",
				    source->name, kernel->public.name);
	}
	if (!symbol || !image_locate(&assembly->image, symbol, DESCRIPTOR_SIZE, &at))
		return 0;
	if (kernel->record != RECORD_DESCRIPTOR)
		return fail(
			EINVAL,
			"%s has an .amdhsa_kernel block, but %s has no descriptor: leave the block out",
			source->name, kernel->public.name);
	source->has_descriptor = true;
	memcpy(source->descriptor.bytes, assembly->image.bytes.data + at, DESCRIPTOR_SIZE);
	string = buffer_copy(text);
	return find_directives(source, (const char *)string.data, name);
}

void source_mark_outward(struct source *source, const struct reference *reference, bool branch)
{
	vector_push(&source->outward, reference->at);
	if (branch)
		vector_push(&source->foreign.branches, reference->at);
	else
		vector_push(&source->foreign.targets, reference->target);
}

static void assembly_free(struct assembly *assembly)
{
	image_close(&assembly->image);
}

int source_assemble(const struct kernel *kernel, const struct gcnpatch_request *request,
		    struct span text, struct source *source)
{
	CLEANUP(assembly_free)
	struct assembly assembly = { .kernel = kernel, .request = request, .source = source };
	int err = kernel_check_chip(kernel);

	if (span_starts_with(text, BYTE_ORDER_MARK))
		text = span_from(text, strlen(BYTE_ORDER_MARK));
	if (!err)
		err = check_text(source->name, text);
	if (!err)
		err = run_llvm(kernel, text, source);
	if (!err)
		err = image_read(&assembly.image, span_of(&source->object));
	if (!err)
		err = take_code(&assembly);
	if (!err)
		err = take_descriptor(&assembly, text);
	if (!err)
		err = link_symbols(&assembly);
	if (!err)
		err = resolve_labels(&assembly);
	vector_sort(&source->inward, compare_offsets);
	vector_sort(&source->outward, compare_offsets);
	vector_sort(&source->foreign.targets, compare_offsets);
	vector_sort(&source->foreign.branches, compare_offsets);
	if (!source->function.size)
		source->function = kernel->name;
	return err;
}

void source_free(struct source *source)
{
	free(source->code.data);
	free(source->inward.at);
	free(source->outward.at);
	free(source->foreign.targets.at);
	free(source->foreign.branches.at);
	free(source->moves.named.at);
	free(source->object.data);
}

/* Bare code cannot carry these, and dropping them would make a wrong patch. */
static int check_code_is_all(const struct kernel *kernel, const struct source *source)
{
	const char *change = NULL;
	struct metadata own, stated;

	/* Bare code cannot tell its own new end from what lay there before. */
	for (size_t i = 0; i < source->foreign.targets.count && !source->from_listing; i++) {
		uint64_t target = source->foreign.targets.at[i];

		if (target >= kernel->public.size && target < source->code.size)
			return fail(
				EINVAL,
				"%s grows over a symbol that it refers to, which takes gcnpatch_apply()",
				source->name);
	}
	if (source->has_descriptor)
		change = descriptor_first_change(kernel, &source->descriptor);
	if (!change && kernel->record == RECORD_DESCRIPTOR &&
	    !metadata_lookup(kernel->layer->bytes, kernel->name, &own) &&
	    !metadata_lookup(span_of(&source->object), source->function, &stated)) {
		for (size_t key = META_LDS; key < META_KEYS; key++) {
			if (in_set(own.present & stated.present, key) &&
			    own.value[key] != stated.value[key])
				change = "the metadata";
		}
	}
	return change ? fail(EINVAL, "%s changes %s, which takes gcnpatch_apply()", source->name,
			     change) :
			0;
}

int gcnpatch_assemble(const struct gcnpatch_kernel *kernel, const char *source_name,
		      const char *text, size_t size, struct gcnpatch_buffer *code)
{
	const struct gcnpatch_request quiet = { 0 };
	AUTO_SOURCE source = { .name = source_name };
	int err = source_assemble(kernel_of(kernel), &quiet, span_at(text, size), &source);

	if (!err)
		err = check_code_is_all(kernel_of(kernel), &source);
	if (err)
		return err;
	*code = source.code;
	source.code.data = NULL;
	return 0;
}
