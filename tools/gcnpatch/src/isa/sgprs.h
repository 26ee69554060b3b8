/* Which scalar registers an instruction reads and writes, from its fields alone. */
#pragma once

#include "isa/insn.h"

#define SGPR_LIMIT 128 /* operand numbers below this are registers */
#define SGPR_VCC 106
#define SGPR_RETURN 30 /* where compiled functions get their return address */

/*
 * A bit for each even register, which is where the low half of an address can lie. An operand
 * counts by its first register, but for the results of scalar loads. A read may be one that the
 * opcode does not make; a write is always made.
 */
struct sgprs {
	uint64_t reads, writes;
};

static inline uint64_t sgpr_bit(unsigned int operand)
{
	return operand < SGPR_LIMIT && operand % 2 == 0 ? BIT(operand / 2) : 0;
}

struct sgprs sgprs_of(const struct program *program, const struct insn *insn);

/* Comparisons, v_readlane_b32, v_readfirstlane_b32 and gfx12's v_s_*. */
bool vop3_writes_scalar(const struct chip *chip, unsigned int opcode);

/* The operands of an SMRD or SMEM instruction. Those that it lacks are SGPR_LIMIT. */
struct scalar_access {
	unsigned int base, offset, data;
	unsigned int loads; /* how many registers it fills */
	bool plain;	    /* s_load_*: the base is an address */
	bool hint;	    /* s_prefetch_*: the address does not matter to the results */
};

struct scalar_access scalar_access_of(const struct program *program, const struct insn *insn);
