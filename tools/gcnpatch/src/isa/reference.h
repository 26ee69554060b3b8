/*
 * PC-relative references. A linked file keeps no relocation for them, so we read the code. The
 * usual form is
 *
 *	s_getpc_b64 s[2:3]		the origin is the end of this instruction
 *	s_add_u32   s2, s2, LOW
 *	s_addc_u32  s3, s3, HIGH
 *
 * but one origin may feed many sums, a sum may feed another, and the distance may lie in the
 * offset of a scalar load. trace.h finds them all.
 */
#pragma once

#include "isa/insn.h"

/* Where an instruction keeps a number. */
struct field {
	size_t insn; /* offsets in the code */
	size_t at;
	enum field_kind {
		FIELD_NONE,    /* the number comes from a register, or is not there */
		FIELD_INLINE,  /* a byte that names a constant from -16 to 64 */
		FIELD_LITERAL, /* whole words, which text can give as an expression */
		FIELD_SIGNED,  /* the low bits of a word */
		FIELD_UNSIGNED,
	} kind;
	uint8_t width;	/* in bits */
	uint8_t scale;	/* it counts in units of so many bytes */
	uint8_t source; /* which of the instruction's sources it is */
};

/* Origin and target are offsets in the code. One that lies before the code wraps around. */
struct reference {
	size_t at; /* of the instruction that adds the distance */
	uint64_t origin, target;
	bool chained; /* the origin is another reference's target */
	bool subtracts;
	struct field low, high; /* low holds all of the distance if there is no high */
};

/* A source of a scalar instruction, if it is an integer constant. */
bool field_of_source(struct span code, const struct insn *insn, unsigned int source,
		     struct field *field);
int64_t field_get(struct span code, const struct field *field);

static inline uint64_t reference_distance(const struct reference *reference)
{
	return reference->target - reference->origin;
}

/* A literal of 0 awaits a relocation. */
static inline bool reference_is_placeholder(const struct reference *reference)
{
	return reference->low.kind == FIELD_LITERAL && !reference_distance(reference);
}

/* False if its fields cannot hold the distance. */
bool reference_set(uint8_t *code, const struct reference *reference, uint64_t distance);
/* A branch as a reference. */
struct reference reference_of_branch(const struct insn *insn);
