#include "isa/insn.h"

/* An encoding, by the leading bits of its first word. The first row that matches counts. */
static const struct layout {
	uint16_t prefix;
	uint8_t prefix_bits;
	uint8_t from, to; /* generations */
	enum encoding encoding;
	uint8_t size;
	uint8_t opcode_shift, opcode_bits; /* 0 where nothing here needs the opcode */
} layouts[] = {
	/* clang-format off */
	{ 0x17f, 9,  6, 12, ENC_SOPP,     4, 16,  7 },
	{ 0x17e, 9,  6, 12, ENC_SOPC,     4, 16,  7 },
	{ 0x17d, 9,  6, 12, ENC_SOP1,     4,  8,  8 },
	{ 0x00b, 4,  6, 12, ENC_SOPK,     4, 23,  5 },
	{ 0x002, 2,  6, 12, ENC_SOP2,     4, 23,  7 },
	{ 0x03f, 7,  6, 12, ENC_VOP1,     4,  9,  8 },
	{ 0x03e, 7,  6, 12, ENC_VOPC,     4, 17,  8 },
	{ 0x000, 1,  6, 12, ENC_VOP2,     4, 25,  6 },
	{ 0x018, 5,  6,  7, ENC_SMRD,     4, 22,  5 },
	{ 0x030, 6,  8,  9, ENC_SMEM,     8, 18,  8 },
	{ 0x03d, 6, 10, 11, ENC_SMEM,     8, 18,  8 },
	{ 0x03d, 6, 12, 12, ENC_SMEM,     8, 13,  6 },
	{ 0x1a7, 9,  9,  9, ENC_VOP3P,    8, 16,  7 },
	{ 0x034, 6,  6,  7, ENC_VOP3,     8, 17,  9 },
	{ 0x034, 6,  8,  9, ENC_VOP3,     8, 16, 10 },
	{ 0x035, 6, 10, 12, ENC_VOP3,     8, 16, 10 },
	{ 0x0cf, 8, 12, 12, ENC_VOPD3,   12,  0,  0 },
	{ 0x0cd, 8, 11, 12, ENC_VINTERP,  8,  0,  0 },
	{ 0x0ce, 8, 11, 12, ENC_LDSDIR,   4,  0,  0 },
	{ 0x033, 6, 10, 11, ENC_VOP3P,    8, 16,  7 },
	{ 0x033, 6, 12, 12, ENC_VOP3P,    8, 16,  8 },
	{ 0x032, 6, 11, 12, ENC_VOPD,     8, 22,  4 },
	{ 0x032, 6,  6,  7, ENC_VINTRP,   4, 16,  2 },
	{ 0x035, 6,  8,  9, ENC_VINTRP,   4, 16,  2 },
	{ 0x032, 6, 10, 10, ENC_VINTRP,   4, 16,  2 },
	{ 0x036, 6,  6,  7, ENC_DS,       8, 18,  8 },
	{ 0x036, 6,  8, 12, ENC_DS,       8,  0,  0 },
	{ 0x037, 6,  7, 11, ENC_FLAT,     8, 18,  7 },
	{ 0x038, 6,  6, 11, ENC_MUBUF,    8, 18,  7 },
	{ 0x03a, 6,  6, 11, ENC_MTBUF,    8, 16,  3 },
	{ 0x03c, 6,  6, 11, ENC_MIMG,     8, 18,  7 },
	{ 0x031, 6,  8,  9, ENC_EXP,      8,  0,  0 },
	{ 0x03e, 6,  6, 12, ENC_EXP,      8,  0,  0 },
	{ 0x031, 6, 12, 12, ENC_VMEM96,  12,  0,  0 },
	{ 0x034, 6, 12, 12, ENC_VMEM96,  12,  0,  0 },
	{ 0x039, 6, 12, 12, ENC_VMEM96,  12,  0,  0 },
	{ 0x03b, 6, 12, 12, ENC_VMEM96,  12,  0,  0 },
	{ 0x003, 2,  6, 12, ENC_UNKNOWN,  8,  0,  0 },
	/* clang-format on */
};

/* The opcodes that matter here. Sets are bit masks. */
struct opcodes {
	uint8_t getpc;		    /* SOP1; s_setpc_b64, s_swappc_b64 and s_rfe_b64 follow it */
	uint8_t setreg_imm32, call; /* SOPK */
	uint8_t branch, trap;	    /* SOPP */
	uint64_t conditional, end;  /* SOPP */
	uint64_t sopk_branches;	    /* s_cbranch_i_fork, s_call_b64, s_subvector_loop_* */
	uint64_t vop2_constants;    /* v_madmk, v_madak, v_fmamk, v_fmaak */
};

static const struct opcodes gfx6 = {
	.getpc = 31,
	.setreg_imm32 = 21,
	.call = UINT8_MAX,
	.branch = 2,
	.trap = 18,
	.conditional = RANGE(4, 9) | RANGE(23, 26),
	.end = BIT(1),
	.sopk_branches = BIT(17),
	.vop2_constants = RANGE(32, 33),
};

static const struct opcodes gfx8 = {
	.getpc = 28,
	.setreg_imm32 = 20,
	.call = 21,
	.branch = 2,
	.trap = 18,
	.conditional = RANGE(4, 9) | RANGE(23, 26),
	.end = BIT(1) | BIT(27) | BIT(30),
	.sopk_branches = BIT(16) | BIT(21),
	.vop2_constants = RANGE(23, 24) | RANGE(36, 37),
};

static const struct opcodes gfx10 = {
	.getpc = 31,
	.setreg_imm32 = 21,
	.call = 22,
	.branch = 2,
	.trap = 18,
	.conditional = RANGE(4, 9) | RANGE(23, 26),
	.end = BIT(1) | BIT(27) | BIT(30),
	.sopk_branches = BIT(22) | RANGE(27, 28),
	.vop2_constants = RANGE(32, 33) | RANGE(44, 45) | RANGE(55, 56),
};

static const struct opcodes gfx11 = {
	.getpc = 71,
	.setreg_imm32 = 19,
	.call = 20,
	.branch = 32,
	.trap = 16,
	.conditional = RANGE(33, 42),
	.end = RANGE(48, 50),
	.sopk_branches = BIT(20) | RANGE(22, 23),
	.vop2_constants = RANGE(44, 45) | RANGE(55, 56),
};

enum {
	S_FMAAK_F32 = 69, /* SOP2, from gfx11 */
	S_FMAMK_F32 = 70,
	S_SET_GPR_IDX_ON = 17,	     /* SOPC: its second operand is a mode */
	S_GET_SHADER_CYCLES_U64 = 6, /* SOP1, on gfx1250 */
	S_ADD_PC_I64 = 75,
	S_SENDMSG_RTN_B32 = 76, /* SOP1, from gfx11 */
	S_SENDMSG_RTN_B64 = 77,
	V_FMAMK_F64 = 35, /* VOP2, on gfx1250 */
	V_FMAAK_F64 = 36,
	V_DUAL_FMAAK_F32 = 1,
	V_DUAL_FMAMK_F32 = 2,
	MFMA_SCALED = 1 << 11, /* the low bit of ABID */
	TRAP_ABORT = 2,	       /* the trap that compilers use for abort(): it does not return */
};

static const struct opcodes *opcodes_of(const struct chip *chip)
{
	if (chip->generation >= 11)
		return &gfx11;
	if (chip->generation == 10)
		return &gfx10;
	return chip->generation >= 8 ? &gfx8 : &gfx6;
}

static bool is_literal(uint32_t word, unsigned int shift, unsigned int width)
{
	return get_bits(word, shift, width) == SRC_LITERAL;
}

static bool dual_has_constant(unsigned int opcode)
{
	return opcode == V_DUAL_FMAAK_F32 || opcode == V_DUAL_FMAMK_F32;
}

/* In the others, the field is unused or holds a message's number. */
static bool sop1_has_source(const struct chip *chip, const struct insn *insn)
{
	if (insn->opcode == opcodes_of(chip)->getpc)
		return false;
	return chip->generation < 11 ||
	       (insn->opcode != S_SENDMSG_RTN_B32 && insn->opcode != S_SENDMSG_RTN_B64 &&
		insn->opcode != S_GET_SHADER_CYCLES_U64);
}

/* gfx10's v_interp_* as VOP3, whose first source is an attribute. */
static bool interpolates(const struct chip *chip, const struct insn *insn)
{
	unsigned int opcode = insn->opcode;

	return chip->generation == 10 && ((opcode >= 0x200 && opcode <= 0x202) || opcode == 0x342 ||
					  opcode == 0x343 || opcode == 0x35a);
}

static bool has_literal(const struct chip *chip, const struct insn *insn, uint32_t second)
{
	uint32_t word = insn->word;

	switch (insn->encoding) {
	case ENC_SOP2:
		if (chip->generation >= 11 &&
		    (insn->opcode == S_FMAAK_F32 || insn->opcode == S_FMAMK_F32))
			return true;
		return is_literal(word, 0, 8) || is_literal(word, 8, 8);
	case ENC_SOPC:
		return is_literal(word, 0, 8) ||
		       (is_literal(word, 8, 8) &&
			(insn->opcode != S_SET_GPR_IDX_ON || chip->generation > 9));
	case ENC_SOP1:
		return is_literal(word, 0, 8) && sop1_has_source(chip, insn);
	case ENC_SOPK:
		return insn->opcode == opcodes_of(chip)->setreg_imm32;
	case ENC_SMRD:
		return chip->generation == 7 && is_literal(word, 0, 9);
	case ENC_VOP2:
		return in_set(opcodes_of(chip)->vop2_constants, insn->opcode) ||
		       is_literal(word, 0, 9);
	case ENC_VOP1:
	case ENC_VOPC:
		return is_literal(word, 0, 9);
	case ENC_VOP3:
	case ENC_VOP3P:
		return chip->generation >= 10 &&
		       ((is_literal(second, 0, 9) && !interpolates(chip, insn)) ||
			is_literal(second, 9, 9) || is_literal(second, 18, 9));
	case ENC_VOPD:
		return is_literal(word, 0, 9) || is_literal(second, 0, 9) ||
		       dual_has_constant(insn->opcode) || dual_has_constant(get_bits(word, 17, 5));
	default:
		return false;
	}
}

static bool has_literal64(const struct chip *chip, const struct insn *insn)
{
	switch (insn->encoding) {
	case ENC_SOP2:
	case ENC_SOPC:
		return get_bits(insn->word, 0, 8) == SRC_LITERAL64 ||
		       get_bits(insn->word, 8, 8) == SRC_LITERAL64;
	case ENC_SOP1:
		return get_bits(insn->word, 0, 8) == SRC_LITERAL64 && sop1_has_source(chip, insn);
	case ENC_VOP2:
		if (insn->opcode == V_FMAMK_F64 || insn->opcode == V_FMAAK_F64)
			return true;
		/* fall through */
	case ENC_VOP1:
	case ENC_VOPC:
		return get_bits(insn->word, 0, 9) == SRC_LITERAL64;
	default:
		return false;
	}
}

/* v_mfma_scale_* and v_wmma_scale*, by the upper halves of their first and third words. */
static bool is_scaled(const struct chip *chip, struct span code, const struct insn *insn)
{
	uint32_t load = insn->word >> 16, matrix;

	if (insn->encoding != ENC_VOP3P || !span_holds(code, insn->at, 12))
		return false;
	matrix = get32(code.data + insn->at + 8) >> 16;
	if (chip->gfx950)
		return load == 0xd3ac && (matrix == 0xd3ad || matrix == 0xd3ae) &&
		       get32(code.data + insn->at + 8) & MFMA_SCALED;
	return chip->gfx125 && (load == 0xcc35 || load == 0xcc3a) &&
	       (matrix == 0xcc33 || matrix == 0xcc88);
}

static bool is_extended(unsigned int generation, uint32_t word)
{
	unsigned int source = get_bits(word, 0, 9);

	if (source == SRC_DPP8 || source == SRC_DPP8_FI)
		return generation >= 10;
	if (source == SRC_SDWA)
		return generation >= 8 && generation <= 10;
	return source == SRC_DPP && generation >= 8;
}

/* Words of DPP or SDWA controls, or of image addresses. */
static unsigned int extra_words(unsigned int generation, const struct insn *insn, uint32_t second)
{
	switch (insn->encoding) {
	case ENC_VOP1:
	case ENC_VOP2:
	case ENC_VOPC:
		return is_extended(generation, insn->word);
	case ENC_VOP3:
	case ENC_VOP3P:
		return generation >= 11 && is_extended(generation, second);
	case ENC_MIMG:
		if (generation == 10)
			return get_bits(insn->word, 1, 2);
		return generation == 11 && (insn->word & 1);
	default:
		return 0;
	}
}

static enum flow flow_of(const struct chip *chip, const struct insn *insn)
{
	const struct opcodes *opcodes = opcodes_of(chip);

	switch (insn->encoding) {
	case ENC_SOPP:
		if (insn->opcode == opcodes->branch)
			return FLOW_JUMP;
		if (in_set(opcodes->end, insn->opcode) ||
		    (insn->opcode == opcodes->trap && (uint16_t)insn->word == TRAP_ABORT))
			return FLOW_END;
		return in_set(opcodes->conditional, insn->opcode) ? FLOW_BRANCH : FLOW_NEXT;
	case ENC_SOPK:
		return in_set(opcodes->sopk_branches, insn->opcode) ? FLOW_BRANCH : FLOW_NEXT;
	case ENC_SOP1:
		if (insn->opcode == opcodes->getpc + 1 || insn->opcode == opcodes->getpc + 3 ||
		    (chip->gfx125 && insn->opcode == S_ADD_PC_I64))
			return FLOW_INDIRECT;
		return FLOW_NEXT;
	default:
		return FLOW_NEXT;
	}
}

bool insn_decode(const struct chip *chip, struct span code, size_t at, struct insn *insn)
{
	const struct layout *layout = layouts;
	uint32_t word, second;

	if (!span_holds(code, at, 4))
		return false;
	word = get32(code.data + at);
	second = span_holds(code, at, 8) ? get32(code.data + at + 4) : 0;
	while (word >> (32 - layout->prefix_bits) != layout->prefix ||
	       chip->generation < layout->from || chip->generation > layout->to)
		layout++;

	*insn = (struct insn){ .at = at, .word = word, .encoding = layout->encoding };
	insn->opcode = get_bits(word, layout->opcode_shift, layout->opcode_bits);
	if (chip->gfx125 && has_literal64(chip, insn))
		insn->literal = 8;
	else if (has_literal(chip, insn, second))
		insn->literal = 4;
	insn->size =
		layout->size + (insn->literal ?: 4 * extra_words(chip->generation, insn, second));
	insn->flow = flow_of(chip, insn);
	if (is_scaled(chip, code, insn)) {
		insn->encoding = ENC_SCALED;
		insn->size = 16;
		insn->literal = 0;
	}
	return span_holds(code, at, insn->size);
}

enum pc_use insn_pc_use(const struct chip *chip, const struct insn *insn)
{
	const struct opcodes *opcodes = opcodes_of(chip);

	if (insn->encoding == ENC_SOPK)
		return insn->opcode == opcodes->call ? PC_CALL : PC_UNUSED;
	if (insn->encoding != ENC_SOP1)
		return PC_UNUSED;
	if (insn->opcode >= opcodes->getpc && insn->opcode <= opcodes->getpc + 2)
		return PC_GET + insn->opcode - opcodes->getpc;
	return chip->gfx125 && insn->opcode == S_ADD_PC_I64 ? PC_ADD : PC_UNUSED;
}

void fill_with_nops(uint8_t *at, size_t size)
{
	for (size_t i = 0; i + 4 <= size; i += 4)
		put_le(at + i, 4, S_NOP);
}

struct program program_decode(const struct chip *chip, struct span code)
{
	struct program program = { .chip = chip, .code = code };
	struct insn insn;

	while (insn_decode(chip, code, program.decoded, &insn)) {
		vector_push(&program.insns, insn);
		program.decoded += insn.size;
	}
	return program;
}

static int compare_start(const void *at, const void *insn)
{
	return compare_u64(*(const uint64_t *)at, ((const struct insn *)insn)->at);
}

const struct insn *program_find(const struct program *program, uint64_t at)
{
	return vector_search(&program->insns, &at, compare_start);
}
