#include "edit/usage.h"

#include <ctype.h>

#include "isa/sgprs.h"

#define S_SET_VGPR_MSB 6

/* Where an operand's two bits lie in the operand of s_set_vgpr_msb, in pairs of bits. */
enum {
	SLOT_SOURCE0,
	SLOT_DESTINATION = 3,
	SLOT_NONE,
};

static void reach(unsigned int *count, unsigned long last)
{
	*count = MAX(*count, last + 1);
}

/* Takes v7, v7.h, s[4:5] or a[0:15]. */
static void read_register(const char *word, unsigned int slot, struct usage *usage)
{
	const char *digits = word[1] == '[' ? strpbrk(word, ":]") : word;
	unsigned long last;
	char *end;

	if (digits && *digits == ']')
		digits = word + 1;
	if (!digits || !isdigit((unsigned char)digits[1]))
		return;
	last = strtoul(digits + 1, &end, 10);
	if (isalpha((unsigned char)*end) || *end == '_')
		return;
	if (*word == 'v')
		reach(&usage->numbered.vgprs, last + 256 * get_bits(usage->vgpr_msbs, 2 * slot, 2));
	else if (*word == 's')
		reach(&usage->numbered.sgprs, last);
	else
		reach(&usage->numbered.agprs, last);
}

void usage_follow(const struct chip *chip, const struct insn *insn, struct usage *usage)
{
	enum pc_use use = insn_pc_use(chip, insn);

	usage->calls |= use == PC_CALL || use == PC_SWAP;
	if (chip->gfx125 && insn->encoding == ENC_SOPP && insn->opcode == S_SET_VGPR_MSB)
		usage->vgpr_msbs = insn->word;
	else if (insn->flow != FLOW_NEXT && insn->flow != FLOW_BRANCH)
		usage->vgpr_msbs = 0;
}

static bool mnemonic_has(const char *text, const char *part)
{
	return memmem(text, strcspn(text, " "), part, strlen(part));
}

/* How many operands come before the sources. */
static unsigned int count_results(const char *text)
{
	if (*text == 'v') {
		if (mnemonic_has(text, "_co_") || mnemonic_has(text, "div_scale"))
			return 2;
		return !mnemonic_has(text, "v_cmpx") && !mnemonic_has(text, "ld_scale");
	}
	return *text == 'b' || mnemonic_has(text, "load") || mnemonic_has(text, "rtn") ||
	       mnemonic_has(text, "permute") || mnemonic_has(text, "swizzle") ||
	       strstr(text, "TH_ATOMIC_RETURN");
}

static unsigned int slot_of(unsigned int operand, unsigned int results)
{
	if (operand < results)
		return SLOT_DESTINATION;
	return operand - results < 3 ? SLOT_SOURCE0 + operand - results : SLOT_NONE;
}

void usage_from_text(const char *text, struct usage *usage)
{
	bool image = !strncmp(text, "image_", strlen("image_"));
	unsigned int operand = 0, results = usage->vgpr_msbs ? count_results(text) : 0;

	for (const char *at = strchrnul(text, ' '); *at; at++) {
		if (*at == ',')
			operand++;
		else if (*at == ':' && at[1] == ':') /* the second of a pair */
			operand = 0;
		if (!strchr("vsa", *at) || isalnum((unsigned char)at[-1]) || at[-1] == '_')
			continue;
		/* On an image instruction, a16 without a comma is a modifier. */
		if (!image || strncmp(at, "a16", 3) != 0 || at[3] == ',')
			read_register(at, slot_of(operand, results), usage);
	}
	usage->vcc |= !!strstr(text, "vcc");
	usage->xnack_mask |= !!strstr(text, "xnack_mask");
	usage->flat_scratch |= !!strstr(text, "flat_scratch");
}

struct fields {
	const struct chip *chip;
	const struct insn *insn;
	uint64_t bits;
	struct usage *usage;
};

/* An unused field holds 0, so register 0 proves nothing. */
static void vgpr_field(const struct fields *f, unsigned int shift)
{
	/* From gfx11, the short encodings use the top bit to pick a register's upper half. */
	bool halves = f->chip->generation >= 11 && f->insn->encoding >= ENC_VOP2 &&
		      f->insn->encoding <= ENC_VOPC;
	unsigned int number = get_bits(f->bits, shift, halves ? 7 : 8);

	if (number)
		reach(&f->usage->numbered.vgprs, number);
}

static void source_field(const struct fields *f, unsigned int shift, unsigned int width)
{
	unsigned int source = get_bits(f->bits, shift, width);

	if (source >= 256)
		vgpr_field(f, shift);
	else if (source && source < (f->chip->generation >= 10 ? 106U : 102U))
		reach(&f->usage->numbered.sgprs, source);
}

static void vector_fields(const struct fields *f)
{
	enum {
		V_READFIRSTLANE_B32 = 2,
		FIRST_MFMA = 0x2c,
		V_ACCVGPR_MOV_B32 = 0x52
	};
	const struct insn *insn = f->insn;
	bool accumulators = f->chip->accumulators != ACC_NONE;

	if (insn->encoding == ENC_VOP3 || insn->encoding == ENC_VOP3P) {
		if (insn->encoding == ENC_VOP3P && accumulators && insn->opcode >= FIRST_MFMA)
			return;
		if (insn->encoding == ENC_VOP3P || !vop3_writes_scalar(f->chip, insn->opcode))
			vgpr_field(f, 0);
		/* Below 256, an interpolation has an attribute there instead of an SGPR. */
		for (unsigned int shift = 32; shift <= 50; shift += 9) {
			if (get_bits(f->bits, shift + 8, 1))
				vgpr_field(f, shift);
		}
		return;
	}
	if (insn->encoding == ENC_VOP1 && accumulators && insn->opcode == V_ACCVGPR_MOV_B32)
		return;
	source_field(f, 0, 9);
	if (insn->encoding != ENC_VOP1 && get_bits(f->bits, 0, 9) != SRC_SDWA)
		vgpr_field(f, 9);
	if (insn->encoding == ENC_VOP2 ||
	    (insn->encoding == ENC_VOP1 && insn->opcode != V_READFIRSTLANE_B32))
		vgpr_field(f, 17);
}

static void memory_fields(const struct fields *f)
{
	enum encoding encoding = f->insn->encoding;

	vgpr_field(f, 32);
	if (encoding == ENC_VMEM96 ||
	    (f->chip->accumulators == ACC_UNIFIED &&
	     (encoding == ENC_MIMG || get_bits(f->bits, encoding == ENC_DS ? 25 : 55, 1))))
		return; /* the rest lie elsewhere, or are accumulators */
	vgpr_field(f, 40);
	if (encoding == ENC_DS || encoding == ENC_FLAT)
		vgpr_field(f, 56);
}

void usage_from_fields(const struct program *program, const struct insn *insn, struct usage *usage)
{
	struct fields f = { program->chip, insn, 0, usage };

	f.bits = get_le(program->code.data + insn->at, MIN(insn->size, 8));
	switch (insn->encoding) {
	case ENC_SOP2:
		source_field(&f, 8, 8);
		/* fall through */
	case ENC_SOP1:
		source_field(&f, 0, 8);
		/* fall through */
	case ENC_SOPK:
		source_field(&f, 16, 7);
		break;
	case ENC_SOPC:
		source_field(&f, 0, 8);
		break;
	case ENC_SMEM:
		source_field(&f, 6, 7);
		break;
	case ENC_VOP2 ... ENC_VOP3:
	case ENC_VOP3P:
		vector_fields(&f);
		break;
	case ENC_SCALED:
		source_field(&f, 32, 9);
		source_field(&f, 41, 9);
		break;
	case ENC_DS ... ENC_FLAT:
	case ENC_VMEM96:
		memory_fields(&f);
		break;
	default:
		break;
	}
}

/* They lie at the top of the allocation, in the order FLAT_SCRATCH, XNACK_MASK, VCC. */
unsigned int usage_reserved_sgprs(const struct chip *chip, const struct usage *usage)
{
	if (chip->generation < 10 && (usage->flat_scratch || chip->architected_scratch))
		return chip->generation < 8 ? 4 : 6;
	if (chip->generation < 10 && usage->xnack_mask)
		return 4;
	return usage->vcc ? 2 : 0;
}
