/* From a user's text to machine code, through llvm-mc. */
#include "asm/listing.h"
#include "asm/llvm.h"
#include "elf/image.h"
#include "format/kernel.h"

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

static int check_relocations(const char *name, const struct image *image,
			     const struct section *text)
{
	for (size_t i = 0; i < image->relocations.count; i++) {
		const struct relocation *entry = &image->relocations.at[i];
		AUTO_FREE char *symbol = NULL;

		if (entry->table->hdr.sh_info != text->index)
			continue;
		symbol = printable(span_string(entry->symbol ? entry->symbol->name : ""));
		return fail(
			EINVAL,
			"%s refers to %s, which is outside its code, and there is no link step: write a distance from " KERNEL_LABEL
			", as disasm does",
			name, *symbol ? symbol : "a section");
	}
	return 0;
}

/* A compiler's output has a header or padding around the function. Those stay behind. */
static int take_function(const char *name, const struct image *image, const struct section *text,
			 struct span *code)
{
	size_t functions = 0, at;

	*code = image_contents(image, text);
	for (size_t i = 0; i < image->symbols.count; i++) {
		const struct symbol *symbol = &image->symbols.at[i];

		if (symbol->section != text || !symbol->sym.st_size ||
		    GELF_ST_TYPE(symbol->sym.st_info) == STT_OBJECT ||
		    !image_locate(image, symbol, symbol->sym.st_size, &at))
			continue;
		*code = span_at(image->bytes.data + at, symbol->sym.st_size);
		functions++;
	}
	if (functions > 1)
		return fail(EINVAL, "%s defines %zu functions: keep the one kernel alone", name,
			    functions);
	*code = span_from(*code, kernel_header_size(*code));
	return 0;
}

static int take_code(const char *name, struct span object, struct gcnpatch_buffer *code)
{
	AUTO_IMAGE image = { 0 };
	const struct section *text;
	struct span bytes;
	int err = image_snapshot(&image, object);

	if (err)
		return err;
	text = image_section(&image, ".text");
	if (!text)
		return fail(EINVAL, "%s has no instructions in .text", name);
	err = take_function(name, &image, text, &bytes);
	if (!err)
		err = check_relocations(name, &image, text);
	if (!err)
		*code = buffer_copy(bytes);
	return err;
}

int gcnpatch_assemble(const struct gcnpatch_kernel *kernel, const char *source_name,
		      const char *text, size_t size, struct gcnpatch_buffer *code)
{
	CLEANUP(process_free) struct process process = { 0 };
	struct span source = span_at(text, size);
	int err = kernel_check_chip(kernel_of(kernel));

	if (span_starts_with(source, BYTE_ORDER_MARK))
		source = span_from(source, strlen(BYTE_ORDER_MARK));
	if (!err)
		err = check_text(source_name, source);
	if (!err)
		err = llvm_mc(&kernel_of(kernel)->isa, "--filetype=obj", source, &process);
	if (err)
		return err;
	if (process.status)
		return report(source_name, (char *)process.err.data);
	return take_code(source_name, span_of(&process.out), code);
}
