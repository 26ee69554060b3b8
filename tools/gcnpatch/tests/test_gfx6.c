/*
 * Our gfx6 and gfx7 disassembler against LLVM's assembler. That the table lacks none of LLVM's
 * mnemonics is a test of assembly.bats.
 */
#include "asm/lines.h"
#include "isa/gfx6/printer.h"
#include "unit.h"

#define VARIANTS 6

#define OP(encoding, number, name, operands, flags) \
	{ ENC_##encoding, number, flags, #name, operands },

static const struct opcode opcodes[] = {
#include "isa/gfx6/memory.def"
#include "isa/gfx6/scalar.def"
#include "isa/gfx6/vector.def"
};

#define FIELD(value, shift) ((uint64_t)(value) << (shift))

/* From the ISA manuals: each encoding's prefix, and a legal value for each of its fields. */
static const struct {
	uint32_t prefix;
	unsigned int opcode_shift;
	uint64_t fields[6];
} encodings[] = {
	[ENC_SOP2] = { 0x80000000, 23, { FIELD(2, 16), FIELD(4, 0), FIELD(6, 8) } },
	[ENC_SOPK] = { 0xb0000000, 23, { FIELD(2, 16), FIELD(1, 0) } },
	[ENC_SOP1] = { 0xbe800000, 8, { FIELD(2, 16), FIELD(4, 0) } },
	[ENC_SOPC] = { 0xbf000000, 16, { FIELD(4, 0), FIELD(6, 8) } },
	[ENC_SOPP] = { 0xbf800000, 16, { FIELD(1, 0) } },
	[ENC_SMRD] = { 0xc0000000, 22, { FIELD(16, 15), FIELD(2, 9), FIELD(0x105, 0) } },
	[ENC_VOP2] = { 0x00000000, 25, { FIELD(8, 17), FIELD(256 + 16, 0), FIELD(24, 9) } },
	[ENC_VOP1] = { 0x7e000000, 9, { FIELD(8, 17), FIELD(256 + 16, 0) } },
	[ENC_VOPC] = { 0x7c000000, 17, { FIELD(256 + 16, 0), FIELD(24, 9) } },
	[ENC_VOP3] = { 0xd0000000,
		       17,
		       { FIELD(8, 0), FIELD(256 + 16, 32), FIELD(256 + 24, 41),
			 FIELD(256 + 32, 50) } },
	[ENC_VINTRP] = { 0xc8000000, 16, { FIELD(8, 18), FIELD(1, 0), FIELD(13, 8) } },
	[ENC_DS] = { 0xd8000000,
		     18,
		     { FIELD(1, 17), FIELD(8, 32), FIELD(16, 40), FIELD(24, 48), FIELD(32, 56) } },
	[ENC_MUBUF] = { 0xe0000000, 18, { FIELD(8, 40), FIELD(1, 48), FIELD(2, 56) } },
	[ENC_MTBUF] = { 0xe8000000,
			16,
			{ FIELD(116, 19), FIELD(8, 40), FIELD(1, 48), FIELD(2, 56) } },
	[ENC_MIMG] = { 0xf0000000,
		       18,
		       { FIELD(1, 8), FIELD(16, 32), FIELD(8, 40), FIELD(2, 48), FIELD(4, 53) } },
	[ENC_FLAT] = { 0xdc000000, 18, { FIELD(8, 32), FIELD(16, 40), FIELD(32, 56) } },
	[ENC_EXP] = { 0xf8000000, 0, { FIELD(15, 0), FIELD(0x04030201, 32) } },
};

struct samples {
	VECTOR(bool) plain; /* for each instruction: LLVM must take it */
	VECTOR(uint32_t) words;
	const struct chip *chip;
};

/* The instruction's size if we print it exactly, and under its name. */
static size_t prints(const struct chip *chip, const struct opcode *opcode, uint64_t bits)
{
	const uint64_t code[] = { bits, 0 };
	size_t length = strlen(opcode->name);
	struct gfx6_text text;
	struct insn insn;

	insn_decode(chip, span_at(code, sizeof(code)), 0, &insn);
	if (!gfx6_print(chip, span_at(code, sizeof(code)), &insn, &text) || !text.exact)
		return 0;
	return strncmp(text.text, opcode->name, length) ? 0 : insn.size;
}

static void add(struct samples *samples, const struct opcode *opcode, uint64_t bits, bool plain)
{
	size_t size = prints(samples->chip, opcode, bits);

	if (!size && plain)
		fail_msg("%s is not printed", opcode->name);
	for (size_t at = 0; at < size; at += 4)
		vector_push(&samples->words, bits >> 8 * at);
	if (size)
		vector_push(&samples->plain, plain);
}

/* What some opcodes demand of their operands. */
static uint64_t make_legal(const struct opcode *opcode, enum encoding encoding, uint64_t bits)
{
	if (encoding == ENC_VOP3 && strchr(opcode->operands, 'i'))
		return bits & ~FIELD(256, 50); /* a carry is scalar */
	if (!strcmp(opcode->name, "v_writelane_b32"))
		return bits ^ FIELD(256, 0) ^ FIELD(128, 9); /* an SGPR and a constant */
	if (encoding == ENC_MIMG && strstr(opcode->name, "cmpswap"))
		return bits | FIELD(3, 8); /* two channels */
	if (!strcmp(opcode->name, "ds_nop"))
		return bits & ~FIELD(1, 17);
	return bits;
}

static void add_opcode(struct samples *samples, const struct opcode *opcode, enum encoding encoding,
		       unsigned int number)
{
	uint64_t bits = encodings[encoding].prefix | number << encodings[encoding].opcode_shift;
	bool short_form = encoding != ENC_VOP3 && encoding < ENC_DS;

	if (short_form)
		bits |= FIELD(0x12345678, 32); /* for when a literal follows */
	for (size_t i = 0; i < ARRAY_SIZE(encodings[encoding].fields); i++) {
		if (prints(samples->chip, opcode, bits | encodings[encoding].fields[i]))
			bits |= encodings[encoding].fields[i];
	}
	bits = make_legal(opcode, encoding, bits);
	add(samples, opcode, bits, true);
	for (int i = 0; i < VARIANTS; i++)
		add(samples, opcode, bits ^ FIELD(1, next_random() % (short_form ? 32 : 64)),
		    false);
}

static void add_opcodes(struct samples *samples)
{
	static const unsigned int vop3_base[] = {
		[ENC_VOPC] = 0, [ENC_VOP2] = 256, [ENC_VOP1] = 384
	};

	for (size_t i = 0; i < ARRAY_SIZE(opcodes); i++) {
		const struct opcode *opcode = &opcodes[i];

		if (opcode->flags & (samples->chip->generation == 6 ? GFX7_ONLY : GFX6_ONLY))
			continue;
		add_opcode(samples, opcode, opcode->encoding, opcode->number);
		if (opcode->flags & HAS_VOP3)
			add_opcode(samples, opcode, ENC_VOP3,
				   vop3_base[opcode->encoding] + opcode->number);
	}
}

static void llvm_takes_every_text_back_to_its_bytes(void **state)
{
	struct samples samples = { .chip = chip_by_name(*state) };
	AUTO_LINES lines = { .isa.chip = samples.chip };
	AUTO_FREE struct program program = { 0 };
	size_t wrong = 0, agreed = 0;

	add_opcodes(&samples);
	program = program_decode(samples.chip, span_at(samples.words.at, 4 * samples.words.count));
	assert_int_equal(program.insns.count, samples.plain.count);
	lines_add(&lines, &program);
	assert_int_equal(lines_disassemble(&lines), 0);
	assert_int_equal(lines_verify(&lines), 0);

	/* With a flipped bit LLVM may refuse the text, but must never give other bytes. */
	for (size_t i = 0; i < samples.plain.count; i++) {
		const struct line *line = &lines.list.at[i];

		agreed += line->exact;
		if (line->exact || (line->verdict == VERDICT_REJECTED && !samples.plain.at[i]))
			continue;
		print_error("%08x %s: %s\n", line->insn->word, line->text,
			    line->verdict == VERDICT_REJECTED ? "refused" : "other bytes");
		wrong++;
	}
	print_message("%s: %zu of %zu agree\n", samples.chip->name, agreed, samples.plain.count);
	free(samples.plain.at);
	free(samples.words.at);
	assert_int_equal(wrong, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_prestate(llvm_takes_every_text_back_to_its_bytes,
					  (void *)"gfx600"),
		cmocka_unit_test_prestate(llvm_takes_every_text_back_to_its_bytes,
					  (void *)"gfx704"),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
