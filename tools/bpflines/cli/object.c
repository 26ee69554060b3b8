/* Reads an object file's functions and line records, which are what libbpf gives the kernel. */
#include "object.h"
#include "../lib/cursor.h"
#include "output.h"

#include <bpf/btf.h>
#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <unistd.h>

typedef void take_record_fn(struct object *object, uint32_t section, struct cursor record);

static const char *string_at(const struct object *object, uint32_t offset)
{
	return btf__name_by_offset(object->btf, offset) ?: "";
}

static int by_place(const void *left, const void *right)
{
	const struct object_function *a = left, *b = right;

	return COMPARE(a->section, b->section) ?: COMPARE(a->offset, b->offset);
}

static int starts_by(const void *function, const void *key)
{
	return -(by_place(function, key) <= 0);
}

static void take_function(struct object *object, uint32_t section, struct cursor record)
{
	struct object_function function = { .section = section, .offset = cursor_u32(&record) };
	const struct btf_type *type = btf__type_by_id(object->btf, cursor_u32(&record));

	function.name = type ? string_at(object, type->name_off) : "";
	append(object->functions, object->nr_functions, function);
}

static void take_line(struct object *object, uint32_t section, struct cursor record)
{
	const struct object_function key = { .section = section, .offset = cursor_u32(&record) };
	size_t begun =
		vector_rank(&key, object->functions, object->nr_functions, sizeof(key), starts_by);
	struct object_function *function = begun ? &object->functions[begun - 1] : NULL;
	struct object_line entry = { .line.offset = key.offset };
	uint32_t line_col;

	entry.line.file = string_at(object, cursor_u32(&record));
	entry.line.text = string_at(object, cursor_u32(&record));
	line_col = cursor_u32(&record);
	entry.line.number = BPF_LINE_INFO_LINE_NUM(line_col);
	entry.line.column = BPF_LINE_INFO_LINE_COL(line_col);
	if (function && function->section == section)
		append(function->lines, function->nr_lines, entry);
}

/*
 * The header gives a table's offset and size. The table is the size of a record, then for each
 * section its name, a count and the records.
 */
static bool read_table(struct object *object, struct cursor *header, struct cursor body,
		       size_t least_size, take_record_fn *take)
{
	struct cursor in;
	uint32_t size;

	cursor_take(&body, cursor_u32(header), 1);
	in = cursor_slice(&body, cursor_u32(header));
	if (header->overrun || body.overrun)
		return false;
	if (!in.size)
		return true;
	size = cursor_u32(&in);
	while (size >= least_size && !in.overrun && cursor_left(&in)) {
		uint32_t section = cursor_u32(&in), count = cursor_u32(&in);

		while (count-- && !in.overrun)
			take(object, section, cursor_slice(&in, size));
	}
	return size >= least_size && !in.overrun;
}

static bool read_btf_ext(struct object *object, const Elf_Data *data)
{
	struct cursor header = cursor_over(data->d_buf, data->d_size, false), body;

	header.swapped = cursor_u16(&header) != BTF_MAGIC;
	cursor_u16(&header); /* version and flags */
	body = cursor_over(data->d_buf, data->d_size, header.swapped);
	cursor_take(&body, cursor_u32(&header), 1);
	if (!read_table(object, &header, body, sizeof(struct bpf_func_info), take_function))
		return false;
	vector_sort(object->functions, object->nr_functions, sizeof(*object->functions), by_place);
	return read_table(object, &header, body, sizeof(struct bpf_line_info), take_line);
}

const Elf_Data *object_section(Elf *elf, const char *name)
{
	size_t names;

	if (elf_getshdrstrndx(elf, &names))
		return NULL;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		GElf_Shdr header;

		if (gelf_getshdr(section, &header) && header.sh_type == SHT_PROGBITS &&
		    !strcmp(elf_strptr(elf, names, header.sh_name) ?: "", name))
			return elf_getdata(section, NULL);
	}
	return NULL;
}

static int read_elf(struct object *object, Elf *elf)
{
	const Elf_Data *btf, *btf_ext;
	GElf_Ehdr header;

	if (!elf || !gelf_getehdr(elf, &header) || header.e_machine != EM_BPF)
		return fail("%s: not a BPF object file, as clang -target bpf -c makes",
			    object->path);
	btf = object_section(elf, ".BTF");
	btf_ext = object_section(elf, ".BTF.ext");
	if (!btf || !btf_ext)
		return fail("%s: it has no .BTF and .BTF.ext sections: it is truncated, or was "
			    "compiled without -g",
			    object->path);
	object->btf = btf__new(btf->d_buf, btf->d_size);
	if (!object->btf)
		return fail("%s: its .BTF section is damaged, or too new for this libbpf",
			    object->path);
	if (!read_btf_ext(object, btf_ext))
		return fail("%s: a size or count leads past the end of its .BTF.ext section",
			    object->path);
	return object_read_dwarf(object, elf);
}

int object_read(struct object *object, const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC), status;
	Elf *elf;

	*object = (struct object){ .path = path };
	if (fd < 0)
		return fail("%s: %m", path);
	elf_version(EV_CURRENT);
	elf = elf_begin(fd, ELF_C_READ, NULL);
	status = read_elf(object, elf);
	elf_end(elf);
	close(fd);
	return status;
}

void object_free(struct object *object)
{
	for (size_t i = 0; i < object->nr_functions; i++) {
		struct object_function *function = &object->functions[i];

		for (size_t j = 0; j < function->nr_scopes; j++) {
			free(function->scopes[j]->name);
			free((void *)function->scopes[j]->start.file);
			free((void *)function->scopes[j]->call.file);
			free(function->scopes[j]);
		}
		free(function->scopes);
		free(function->lines);
	}
	free(object->functions);
	btf__free(object->btf);
}
