/*
 * A scaled matrix instruction has bits that LLVM's text has no word for, and that other assemblers
 * set. A listing gives them in a comment, "spare:0x6000", as their difference from LLVM's.
 */
#pragma once

#include "isa/insn.h"

#define SPARE_COMMENT "/*spare:0x"
/* Assembling puts this label on such a line. The bits follow, and then "_" and a number. */
#define SPARE_LABEL ".Lspare"

/* Both take the instruction's 16 bytes. Flipping the bits that it has gives LLVM's form. */
uint64_t spare_bits_of(const struct chip *chip, const uint8_t *insn);
void spare_bits_flip(const struct chip *chip, uint8_t *insn, uint64_t bits);

/* The text, with a label on each line that has such a comment. */
struct gcnpatch_buffer spare_bits_label(const char *text);
