/* Instruction lengths, control flow and references. The encodings are LLVM 22's. */
#include "isa/reference.h"
#include "unit.h"

static void assert_one_instruction(const char *chip, struct span code, enum flow flow)
{
	struct insn insn;

	assert_true(insn_decode(chip_by_name(chip), code, 0, &insn));
	assert_int_equal(insn.size, code.size);
	assert_int_equal(insn.flow, flow);
	code.size -= 4;
	assert_false(insn_decode(chip_by_name(chip), code, 0, &insn));
}

static void lengths_and_flow_follow_the_generation(void **state)
{
	(void)state;
	/* v_madak_f32 v0, v1, v2, 0xbf810000 */
	assert_one_instruction("gfx600", WORDS(0x42000501, 0xbf810000), FLOW_NEXT);
	/* s_load_dword s0, s[0:1], 0x1234 */
	assert_one_instruction("gfx700", WORDS(0xc00000ff, 0x00001234), FLOW_NEXT);
	/* s_setreg_imm32_b32 hwreg(1), 7 */
	assert_one_instruction("gfx600", WORDS(0xba80f801, 0x00000007), FLOW_NEXT);
	/* v_mov_b32_sdwa v0, v1 src0_sel:BYTE_1 */
	assert_one_instruction("gfx803", WORDS(0x7e0002f9, 0x00011601), FLOW_NEXT);
	/* v_madmk_f16 v0, v1, 0x1234, v2 */
	assert_one_instruction("gfx803", WORDS(0x48000501, 0x00001234), FLOW_NEXT);
	/* s_call_b64 s[0:1], 3 */
	assert_one_instruction("gfx900", WORDS(0xba800003), FLOW_BRANCH);
	/* s_setpc_b64 s[0:1] */
	assert_one_instruction("gfx900", WORDS(0xbe801d00), FLOW_INDIRECT);
	/* s_trap 2 */
	assert_one_instruction("gfx900", WORDS(0xbf920002), FLOW_END);
	/* s_trap 3 */
	assert_one_instruction("gfx900", WORDS(0xbf920003), FLOW_NEXT);
	/* v_mul_lo_u32 v0, 0x1234, v0 */
	assert_one_instruction("gfx1030", WORDS(0xd5690000, 0x000200ff, 0x00001234), FLOW_NEXT);
	/* image_sample v0, [v1, v5], s[0:7], s[8:11] dmask:1 dim:2D */
	assert_one_instruction("gfx1030", WORDS(0xf080010a, 0x00400001, 0x00000005), FLOW_NEXT);
	/* s_endpgm */
	assert_one_instruction("gfx1030", WORDS(0xbf810000), FLOW_END);
	/* s_endpgm */
	assert_one_instruction("gfx1100", WORDS(0xbfb00000), FLOW_END);
	/* s_branch 1 */
	assert_one_instruction("gfx1100", WORDS(0xbfa00001), FLOW_JUMP);
	/* s_cbranch_execz 1 */
	assert_one_instruction("gfx1100", WORDS(0xbfa50001), FLOW_BRANCH);
	/* s_setreg_imm32_b32 hwreg(1), 7 */
	assert_one_instruction("gfx1100", WORDS(0xb980f801, 0x00000007), FLOW_NEXT);
	/* v_add_co_ci_u32 v0, vcc_lo, v1, v2, vcc_lo */
	assert_one_instruction("gfx1100", WORDS(0x40000501), FLOW_NEXT);
	/* v_dual_mov_b32 v0, v1 :: v_dual_fmaak_f32 v1, v2, v3, 0x1234 */
	assert_one_instruction("gfx1100", WORDS(0xca020101, 0x00000702, 0x00001234), FLOW_NEXT);
	/* v_fma_f32_e64_dpp v0, v1, v2, v3 row_shl:1 */
	assert_one_instruction("gfx1100", WORDS(0xd6130000, 0x040e04fa, 0xff010101), FLOW_NEXT);
	/* image_sample v0, [v1, v5], s[0:7], s[8:11] dmask:1 dim:2D */
	assert_one_instruction("gfx1100", WORDS(0xf06c0105, 0x08000001, 0x00000005), FLOW_NEXT);
	/* lds_direct_load v1 */
	assert_one_instruction("gfx1100", WORDS(0xce100001), FLOW_NEXT);
	/* s_fmaak_f32 s0, s1, s2, 0x1234 */
	assert_one_instruction("gfx1201", WORDS(0xa2800201, 0x00001234), FLOW_NEXT);
	/* global_load_b32 v0, v1, s[0:1] */
	assert_one_instruction("gfx1201", WORDS(0xee050000, 0x00000000, 0x00000001), FLOW_NEXT);
	/* buffer_load_b32 v0, off, s[0:3], s4 */
	assert_one_instruction("gfx1201", WORDS(0xc4050004, 0x00800000, 0x00000000), FLOW_NEXT);
	/* image_sample v0, v1, s[0:7], s[8:11] dmask:1 dim:1D */
	assert_one_instruction("gfx1201", WORDS(0xe446c000, 0x04000000, 0x00000001), FLOW_NEXT);
	/* s_setpc_b64 s[0:1] */
	assert_one_instruction("gfx1201", WORDS(0xbe804800), FLOW_INDIRECT);
}

static void a_reference_survives_waits_and_swapped_operands(void **state)
{
	/* s_getpc_b64, s_wait_alu, s_sext_i32_i16, s_add_co_u32, s_wait_alu, s_add_co_ci_u32 */
	struct span code = WORDS(0xbe824700, 0xbf88fffe, 0xbe830f03, 0x800202ff, 0xffffee70,
				 0xbf88fffe, 0x8203ff03, 0xffffffff);
	AUTO_FREE struct program program = program_decode(chip_by_name("gfx1201"), code);
	AUTO_FREE struct references references = references_of(&program);

	(void)state;
	assert_int_equal(references.list.count, 1);
	assert_int_equal(references.list.at[0].target, (uint64_t)4 - 0x1190);
}

static struct reference first_reference(struct span code)
{
	const struct chip *chip = chip_by_name("gfx900");
	struct reference reference;
	struct insn getpc;

	assert_true(insn_decode(chip, code, 0, &getpc));
	assert_true(reference_decode(chip, code, &getpc, &reference));
	return reference;
}

static void a_distance_reads_back_as_it_was_set(void **state)
{
	const struct span forms[] = {
		WORDS(0xbe801c00, 0x8000ff00, 1, 0x8201ff01, 0), /* add, with two literals */
		WORDS(0xbe801c00, 0x8000ff00, 1, 0x82018001),	 /* add, with an inline 0 */
		WORDS(0xbe801c00, 0x8080ff00, 1, 0x82818001),	 /* subtract */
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

static void an_inline_constant_refuses_a_long_distance(void **state)
{
	AUTO_FREE struct gcnpatch_buffer code =
		buffer_copy(WORDS(0xbe801c00, 0x80009000, 0x82018001));
	struct reference reference = first_reference(span_of(&code));

	(void)state;
	assert_int_equal(reference.target, 4 + 16);
	assert_false(reference_set(code.data, &reference, 16 + 256));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lengths_and_flow_follow_the_generation),
		cmocka_unit_test(a_reference_survives_waits_and_swapped_operands),
		cmocka_unit_test(a_distance_reads_back_as_it_was_set),
		cmocka_unit_test(an_inline_constant_refuses_a_long_distance),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
