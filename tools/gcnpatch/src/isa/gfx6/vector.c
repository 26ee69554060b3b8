/* The operands of vector ALU instructions, in their 32-bit and 64-bit (VOP3) forms. */
#include "isa/gfx6/printer.h"

/* VOP3b: a scalar destination takes the place of ABS and CLAMP. */
static bool has_carry_out(const struct printer *p)
{
	return strchr(p->opcode->operands, 'c');
}

static void emit_vop3_source(struct printer *p, unsigned int index, unsigned int count)
{
	unsigned int source = take(p, 32 + 9 * index, 9);
	bool absolute = !has_carry_out(p) && take(p, 8 + index, 1);
	bool negated = take(p, 61 + index, 1);
	/* A minus sign would make another constant instead of setting NEG. */
	bool spelled = negated && !absolute && source >= 128 && source < 256;

	if (negated)
		emit(p, spelled ? "neg(" : "-");
	if (absolute)
		emit(p, "|");
	emit_source(p, source, count);
	if (absolute)
		emit(p, "|");
	if (spelled)
		emit(p, ")");
}

static void vop3_operand(struct printer *p, char field, unsigned int count)
{
	switch (field) {
	case 'd': /* VDST */
		emit_vgprs(p, take(p, 0, 8), count);
		break;
	case 'm': /* a comparison's mask */
		emit_source(p, take(p, 0, 8), 2);
		break;
	case 'c': /* carry out */
		emit_source(p, take(p, 8, 7), 2);
		break;
	case 'i': /* carry in */
		emit_source(p, take(p, 50, 9), 2);
		break;
	case 'a': /* SRC0 */
		emit_vop3_source(p, 0, count);
		break;
	case 'b': /* SRC1 */
		emit_vop3_source(p, 1, count);
		break;
	default: /* e: SRC2 */
		emit_vop3_source(p, 2, count);
	}
}

static void vop_operand(struct printer *p, char field, unsigned int count)
{
	if (p->vop3) {
		vop3_operand(p, field, count);
		return;
	}
	switch (field) {
	case 'd': /* VDST */
		emit_vgprs(p, take(p, 17, 8), count);
		break;
	case 's': /* VDST, naming a scalar */
		emit_source(p, take(p, 17, 8), count);
		break;
	case 'a': /* SRC0 */
		emit_source(p, take(p, 0, 9), count);
		break;
	case 'b': /* VSRC1 */
		emit_vgprs(p, take(p, 9, 8), count);
		break;
	case 't': /* VSRC1, naming a scalar */
		emit_source(p, take(p, 9, 8), count);
		break;
	case 'k': /* a constant that is always there */
		emit(p, "0x%x", p->literal);
		break;
	default: /* m, c, i: in this form, masks and carries have no field */
		emit(p, "vcc");
	}
}

static void vop_modifiers(struct printer *p)
{
	static const char *const output[] = { "", " mul:2", " mul:4", " div:2" };

	if (!p->vop3)
		return;
	if (!has_carry_out(p))
		emit_flag(p, "clamp", 11);
	emit(p, "%s", output[take(p, 59, 2)]);
}

const struct syntax vop_syntax = { vop_operand, vop_modifiers };

static void vintrp_operand(struct printer *p, char field, unsigned int count)
{
	static const char *const parameters[] = { "p10", "p20", "p0", "invalid" };

	if (field == 'd') /* VDST */
		emit_vgprs(p, take(p, 18, 8), count);
	else if (field == 'a') /* VSRC */
		emit_vgprs(p, take(p, 0, 8), count);
	else if (field == 'p') /* VSRC, naming a parameter */
		emit(p, "%s", parameters[take(p, 0, 2)]);
	else /* t: ATTR and ATTRCHAN */
		emit(p, "attr%u.%c", take(p, 10, 6), "xyzw"[take(p, 8, 2)]);
}

const struct syntax vintrp_syntax = { vintrp_operand, NULL };
