#include "asm/spare.h"

#include <inttypes.h>

enum {
	SOURCE2_SHIFT = 50,  /* in the prefix that loads the scales, which has no third source */
	WMMA_F4 = 0xcc88,    /* LLVM insists on the op_sel_hi of its third source */
	WMMA_F4_OP_SEL = 14, /* in the third word, for which the same bit of the first stands */
};

static bool is_wmma_f4(const uint8_t *insn)
{
	return get32(insn + 8) >> 16 == WMMA_F4;
}

static uint64_t prefix_mask(const struct chip *chip)
{
	return RANGE(SOURCE2_SHIFT, SOURCE2_SHIFT + 8) | (chip->gfx950 ? RANGE(13, 14) : 0);
}

uint64_t spare_bits_of(const struct chip *chip, const uint8_t *insn)
{
	uint64_t bits =
		(get64(insn) ^ (chip->gfx950 ? 0 : BIT(SOURCE2_SHIFT + 8))) & prefix_mask(chip);

	return bits | (is_wmma_f4(insn) ? ~get32(insn + 8) & BIT(WMMA_F4_OP_SEL) : 0);
}

void spare_bits_flip(const struct chip *chip, uint8_t *insn, uint64_t bits)
{
	put_le(insn, 8, get64(insn) ^ (bits & prefix_mask(chip)));
	if (is_wmma_f4(insn))
		put_le(insn + 8, 4, get32(insn + 8) ^ (bits & BIT(WMMA_F4_OP_SEL)));
}

struct gcnpatch_buffer spare_bits_label(const char *text)
{
	struct gcnpatch_buffer out = buffer_copy(span_string(""));

	for (size_t number = 0; *text; number++) {
		size_t length = strchrnul(text, '\n') - text;
		const char *comment = memmem(text, length, SPARE_COMMENT, strlen(SPARE_COMMENT));
		char label[64] = "";
		size_t size = 0;

		/* Not if the whole instruction has been made a comment. */
		if (comment && !memchr(text, ';', comment - text) &&
		    !memmem(text, comment - text, "//", 2))
			size = snprintf(
				label, sizeof(label), SPARE_LABEL "%" PRIx64 "_%zu:",
				(uint64_t)strtoull(comment + strlen(SPARE_COMMENT), NULL, 16),
				number);
		length += text[length] == '\n';
		buffer_resize(&out, out.size, size + length);
		memcpy(out.data + out.size - length - size, label, size);
		memcpy(out.data + out.size - length, text, length);
		text += length;
	}
	return out;
}
