/*
 * Finds the inlined calls of an object's functions in its DWARF.
 *
 * The DWARF is read as it lies, without relocation. BPF's relocations keep their addends in place
 * and refer to sections, so every address is already an offset in its section, as in .BTF.ext.
 * Addresses of different sections overlap: a function is found by name and address together.
 */
#include "object.h"
#include "output.h"
#include "path.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <string.h>

#define MAX_DEPTH 1000

/* One file has many spellings, such as a.h, ./a.h and /src/./a.h. Output keeps BTF's. */
struct spelling {
	const char *name;
	char *normal;
};

struct reader {
	struct object *object;
	const struct bpflines_line **lines; /* all of the object's, by number and file */
	size_t nr_lines;
	struct spelling *spellings;
	size_t nr_spellings;
	/* The unit being read. */
	const char *folder;
	Dwarf_Files *files;
	size_t nr_files;
	int status;
};

static int by_number_and_file(const void *left, const void *right)
{
	const struct bpflines_line *const *a = left, *const *b = right;

	return COMPARE((*a)->number, (*b)->number) ?: strcmp((*a)->file, (*b)->file);
}

static void add_spelling(struct reader *reader, const char *name)
{
	/* BTF stores each string once. */
	for (size_t i = 0; i < reader->nr_spellings; i++)
		if (reader->spellings[i].name == name)
			return;
	append(reader->spellings, reader->nr_spellings,
	       ((struct spelling){ name, path_normal(name) }));
}

static void index_lines(struct reader *reader)
{
	for (size_t i = 0; i < reader->object->nr_functions; i++) {
		const struct object_function *function = &reader->object->functions[i];

		for (size_t j = 0; j < function->nr_lines; j++) {
			append(reader->lines, reader->nr_lines, &function->lines[j].line);
			add_spelling(reader, function->lines[j].line.file);
		}
	}
	vector_sort(reader->lines, reader->nr_lines, sizeof(*reader->lines), by_number_and_file);
}

static const char *find_spelling(const struct reader *reader, const char *path)
{
	char *normal = path_normal(path);
	const char *name = NULL;

	for (size_t i = 0; !name && i < reader->nr_spellings; i++)
		if (!strcmp(reader->spellings[i].normal, normal))
			name = reader->spellings[i].name;
	free(normal);
	return name;
}

/* libdw puts the unit's folder before some relative names, and not before others. */
static char *spell(const struct reader *reader, const char *path)
{
	char *whole =
		path[0] == '/' ? need(strdup(path)) : text_format("%s/%s", reader->folder, path);
	const char *name = find_spelling(reader, whole) ?: find_spelling(reader, path);

	if (!name)
		return whole;
	free(whole);
	return need(strdup(name));
}

static Dwarf_Word number_of(Dwarf_Die *die, int name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value;

	return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &value) ? 0 : value;
}

/* DWARF has no text, but BTF has it if the line made code anywhere. */
static struct bpflines_line line_of(const struct reader *reader, Dwarf_Die *die, int file_attribute,
				    int line_attribute, int column_attribute)
{
	Dwarf_Word index = number_of(die, file_attribute);
	const char *path =
		index < reader->nr_files ? dwarf_filesrc(reader->files, index, NULL, NULL) : NULL;
	const struct bpflines_line *key, **found;
	struct bpflines_line line = {
		.file = spell(reader, path ?: "?"),
		.number = number_of(die, line_attribute),
		.column = number_of(die, column_attribute),
	};

	key = &line;
	found = bsearch(&key, reader->lines, reader->nr_lines, sizeof(key), by_number_and_file);
	line.text = found ? (*found)->text : "";
	return line;
}

static int lies_below(const void *entry, const void *address)
{
	return -(((const struct object_line *)entry)->line.offset < *(const Dwarf_Addr *)address);
}

static const struct scope *add_scope(struct reader *reader, struct object_function *function,
				     Dwarf_Die *die, const struct scope *parent)
{
	struct scope *scope = need(malloc(sizeof(*scope)));
	Dwarf_Addr base, start, end;

	*scope = (struct scope){
		.name = need(strdup(dwarf_diename(die) ?: "?")),
		.start = line_of(reader, die, DW_AT_decl_file, DW_AT_decl_line, DW_AT_decl_column),
		.call = line_of(reader, die, DW_AT_call_file, DW_AT_call_line, DW_AT_call_column),
		.parent = parent,
		.depth = parent ? parent->depth + 1 : 1,
	};
	append(function->scopes, function->nr_scopes, scope);
	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;) {
		size_t i = vector_rank(&start, function->lines, function->nr_lines,
				       sizeof(*function->lines), lies_below);

		for (; i < function->nr_lines && function->lines[i].line.offset < end; i++)
			function->lines[i].scope = scope;
	}
	return scope;
}

/* Outer calls come first, so that each line ends up with its innermost. */
static int read_scopes(struct reader *reader, struct object_function *function, Dwarf_Die *parent,
		       const struct scope *scope, unsigned int depth)
{
	int status = EXIT_SUCCESS, end;
	Dwarf_Die die;

	if (depth > MAX_DEPTH)
		return fail("%s: .debug_info offset %#llx: over the limit of %d nested scopes",
			    reader->object->path, (unsigned long long)dwarf_dieoffset(parent),
			    MAX_DEPTH);
	for (end = dwarf_child(parent, &die); !status && !end; end = dwarf_siblingof(&die, &die)) {
		if (dwarf_tag(&die) == DW_TAG_lexical_block)
			status = read_scopes(reader, function, &die, scope, depth + 1);
		else if (dwarf_tag(&die) == DW_TAG_inlined_subroutine)
			status = read_scopes(reader, function, &die,
					     add_scope(reader, function, &die, scope), depth + 1);
	}
	if (!status && end < 0)
		return fail("%s: .debug_info offset %#llx: %s", reader->object->path,
			    (unsigned long long)dwarf_dieoffset(parent), dwarf_errmsg(-1));
	return status;
}

static int read_function(Dwarf_Die *die, void *context)
{
	struct reader *reader = context;
	const char *name = dwarf_diename(die);
	Dwarf_Addr address;

	if (!name || dwarf_lowpc(die, &address))
		return DWARF_CB_OK;
	for (size_t i = 0; i < reader->object->nr_functions; i++) {
		struct object_function *function = &reader->object->functions[i];

		if (function->offset != address || !function->nr_lines || function->has_dwarf ||
		    strcmp(function->name, name) != 0)
			continue;
		function->has_dwarf = true;
		reader->status = read_scopes(reader, function, die, NULL, 0);
		break;
	}
	return reader->status ? DWARF_CB_ABORT : DWARF_CB_OK;
}

static int read_units(struct reader *reader, Dwarf *dwarf)
{
	Dwarf_CU *unit = NULL;
	Dwarf_Die die;
	int end;

	while (!(end = dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &die, NULL))) {
		Dwarf_Attribute attribute;

		if (dwarf_tag(&die) != DW_TAG_compile_unit)
			continue;
		reader->folder =
			dwarf_formstring(dwarf_attr(&die, DW_AT_comp_dir, &attribute)) ?: ".";
		if (dwarf_getsrcfiles(&die, &reader->files, &reader->nr_files) ||
		    dwarf_getfuncs(&die, read_function, reader, 0))
			break;
	}
	if (reader->status || end > 0)
		return reader->status;
	return fail("%s: cannot read its DWARF: %s", reader->object->path, dwarf_errmsg(-1));
}

/* libdw 0.188 reads past the end of a section whose last string does not end. */
static int check_strings(const struct object *object, Elf *elf, const char *name)
{
	const Elf_Data *data = object_section(elf, name);

	if (!data || !data->d_size || !((const char *)data->d_buf)[data->d_size - 1])
		return EXIT_SUCCESS;
	return fail("%s: %s offset %#zx: the last string does not end", object->path, name,
		    data->d_size - 1);
}

int object_read_dwarf(struct object *object, Elf *elf)
{
	Dwarf *dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
	struct reader reader = { .object = object };
	int status;

	if (!dwarf)
		return fail("%s: %s; give the file as clang -g wrote it, since llvm-strip and "
			    "bpftool gen object drop DWARF",
			    object->path, dwarf_errmsg(-1));
	index_lines(&reader);
	status = check_strings(object, elf, ".debug_str");
	status = status ?: check_strings(object, elf, ".debug_line_str");
	status = status ?: read_units(&reader, dwarf);
	for (size_t i = 0; i < reader.nr_spellings; i++)
		free(reader.spellings[i].normal);
	free(reader.spellings);
	free(reader.lines);
	dwarf_end(dwarf);
	return status;
}
