#include "programs.h"

#include <bpf/btf.h>

enum {
	INSNS = 0,
	KSYMS = 3,
	LENS,
	FUNC_INFO,
	LINE_INFO,
	JITED_LINE_INFO,
	TAGS
};

static void add_source(struct bytes *arrays, struct btf *btf, const struct fake_function *function)
{
	int type = btf__add_func(btf, function->name, BTF_FUNC_STATIC, btf__add_func_proto(btf, 0));

	put_number(&arrays[FUNC_INFO], arrays[LINE_INFO].size / 16, 4);
	put_number(&arrays[FUNC_INFO], type, 4);
	for (const struct fake_line *line = function->lines; line->file; line++) {
		put_number(&arrays[LINE_INFO], arrays[LINE_INFO].size / 16, 4);
		put_number(&arrays[LINE_INFO], btf__add_str(btf, line->file), 4);
		put_number(&arrays[LINE_INFO], btf__add_str(btf, line->text), 4);
		put_number(&arrays[LINE_INFO], line->number << 10 | 3, 4);
		put_number(&arrays[JITED_LINE_INFO], function->address + line->offset, 8);
	}
}

static void add_btf(struct fake_sections *sections, uint32_t id, struct btf *btf)
{
	const void *raw;
	__u32 size;

	btf__set_endianness(btf,
			    is_big_endian(&sections->btfs) ? BTF_BIG_ENDIAN : BTF_LITTLE_ENDIAN);
	raw = btf__raw_data(btf, &size);
	put_number(&sections->btfs, id, 4);
	put_number(&sections->btfs, size, 4);
	put(&sections->btfs, raw, size);
	sections->nr_btfs++;
}

void sections_add(struct fake_sections *sections, const struct fake_program *program,
		  struct block_style style)
{
	struct fake_block block = {
		.id = program->id,
		.btf_id = program->no_btf ? 0 : program->id,
		.type = program->type,
		.tag = program->tag,
		.name = program->functions[0].name,
		.present = 0x1f9,
	};
	struct btf *btf = btf__new_empty();

	for (int i = 0; i < NR_ARRAYS; i++)
		block.arrays[i].swapped = sections->blocks.swapped;
	for (const struct fake_function *function = program->functions; function->name;
	     function++) {
		put(&block.arrays[INSNS], function->code.data, function->code.size);
		put_fill(&block.arrays[INSNS], 0x90, function->size - function->code.size);
		put_number(&block.arrays[KSYMS], function->address, 8);
		put_number(&block.arrays[LENS], function->size, 4);
		put_fill(&block.arrays[TAGS], function->tag, 8);
		if (!program->no_btf)
			add_source(block.arrays, btf, function);
	}
	put_block(&sections->blocks, &block, style);
	sections->nr_blocks++;
	if (!program->no_btf)
		add_btf(sections, program->id, btf);
	btf__free(btf);
}

struct bytes make_snapshot(const struct fake_program *programs, size_t count, bool swapped)
{
	struct fake_sections sections = { .blocks.swapped = swapped, .btfs.swapped = swapped };
	struct bytes out = { .swapped = swapped };

	for (size_t i = 0; i < count; i++)
		sections_add(&sections, &programs[i], (struct block_style){ 0 });
	put(&out, "BPFLINES", 8);
	put_number(&out, 0x01020304, 4);
	put_number(&out, 1, 4);
	put_number(&out, 4 + sections.blocks.size, 8);
	put_number(&out, 4 + sections.btfs.size, 8);
	put_number(&out, sections.nr_blocks, 4);
	put(&out, sections.blocks.data, sections.blocks.size);
	put_number(&out, sections.nr_btfs, 4);
	put(&out, sections.btfs.data, sections.btfs.size);
	bytes_free(&sections.blocks);
	bytes_free(&sections.btfs);
	return out;
}
