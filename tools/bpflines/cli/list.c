/* bpflines list: the programs of a file or of this kernel. */
#include "choice.h"
#include "output.h"
#include "sources.h"
#include "table.h"

#include <bpf/libbpf.h>
#include <inttypes.h>

static const char *name_of(const struct bpflines_program *program)
{
	return program->name[0] ? program->name : "-";
}

static const char *type_of(const struct bpflines_program *program)
{
	return libbpf_bpf_prog_type_str(program->block->info.type) ?: "unknown";
}

static uint64_t address_of(const struct bpflines_program *program)
{
	return program->nr_functions ? program->functions[0].address : 0;
}

/* A string, since JSON's readers keep only 53 bits of a number. */
static json_t *json_address(uint64_t address)
{
	return json_sprintf("0x%" PRIx64, address);
}

static json_t *lines_as_json(const struct bpflines_program *program, struct sources *sources)
{
	json_t *array = need(json_array());

	for (size_t i = 0; i < program->nr_functions; i++) {
		const struct bpflines_function *function = &program->functions[i];

		for (size_t j = 0; j < function->nr_lines; j++) {
			const struct bpflines_line *line = &function->lines[j];
			json_t *object = need(json_object());

			json_object_set_new(object, "function", json_clean(function->name));
			json_object_set_new(object, "offset", json_integer(line->offset));
			json_object_set_new(object, "address",
					    json_address(function->address + line->offset));
			json_object_set_new(object, "insn", json_integer(line->insn));
			json_object_set_new(object, "file", json_clean(line->file));
			json_object_set_new(object, "line", json_integer(line->number));
			json_object_set_new(object, "column", json_integer(line->column));
			json_object_set_new(
				object, "text",
				json_clean(text_unindented(sources_text(sources, line))));
			json_array_append_new(array, object);
		}
	}
	return array;
}

static json_t *program_as_json(const struct bpflines_program *program, bool with_lines,
			       struct sources *sources)
{
	const struct bpf_prog_info *info = &program->block->info;
	json_t *object = need(json_object());

	json_object_set_new(object, "id", json_integer(info->id));
	json_object_set_new(object, "program", json_clean(name_of(program)));
	json_object_set_new(object, "type", json_string(type_of(program)));
	json_object_set_new(object, "tag", json_string(program->tag));
	json_object_set_new(object, "address", json_address(address_of(program)));
	json_object_set_new(object, "functions", json_integer(info->nr_jited_ksyms));
	json_object_set_new(object, "line_records", json_integer(info->nr_line_info));
	json_object_set_new(object, "info_len", json_integer(program->stored_info_len));
	json_object_set_new(object, "data_len", json_integer(program->stored_data_len));
	if (with_lines)
		json_object_set_new(object, "lines", lines_as_json(program, sources));
	return object;
}

static void add_program(struct table *table, const struct bpflines_program *program)
{
	if (!table->count)
		table_add_words(table, "Id Program Type Tag Address Functions Lines");
	table_add(table, "%u", program->block->info.id);
	table_add(table, "%s", name_of(program));
	table_add(table, "%s", type_of(program));
	table_add(table, "%s", program->tag);
	table_add(table, "0x%" PRIx64, address_of(program));
	table_add(table, "%u", program->block->info.nr_jited_ksyms);
	table_add(table, "%u", program->block->info.nr_line_info);
}

static void print_lines(const struct bpflines_program *program, struct sources *sources)
{
	struct table table = { .alignment = "llrll" };

	if (program->why_no_lines)
		return;
	table_add_words(&table, "Address Function Insn Line Source");
	for (size_t i = 0; i < program->nr_functions; i++) {
		const struct bpflines_function *function = &program->functions[i];

		for (size_t j = 0; j < function->nr_lines; j++) {
			const struct bpflines_line *line = &function->lines[j];

			table_add(&table, "0x%" PRIx64, function->address + line->offset);
			table_add(&table, "%s+0x%x", function->name, line->offset);
			table_add(&table, "%u", line->insn);
			table_add(&table, "%s:%u:%u", line->file, line->number, line->column);
			table_add_text(&table, text_unindented(sources_text(sources, line)));
		}
	}
	putchar('\n');
	table_flush(&table);
}

static int list(const struct bpflines_programs *set, const struct options *options,
		const char *why_none)
{
	struct table table = { .alignment = "rllllrr" };
	const struct bpflines_program *program;
	struct sources sources;
	size_t count = 0;
	json_t *array;

	if (sources_init(&sources, &options->sources))
		return EXIT_FAILURE;
	array = options->json ? need(json_array()) : NULL;
	for (size_t i = 0; (program = bpflines_programs_at(set, i)); i++) {
		if (!is_chosen_program(program, options->program))
			continue;
		if (array)
			json_array_append_new(array,
					      program_as_json(program, options->lines, &sources));
		else
			add_program(&table, program);
		if (!array && options->lines) {
			fputs(count ? "\n" : "", stdout);
			table_flush(&table);
			print_lines(program, &sources);
		}
		if (options->lines && program->why_no_lines)
			note("no lines for program %u: %s", program->block->info.id,
			     program->why_no_lines);
		count++;
	}
	table_flush(&table);
	if (array)
		print_json(array);
	sources_explain(&sources);
	sources_free(&sources);
	if (!bpflines_programs_at(set, 0))
		note("there is no program: %s", why_none);
	if (!count && options->program)
		return fail("no program has the name, id or tag '%s'", options->program);
	return EXIT_SUCCESS;
}

static int list_file(const struct options *options)
{
	struct bpflines_file *file;
	int status;

	if (bpflines_file_open(options->operands[0], NULL, &stderr_log, &file))
		return EXIT_FAILURE;
	status = list(bpflines_file_programs(file), options, bpflines_why_no_programs(file));
	bpflines_file_close(file);
	return status;
}

static int list_kernel(const struct options *options)
{
	struct bpflines_programs *set;
	int status = EXIT_FAILURE;

	if (!bpflines_programs_new(&stderr_log, &set) && !bpflines_programs_add_all(set))
		status = list(set, options, "none is loaded in this kernel");
	bpflines_programs_free(set);
	return status;
}

int run_list(const struct options *options)
{
	return options->nr_operands ? list_file(options) : list_kernel(options);
}
