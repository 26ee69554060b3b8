/* Finds an instruction's opcode, and has its encoding print the operands. */
#include "isa/gfx6/printer.h"

#define OP(encoding, number, name, operands, flags) \
	{ ENC_##encoding, number, flags, #name, operands },

/* Sorted by encoding, then by number. */
static const struct opcode opcodes[] = {
/* clang-format off */
#include "isa/gfx6/scalar.def"
#include "isa/gfx6/vector.def"
#include "isa/gfx6/memory.def"
	/* clang-format on */
};

static const struct {
	const struct syntax *syntax;
	uint32_t fixed; /* the bits of the prefix and the opcode */
} encodings[] = {
	[ENC_SOP2] = { &sop_syntax, 0xff800000 },      [ENC_SOPK] = { &sop_syntax, 0xff800000 },
	[ENC_SOP1] = { &sop_syntax, 0xff80ff00 },      [ENC_SOPC] = { &sop_syntax, 0xffff0000 },
	[ENC_SOPP] = { &sop_syntax, 0xffff0000 },      [ENC_SMRD] = { &smrd_syntax, 0xffc00000 },
	[ENC_VOP2] = { &vop_syntax, 0xfe000000 },      [ENC_VOP1] = { &vop_syntax, 0xfe01fe00 },
	[ENC_VOPC] = { &vop_syntax, 0xfffe0000 },      [ENC_VOP3] = { &vop_syntax, 0xfffe0000 },
	[ENC_VINTRP] = { &vintrp_syntax, 0xfc030000 }, [ENC_DS] = { &ds_syntax, 0xfffc0000 },
	[ENC_MUBUF] = { &buffer_syntax, 0xfdfc0000 },  [ENC_MTBUF] = { &buffer_syntax, 0xfc070000 },
	[ENC_MIMG] = { &image_syntax, 0xfdfc0000 },    [ENC_FLAT] = { &flat_syntax, 0xfdfc0000 },
	[ENC_EXP] = { &exp_syntax, 0xfc000000 },
};

/* The key's flags name its chip. Of two rows with one number, gfx6's comes first. */
static int compare_opcode(const void *left, const void *right)
{
	const struct opcode *key = left, *row = right;

	if (key->encoding != row->encoding)
		return compare_u64(key->encoding, row->encoding);
	if (key->number != row->number || !(row->flags & (GFX6_ONLY | GFX7_ONLY)))
		return compare_u64(key->number, row->number);
	return compare_u64(key->flags, row->flags & (GFX6_ONLY | GFX7_ONLY));
}

static const struct opcode *lookup(bool gfx7, enum encoding encoding, unsigned int number)
{
	struct opcode key = { .encoding = encoding, .number = number };

	key.flags = gfx7 ? GFX7_ONLY : GFX6_ONLY;
	return bsearch(&key, opcodes, ARRAY_SIZE(opcodes), sizeof(*opcodes), compare_opcode);
}

/* VOP3's numbers take in those of the three short encodings. */
static const struct opcode *lookup_vop3(bool gfx7, unsigned int number)
{
	const struct opcode *opcode;

	if (number >= 320 && number < 384)
		return lookup(gfx7, ENC_VOP3, number);
	if (number < 256)
		opcode = lookup(gfx7, ENC_VOPC, number);
	else if (number < 320)
		opcode = lookup(gfx7, ENC_VOP2, number - 256);
	else
		opcode = lookup(gfx7, ENC_VOP1, number - 384);
	return opcode && opcode->flags & HAS_VOP3 ? opcode : NULL;
}

static void emit_operands(struct printer *p, const struct syntax *syntax)
{
	const char *next = p->opcode->operands;

	if (*next)
		emit(p, " ");
	while (*next) {
		char *end;
		unsigned int count = strtoul(next + 1, &end, 10);

		p->skip_comma = false;
		syntax->operand(p, *next, MAX(count, 1));
		next = end + (*end == ' ');
		if (*next && !p->skip_comma)
			emit(p, ", ");
	}
	if (syntax->modifiers)
		syntax->modifiers(p);
}

bool gfx6_print(const struct chip *chip, struct span code, const struct insn *insn,
		struct gfx6_text *out)
{
	struct printer p = { .gfx7 = chip->generation == 7, .vop3 = insn->encoding == ENC_VOP3 };

	p.opcode = p.vop3 ? lookup_vop3(p.gfx7, insn->opcode) :
			    lookup(p.gfx7, insn->encoding, insn->opcode);
	if (!p.opcode)
		return false;
	p.bits = get_le(code.data + insn->at, insn->literal ? 4 : insn->size);
	p.unread = p.bits & ~(uint64_t)encodings[insn->encoding].fixed;
	p.literal = insn->literal ? get32(code.data + insn->at + 4) : 0;
	p.out = out;

	out->text[0] = '\0';
	emit(&p, "%s", p.opcode->name);
	if (p.opcode->flags & HAS_VOP3)
		emit(&p, p.vop3 ? "_e64" : "_e32");
	emit_operands(&p, encodings[insn->encoding].syntax);
	out->exact = !p.unread && !p.shrinks;
	return !p.invalid;
}
