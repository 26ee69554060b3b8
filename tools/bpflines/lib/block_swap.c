/* Converts a block from the other byte order. */
#include "block.h"
#include "vector.h"

#include <byteswap.h>
#include <sys/param.h>

#define AT(field) offsetof(struct bpf_prog_info, field)

/* bpf_prog_info through attach_btf_id. The widths of later fields are unknown here. */
#define KNOWN_INFO_SIZE 228

/* bpf_prog_info as runs of words of one size. Each run ends where the next starts. */
static const struct {
	size_t start;
	size_t word_size;
} info_runs[] = {
	{ AT(type), 4 },	   { AT(tag), 1 },
	{ AT(jited_prog_len), 4 }, { AT(jited_prog_insns), 8 },
	{ AT(created_by_uid), 4 }, { AT(map_ids), 8 },
	{ AT(name), 1 },	   { AT(ifindex), 4 },
	{ AT(netns_dev), 8 },	   { AT(nr_jited_ksyms), 4 },
	{ AT(jited_ksyms), 8 },	   { AT(btf_id), 4 },
	{ AT(func_info), 8 },	   { AT(nr_func_info), 4 },
	{ AT(line_info), 8 },	   { AT(nr_jited_line_info), 4 },
	{ AT(prog_tags), 8 },	   { AT(recursion_misses) + sizeof(__u64), 4 },
};

static void swap_words(uint8_t *bytes, size_t size, size_t word_size)
{
	for (; size >= word_size; bytes += word_size, size -= word_size) {
		for (size_t low = 0, high = word_size - 1; low < high; low++, high--) {
			uint8_t byte = bytes[low];

			bytes[low] = bytes[high];
			bytes[high] = byte;
		}
	}
}

void bl_swap_info(struct bpf_prog_info *info)
{
	__u32 *bit_fields = info_u32(info, AT(ifindex) + sizeof(info->ifindex));
	size_t end = MIN(KNOWN_INFO_SIZE, sizeof(*info));
	uint8_t *bytes = (uint8_t *)info;
	bool gpl_compatible;

	memset(bytes + end, 0, sizeof(*info) - end);
	for (size_t i = ARRAY_SIZE(info_runs); i--; end = info_runs[i].start)
		swap_words(bytes + info_runs[i].start, end - info_runs[i].start,
			   info_runs[i].word_size);

	/* The other order allots bit-fields from the other end. This word has only the one. */
	gpl_compatible = *bit_fields;
	*bit_fields = 0;
	info->gpl_compatible = gpl_compatible;
}

static void swap_instruction(struct bpf_insn *insn)
{
	uint8_t dst_reg = insn->src_reg;

	insn->src_reg = insn->dst_reg;
	insn->dst_reg = dst_reg;
	insn->off = bswap_16(insn->off);
	insn->imm = bswap_32(insn->imm);
}

void bl_swap_array(const struct bpf_prog_info *info, int array)
{
	uint32_t stride = array_stride(info, array);
	uint32_t count = *array_count(info, array);
	void *data = array_data(info, array);

	if (array == BPFLINES_XLATED_INSNS) {
		for (size_t i = 0; i < count / sizeof(struct bpf_insn); i++)
			swap_instruction((struct bpf_insn *)data + i);
		return;
	}
	for (size_t i = 0; i < count; i++)
		swap_words((uint8_t *)data + i * stride, stride, bl_array_fields[array].word_size);
}
