/* The operands of data share, buffer, image, flat and export instructions. */
#include "isa/gfx6/printer.h"

/* DS and FLAT give each operand a byte of the second word: ADDR, DATA0, DATA1, VDST. */
static void byte_operand(struct printer *p, char field, unsigned int count)
{
	static const char fields[] = "abed";

	emit_vgprs(p, take(p, 32 + 8 * (strchr(fields, field) - fields), 8), count);
}

static void ds_modifiers(struct printer *p)
{
	if (p->opcode->flags & TWO_OFFSETS) {
		emit_number(p, "offset0", 0, 8);
		emit_number(p, "offset1", 8, 8);
	} else {
		emit_number(p, "offset", 0, 16);
	}
	p->invalid |= p->opcode->flags & NEEDS_GDS && !take(p, 17, 1);
	emit_flag(p, "gds", 17);
}

const struct syntax ds_syntax = { byte_operand, ds_modifiers };

static void flat_operand(struct printer *p, char field, unsigned int count)
{
	/* Without GLC an atomic returns nothing. */
	if (field == 'd' && p->opcode->flags & ATOMIC && !take(p, 16, 1))
		p->skip_comma = true;
	else
		byte_operand(p, field, count);
}

static void flat_modifiers(struct printer *p)
{
	emit_flag(p, "glc", 16);
	emit_flag(p, "slc", 17);
}

const struct syntax flat_syntax = { flat_operand, flat_modifiers };

static void buffer_operand(struct printer *p, char field, unsigned int count)
{
	unsigned int addresses = take(p, 15, 1) ? 2 : take(p, 12, 1) + take(p, 13, 1);

	if (field == 'd') /* VDATA, and one more for TFE */
		emit_vgprs(p, take(p, 40, 8), count + take(p, 55, 1));
	else if (field == 'r') /* SRSRC */
		emit_source(p, 4 * take(p, 48, 5), count);
	else if (field == 'o') /* SOFFSET */
		emit_source(p, take(p, 56, 8), count);
	else if (addresses) /* v: VADDR */
		emit_vgprs(p, take(p, 32, 8), addresses);
	else
		emit(p, "off");
}

static void buffer_modifiers(struct printer *p)
{
	bool typed = p->opcode->encoding == ENC_MTBUF;

	if (typed) /* NFMT and DFMT, as one number */
		emit(p, " format:%u", take(p, 19, 7));
	emit_flag(p, "idxen", 13);
	emit_flag(p, "offen", 12);
	emit_flag(p, "addr64", 15);
	emit_number(p, "offset", 0, 12);
	emit_flag(p, "glc", 14);
	emit_flag(p, "slc", 54);
	if (!typed)
		emit_flag(p, "lds", 16);
	emit_flag(p, "tfe", 55);
}

const struct syntax buffer_syntax = { buffer_operand, buffer_modifiers };

static void image_operand(struct printer *p, char field, unsigned int count)
{
	unsigned int channels = __builtin_popcount(take(p, 8, 4));

	switch (field) {
	case 'v': /* VDATA: a register for each channel, and one more for TFE */
		emit_vgprs(p, take(p, 40, 8), MAX(channels, 1) + take(p, 16, 1));
		break;
	case 'g': /* VDATA of a gather */
		emit_vgprs(p, take(p, 40, 8), 4 + take(p, 16, 1));
		break;
	case 'a': /* VADDR. Only the image's descriptor tells its size, so this is the least. */
		emit_vgprs(p, take(p, 32, 8), count);
		break;
	case 'r': /* SRSRC */
		emit_source(p, 4 * take(p, 48, 5), count);
		break;
	default: /* s: SSAMP */
		emit_source(p, 4 * take(p, 53, 5), count);
	}
}

static void image_modifiers(struct printer *p)
{
	emit(p, " dmask:0x%x", take(p, 8, 4));
	emit_flag(p, "unorm", 12);
	emit_flag(p, "glc", 13);
	emit_flag(p, "slc", 25);
	emit_flag(p, "r128", 15);
	emit_flag(p, "tfe", 16);
	emit_flag(p, "lwe", 17);
	emit_flag(p, "da", 14);
}

const struct syntax image_syntax = { image_operand, image_modifiers };

static void emit_export_target(struct printer *p)
{
	unsigned int target = take(p, 4, 6);

	if (target < 8)
		emit(p, "mrt%u ", target);
	else if (target < 10)
		emit(p, target == 8 ? "mrtz " : "null ");
	else if (target >= 12 && target < 16)
		emit(p, "pos%u ", target - 12);
	else if (target >= 32)
		emit(p, "param%u ", target - 32);
	else
		p->invalid = true;
	p->skip_comma = true;
}

static void exp_operand(struct printer *p, char field, unsigned int count)
{
	unsigned int channel = field - 'a';

	if (field == 't')
		emit_export_target(p);
	else if (take(p, channel, 1)) /* a to d: VSRC0 to VSRC3; with COMPR, two share each */
		emit_vgprs(p, take(p, 32 + 8 * (channel >> take(p, 10, 1)), 8), count);
	else
		emit(p, "off");
}

static void exp_modifiers(struct printer *p)
{
	emit_flag(p, "done", 11);
	emit_flag(p, "compr", 10);
	emit_flag(p, "vm", 12);
}

const struct syntax exp_syntax = { exp_operand, exp_modifiers };
