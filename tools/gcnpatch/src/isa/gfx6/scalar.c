/* The operands of scalar instructions. */
#include "isa/gfx6/printer.h"

static void emit_waitcnt(struct printer *p)
{
	static const struct {
		const char *name;
		unsigned int shift, width;
	} counters[] = { { "vmcnt", 0, 4 }, { "expcnt", 4, 3 }, { "lgkmcnt", 8, 4 } };
	const uint32_t no_wait = 0x0f7f;
	uint32_t value = take(p, 0, 16);
	const char *space = "";

	if (value == no_wait || value & ~no_wait) {
		emit(p, "0x%x", value);
		return;
	}
	for (size_t i = 0; i < ARRAY_SIZE(counters); i++) {
		uint32_t count = get_bits(value, counters[i].shift, counters[i].width);

		if (count != get_bits(no_wait, counters[i].shift, counters[i].width)) {
			emit(p, "%s%s(%u)", space, counters[i].name, count);
			space = " ";
		}
	}
}

static void sop_operand(struct printer *p, char field, unsigned int count)
{
	switch (field) {
	case 'd': /* SDST */
		emit_source(p, take(p, 16, 7), count);
		break;
	case 'a': /* SSRC0 */
		emit_source(p, take(p, 0, 8), count);
		break;
	case 'b': /* SSRC1 */
		emit_source(p, take(p, 8, 8), count);
		break;
	case 'k': /* a constant that is always there */
		emit(p, "0x%x", p->literal);
		break;
	case 'i': /* SIMM16, as are the rest: a value */
		emit(p, "0x%x", take(p, 0, 16));
		break;
	case 'h': /* bits of a hardware register */
		emit(p, "hwreg(%u, %u, %u)", take(p, 0, 6), take(p, 6, 5), take(p, 11, 5) + 1);
		break;
	case 'w':
		emit_waitcnt(p);
		break;
	default: /* n: a count; l: a branch's distance */
		emit(p, "%u", take(p, 0, 16));
	}
}

const struct syntax sop_syntax = { sop_operand, NULL };

static void smrd_operand(struct printer *p, char field, unsigned int count)
{
	if (field == 'd') { /* SDST */
		emit_source(p, take(p, 15, 7), count);
	} else if (field == 'a') { /* SBASE */
		emit_source(p, 2 * take(p, 9, 6), count);
	} else if (take(p, 8, 1)) { /* o: OFFSET, here immediate */
		emit(p, "0x%x", take(p, 0, 8));
	} else {
		unsigned int source = take(p, 0, 8);

		p->invalid |= source >= 128 && !(p->gfx7 && source == SRC_LITERAL);
		emit_source(p, source, 1);
	}
}

const struct syntax smrd_syntax = { smrd_operand, NULL };
