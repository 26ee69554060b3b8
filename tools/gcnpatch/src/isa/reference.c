#include "isa/reference.h"

/* Compilers put a few waits and a sign extension between the three instructions. */
#define WINDOW 12

/* SOP2 opcodes and source values, the same in every generation. */
enum {
	S_ADD_U32 = 0,
	S_SUB_U32 = 1,
	WITH_CARRY = 4,
	SRC_ZERO = 128,	     /* up to 64 */
	SRC_MINUS_ONE = 193, /* down to -16 */
};

/* Matches "OPCODE any, reg, CONSTANT", in either order for a sum. */
static bool read_half(struct span code, const struct insn *insn, unsigned int opcode,
		      unsigned int reg, struct half *half, uint32_t *value)
{
	unsigned int source = get_bits(insn->word, 0, 8) == reg;
	unsigned int constant = get_bits(insn->word, 8 * source, 8);

	if (insn->encoding != ENC_SOP2 || insn->opcode != opcode ||
	    get_bits(insn->word, 8 * !source, 8) != reg || (opcode & S_SUB_U32 && !source))
		return false;
	if (constant == SRC_LITERAL)
		*value = get32(code.data + insn->at + 4);
	else if (constant >= SRC_ZERO && constant < SRC_MINUS_ONE)
		*value = constant - SRC_ZERO;
	else if (constant >= SRC_MINUS_ONE && constant < SRC_MINUS_ONE + 16)
		*value = SRC_MINUS_ONE - 1 - constant;
	else
		return false;
	*half = (struct half){ insn->at, source, constant == SRC_LITERAL };
	return true;
}

bool reference_decode(const struct chip *chip, struct span code, const struct insn *getpc,
		      struct reference *reference)
{
	unsigned int reg = get_bits(getpc->word, 16, 7);
	struct insn insn = *getpc;
	uint32_t low = 0, high;
	bool have_low = false;

	if (!insn_is_getpc(chip, getpc))
		return false;
	reference->origin = getpc->at + getpc->size;
	for (int i = 0; i < WINDOW; i++) {
		if (!insn_decode(chip, code, insn.at + insn.size, &insn) ||
		    insn.flow != FLOW_NEXT || insn.word == getpc->word)
			return false;
		if (!have_low) {
			reference->subtracts = insn.opcode == S_SUB_U32;
			have_low = read_half(code, &insn, reference->subtracts, reg,
					     &reference->low, &low);
		} else if (read_half(code, &insn, reference->subtracts | WITH_CARRY, reg + 1,
				     &reference->high, &high)) {
			uint64_t distance = (uint64_t)high << 32 | low;

			reference->target =
				reference->origin + (reference->subtracts ? -distance : distance);
			return true;
		}
	}
	return false;
}

struct references references_of(const struct program *program)
{
	struct references references = { 0 };
	struct reference reference;

	for (size_t i = 0; i < program->insns.count; i++) {
		if (reference_decode(program->chip, program->code, &program->insns.at[i],
				     &reference))
			vector_push(&references.list, reference);
	}
	return references;
}

static bool write_half(uint8_t *code, const struct half *half, int32_t value)
{
	if (half->literal)
		put_le(code + half->at + 4, 4, value);
	else if (value >= -16 && value <= 64)
		code[half->at + half->source] =
			value < 0 ? SRC_MINUS_ONE - 1 - value : SRC_ZERO + value;
	else
		return false;
	return true;
}

bool reference_set(uint8_t *code, const struct reference *reference, uint64_t distance)
{
	if (reference->subtracts)
		distance = -distance;
	return write_half(code, &reference->low, distance) &&
	       write_half(code, &reference->high, distance >> 32);
}
