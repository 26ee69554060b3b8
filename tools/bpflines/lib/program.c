#include "program.h"
#include "block.h"
#include "vector.h"
#include "why.h"

#include <bpf/btf.h>
#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

void bl_format_tag(char text[TAG_LENGTH + 1], const uint8_t tag[BPF_TAG_SIZE])
{
	uint64_t number;

	memcpy(&number, tag, sizeof(number));
	snprintf(text, TAG_LENGTH + 1, "%016" PRIx64, be64toh(number));
}

static uint32_t count_of(const struct bpflines_block *block, enum bpflines_array array)
{
	uint32_t count;

	bpflines_block_array(block, array, &count);
	return count;
}

/* Copies the known part of an element, if there is one: records may be longer than ours. */
static bool get_element(const struct bpflines_block *block, enum bpflines_array array, size_t index,
			void *element)
{
	uint32_t count;
	const char *data = bpflines_block_array(block, array, &count);

	if (index >= count)
		return false;
	memcpy(element, data + index * array_stride(&block->info, array),
	       bl_array_fields[array].element_size);
	return true;
}

static const char *string_at(const struct btf *btf, uint32_t offset)
{
	return btf__name_by_offset(btf, offset) ?: "";
}

static const char *function_name(const struct program *program, const struct btf *btf, size_t index)
{
	const struct btf_type *type = NULL;
	struct bpf_func_info info;

	if (btf && get_element(program->block, BPFLINES_FUNC_INFO, index, &info))
		type = btf__type_by_id(btf, info.type_id);
	if (type && btf_is_func(type))
		return string_at(btf, type->name_off);
	return index == 0 ? program->short_name : "";
}

static int build_functions(struct program *program, const struct btf *btf)
{
	const struct bpflines_block *block = program->block;
	size_t count = MIN(count_of(block, BPFLINES_JITED_KSYMS),
			   count_of(block, BPFLINES_JITED_FUNC_LENS));
	uint32_t code_left;
	const uint8_t *code = bpflines_block_array(block, BPFLINES_JITED_INSNS, &code_left);

	if (!count)
		return 0;
	program->functions = calloc(count, sizeof(*program->functions));
	if (!program->functions)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++) {
		struct bpflines_function *function = &program->functions[i];
		uint8_t tag[BPF_TAG_SIZE];
		bool has_tag = get_element(block, BPFLINES_PROG_TAGS, i, tag);

		function->name = function_name(program, btf, i);
		bl_format_tag(function->tag, has_tag ? tag : block->info.tag);
		get_element(block, BPFLINES_JITED_KSYMS, i, &function->address);
		get_element(block, BPFLINES_JITED_FUNC_LENS, i, &function->size);
		/* The block has each function's code straight after the last one's. */
		if (function->size > code_left)
			code = NULL;
		if (code) {
			function->code = code;
			code += function->size;
			code_left -= function->size;
		}
	}
	program->public.functions = program->functions;
	program->public.nr_functions = count;
	return 0;
}

/* A line record, by the address of its machine code. */
struct placed_record {
	uint64_t address;
	size_t index;
};

/* Where records share an address, all but the last made no code. */
static int compare_records(const void *left, const void *right)
{
	const struct placed_record *a = left, *b = right;

	return COMPARE(a->address, b->address) ?: COMPARE(a->index, b->index);
}

static void fill_line(struct bpflines_line *line, const struct bpflines_block *block,
		      const struct btf *btf, size_t index)
{
	struct bpf_line_info info = { 0 };

	get_element(block, BPFLINES_LINE_INFO, index, &info);
	line->insn = info.insn_off;
	line->number = BPF_LINE_INFO_LINE_NUM(info.line_col);
	line->column = BPF_LINE_INFO_LINE_COL(info.line_col);
	line->file = string_at(btf, info.file_name_off);
	line->text = string_at(btf, info.line_off);
}

/*
 * Functions lie in memory in any order, so each takes the records inside its own range. Those that
 * another function has taken stay there: only a damaged file has functions that overlap.
 */
static void deal_lines(struct program *program, const struct btf *btf,
		       const struct placed_record *records, size_t count)
{
	for (size_t i = 0; i < program->public.nr_functions; i++) {
		struct bpflines_function *function = &program->functions[i];
		struct placed_record start = { .address = function->address };
		size_t next = vector_rank(&start, records, count, sizeof(start), compare_records);

		function->lines = program->lines + next;
		function->offsets = program->offsets + next;
		for (; next < count && !program->lines[next].file; next++) {
			uint64_t offset = records[next].address - function->address;

			if (offset >= function->size)
				break;
			program->lines[next].offset = program->offsets[next] = offset;
			fill_line(&program->lines[next], program->block, btf, records[next].index);
			function->nr_lines++;
		}
	}
}

static int build_lines(struct program *program, const struct btf *btf)
{
	size_t count = MIN(count_of(program->block, BPFLINES_LINE_INFO),
			   count_of(program->block, BPFLINES_JITED_LINE_INFO));
	struct placed_record *records;

	if (!count || !btf)
		return 0;
	program->lines = calloc(count, sizeof(*program->lines));
	program->offsets = calloc(count, sizeof(*program->offsets));
	if (!program->lines || !program->offsets)
		return -ENOMEM;
	records = calloc(count, sizeof(*records));
	if (!records)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++) {
		records[i].index = i;
		get_element(program->block, BPFLINES_JITED_LINE_INFO, i, &records[i].address);
	}
	qsort(records, count, sizeof(*records), compare_records);
	deal_lines(program, btf, records, count);
	free(records);
	return 0;
}

int bl_program_new(struct bpflines_block *block, const struct btf *btf, struct program **result)
{
	struct program *program = calloc(1, sizeof(*program));
	int err;

	if (!program) {
		free(block);
		return -ENOMEM;
	}
	program->block = block;
	memcpy(program->short_name, block->info.name, BPF_OBJ_NAME_LEN);
	program->public = (struct bpflines_program){
		.name = function_name(program, btf, 0),
		.block = block,
		.stored_info_len = block->info_len,
		.stored_data_len = block->data_len,
	};
	bl_format_tag(program->public.tag, block->info.tag);

	err = build_functions(program, btf) ?: build_lines(program, btf);
	if (err) {
		bl_program_free(program);
		return err;
	}
	program->public.why_no_lines = bl_why_program_has_no_lines(&program->public, btf != NULL);
	*result = program;
	return 0;
}

void bl_program_free(struct program *program)
{
	free(program->offsets);
	free(program->lines);
	free(program->functions);
	free(program->block);
	free(program);
}

static int starts_by(const void *start, const void *offset)
{
	return -(*(const uint32_t *)start <= *(const uint64_t *)offset);
}

const struct bpflines_line *bpflines_function_line(const struct bpflines_function *function,
						   uint64_t offset)
{
	size_t begun = vector_rank(&offset, function->offsets, function->nr_lines,
				   sizeof(*function->offsets), starts_by);

	return begun && offset < function->size ? &function->lines[begun - 1] : NULL;
}
