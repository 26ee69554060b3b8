/* Following the program counter. The encodings are gfx900's, unless a test names another chip. */
#include "isa/moves.h"
#include "isa/trace.h"
#include "unit.h"

#define LITERAL 255
#define ZERO 128
#define GETPC(d) (0xbe801c00 | (d) << 16)
#define SETPC(s) (0xbe801d00 | (s))
#define SWAPPC(d, s) (0xbe801e00 | (d) << 16 | (s))
#define MOV32(d, s) (0xbe800000 | (d) << 16 | (s))
#define MOV64(d, s) (0xbe800100 | (d) << 16 | (s))
#define SOP2(op, d, a, b) (0x80000000 | (op) << 23 | (d) << 16 | (b) << 8 | (a))
#define ADD(d, a, b) SOP2(0, d, a, b)
#define SUB(d, a, b) SOP2(1, d, a, b)
#define ADDC(d, a, b) SOP2(4, d, a, b)
#define SUBB(d, a, b) SOP2(5, d, a, b)
#define LOAD(words, d, base) (0xc0020000 | __builtin_ctz(words) << 18 | (d) << 6 | (base) / 2)
#define V_MOV(d, s) (0x7e000200 | (d) << 17 | (s))
#define CBRANCH(words) (0xbf840000 | (uint16_t)(words))
#define END 0xbf810000

/* The targets of all references, and then a "!" for each escape, as in "0x40 0x48 !". */
static void assert_trace_on(const char *chip, struct span code, const char *expected)
{
	AUTO_FREE struct program program = program_decode(chip_by_name(chip), code);
	AUTO_TRACE trace = trace_program(&program, NULL);
	char text[200] = "", *end = text;

	for (size_t i = 0; i < trace.references.count; i++) {
		long long target = trace.references.at[i].target;

		end += sprintf(end, " %s0x%llx", target < 0 ? "-" : "", llabs(target));
	}
	for (size_t i = 0; i < trace.escapes.count; i++)
		end += sprintf(end, " !");
	assert_string_equal(text + !!*text, expected);
}

#define assert_trace(expected, ...) assert_trace_on("gfx900", WORDS(__VA_ARGS__), expected)

static void one_counter_feeds_many_sums_through_copies_and_branches(void **state)
{
	(void)state;
	assert_trace("0x104 0x204", GETPC(4), ADD(6, 4, LITERAL), 0x100, ADDC(7, 5, ZERO),
		     ADD(8, LITERAL, 4), 0x200, ADDC(9, 5, ZERO), END);
	assert_trace("0x104 -0xfc", GETPC(4), MOV64(8, 4), MOV32(12, 8), MOV64(4, ZERO), CBRANCH(3),
		     ADD(8, 8, LITERAL), 0x100, END, SUB(12, 12, LITERAL), 0x100,
		     SUBB(13, 13, ZERO), END);
	/* The counter outlives a loop and a call. */
	assert_trace("0x104", GETPC(4), SWAPPC(30, 10), CBRANCH(-2), ADD(6, 4, LITERAL), 0x100,
		     END);
}

static void distances_come_in_every_kind_of_operand(void **state)
{
	(void)state;
	assert_trace("0x104 0x144", GETPC(4), ADD(4, 4, LITERAL), 0x100, ADD(4, 4, ZERO + 64), END);
	assert_trace("0x84", GETPC(4), LOAD(1, 0, 4), 0x80, END);
	assert_trace("0x84", GETPC(4), 0xb7040080 /* s_addk_i32 s4, 0x80 */, END);
	assert_trace("0x108", GETPC(4), SOP2(2, 6, LITERAL, ZERO + 4), 0x100, ADD(4, 4, 6),
		     ADDC(5, 5, ZERO), SETPC(4));
	/* s_getpc_b64, s_wait_alu, s_sext_i32_i16, s_add_co_u32, s_wait_alu, s_add_co_ci_u32 */
	assert_trace_on("gfx1201",
			WORDS(0xbe824700, 0xbf88fffe, 0xbe830f03, 0x800202ff, 0xffffee70,
			      0xbf88fffe, 0x8203ff03, 0xffffffff),
			"-0x118c");
	/* s_get_pc_i64, s_prefetch_inst, s_add_nc_u64, s_add_pc_i64 */
	assert_trace_on("gfx1250",
			WORDS(0xbe804700, 0xf4048000, 0x34007c00, 0xa980fe00, 0xffffef70,
			      0xffffffff, 0xbe804bff, 0x1000),
			"-0x108c 0x1020");
}

static void a_register_that_was_overwritten_holds_no_counter(void **state)
{
	(void)state;
	assert_trace("", GETPC(6), LOAD(4, 4, 0), 0, ADD(6, 6, LITERAL), 0x100, END);
	assert_trace("", GETPC(6), 0x7e0c0500 /* v_readfirstlane_b32 s6, v0 */, V_MOV(0, 6), END);
	assert_trace("", GETPC(6), 0xd0ca0006, 0x00020300 /* v_cmp_eq_u32 s[6:7] */, V_MOV(0, 6),
		     END);
	/* The high half is the same wherever the code lies. */
	assert_trace("", GETPC(6), V_MOV(0, 7), END);
}

static void a_use_that_cannot_be_followed_is_reported(void **state)
{
	(void)state;
	assert_trace("!", GETPC(4), V_MOV(0, 4), END);
	assert_trace("!", GETPC(4), ADD(4, 4, 8), END);
	assert_trace("!", GETPC(4), MOV32(9, 4), END);
	assert_trace("!", GETPC(4), 0xdc508000, 0x01040000 /* global_load_dword v1, v0, s[4:5] */,
		     END);
	/* v_writelane_b32 v1, s4, 3, and then v_readlane_b32 s6 from that lane or the next */
	assert_trace("!", GETPC(4), 0xd28a0001, 0x00010604, 0xd2890006, 0x00010701,
		     ADD(6, 6, ZERO + 8), END);
	assert_trace("", GETPC(4), 0xd28a0001, 0x00010604, 0xd2890006, 0x00010901,
		     ADD(6, 6, ZERO + 8), END);
	/* Two counters meet, and one sum cannot be right for both. */
	assert_trace("!", GETPC(4), CBRANCH(1), GETPC(4), ADD(4, 4, LITERAL), 0x100, END);
	/* A jump table. */
	assert_trace("0x14 !", GETPC(4), ADD(4, 4, LITERAL), 0x10, ADD(4, 4, 8), SETPC(4), END,
		     END);
	/* The subroutine overwrites the register, perhaps with its result. */
	assert_trace("0x1c !", GETPC(4), ADD(6, 4, ZERO + 24), SWAPPC(30, 6), ADD(8, 4, LITERAL),
		     0x100, END, S_NOP, MOV32(4, 0), SETPC(30));
}

static void subroutines_get_the_counter_however_they_are_called(void **state)
{
	(void)state;
	assert_trace("0x10 0x104", GETPC(4), ADD(6, 4, ZERO + 12), SWAPPC(30, 6), END,
		     ADD(8, 4, LITERAL), 0x100, SETPC(30));
	assert_trace("0x104", GETPC(4), SWAPPC(30, 10), END, ADD(8, 4, LITERAL), 0x100, SETPC(30));
}

static void a_table_in_the_code_is_not_read_as_instructions(void **state)
{
	struct span code = WORDS(GETPC(0), LOAD(2, 2, 0), 12, END, 0xbf820001 /* -1.016 */, 0);
	AUTO_FREE struct program program = program_decode(chip_by_name("gfx900"), code);
	AUTO_TRACE trace = trace_program(&program, NULL);

	(void)state;
	assert_true(trace_is_code(&trace, program_find(&program, 12)));
	assert_false(trace_is_code(&trace, program_find(&program, 16)));
	assert_int_equal(trace.escapes.count, 0);
}

static struct reference first_reference(struct span code)
{
	AUTO_FREE struct program program = program_decode(chip_by_name("gfx900"), code);
	AUTO_TRACE trace = trace_program(&program, NULL);

	assert_int_equal(trace.references.count, 1);
	return trace.references.at[0];
}

static void a_distance_reads_back_as_it_was_set(void **state)
{
	const struct span forms[] = {
		WORDS(GETPC(0), ADD(0, 0, LITERAL), 1, ADDC(1, 1, LITERAL), 0),
		WORDS(GETPC(0), ADD(0, 0, LITERAL), 1, ADDC(1, 1, ZERO)),
		WORDS(GETPC(0), SUB(0, 0, LITERAL), 1, SUBB(1, 1, ZERO)),
	};

	(void)state;
	for (size_t i = 0; i < 3000; i++) {
		AUTO_FREE struct gcnpatch_buffer code = buffer_copy(forms[i % ARRAY_SIZE(forms)]);
		struct reference reference = first_reference(span_of(&code));
		uint64_t distance = (int32_t)next_random();

		assert_true(reference_set(code.data, &reference, distance));
		reference = first_reference(span_of(&code));
		assert_int_equal(reference_distance(&reference), distance);
	}
}

static void a_short_field_refuses_a_distance_that_it_cannot_hold(void **state)
{
	const struct span forms[] = {
		WORDS(GETPC(0), ADD(0, 0, ZERO + 16), ADDC(1, 1, ZERO)),
		WORDS(GETPC(0), LOAD(1, 0, 0), 16),
		WORDS(GETPC(0), MOV32(2, ZERO + 16), ADD(0, 0, 2)),
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
		AUTO_FREE struct gcnpatch_buffer code = buffer_copy(forms[i]);
		struct reference reference = first_reference(span_of(&code));

		assert_int_equal(reference.target, 4 + 16);
		assert_true(reference_set(code.data, &reference, 16));
		assert_false(reference_set(code.data, &reference, 1 << 20));
	}
}

static void random_code_is_traced_to_an_end(void **state)
{
	(void)state;
	for (int round = 0; round < 3000; round++) {
		uint32_t words[40];

		for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
			uint32_t a = next_random() % 4 * 2, b = next_random() % 4 * 2;
			const uint32_t choices[] = {
				GETPC(a),      SETPC(a),
				SWAPPC(a, b),  MOV64(a, b),
				ADD(a, b, a),  ADD(a, b, ZERO + 4 * (next_random() % 16)),
				V_MOV(0, a),   CBRANCH(next_random() % 20 - 10),
				next_random(),
			};

			words[i] = choices[next_random() % ARRAY_SIZE(choices)];
		}
		AUTO_FREE struct program program =
			program_decode(chip_by_name("gfx900"), span_at(words, sizeof(words)));
		AUTO_TRACE trace = trace_program(&program, NULL);

		for (size_t i = 1; i < trace.references.count; i++)
			assert_true(trace.references.at[i - 1].at < trace.references.at[i].at);
	}
}

static void assert_follows(struct span before, struct span after, uint64_t offset, int64_t expected)
{
	AUTO_FREE struct program old = program_decode(chip_by_name("gfx900"), before);
	AUTO_FREE struct program new = program_decode(chip_by_name("gfx900"), after);
	struct moves moves = { 0 };

	moves_find(&moves, &old, &new);
	assert_int_equal(moves_follow(&moves, &offset) ? (int64_t)offset : -1, expected);
}

static void a_place_is_followed_only_where_that_is_certain(void **state)
{
	const uint32_t a = V_MOV(1, 0), b = V_MOV(2, 0), c = V_MOV(3, 0), x = V_MOV(9, 0);

	(void)state;
	assert_follows(WORDS(a, b, c, END), WORDS(a, x, b, c, END), 8, 12);
	assert_follows(WORDS(a, b, c, END), WORDS(a, x, b, c, END), 4, -1);
	assert_follows(WORDS(a, b, c, END), WORDS(a, b, c, x, END), 4, 4);
	assert_follows(WORDS(a, b, c, END), WORDS(x, b, x, END), 4, 4);
	assert_follows(WORDS(a, b, c, END), WORDS(x, a, b, END), 4, -1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(one_counter_feeds_many_sums_through_copies_and_branches),
		cmocka_unit_test(distances_come_in_every_kind_of_operand),
		cmocka_unit_test(a_register_that_was_overwritten_holds_no_counter),
		cmocka_unit_test(a_use_that_cannot_be_followed_is_reported),
		cmocka_unit_test(subroutines_get_the_counter_however_they_are_called),
		cmocka_unit_test(a_table_in_the_code_is_not_read_as_instructions),
		cmocka_unit_test(a_distance_reads_back_as_it_was_set),
		cmocka_unit_test(a_short_field_refuses_a_distance_that_it_cannot_hold),
		cmocka_unit_test(random_code_is_traced_to_an_end),
		cmocka_unit_test(a_place_is_followed_only_where_that_is_certain),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
