/* Registers and constants, as text. */
#include "isa/gfx6/printer.h"

#include <stdarg.h>

uint32_t take(struct printer *p, unsigned int shift, unsigned int width)
{
	p->unread &= ~(((1ULL << width) - 1) << shift);
	return get_bits(p->bits, shift, width);
}

void emit(struct printer *p, const char *format, ...)
{
	size_t used = strlen(p->out->text);
	va_list args;

	va_start(args, format);
	vsnprintf(p->out->text + used, sizeof(p->out->text) - used, format, args);
	va_end(args);
}

void emit_flag(struct printer *p, const char *name, unsigned int bit)
{
	if (take(p, bit, 1))
		emit(p, " %s", name);
}

void emit_number(struct printer *p, const char *name, unsigned int shift, unsigned int width)
{
	uint32_t value = take(p, shift, width);

	if (value)
		emit(p, " %s:%u", name, value);
}

static void emit_range(struct printer *p, const char *file, unsigned int file_size,
		       unsigned int first, unsigned int count)
{
	p->invalid |= first + count > file_size;
	if (count == 1)
		emit(p, "%s%u", file, first);
	else
		emit(p, "%s[%u:%u]", file, first, first + count - 1);
}

void emit_vgprs(struct printer *p, unsigned int first, unsigned int count)
{
	emit_range(p, "v", 256, first, count);
}

/* By the value of the lower half. */
static const char *const pairs[128] = {
	[104] = "flat_scratch", [106] = "vcc", [108] = "tba", [110] = "tma", [126] = "exec",
};

static const char *const singles[256] = {
	[124] = "m0",
	[240] = "0.5",
	[241] = "-0.5",
	[242] = "1.0",
	[243] = "-1.0",
	[244] = "2.0",
	[245] = "-2.0",
	[246] = "4.0",
	[247] = "-4.0",
	[251] = "src_vccz",
	[252] = "src_execz",
	[253] = "src_scc",
	[254] = "src_lds_direct",
};

static void emit_pair(struct printer *p, unsigned int source, unsigned int count)
{
	const char *name = pairs[source & ~1U];

	p->invalid |= count > 2 || (count == 2 && source & 1) || (name == pairs[104] && !p->gfx7);
	if (count == 1)
		emit(p, "%s_%s", name, source & 1 ? "hi" : "lo");
	else
		emit(p, "%s", name);
}

/* LLVM writes a literal as an inline constant, or as a short SMRD offset, wherever it can. */
static void emit_literal(struct printer *p)
{
	uint32_t magnitude = p->literal & INT32_MAX; /* as a float */

	if (p->opcode->encoding == ENC_SMRD)
		p->shrinks = p->literal <= UINT8_MAX;
	else
		p->shrinks =
			p->literal + 16 <= 64 + 16 ||
			(magnitude >= 0x3f000000 && magnitude <= 0x40800000 && !(magnitude << 9));
	emit(p, "0x%x", p->literal);
}

void emit_source(struct printer *p, unsigned int source, unsigned int count)
{
	if (source >= 256)
		emit_vgprs(p, source - 256, count);
	else if (source < 104)
		emit_range(p, "s", 104, source, count);
	else if (source >= 112 && source < 124)
		emit_range(p, "ttmp", 12, source - 112, count);
	else if (source < 128 && pairs[source & ~1U])
		emit_pair(p, source, count);
	else if (source >= 128 && source <= 192)
		emit(p, "%u", source - 128);
	else if (source > 192 && source <= 208)
		emit(p, "-%u", source - 192);
	else if (source == SRC_LITERAL && !p->vop3)
		emit_literal(p);
	else if (singles[source])
		emit(p, "%s", singles[source]);
	else
		p->invalid = true;
}
