#include "isa/values.h"

#include "isa/sgprs.h"

/* How far behind the low half of a sum we look for the high one. */
#define CARRY_WINDOW 64

/* VALUE_SPILL takes the place of ttmp0, which only trap handlers use. */
#define SPILL_INDEX 54
#define ANY_LANE (-1)

/* SOP2 opcodes. */
enum {
	S_ADD_U32,
	S_SUB_U32,
	S_ADD_I32,
	S_SUB_I32,
	S_ADDC_U32,
	S_SUBB_U32,
	S_ADD_NC_U64 = 83, /* from gfx12 */
	S_SUB_NC_U64 = 84,
};

/* Opcodes that change with the generation. s_mov_b64 follows s_mov_b32. */
struct opcodes {
	uint8_t mov, abs; /* SOP1 */
	uint8_t addk;	  /* SOPK */
	uint8_t cselect;  /* SOP2 */
};

struct step {
	struct values *values;
	const struct program *program;
	const struct insn *insn;
	struct effect *effect;
	struct opcodes opcodes;
	struct value result; /* for the destination of a scalar instruction */
};

static struct opcodes opcodes_of(const struct chip *chip)
{
	if (chip->generation >= 11)
		return (struct opcodes){ 0, 21, 15, 48 };
	if (chip->generation == 8 || chip->generation == 9)
		return (struct opcodes){ 0, 48, 14, 10 };
	return (struct opcodes){ 3, 52, 15, 10 };
}

static struct value value_at(const struct values *values, unsigned int index)
{
	return values->known & BIT(index) ? values->of[index] : (struct value){ 0 };
}

struct value values_get(const struct values *values, unsigned int operand)
{
	return sgpr_bit(operand) ? value_at(values, operand / 2) : (struct value){ 0 };
}

static void put(struct values *values, unsigned int index, struct value value)
{
	values->of[index] = value;
	values->known &= ~BIT(index);
	values->known |= value.kind ? BIT(index) : 0;
}

static struct value join(struct value a, struct value b)
{
	enum value_kind kind = MAX(a.kind, b.kind);

	if (a.kind == b.kind && a.number == b.number)
		return a;
	if (kind == VALUE_SPILL)
		return (struct value){ kind, a.kind == b.kind ? ANY_LANE :
								(a.kind == kind ? a : b).number };
	if (kind == VALUE_CONSTANT)
		kind = VALUE_NONE;
	else if (kind == VALUE_ADDRESS || kind == VALUE_PC)
		kind++;
	return (struct value){ kind, 0 };
}

static unsigned int take_lowest(uint64_t *set)
{
	unsigned int index = __builtin_ctzll(*set);

	*set &= *set - 1;
	return index;
}

bool values_merge(struct values *into, const struct values *from)
{
	bool changed = false;

	for (uint64_t rest = into->known | from->known; rest;) {
		unsigned int i = take_lowest(&rest);
		struct value old = value_at(into, i), value = join(old, value_at(from, i));

		changed |= value.kind != old.kind || value.number != old.number;
		put(into, i, value);
	}
	return changed;
}

void values_blur(struct values *values, uint64_t registers)
{
	for (uint64_t rest = values->known & registers; rest;) {
		unsigned int i = take_lowest(&rest);

		put(values, i, join(values->of[i], (struct value){ 0 }));
	}
}

void values_forget(struct values *values, uint64_t registers)
{
	for (uint64_t rest = values->known & registers; rest;) {
		unsigned int i = take_lowest(&rest);

		if (!value_is_pc(values->of[i]))
			values->known &= ~BIT(i);
	}
}

static enum value_kind highest_kind(const struct values *values, uint64_t registers)
{
	enum value_kind kind = VALUE_NONE;

	for (uint64_t rest = values->known & registers; rest;) {
		unsigned int i = take_lowest(&rest);

		kind = MAX(kind, values->of[i].kind);
	}
	return kind;
}

static struct value source(const struct step *step, unsigned int index)
{
	struct field field;

	if (field_of_source(step->program->code, step->insn, index, &field) && field.width < 64)
		return (struct value){ VALUE_CONSTANT, field_get(step->program->code, &field) };
	return values_get(step->values, get_bits(step->insn->word, 8 * index, 8));
}

static bool is_origin(struct value value)
{
	return value.kind == VALUE_PC || value.kind == VALUE_ADDRESS;
}

/* Completes the effect's reference, whose fields are set. */
static void refer(struct step *step, struct value origin, uint64_t amount)
{
	struct reference *reference = &step->effect->reference;

	reference->at = step->insn->at;
	reference->origin = origin.number;
	reference->chained = origin.kind == VALUE_ADDRESS;
	reference->target = reference->origin + (reference->subtracts ? -amount : amount);
	if (!amount && reference->low.kind != FIELD_LITERAL) {
		step->result = origin;
		return;
	}
	step->effect->refers = true;
	if (amount && (int64_t)reference->target == (int32_t)reference->target)
		step->result = (struct value){ VALUE_ADDRESS, reference->target };
}

/* The high half is the instruction that takes the carry. Compilers put waits before it. */
static void find_high_half(const struct step *step, struct reference *reference)
{
	const struct program *program = step->program;
	const struct insn *end = program->insns.at + program->insns.count, *insn = step->insn + 1;

	for (; insn < end && insn - step->insn < CARRY_WINDOW; insn++) {
		if (insn->flow != FLOW_NEXT || insn->encoding == ENC_SOPC)
			return;
		if (insn->encoding != ENC_SOP2 || insn->opcode > S_SUBB_U32)
			continue;
		if (insn->opcode == S_ADDC_U32 + reference->subtracts &&
		    !field_of_source(program->code, insn, 1, &reference->high) &&
		    !reference->subtracts)
			field_of_source(program->code, insn, 0, &reference->high);
		return;
	}
}

static bool step_sum(struct step *step, bool subtracts, bool wide)
{
	struct reference *reference = &step->effect->reference;
	struct span code = step->program->code;
	unsigned int other = subtracts || is_origin(source(step, 0));
	struct value origin = source(step, !other), constant = source(step, other);
	uint64_t amount = constant.number;

	if (origin.kind == VALUE_CONSTANT && constant.kind == VALUE_CONSTANT && !wide) {
		step->result = origin;
		step->result.number = origin.number + (subtracts ? -amount : amount);
		return true;
	}
	/* A subroutine that computes with its return address reaches into its caller. */
	step->effect->escapes = origin.kind == VALUE_RETURN || constant.kind == VALUE_RETURN;
	if (!is_origin(origin))
		return false;
	*reference = (struct reference){ .subtracts = subtracts };
	if (field_of_source(code, step->insn, other, &reference->low)) {
		if (wide && reference->low.width == 32)
			reference->low.kind = FIELD_UNSIGNED;
		amount = field_get(code, &reference->low);
	} else if (constant.kind != VALUE_CONSTANT || wide) {
		return false;
	}
	if (step->insn->opcode <= S_SUB_U32)
		find_high_half(step, reference);
	if (reference->high.kind != FIELD_NONE)
		amount = (uint64_t)field_get(code, &reference->high) << 32 | (uint32_t)amount;
	refer(step, origin, amount);
	return true;
}

static bool step_sop2(struct step *step)
{
	unsigned int opcode = step->insn->opcode;

	if (opcode <= S_SUB_I32)
		return step_sum(step, opcode & S_SUB_U32, false);
	if (step->program->chip->generation >= 12 &&
	    (opcode == S_ADD_NC_U64 || opcode == S_SUB_NC_U64))
		return step_sum(step, opcode == S_SUB_NC_U64, true);
	if (opcode - step->opcodes.cselect > 1)
		return false;
	step->result = join(source(step, 0), source(step, 1));
	return true;
}

static bool step_sop1(struct step *step)
{
	unsigned int opcode = step->insn->opcode;
	struct value value = source(step, 0);

	if (opcode - step->opcodes.mov <= 1) {
		step->result = value;
		return true;
	}
	if (opcode != step->opcodes.abs || value.kind != VALUE_CONSTANT)
		return false;
	step->result = (struct value){ VALUE_CONSTANT, llabs(value.number) };
	return true;
}

static bool step_sopk(struct step *step)
{
	const struct insn *insn = step->insn;
	struct value origin = values_get(step->values, get_bits(insn->word, 16, 7));

	if (!insn->opcode) { /* s_movk_i32 */
		step->result = (struct value){ VALUE_CONSTANT, (int16_t)insn->word };
		return true;
	}
	if (insn->opcode != step->opcodes.addk || !is_origin(origin))
		return false;
	step->effect->reference =
		(struct reference){ .low = { insn->at, insn->at, FIELD_SIGNED, 16, 1, 0 } };
	refer(step, origin, (int16_t)insn->word);
	return true;
}

static struct field load_offset(const struct chip *chip, const struct insn *insn)
{
	if (chip->generation < 8)
		return (struct field){ insn->at,
				       insn->at + insn->literal,
				       FIELD_UNSIGNED,
				       insn->literal ? 32 : 8,
				       4,
				       0 };
	if (chip->generation == 8)
		return (struct field){ insn->at, insn->at + 4, FIELD_UNSIGNED, 20, 1, 0 };
	return (struct field){
		insn->at, insn->at + 4, FIELD_SIGNED, chip->generation < 12 ? 21 : 24, 1, 0
	};
}

/* A load from the counter itself. One from a reference's target stays within that data. */
static bool step_load(struct step *step)
{
	struct scalar_access access = scalar_access_of(step->program, step->insn);
	struct value base = values_get(step->values, access.base);
	struct reference *reference = &step->effect->reference;

	if (!access.plain || base.kind != VALUE_PC || access.offset != SGPR_LIMIT)
		return false;
	*reference = (struct reference){ .low = load_offset(step->program->chip, step->insn) };
	refer(step, base, field_get(step->program->code, &reference->low));
	step->result = (struct value){ 0 };
	return true;
}

/* What comes back from a lane may be the counter. That is enough to prefetch with it. */
static bool step_lane(struct step *step)
{
	const struct insn *insn = step->insn;
	unsigned int generation = step->program->chip->generation;
	unsigned int readlane = generation < 10 ? 0x289 : 0x360;
	uint32_t sources = get32(step->program->code.data + insn->at + 4);
	unsigned int lane = get_bits(sources, 9, 9), destination = get_bits(insn->word, 0, 8);
	struct value spill = value_at(step->values, SPILL_INDEX), place = { VALUE_SPILL, ANY_LANE };

	if (generation < 8 || insn->opcode - readlane > 1)
		return false;
	if (lane >= SGPR_LIMIT)
		place.number = (insn->opcode == readlane ? get_bits(sources, 0, 8) : destination)
				       << 9 |
			       lane;
	if (insn->opcode != readlane) {
		if (value_is_pc(values_get(step->values, get_bits(sources, 0, 9))))
			put(step->values, SPILL_INDEX, join(spill, place));
	} else if (spill.kind && (spill.number == place.number || spill.number == ANY_LANE ||
				  place.number == ANY_LANE)) {
		step->result = (struct value){ VALUE_SOME_PC, 0 };
	}
	return true;
}

static void step_add_pc(struct step *step)
{
	const struct insn *insn = step->insn;
	struct reference *reference = &step->effect->reference;

	*reference = (struct reference){ 0 };
	if (field_of_source(step->program->code, insn, 0, &reference->low)) {
		if (reference->low.width == 32)
			reference->low.kind = FIELD_SIGNED;
		refer(step, (struct value){ VALUE_PC, insn->at + insn->size },
		      field_get(step->program->code, &reference->low));
	} else {
		step->effect->escapes = true;
	}
	step->effect->jump = step->result;
}

/* True if it has accounted for all that the instruction reads. */
static bool understand(struct step *step)
{
	const struct insn *insn = step->insn;
	enum pc_use use = insn_pc_use(step->program->chip, insn);

	if (use == PC_GET || (use == PC_CALL && insn_target(insn) == insn->at + insn->size))
		step->result = (struct value){ VALUE_PC, insn->at + insn->size };
	else if (use == PC_CALL || use == PC_SWAP)
		step->result = (struct value){ VALUE_RETURN, 0 };
	if (use == PC_SET || use == PC_SWAP)
		step->effect->jump = source(step, 0);
	else if (use == PC_ADD)
		step_add_pc(step);
	if (use != PC_UNUSED)
		return true;

	switch (insn->encoding) {
	case ENC_SOP1:
		return step_sop1(step);
	case ENC_SOP2:
		return step_sop2(step);
	case ENC_SOPK:
		return step_sopk(step);
	case ENC_SMRD:
	case ENC_SMEM:
		return step_load(step);
	case ENC_VOP3:
		return step_lane(step);
	default:
		return false;
	}
}

void values_step(struct values *values, const struct program *program, const struct insn *insn,
		 struct effect *effect)
{
	struct step step = { values, program, insn, effect, opcodes_of(program->chip), { 0 } };
	bool scalar = insn->encoding <= ENC_SOP1;
	unsigned int destination =
		scalar ? get_bits(insn->word, 16, 7) : get_bits(insn->word, 0, 7);
	struct sgprs sgprs;

	effect->refers = effect->escapes = false;
	effect->jump = (struct value){ 0 };
	if (!values->known && insn_pc_use(program->chip, insn) == PC_UNUSED)
		return;
	sgprs = sgprs_of(program, insn);
	if (!understand(&step)) {
		enum value_kind read = highest_kind(values, sgprs.reads);

		effect->escapes |= read >= VALUE_PC;
		if (read >= VALUE_ADDRESS && scalar)
			step.result.kind = VALUE_INDEXED;
	}
	/* A constant matters only while there is a counter to add it to. */
	if (step.result.kind == VALUE_CONSTANT && highest_kind(values, UINT64_MAX) < VALUE_PC)
		step.result.kind = VALUE_NONE;
	values->known &= ~sgprs.writes;
	if (step.result.kind && sgprs.writes)
		put(values, destination / 2, step.result);
	else if (insn->flow == FLOW_NEXT && value_is_pc(step.result))
		effect->escapes = true; /* into an odd register */
}
