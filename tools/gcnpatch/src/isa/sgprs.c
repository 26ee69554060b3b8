#include "isa/sgprs.h"

enum {
	V_NOP = 0,
	V_READLANE_B32 = 1, /* VOP2, before gfx8 */
	V_WRITELANE_B32 = 2,
	V_READFIRSTLANE_B32 = 2,
	FIRST_LATE_SOP1 = 64,
};

#define LATE(opcode) BIT((opcode)-FIRST_LATE_SOP1)

/* Sets of opcodes that do not simply read their sources and write their destination. */
struct exceptions {
	uint64_t sop1_updates;	      /* s_cmov_*, s_bitset*: they read the destination too */
	uint64_t sop1_no_result;      /* s_setpc_b64 and the like */
	uint64_t late_sop1_no_result; /* the same, from opcode 64 */
	uint64_t sopk_writes;	      /* the others only read their register */
	uint64_t sopk_does_not_read;
	uint64_t vop2_carries; /* they write VCC or, as VOP3, a second destination */
	uint16_t vop3_carries[7];
};

static const struct exceptions gfx6 = {
	.sop1_updates = RANGE(5, 6) | RANGE(27, 30),
	.sop1_no_result = BIT(32) | BIT(34) | BIT(50),
	.sopk_writes = BIT(0) | BIT(2) | RANGE(15, 16) | BIT(18),
	.sopk_does_not_read = BIT(0) | BIT(18) | BIT(21),
	.vop2_carries = RANGE(37, 42),
	.vop3_carries = { 0x16d, 0x16e, 0x176, 0x177 },
};

static const struct exceptions gfx8 = {
	.sop1_updates = RANGE(2, 3) | RANGE(24, 27),
	.sop1_no_result = BIT(29) | BIT(31) | BIT(46) | BIT(50),
	.sopk_writes = RANGE(0, 1) | RANGE(14, 15) | BIT(17) | BIT(21),
	.sopk_does_not_read = BIT(0) | BIT(17) | RANGE(20, 21),
	.vop2_carries = RANGE(25, 30),
	.vop3_carries = { 0x1e0, 0x1e1, 0x1e8, 0x1e9 },
};

static const struct exceptions gfx10 = {
	.sop1_updates = RANGE(5, 6) | RANGE(27, 30),
	.sop1_no_result = BIT(32) | BIT(34),
	.sopk_writes = BIT(0) | BIT(2) | RANGE(15, 16) | BIT(18) | BIT(22) | RANGE(27, 28),
	.sopk_does_not_read = RANGE(0, 1) | BIT(18) | RANGE(21, 22),
	.vop2_carries = RANGE(40, 42),
	.vop3_carries = { 0x16d, 0x16e, 0x176, 0x177, 0x30f, 0x310, 0x319 },
};

static const struct exceptions gfx11 = {
	.sop1_updates = RANGE(2, 3) | RANGE(16, 19),
	.late_sop1_no_result = LATE(72) | LATE(74) | LATE(75) | LATE(78) | LATE(79) | LATE(81) |
			       LATE(82) | LATE(83) | LATE(87) | LATE(88),
	.sopk_writes = BIT(0) | BIT(2) | RANGE(15, 17) | BIT(20) | RANGE(22, 23),
	.sopk_does_not_read = RANGE(0, 1) | BIT(17) | RANGE(19, 20),
	.vop2_carries = RANGE(32, 34),
	.vop3_carries = { 0x2fc, 0x2fd, 0x2fe, 0x2ff, 0x300, 0x301, 0x302 },
};

struct decoder {
	const struct chip *chip;
	const struct exceptions *exceptions;
	const struct insn *insn;
	uint64_t bits; /* the first two words */
	struct sgprs sgprs;
};

static const struct exceptions *exceptions_of(const struct chip *chip)
{
	if (chip->generation >= 11)
		return &gfx11;
	if (chip->generation == 10)
		return &gfx10;
	return chip->generation >= 8 ? &gfx8 : &gfx6;
}

static void reads(struct decoder *d, unsigned int shift, unsigned int width)
{
	d->sgprs.reads |= sgpr_bit(get_bits(d->bits, shift, width));
}

static void writes(struct decoder *d, unsigned int shift, unsigned int width)
{
	d->sgprs.writes |= sgpr_bit(get_bits(d->bits, shift, width));
}

static void sop1(struct decoder *d)
{
	unsigned int opcode = d->insn->opcode;

	if (insn_pc_use(d->chip, d->insn) != PC_GET)
		reads(d, 0, 8);
	if (in_set(d->exceptions->sop1_updates, opcode))
		reads(d, 16, 7);
	if (!in_set(d->exceptions->sop1_no_result, opcode) &&
	    !in_set(d->exceptions->late_sop1_no_result, opcode - FIRST_LATE_SOP1))
		writes(d, 16, 7);
}

static void sop2(struct decoder *d)
{
	unsigned int opcode = d->insn->opcode, generation = d->chip->generation;
	/* s_cbranch_g_fork and s_rfe_restore_b64 */
	bool no_result = generation < 10 && (opcode == 43 || (generation >= 8 && opcode == 41));

	reads(d, 0, 8);
	reads(d, 8, 8);
	if (!no_result)
		writes(d, 16, 7);
}

/* From gfx10 on, v_cmpx_* has no other destination. */
static bool writes_only_exec(const struct chip *chip, unsigned int opcode)
{
	return chip->generation >= 10 && opcode < 0x100 &&
	       opcode & (chip->generation == 10 ? 0x10 : 0x80);
}

static void short_vector(struct decoder *d)
{
	const struct insn *insn = d->insn;
	bool sdwa = get_bits(d->bits, 0, 9) == SRC_SDWA && d->chip->generation >= 9;
	bool compares = insn->encoding == ENC_VOPC && !writes_only_exec(d->chip, insn->opcode);

	if (insn->encoding != ENC_VOP1 || insn->opcode != V_NOP)
		reads(d, 0, 9);
	if (d->chip->generation < 8 && insn->encoding == ENC_VOP2 &&
	    (insn->opcode == V_READLANE_B32 || insn->opcode == V_WRITELANE_B32))
		reads(d, 9, 8);
	if (sdwa && get_bits(d->bits, 55, 1))
		reads(d, 32, 8);
	if (sdwa && get_bits(d->bits, 63, 1))
		reads(d, 9, 8);

	if (compares && sdwa && get_bits(d->bits, 47, 1))
		writes(d, 40, 7);
	else if (compares ||
		 (insn->encoding == ENC_VOP2 && in_set(d->exceptions->vop2_carries, insn->opcode)))
		d->sgprs.writes |= sgpr_bit(SGPR_VCC);
	else if (insn->encoding == ENC_VOP1 ?
			 insn->opcode == V_READFIRSTLANE_B32 :
			 d->chip->generation < 8 && insn->opcode == V_READLANE_B32)
		writes(d, 17, 8);
}

bool vop3_writes_scalar(const struct chip *chip, unsigned int opcode)
{
	if (chip->generation < 8)
		return opcode < 0x100 || opcode == 0x101 || opcode == 0x182;
	if (chip->generation < 10)
		return opcode < 0x100 || opcode == 0x142 || opcode == 0x289;
	return opcode < 0x100 || opcode == 0x182 || opcode == 0x360 ||
	       (chip->generation >= 12 && opcode >= 0x280 && opcode <= 0x289);
}

/* An unused source holds 0, which would read as s0. Opcodes are grouped by their sources. */
static unsigned int vop3_sources(const struct decoder *d)
{
	unsigned int opcode = d->insn->opcode, generation = d->chip->generation;
	unsigned int first_vop1 = generation == 8 || generation == 9 ? 0x140 : 0x180;

	if (opcode >= first_vop1 && opcode < first_vop1 + 0x80)
		return 1;
	if (opcode < 0x140)
		return 2;
	if (generation == 8 || generation == 9)
		return opcode >= 0x280 ? 2 : 3;
	if (generation >= 11)
		return opcode >= 0x300 ? 2 : 3;
	return (opcode >= 0x161 && opcode <= 0x16c) || (opcode >= 0x2ff && opcode < 0x340) ||
			       (opcode >= 0x360 && opcode <= 0x36b) ?
		       2 :
		       3;
}

static void three_sources(struct decoder *d, unsigned int used)
{
	for (unsigned int i = 0; i < 3; i++) {
		if (i < used || get_bits(d->bits, 32 + 9 * i, 9))
			reads(d, 32 + 9 * i, 9);
	}
}

static void vop3(struct decoder *d)
{
	unsigned int opcode = d->insn->opcode;
	bool carries = in_set(d->exceptions->vop2_carries, opcode - 0x100);

	three_sources(d, vop3_sources(d));
	for (size_t i = 0; i < ARRAY_SIZE(d->exceptions->vop3_carries); i++)
		carries |= opcode && opcode == d->exceptions->vop3_carries[i];
	if (carries)
		writes(d, 8, 7);
	else if (vop3_writes_scalar(d->chip, opcode) && !writes_only_exec(d->chip, opcode))
		writes(d, 0, 8);
}

static struct scalar_access smrd_access(uint32_t word, unsigned int opcode)
{
	enum {
		S_MEMTIME = 30
	};
	struct scalar_access access = { SGPR_LIMIT, SGPR_LIMIT, get_bits(word, 15, 7), 0, 0, 0 };

	if (opcode >= 16) {
		access.loads = opcode == S_MEMTIME ? 2 : 0;
		access.data = access.loads ? access.data : SGPR_LIMIT;
		return access;
	}
	access.base = 2 * get_bits(word, 9, 6);
	access.offset = MIN(get_bits(word, 0, 9), SGPR_LIMIT);
	access.loads = 1 << opcode % 8;
	access.plain = opcode < 8;
	return access;
}

static unsigned int smem_offset(const struct chip *chip, uint64_t bits)
{
	unsigned int null = chip->generation == 10 ? 125 : 124, offset = get_bits(bits, 57, 7);

	if (chip->generation >= 10)
		return offset == null ? SGPR_LIMIT : offset;
	if (chip->generation == 9 && get_bits(bits, 14, 1))
		return offset;
	return get_bits(bits, 17, 1) ? SGPR_LIMIT : get_bits(bits, 32, 7);
}

struct scalar_access scalar_access_of(const struct program *program, const struct insn *insn)
{
	/* Registers filled, by opcode. From 32 on come caches, clocks, prefetches and atomics. */
	static const uint8_t loads[] = { 1, 2, 4, 8, 16, 1, 2, 4, 1, 2, 4, 8, 16 };
	static const uint8_t gfx12_loads[] = { 1, 2, 4, 8, 16, 3, 0, 0, 1, 1, 1, 1 };
	unsigned int opcode = insn->opcode;
	struct scalar_access access = { 0 };

	if (insn->encoding == ENC_SMRD)
		return smrd_access(insn->word, opcode);
	access.base = 2 * get_bits(insn->word, 0, 6);
	access.data = get_bits(insn->word, 6, 7);
	access.offset = smem_offset(program->chip, get64(program->code.data + insn->at));
	if (program->chip->generation >= 12) {
		if (opcode < 32 && opcode % 16 < ARRAY_SIZE(gfx12_loads))
			access.loads = gfx12_loads[opcode % 16];
		access.plain = opcode < 16;
		access.hint = opcode >= 32;
		return access;
	}
	access.loads = opcode < ARRAY_SIZE(loads) ? loads[opcode] : 0;
	access.plain = opcode <= 4;
	access.hint = opcode >= 31 && opcode < 64;
	if (opcode == 36 || opcode == 37) /* s_memtime, s_memrealtime */
		access.loads = 2;
	else if (opcode == 42) /* s_get_waveid_in_workgroup */
		access.loads = 1;
	return access;
}

static void scalar_memory(struct decoder *d, struct scalar_access access)
{
	for (unsigned int i = 0; i < access.loads; i++)
		d->sgprs.writes |= sgpr_bit(access.data + i);
	if (access.hint)
		return;
	d->sgprs.reads |= sgpr_bit(access.base) | sgpr_bit(access.offset);
	if (!access.loads)
		d->sgprs.reads |= sgpr_bit(access.data);
}

static void vector_memory(struct decoder *d)
{
	switch (d->insn->encoding) {
	case ENC_MUBUF:
	case ENC_MTBUF:
		reads(d, 56, 8);
		/* fall through */
	case ENC_MIMG:
		d->sgprs.reads |= sgpr_bit(4 * get_bits(d->bits, 48, 5));
		break;
	case ENC_FLAT: /* global_* and scratch_* have a scalar base */
		if (d->chip->generation >= 9 &&
		    get_bits(d->bits, d->chip->generation >= 11 ? 16 : 14, 2))
			reads(d, 48, 7);
		break;
	default:
		if (get_bits(d->bits, 26, 6) == 0x31) /* gfx12's buffer_* */
			reads(d, 41, 9);
		if (get_bits(d->bits, 26, 6) == 0x31 || get_bits(d->bits, 26, 6) == 0x3b)
			reads(d, 0, 7);
	}
}

struct sgprs sgprs_of(const struct program *program, const struct insn *insn)
{
	struct decoder d = { program->chip, exceptions_of(program->chip), insn, 0, { 0 } };

	d.bits = get_le(program->code.data + insn->at, MIN(insn->size, 8));
	switch (insn->encoding) {
	case ENC_SOP1:
		sop1(&d);
		break;
	case ENC_SOP2:
		sop2(&d);
		break;
	case ENC_SOPC:
		reads(&d, 0, 8);
		reads(&d, 8, 8);
		break;
	case ENC_SOPK:
		if (!in_set(d.exceptions->sopk_does_not_read, insn->opcode))
			reads(&d, 16, 7);
		if (in_set(d.exceptions->sopk_writes, insn->opcode))
			writes(&d, 16, 7);
		break;
	case ENC_SMRD:
	case ENC_SMEM:
		scalar_memory(&d, scalar_access_of(program, insn));
		break;
	case ENC_VOP2 ... ENC_VOPC:
		short_vector(&d);
		break;
	case ENC_VOP3:
		vop3(&d);
		break;
	case ENC_VOP3P:
	case ENC_SCALED:
		three_sources(&d, 1);
		break;
	case ENC_VOPD:
	case ENC_VOPD3:
		reads(&d, 0, 9);
		reads(&d, 32, 9);
		break;
	case ENC_MUBUF ... ENC_FLAT:
	case ENC_VMEM96:
		vector_memory(&d);
		break;
	default:
		break;
	}
	return d.sgprs;
}
