/* What the files of the gfx6 disassembler share. */
#pragma once

#include "base/error.h"
#include "isa/gfx6/gfx6.h"

enum opcode_flags {
	GFX6_ONLY = 1 << 0,
	GFX7_ONLY = 1 << 1,
	HAS_VOP3 = 1 << 2, /* has a 64-bit form too, and so takes _e32 or _e64 */
	TWO_OFFSETS = 1 << 3,
	NEEDS_GDS = 1 << 4,
	ATOMIC = 1 << 5,
};

struct opcode {
	enum encoding encoding;
	uint16_t number;
	uint8_t flags;
	const char *name;
	/*
	 * In the order of printing: a letter for the field, which the encoding's function explains,
	 * and how many registers it takes. "d2 a2 b1" shifts a 64-bit value by a 32-bit one.
	 */
	const char *operands;
};

struct printer {
	const struct opcode *opcode;
	uint64_t unread; /* the instruction's bits that no text stands for yet */
	uint64_t bits;
	uint32_t literal;
	bool gfx7;
	bool vop3;
	bool invalid;
	bool shrinks; /* the text would assemble to a shorter form */
	bool skip_comma;
	struct gfx6_text *out;
};

/* Reads a field, and counts it as printed. Bits 32 to 63 are the second word. */
uint32_t take(struct printer *p, unsigned int shift, unsigned int width);
void emit(struct printer *p, const char *format, ...) PRINTF(2);
/* These add " name" and " name:N" to the text if the field is not zero. */
void emit_flag(struct printer *p, const char *name, unsigned int bit);
void emit_number(struct printer *p, const char *name, unsigned int shift, unsigned int width);
void emit_vgprs(struct printer *p, unsigned int first, unsigned int count);
/* A value of a source field: scalar registers, a constant or, from 256, VGPRs. */
void emit_source(struct printer *p, unsigned int source, unsigned int count);

struct syntax {
	void (*operand)(struct printer *p, char field, unsigned int count);
	void (*modifiers)(struct printer *p); /* or NULL */
};

extern const struct syntax sop_syntax, smrd_syntax, vop_syntax, vintrp_syntax;
extern const struct syntax ds_syntax, buffer_syntax, image_syntax, flat_syntax, exp_syntax;
