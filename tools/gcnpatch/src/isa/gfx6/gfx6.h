/* A disassembler for gfx6 and gfx7, which LLVM assembles but cannot read. */
#pragma once

#include "isa/insn.h"

struct gfx6_text {
	char text[160]; /* in LLVM's syntax */
	bool exact;	/* the text accounts for every bit */
};

/* False if the chip has no such instruction. */
bool gfx6_print(const struct chip *chip, struct span code, const struct insn *insn,
		struct gfx6_text *out);
