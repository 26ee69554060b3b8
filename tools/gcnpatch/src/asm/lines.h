/* The text of instructions: from our own disassembler for gfx6 and gfx7, else from LLVM's. */
#pragma once

#include "isa/insn.h"

/* What LLVM makes of a text. */
enum verdict {
	VERDICT_REJECTED,
	VERDICT_OTHER_BYTES,
	VERDICT_SAME_BYTES,
};

struct line {
	const struct program *program;
	const struct insn *insn;
	char *text; /* NULL if it is no valid instruction */
	bool exact; /* the text assembles to the same bytes, as far as is known */
	enum verdict verdict;
};

/* Starting llvm-mc costs as much as thousands of lines, so many programs can share a run. */
struct lines {
	VECTOR(struct line) list;
	struct isa isa;
};

#define AUTO_LINES CLEANUP(lines_free) struct lines

void lines_add(struct lines *lines, const struct program *program);
int lines_disassemble(struct lines *lines);
/* Assembles each text, and clears "exact" where other bytes come back. */
int lines_verify(struct lines *lines);
void lines_free(struct lines *lines);
