#include "isa/reference.h"

/* Source values, the same in every generation. */
enum {
	SRC_ZERO = 128,	     /* up to 64 */
	SRC_MINUS_ONE = 193, /* down to -16 */
};

bool field_of_source(struct span code, const struct insn *insn, unsigned int source,
		     struct field *field)
{
	unsigned int operand = code.data[insn->at + source];

	*field = (struct field){ insn->at, insn->at + source, FIELD_INLINE, 8, 1, source };
	if (operand >= SRC_ZERO && operand < SRC_MINUS_ONE + 16)
		return true;
	field->at = insn->at + 4;
	field->width = 8 * insn->literal;
	field->kind = FIELD_NONE;
	if (insn->literal && operand == (insn->literal == 8 ? SRC_LITERAL64 : SRC_LITERAL))
		field->kind = FIELD_LITERAL;
	return field->kind != FIELD_NONE;
}

int64_t field_get(struct span code, const struct field *field)
{
	const uint8_t *at = code.data + field->at;

	switch (field->kind) {
	case FIELD_INLINE:
		return *at < SRC_MINUS_ONE ? *at - SRC_ZERO : SRC_MINUS_ONE - 1 - *at;
	case FIELD_LITERAL:
		return sign_extend(get_le(at, field->width / 8), field->width);
	case FIELD_SIGNED:
		return sign_extend(get32(at), field->width) * field->scale;
	case FIELD_UNSIGNED:
		return (int64_t)get_bits(get32(at), 0, field->width) * field->scale;
	default:
		return 0;
	}
}

static bool field_set(uint8_t *code, const struct field *field, int64_t value)
{
	if (field->kind == FIELD_NONE || value % field->scale)
		return false;
	value /= field->scale;
	if (field->kind == FIELD_INLINE) {
		if (value < -16 || value > 64)
			return false;
		code[field->at] = value < 0 ? SRC_MINUS_ONE - 1 - value : SRC_ZERO + value;
		return true;
	}
	if (field->kind == FIELD_UNSIGNED ? (uint64_t)value >> field->width :
					    (uint64_t)(sign_extend(value, field->width) != value))
		return false;
	if (field->width == 64)
		put_le(code + field->at, 8, value);
	else
		put_bits(code + field->at, 0, field->width, value);
	return true;
}

bool reference_set(uint8_t *code, const struct reference *reference, uint64_t distance)
{
	int64_t old = reference->subtracts ? -reference_distance(reference) :
					     reference_distance(reference);
	int64_t value = reference->subtracts ? -distance : distance;

	if (value == old)
		return true;
	if (reference->high.kind != FIELD_NONE)
		return field_set(code, &reference->low, (int32_t)value) &&
		       field_set(code, &reference->high, value >> 32);
	/* A high half that we have not found may hold the sign. */
	return (value < 0) == (old < 0) && field_set(code, &reference->low, value);
}

struct reference reference_of_branch(const struct insn *insn)
{
	return (struct reference){
		.at = insn->at,
		.origin = insn->at + 4,
		.target = insn_target(insn),
		.low = { insn->at, insn->at, FIELD_SIGNED, 16, 4, 0 },
	};
}
