/* Which registers an instruction names. */
#pragma once

#include "isa/insn.h"

struct usage {
	struct gcnpatch_registers numbered; /* one more than the highest of each kind */
	bool vcc, xnack_mask, flat_scratch;
	bool calls;
	uint8_t vgpr_msbs; /* as gfx1250's s_set_vgpr_msb has left them */
};

/* For each instruction in turn, before the other two. */
void usage_follow(const struct chip *chip, const struct insn *insn, struct usage *usage);

/* Adds all that the text names. */
void usage_from_text(const char *text, struct usage *usage);

/*
 * Without a disassembler: adds the first register of those operands whose field does not depend
 * on the opcode. So it gives a lower bound, if unused fields hold 0. For gfx8 and later.
 */
void usage_from_fields(const struct program *program, const struct insn *insn, struct usage *usage);

/* The SGPRs above the numbered ones that a count has to take in. */
unsigned int usage_reserved_sgprs(const struct chip *chip, const struct usage *usage);
