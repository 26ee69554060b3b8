/*
 * A compiler's text reaches its other functions and its data through relocations. Only one function
 * goes into the file, so each of those is pointed at the file's own copy, which has to be the same.
 */
#include "asm/source.h"
#include "elf/shift.h"
#include "elf/symbols.h"

/* So far into a function or variable. */
struct place {
	const struct symbol *symbol;
	int64_t offset;
};

/* An image, with its functions and variables by section and address. */
struct side {
	const struct image *image;
	VECTOR(const struct symbol *) things;
	VECTOR(const struct relocation *) relocations; /* in the code, in order */
};

struct linker {
	struct assembly *assembly;
	struct source *source;
	struct image file;
	struct symbol_index names; /* of the file */
	struct side text, old;
	const struct section *section; /* of the file, with the code */
	uint64_t address;	       /* of the code */
	struct offsets reached;	       /* the addresses that the old code refers to */
	uint64_t *found;       /* for each symbol of the text: its address in the file, or 0 */
	struct offsets fields; /* in the code: those that we have filled in */
};

static void linker_free(struct linker *linker)
{
	image_close(&linker->file);
	free(linker->names.slots);
	free(linker->text.things.at);
	free(linker->text.relocations.at);
	free(linker->old.things.at);
	free(linker->old.relocations.at);
	free(linker->reached.at);
	free(linker->found);
	free(linker->fields.at);
}

/* In code, a symbol without a type is a label, unless it is global. */
static bool is_thing(const struct symbol *symbol)
{
	unsigned int type = GELF_ST_TYPE(symbol->sym.st_info);

	return symbol->section && type != STT_SECTION &&
	       (type != STT_NOTYPE || !section_is_code(symbol->section) ||
		GELF_ST_BIND(symbol->sym.st_info) != STB_LOCAL);
}

/* One without a size runs to the next. */
static uint64_t symbol_extent(const struct image *image, const struct symbol *symbol)
{
	uint64_t start = symbol->sym.st_value, end = symbol->section->hdr.sh_size;

	if (symbol->sym.st_size)
		return symbol->sym.st_size;
	for (size_t i = 0; i < image->symbols.count; i++) {
		const struct symbol *other = &image->symbols.at[i];

		if (other->section == symbol->section && is_thing(other) &&
		    other->sym.st_value > start)
			end = MIN(end, other->sym.st_value);
	}
	return end - MIN(start, end);
}

static int compare_things(const void *left, const void *right)
{
	const struct symbol *a = *(const struct symbol *const *)left;
	const struct symbol *b = *(const struct symbol *const *)right;

	if (a->section != b->section)
		return compare_u64(a->section->index, b->section->index);
	return compare_u64(a->sym.st_value, b->sym.st_value) ?:
		       compare_u64(a->sym.st_size, b->sym.st_size);
}

static int compare_relocations(const void *a, const void *b)
{
	return compare_u64((*(const struct relocation *const *)a)->rela.r_offset,
			   (*(const struct relocation *const *)b)->rela.r_offset);
}

static struct side side_of(const struct image *image, const struct section *section, uint64_t start,
			   size_t size)
{
	struct side side = { .image = image };

	for (size_t i = 0; i < image->symbols.count; i++) {
		if (is_thing(&image->symbols.at[i]))
			vector_push(&side.things, &image->symbols.at[i]);
	}
	for (size_t i = 0; i < image->relocations.count; i++) {
		const struct relocation *entry = &image->relocations.at[i];

		if (entry->table->hdr.sh_info == section->index &&
		    entry->rela.r_offset - start < size)
			vector_push(&side.relocations, entry);
	}
	vector_sort(&side.things, compare_things);
	vector_sort(&side.relocations, compare_relocations);
	return side;
}

static struct place place_at(const struct side *side, const struct section *section, uint64_t value)
{
	const struct symbol wanted = { .section = section,
				       .sym = { .st_value = value, .st_size = UINT64_MAX } };
	const struct symbol *key = &wanted, *found;
	size_t next = vector_bound(&side->things, &key, compare_things);

	found = next && side->things.at ? side->things.at[next - 1] : NULL;
	if (!found || found->section != section || value > section->hdr.sh_size ||
	    (found->sym.st_size && value - found->sym.st_value > found->sym.st_size))
		return (struct place){ 0 };
	return (struct place){ found, value - found->sym.st_value };
}

/* The assembler writes a local symbol as a distance from its section's start. */
static struct place place_of(const struct side *side, const struct relocation *entry)
{
	const struct symbol *symbol = entry->symbol;
	uint64_t bias = relocation_bias(side->image, entry);
	struct place place = { symbol, entry->rela.r_addend };

	if (symbol && symbol->section && !is_thing(symbol)) {
		place = place_at(side, symbol->section, symbol->sym.st_value + place.offset - bias);
		place.offset += bias;
	}
	return place;
}

static bool is_the_function(const struct linker *linker, const struct symbol *symbol)
{
	return symbol && span_equal(span_string(symbol->name), linker->source->function);
}

static int refuse(const struct linker *linker, struct place place, const char *why)
{
	AUTO_FREE char *name = printable(
		span_string(place.symbol ? place.symbol->name : "a place without a name"));

	return fail(EINVAL, "%s refers to %s, %s", linker->source->name, name, why);
}

static size_t field_size(const struct relocation *entry)
{
	unsigned int type = GELF_R_TYPE(entry->rela.r_info);

	return type == R_AMDGPU_REL64 || type == R_AMDGPU_ABS64 ? 8 : 4;
}

/* The symbol's bytes, with those that relocations fill in taken from the other copy. */
static bool same_contents(const struct linker *linker, const struct symbol *symbol,
			  struct span other)
{
	const struct image *image = &linker->assembly->image;
	struct span own = image_contents(image, symbol->section);
	uint64_t start = symbol->sym.st_value, size = symbol_extent(image, symbol);
	AUTO_FREE struct gcnpatch_buffer copy = { 0 };

	if (!span_holds(own, start, size))
		return true; /* it has no bytes in the file */
	/* Without a size, it takes in the padding before the next. */
	while (!symbol->sym.st_size && size >= 4 &&
	       (!get32(own.data + start + size - 4) ||
		get32(own.data + start + size - 4) == S_NOP ||
		get32(own.data + start + size - 4) == S_CODE_END))
		size -= 4;
	if (other.size < size)
		return false;
	copy = buffer_copy(span_at(own.data + start, size));
	for (size_t i = 0; i < image->relocations.count; i++) {
		const struct relocation *entry = &image->relocations.at[i];
		uint64_t at = entry->rela.r_offset - start;

		if (entry->table->hdr.sh_info == symbol->section->index && at < size)
			memcpy(copy.data + at, other.data + at, MIN(field_size(entry), size - at));
	}
	return !memcmp(copy.data, other.data, size);
}

/* The file's bytes from this address to the end of their section. */
static struct span bytes_at(const struct image *file, uint64_t address)
{
	for (size_t i = 0; i < file->sections.count; i++) {
		const struct section *section = &file->sections.at[i];
		struct span contents = image_contents(file, section);

		if (section->hdr.sh_flags & SHF_ALLOC &&
		    address - section->hdr.sh_addr < contents.size)
			return span_from(contents, address - section->hdr.sh_addr);
	}
	return span_at(file->bytes.data, 0);
}

static bool same_as_symbol(const struct linker *linker, const struct symbol *symbol,
			   const struct symbol *other)
{
	struct span contents = image_contents(&linker->file, other->section);
	uint64_t within = other->sym.st_value - image_base(&linker->file, other->section);

	return !symbol->section ||
	       same_contents(linker, symbol, span_from(contents, MIN(within, contents.size)));
}

/* For what has no name in the file: the same bytes serve as well, if nothing writes to them. */
static uint64_t find_by_contents(const struct linker *linker, const struct symbol *symbol)
{
	const struct image *text = &linker->assembly->image;
	struct span own = image_contents(text, symbol->section);
	uint64_t size = symbol_extent(text, symbol);

	if (symbol->section->hdr.sh_flags & SHF_WRITE || !size ||
	    !span_holds(own, symbol->sym.st_value, size))
		return 0;
	for (size_t i = 0; i < linker->reached.count; i++) {
		if (same_contents(linker, symbol, bytes_at(&linker->file, linker->reached.at[i])))
			return linker->reached.at[i];
	}
	for (size_t i = 0; i < linker->file.sections.count && !section_is_code(symbol->section);
	     i++) {
		const struct section *section = &linker->file.sections.at[i];
		struct span contents = image_contents(&linker->file, section);
		const uint8_t *at;

		if (!span_starts_with(span_string(section->name), ".rodata"))
			continue;
		at = memmem(contents.data, contents.size, own.data + symbol->sym.st_value, size);
		if (at &&
		    (at - contents.data) % MIN(MAX(symbol->section->hdr.sh_addralign, 1), 4) == 0)
			return section->hdr.sh_addr + (at - contents.data);
	}
	return 0;
}

static int check_same(const struct linker *linker, struct place place, const struct symbol *own)
{
	if (!own || same_as_symbol(linker, place.symbol, own))
		return 0;
	return refuse(
		linker, place,
		section_is_code(own->section) ?
			"whose code there differs from the file's: patch that function first, from the same text" :
			"whose contents there differ from the file's, and data cannot be patched");
}

static int find_address(struct linker *linker, struct place place, uint64_t *address)
{
	const struct symbol *symbol = place.symbol, *own;
	uint64_t *found;
	int err;

	if (!symbol)
		return refuse(linker, place, "outside its function");
	found = &linker->found[symbol - linker->assembly->image.symbols.at];
	if (!*found) {
		own = symbols_find(&linker->names, span_string(symbol->name));
		if (is_the_function(linker, symbol)) {
			*found = linker->address;
		} else if (own) {
			err = check_same(linker, place, own);
			if (err)
				return err;
			*found = own->sym.st_value;
		} else if (symbol->section && linker->file.hdr.e_type != ET_REL) {
			*found = find_by_contents(linker, symbol);
		}
		/* Without addresses, only the code's own section has a distance to it. */
		if (own ? linker->file.hdr.e_type == ET_REL && own->section != linker->section :
			  !*found)
			return refuse(linker, place, "which the file does not have");
	}
	*address = *found + place.offset;
	return 0;
}

/* The entry of the global offset table that the loader fills with this address. */
static int find_slot(const struct linker *linker, struct place place, uint64_t *address)
{
	const struct section *got = image_section(&linker->file, ".got");

	for (size_t i = 0; got && i < linker->file.relocations.count; i++) {
		const struct relocation *entry = &linker->file.relocations.at[i];

		if (entry->rela.r_offset - got->hdr.sh_addr >= got->hdr.sh_size)
			continue;
		if (entry->symbol ? !strcmp(entry->symbol->name, place.symbol->name) :
				    (uint64_t)entry->rela.r_addend == *address - place.offset) {
			*address = entry->rela.r_offset + place.offset;
			return 0;
		}
	}
	return refuse(linker, place, "through an entry of .got that the file does not have");
}

static int apply(struct linker *linker, const struct relocation *entry)
{
	const uint64_t through_got = RANGE(R_AMDGPU_GOTPCREL, R_AMDGPU_GOTPCREL32_HI);
	const uint64_t direct =
		RANGE(R_AMDGPU_REL32, R_AMDGPU_REL64) | RANGE(R_AMDGPU_REL32_LO, R_AMDGPU_REL32_HI);
	unsigned int type = GELF_R_TYPE(entry->rela.r_info);
	uint64_t at = entry->rela.r_offset - linker->assembly->start, address = 0, value;
	struct place place = place_of(&linker->text, entry);
	int err;

	if (!in_set(direct | through_got, type) ||
	    !span_holds(span_of(&linker->source->code), at, field_size(entry)))
		return refuse(linker, place, "by an address that only a linker can give");
	err = find_address(linker, place, &address);
	/* The loader, not the file, may have the symbol that an entry names. */
	if (in_set(through_got, type) && place.symbol && (!err || !place.symbol->section))
		err = find_slot(linker, place, &address);
	if (err)
		return err;
	value = address - (linker->address + at);
	if (type == R_AMDGPU_REL32_HI || type == R_AMDGPU_GOTPCREL32_HI)
		value >>= 32;
	put_le(linker->source->code.data + at, field_size(entry), value);
	/* A reference to the function itself is no different from one to a label. */
	if (!is_the_function(linker, place.symbol) || in_set(through_got, type))
		vector_push(&linker->fields, at);
	return 0;
}

static bool same_place(const struct relocation *a, struct place to, const struct relocation *b,
		       struct place other)
{
	if (GELF_R_TYPE(a->rela.r_info) != GELF_R_TYPE(b->rela.r_info) || !a->symbol || !b->symbol)
		return false;
	if (to.symbol && other.symbol && !strcmp(to.symbol->name, other.symbol->name))
		return to.offset == other.offset;
	return a->symbol->section && b->symbol->section && !*a->symbol->name && !*b->symbol->name &&
	       !strcmp(a->symbol->section->name, b->symbol->section->name) &&
	       a->rela.r_addend == b->rela.r_addend;
}

/* An unlinked file keeps its own relocations, which follow their placeholders in order. */
static int compare_with_old(const struct linker *linker)
{
	for (size_t i = 0; i < linker->text.relocations.count; i++) {
		const struct relocation *entry = linker->text.relocations.at[i], *old = NULL;
		struct place place = place_of(&linker->text, entry);
		int err = 0;

		if (linker->old.relocations.count == linker->text.relocations.count)
			old = linker->old.relocations.at[i];
		if (!old || !same_place(entry, place, old, place_of(&linker->old, old)))
			return refuse(
				linker, place,
				"and the file is not linked, so the text has to name the same symbols as the old code, in the same order");
		if (place.symbol && !is_the_function(linker, place.symbol))
			err = check_same(
				linker, place,
				symbols_find(&linker->names, span_string(place.symbol->name)));
		if (err)
			return err;
	}
	return 0;
}

/* The assembler has worked out a distance within the text, whose layout is not the file's. */
static int relink(struct linker *linker, struct reference reference, bool branch)
{
	const struct assembly *assembly = linker->assembly;
	uint64_t in_text = assembly->start + reference.target, address;
	struct place place;
	int err;

	if (offsets_have(&linker->fields, reference.low.at)) {
		source_mark_outward(linker->source, &reference, branch);
		return 0;
	}
	if (reference.target < linker->source->code.size || reference.chained ||
	    in_text >= assembly->section->hdr.sh_size || reference_is_placeholder(&reference))
		return 0;
	place = place_at(&linker->text, assembly->section, in_text);
	if (is_the_function(linker, place.symbol))
		place.symbol = NULL;
	err = find_address(linker, place, &address);
	if (err)
		return err;
	if (!reference_set(linker->source->code.data, &reference,
			   address - linker->address - reference.origin))
		return refuse(linker, place, "which lies too far away in the file");
	reference.target = address - linker->address;
	source_mark_outward(linker->source, &reference, branch);
	return 0;
}

static int relink_all(struct linker *linker)
{
	AUTO_FREE struct program program =
		program_decode(linker->assembly->kernel->isa.chip, span_of(&linker->source->code));
	AUTO_TRACE trace = trace_program(&program, NULL);
	int err = 0;

	for (size_t i = 0; i < trace.references.count && !err; i++)
		err = relink(linker, trace.references.at[i], false);
	for (size_t i = 0; i < program.insns.count && !err; i++) {
		const struct insn *insn = &program.insns.at[i];

		if (insn_has_target(insn) && trace_is_code(&trace, insn))
			err = relink(linker, reference_of_branch(insn), true);
	}
	return err;
}

static void find_reached(struct linker *linker)
{
	const struct kernel *kernel = linker->assembly->kernel;
	AUTO_FREE struct program program = program_decode(kernel->isa.chip, kernel_code(kernel));
	AUTO_TRACE trace = trace_program(&program, NULL);

	for (size_t i = 0; i < trace.references.count; i++) {
		if (trace.references.at[i].target >= kernel->public.size)
			vector_push(&linker->reached,
				    linker->address + trace.references.at[i].target);
	}
}

static void warn_of_other_edits(const struct linker *linker)
{
	for (size_t i = 0; i < linker->text.things.count; i++) {
		const struct symbol *symbol = linker->text.things.at[i];
		struct span name = span_string(symbol->name);
		const struct symbol *own = symbols_find(&linker->names, name);
		AUTO_FREE char *shown = NULL;

		if (!own || !section_is_code(symbol->section) || !symbol->sym.st_size ||
		    is_the_function(linker, symbol) || same_as_symbol(linker, symbol, own))
			continue;
		shown = printable(name);
		warning(linker->assembly->request,
			"%s also has other code for %s, which takes a patch of its own",
			linker->source->name, shown);
	}
}

int link_symbols(struct assembly *assembly)
{
	CLEANUP(linker_free)
	struct linker linker = { .assembly = assembly, .source = assembly->source };
	const struct kernel *kernel = assembly->kernel;
	size_t size = assembly->source->code.size;
	int err = 0;

	linker.text = side_of(&assembly->image, assembly->section, assembly->start, size);
	if (!linker.text.relocations.count && !linker.source->function.size)
		return 0;
	if (span_starts_with(kernel->layer->bytes, ELFMAG))
		err = image_read(&linker.file, kernel->layer->bytes);
	if (err)
		return err;
	linker.section = image_section_at(&linker.file, kernel->at, kernel->public.size);
	if (linker.section) {
		linker.address = image_address(&linker.file, linker.section, kernel->at);
		linker.old =
			side_of(&linker.file, linker.section, linker.address, kernel->public.size);
	}
	linker.names = symbols_index(&linker.file, "");
	linker.found = xcalloc(assembly->image.symbols.count, sizeof(*linker.found));
	find_reached(&linker);

	if (linker.file.hdr.e_type == ET_REL)
		err = compare_with_old(&linker);
	for (size_t i = 0;
	     linker.file.hdr.e_type != ET_REL && i < linker.text.relocations.count && !err; i++)
		err = apply(&linker, linker.text.relocations.at[i]);
	if (!err)
		err = relink_all(&linker);
	if (!err)
		warn_of_other_edits(&linker);
	return err;
}
