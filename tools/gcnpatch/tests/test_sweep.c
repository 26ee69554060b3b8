/*
 * Every opcode of every family, against LLVM's disassembler (and ours, for gfx6 and gfx7): the
 * length, and the scalar registers that the trace relies on. An argument multiplies the variants.
 */
#include <ctype.h>

#include "base/process.h"
#include "isa/gfx6/gfx6.h"
#include "isa/sgprs.h"
#include "unit.h"

#define MAX_WORDS 5
#define PLAIN_LITERAL 0x12345678 /* no inline constant, and no valid DPP control either */

static unsigned int rounds = 1;
static const char *llvm_mc, *llvm_objdump;

struct sample {
	uint32_t words[MAX_WORDS];
};

struct sweep {
	struct isa isa;
	VECTOR(struct sample) samples;
	size_t valid, pairs, faults;
	struct program program; /* over all the samples */
};

static void add(struct sweep *sweep, uint32_t first, uint32_t second, uint32_t third)
{
	vector_push(&sweep->samples, (struct sample){ { first, second, third, 0x04a23108, 0 } });
}

static uint32_t sgpr(void)
{
	return 8 * (1 + next_random() % 11);
}

static void add_scalar(struct sweep *sweep)
{
	for (uint32_t op = 0; op < 128; op++) {
		const uint32_t sources[] = { sgpr(), SRC_LITERAL, SRC_LITERAL64 };

		add(sweep, 0xbf800000 | op << 16, PLAIN_LITERAL, 0);
		add(sweep, 0xb0000001 | op % 29 << 23 | sgpr() << 16, PLAIN_LITERAL, 0);
		for (size_t i = 0; i < ARRAY_SIZE(sources); i++) {
			/* A literal for the number of a barrier crashes LLVM. */
			if (!i || op < 78 || op > 87)
				add(sweep, 0xbe800000 | sgpr() << 16 | op << 8 | sources[i],
				    PLAIN_LITERAL, 1);
			add(sweep, 0xbf000000 | op << 16 | sources[i] << 8 | sgpr(), PLAIN_LITERAL,
			    1);
			add(sweep,
			    0x80000000 | op % 96 << 23 | sgpr() << 16 | sgpr() << 8 | sources[i],
			    PLAIN_LITERAL, 1);
		}
	}
}

static void add_short_vector(struct sweep *sweep)
{
	const uint32_t forms[][2] = {
		{ sgpr(), PLAIN_LITERAL },	  { SRC_LITERAL, PLAIN_LITERAL },
		{ SRC_LITERAL64, PLAIN_LITERAL }, { SRC_SDWA, 0x06060602 },
		{ SRC_DPP, 0xff00e402 },	  { SRC_DPP8, 0x05397702 },
		{ 0x102, PLAIN_LITERAL },
	};

	for (uint32_t op = 0; op < 256; op++) {
		for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
			add(sweep, 0x7e000000 | sgpr() << 17 | op << 9 | forms[i][0], forms[i][1],
			    1);
			add(sweep, 0x7c000000 | op << 17 | 4 << 9 | forms[i][0], forms[i][1], 1);
			if (op < 62)
				add(sweep, op << 25 | sgpr() << 17 | 4 << 9 | forms[i][0],
				    forms[i][1], 1);
		}
	}
}

/* Whatever starts with two set bits: all values of the next 14, with typical operands. */
static void add_long(struct sweep *sweep)
{
	for (uint32_t top = 0xc000; top <= 0xffff; top++) {
		uint32_t prefix = top >> 10, first = top << 16;
		bool vop3 = prefix == 0x33 || prefix == 0x34 || prefix == 0x35;

		/* LLVM reads gfx9's v_fma_mix_* on later chips too. */
		if ((!vop3 && next_random() % 4) ||
		    (top >> 2 == 0xd3a0 >> 2 && sweep->isa.chip->generation > 9))
			continue;
		if (!vop3) {
			add(sweep, first | (next_random() & 0xe206), 0, 0);
			add(sweep, first | sgpr() << 6 | sgpr() / 2 | (next_random() & 0xe000),
			    sgpr() << 25, 0);
			add(sweep, first | 0x4200 | sgpr() / 8 * 2,
			    sgpr() << 16 | sgpr() << 9 | 0x7c000002, 0);
			continue;
		}
		add(sweep, first | sgpr(), sgpr(), PLAIN_LITERAL);
		add(sweep, first | sgpr(), sgpr() << 9 | 0x108, PLAIN_LITERAL);
		add(sweep, first | sgpr() << 8 | 8, 0x110 << 18 | 0x108 << 9 | sgpr(),
		    PLAIN_LITERAL);
		/* Earlier chips have no literal here, and one can crash LLVM. */
		if (sweep->isa.chip->generation < 10)
			continue;
		add(sweep, first | 8, (next_random() & 1) * 0x110 << 18 | 0x108 << 9 | SRC_LITERAL,
		    PLAIN_LITERAL);
		add(sweep, first | 8, (next_random() & 1) * 0x110 << 18 | 0x108 << 9 | SRC_DPP,
		    0xff00e402);
	}
}

/* Any packed instruction behind those that load scales, and the other way round. */
static void add_pairs(struct sweep *sweep)
{
	uint32_t packed = sweep->isa.chip->generation == 9 ? 0xd3800000 : 0xcc000000;
	uint32_t second = sweep->isa.chip->generation == 9 ? 0x00020902 : 0x04020902;

	for (uint32_t op = 0; op < 256; op++) {
		add(sweep, packed | 0x2c0000, second, packed | op << 16);
		add(sweep, packed | 0x2c0000, second, packed | op << 16 | 0x800);
		add(sweep, packed | 0x350000, second, packed | op << 16 | 0x4000);
		add(sweep, packed | 0x350000, second, packed | op << 16);
		add(sweep, packed | 0x3a0000, second, packed | op << 16);
		add(sweep, packed | op << 16, second, packed | 0x2d0800);
		add(sweep, packed | op << 16, second, packed | 0x330000);
	}
}

/* The first registers of the scalar operands that a text names, and all of their registers. */
static void named_sgprs(const char *text, uint64_t *firsts, uint64_t *all)
{
	for (const char *at = strchrnul(text, ' '); *at; at++) {
		unsigned long first, last;
		char *end;

		if (*at != 's' || isalnum((unsigned char)at[-1]) || at[-1] == '_' ||
		    !isdigit((unsigned char)at[1 + (at[1] == '[')]))
			continue;
		last = first = strtoul(at + 1 + (at[1] == '['), &end, 10);
		if (*end == ':')
			last = strtoul(end + 1, NULL, 10);
		*firsts |= sgpr_bit(first);
		while (first <= last)
			*all |= sgpr_bit(first++);
	}
}

static void fault(struct sweep *sweep, const struct sample *sample, const char *what,
		  const char *text)
{
	if (sweep->faults++ < 20)
		print_error("%s: %08x %08x %08x: %s: %s\n", sweep->isa.chip->name, sample->words[0],
			    sample->words[1], sample->words[2], what, text);
}

/* Images, caches and prefetches take no address that the results depend on. */
static bool takes_addresses(const struct program *program, const struct insn *insn,
			    const char *text)
{
	if (insn->encoding == ENC_SMEM && scalar_access_of(program, insn).hint)
		return false;
	return strncmp(text, "image_", 6) != 0 && strncmp(text, "tensor_", 7) != 0;
}

static void check_sample(struct sweep *sweep, size_t index, size_t size, const char *text)
{
	const struct sample *sample = &sweep->samples.at[index];
	const uint64_t numbered = RANGE(0, 50);
	uint64_t firsts = 0, all = 0;
	struct sgprs sgprs;
	struct insn insn;

	assert_true(
		insn_decode(sweep->isa.chip, sweep->program.code, index * sizeof(*sample), &insn));
	/* LLVM splits a pair of gfx1250 if it rejects the second half's spare bits. */
	if (insn.encoding == ENC_SCALED && strstr(text, "v_wmma_ld_scale"))
		return;
	sweep->pairs += size == 16 && insn.encoding == ENC_SCALED;
	if (insn.size != size)
		fault(sweep, sample, "LLVM has another length", text);
	sgprs = sgprs_of(&sweep->program, &insn);
	named_sgprs(text, &firsts, &all);
	/* An unused field reads as s0, so a lane mask there cannot be told from none. */
	if (strstr(text, "s[0:1]") || strstr(text, ", s0"))
		firsts &= insn.encoding == ENC_VOP3 || insn.encoding == ENC_VOP3P ? ~1ULL : ~0ULL;
	if (firsts & numbered & ~(sgprs.reads | sgprs.writes) &&
	    takes_addresses(&sweep->program, &insn, text))
		fault(sweep, sample, "an SGPR is missed", text);
	if (sgprs.writes & numbered & ~all)
		fault(sweep, sample, "an SGPR is taken to be written", text);
	sweep->valid++;
}

static void check_with_own(struct sweep *sweep)
{
	for (size_t i = 0; i < sweep->samples.count; i++) {
		struct gfx6_text own;
		struct insn insn;

		assert_true(insn_decode(sweep->isa.chip, sweep->program.code,
					i * sizeof(struct sample), &insn));
		if (gfx6_print(sweep->isa.chip, sweep->program.code, &insn, &own))
			check_sample(sweep, i, insn.size, own.text);
	}
}

static struct gcnpatch_buffer output_of(const char *const *argv, struct span input)
{
	struct process process = { 0 };

	assert_int_equal(process_run(argv, input, 120, &process), 0);
	if (process.status)
		fail_msg("%s: %.2000s", argv[0], (const char *)process.err.data);
	free(process.err.data);
	return process.out;
}

/* A symbol makes the disassembler start afresh. */
static struct gcnpatch_buffer disassemble(const struct sweep *sweep)
{
	AUTO_FREE char *chip = xasprintf("--mcpu=%s", sweep->isa.chip->name), *text = NULL;
	AUTO_FREE struct gcnpatch_buffer object = { 0 };
	size_t size;
	FILE *stream = open_memstream(&text, &size);

	assert_non_null(stream);
	for (size_t i = 0; i < sweep->samples.count; i++) {
		const uint32_t *words = sweep->samples.at[i].words;

		fprintf(stream, "x%zu: .long %u,%u,%u,%u,%u\n", i, words[0], words[1], words[2],
			words[3], words[4]);
	}
	fclose(stream);
	object = output_of((const char *[]){ llvm_mc, "-triple=amdgcn-amd-amdhsa", chip,
					     "--filetype=obj", NULL },
			   span_at(text, size));
	return output_of((const char *[]){ llvm_objdump, "-dz", "-", NULL }, span_of(&object));
}

/* Under "0000 <x7>:" comes "TEXT // ADDRESS: WORD WORD", and perhaps a remark. */
static void check_with_llvm(struct sweep *sweep)
{
	AUTO_FREE struct gcnpatch_buffer listing = disassemble(sweep);
	char *rest = (char *)listing.data;

	while (rest) {
		char *line = strsep(&rest, "\n"), *label = strstr(line, " <x"), *words;
		size_t size = 0;

		if (!label || *line == '\t' || !rest)
			continue;
		line = strsep(&rest, "\n") + 1;
		words = strstr(line, "// ");
		if (!words || *line == '.' || strstr(line, "nvalid") || strstr(line, "Error"))
			continue;
		*words = '\0';
		words = strchr(words + 1, ':') + 1;
		for (; strspn(words, " ") == 1 && strspn(words + 1, "0123456789ABCDEF") == 8;
		     words += 9)
			size += 4;
		check_sample(sweep, strtoul(label + strlen(" <x"), NULL, 10), size, line);
	}
}

static void agrees_with_llvm(void **state)
{
	struct sweep sweep = { .isa = { chip_by_name(*state), false } };

	for (unsigned int round = 0; round < rounds; round++) {
		sweep.samples.count = 0;
		add_scalar(&sweep);
		add_short_vector(&sweep);
		add_long(&sweep);
		add_pairs(&sweep);
		sweep.program.chip = sweep.isa.chip;
		sweep.program.code =
			span_at(sweep.samples.at, sweep.samples.count * sizeof(struct sample));
		(sweep.isa.chip->generation < 8 ? check_with_own : check_with_llvm)(&sweep);
	}
	free(sweep.samples.at);
	print_message("%s: %zu valid instructions\n", sweep.isa.chip->name, sweep.valid);
	assert_int_equal(sweep.faults, 0);
	assert_true(sweep.valid > 2000);
	assert_int_equal(sweep.pairs > 0, sweep.isa.chip->gfx950 || sweep.isa.chip->gfx125);
}

#define FAMILY(chip)                                     \
	{                                                \
		chip, agrees_with_llvm, NULL, NULL, chip \
	}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		FAMILY("gfx600"),  FAMILY("gfx704"),  FAMILY("gfx803"),	 FAMILY("gfx906"),
		FAMILY("gfx90a"),  FAMILY("gfx950"),  FAMILY("gfx1010"), FAMILY("gfx1030"),
		FAMILY("gfx1151"), FAMILY("gfx1201"), FAMILY("gfx1250"),
	};
	AUTO_FREE char *mc = xasprintf("%s/llvm-mc", getenv("NEW_LLVM_BIN"));
	AUTO_FREE char *objdump = xasprintf("%s/llvm-objdump", getenv("NEW_LLVM_BIN"));

	llvm_mc = mc;
	llvm_objdump = objdump;
	if (argc > 1)
		rounds = strtoul(argv[1], NULL, 10);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
