/* Where instructions start and where control goes from them, for gfx6 to gfx1250. */
#pragma once

#include "isa/chip.h"

#define S_NOP 0xbf800000U
#define S_CODE_END 0xbf9f0000U

/* Values of a source field that call for more words. */
enum {
	SRC_DPP8 = 233,
	SRC_DPP8_FI = 234,
	SRC_SDWA = 249,
	SRC_DPP = 250,
	SRC_LITERAL64 = 254,
	SRC_LITERAL = 255,
};

enum encoding {
	ENC_SOP2,
	ENC_SOPK,
	ENC_SOP1,
	ENC_SOPC,
	ENC_SOPP,
	ENC_SMRD, /* gfx6 and gfx7 */
	ENC_VOP2,
	ENC_VOP1,
	ENC_VOPC,
	ENC_VOP3,
	ENC_VINTRP,
	ENC_DS,
	ENC_MUBUF,
	ENC_MTBUF,
	ENC_MIMG,
	ENC_FLAT,
	ENC_EXP,
	ENC_SMEM, /* this and the rest: gfx8 or later */
	ENC_VOP3P,
	ENC_VOPD,
	ENC_VOPD3,
	ENC_SCALED, /* a VOP3P that loads scales, and the matrix instruction that they belong to */
	ENC_VINTERP,
	ENC_LDSDIR,
	ENC_VMEM96, /* gfx12's buffer, image and flat instructions */
	ENC_UNKNOWN,
};

enum flow {
	FLOW_NEXT,
	FLOW_BRANCH,   /* to the target or the next instruction */
	FLOW_JUMP,     /* to the target */
	FLOW_INDIRECT, /* to an address in registers */
	FLOW_END,
};

struct insn {
	size_t at;
	uint32_t word; /* the first */
	enum encoding encoding;
	enum flow flow;
	uint16_t opcode;
	uint8_t size;
	uint8_t literal; /* how many of the last bytes are a constant */
};

/* False if the code ends before the instruction does. */
bool insn_decode(const struct chip *chip, struct span code, size_t at, struct insn *insn);

enum pc_use {
	PC_UNUSED,
	PC_GET,	 /* s_getpc_b64 */
	PC_SET,	 /* s_setpc_b64 */
	PC_SWAP, /* s_swappc_b64 */
	PC_CALL, /* s_call_b64 */
	PC_ADD,	 /* s_add_pc_i64 */
};

enum pc_use insn_pc_use(const struct chip *chip, const struct insn *insn);

static inline bool insn_has_target(const struct insn *insn)
{
	return insn->flow == FLOW_BRANCH || insn->flow == FLOW_JUMP;
}

/* As an offset in the code. One that lies before the code wraps around. */
static inline uint64_t insn_target(const struct insn *insn)
{
	return insn->at + 4 + (int64_t)(int16_t)insn->word * 4;
}

void fill_with_nops(uint8_t *at, size_t size);

/* Code cut into instructions. */
struct program {
	VECTOR(struct insn) insns;
	const struct chip *chip;
	struct span code;
	size_t decoded; /* less than code.size if the last instruction is cut short */
};

/* Release the result with AUTO_FREE. */
struct program program_decode(const struct chip *chip, struct span code);
/* The instruction that starts at this offset, or NULL. */
const struct insn *program_find(const struct program *program, uint64_t at);
