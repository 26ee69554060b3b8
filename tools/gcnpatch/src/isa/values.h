/* What scalar registers hold of the program counter, and how one instruction changes that. */
#pragma once

#include "isa/reference.h"

/* Only low halves are followed: the high half does not depend on where in a file code lies. */
enum value_kind {
	VALUE_NONE,
	VALUE_CONSTANT,
	VALUE_RETURN,	    /* left by a call */
	VALUE_ADDRESS,	    /* a reference's target */
	VALUE_SOME_ADDRESS, /* such a target on some paths */
	VALUE_INDEXED,	    /* computed from such a target at run time */
	VALUE_PC,	    /* as s_getpc_b64 left it */
	VALUE_SOME_PC,	    /* the same, on some paths */
	VALUE_SPILL, /* in no register: it tells which lane of a VGPR the counter was saved to */
};

struct value {
	enum value_kind kind;
	int32_t number; /* a constant, or an offset in the code */
};

struct values {
	uint64_t known;	     /* by sgpr_bit() */
	struct value of[64]; /* by half the register's number; valid where known */
};

static inline bool value_is_pc(struct value value)
{
	return value.kind >= VALUE_PC;
}

struct value values_get(const struct values *values, unsigned int operand);
/* Where two paths meet. True if that changes "into". */
bool values_merge(struct values *into, const struct values *from);
/* For registers that may have been overwritten. */
void values_blur(struct values *values, uint64_t registers);
/* Drops what these registers hold, unless that is the counter itself. */
void values_forget(struct values *values, uint64_t registers);

/* What an instruction does with the program counter. */
struct effect {
	bool refers;
	struct reference reference;
	bool escapes;	   /* it uses the counter in a way that we cannot follow */
	struct value jump; /* where s_setpc_b64, s_swappc_b64 or s_add_pc_i64 goes */
};

void values_step(struct values *values, const struct program *program, const struct insn *insn,
		 struct effect *effect);
