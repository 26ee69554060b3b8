/* Instruction lengths and control flow. The encodings are LLVM 22's. */
#include "isa/insn.h"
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
	/* s_add_nc_u64 s[0:1], s[0:1], 0xffffffffffffef70 */
	assert_one_instruction("gfx1250", WORDS(0xa980fe00, 0xffffef70, 0xffffffff), FLOW_NEXT);
	/* s_add_pc_i64 0x1234 */
	assert_one_instruction("gfx1250", WORDS(0xbe804bff, 0x00001234), FLOW_INDIRECT);
	/* v_dual_fma_f32 v0, v1, v2, v3 :: v_dual_fma_f32 v5, v6, v7, v8 */
	assert_one_instruction("gfx1250", WORDS(0xcf4d3101, 0x03020106, 0x05080700), FLOW_NEXT);
	/* v_wmma_scale_f32_16x16x128_f8f6f4 v[0:7], v[8:23], v[24:39], v[40:47], v1, v2 */
	assert_one_instruction("gfx1250", WORDS(0xcc350000, 0x04020501, 0xcc330000, 0x04a23108),
			       FLOW_NEXT);
	/* v_mfma_scale_f32_16x16x128_f8f6f4 a[200:203], v[72:75], v[8:11], a[200:203], v1, v2 */
	assert_one_instruction("gfx950", WORDS(0xd3ac0000, 0x00020501, 0xd3ad8cc8, 0x87221148),
			       FLOW_NEXT);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lengths_and_flow_follow_the_generation),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
