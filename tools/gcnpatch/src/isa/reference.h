/*
 * PC-relative references. A linked file keeps no relocation for them, so we read the code:
 *
 *	s_getpc_b64 s[2:3]		the origin is the end of this instruction
 *	s_add_u32   s2, s2, LOW		or s_sub_u32 and s_subb_u32
 *	s_addc_u32  s3, s3, HIGH
 */
#pragma once

#include "isa/insn.h"

struct reference {
	size_t origin;
	uint64_t target; /* as an offset in the code; one that lies before the code wraps around */
	bool subtracts;
	struct half {
		size_t at;	     /* of the instruction */
		unsigned int source; /* which of its two holds the constant */
		bool literal;	     /* rather than an inline constant */
	} low, high;
};

struct references {
	VECTOR(struct reference) list;
};

/* False if the instruction is not s_getpc_b64, or what follows is not the idiom above. */
bool reference_decode(const struct chip *chip, struct span code, const struct insn *getpc,
		      struct reference *reference);
/* Release the result with AUTO_FREE. */
struct references references_of(const struct program *program);

static inline uint64_t reference_distance(const struct reference *reference)
{
	return reference->target - reference->origin;
}

/* False if an inline constant cannot hold its half of the distance. */
bool reference_set(uint8_t *code, const struct reference *reference, uint64_t distance);
