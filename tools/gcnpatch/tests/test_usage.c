/* Counting registers. With arguments, the last test reads those binaries instead of a fixture. */
#include "asm/lines.h"
#include "edit/usage.h"
#include "format/kernel.h"
#include "unit.h"

static char **paths;

static void assert_usage(const char *text, unsigned int vgprs, unsigned int sgprs,
			 unsigned int agprs)
{
	struct usage usage = { 0 };

	usage_from_text(text, &usage);
	assert_int_equal(usage.numbered.vgprs, vgprs);
	assert_int_equal(usage.numbered.sgprs, sgprs);
	assert_int_equal(usage.numbered.agprs, agprs);
}

static void text_counts_to_the_end_of_each_range(void **state)
{
	(void)state;
	assert_usage("s_endpgm", 0, 0, 0);
	assert_usage("s_load_dwordx8 s[8:15], s[4:5], 0x0", 0, 16, 0);
	assert_usage("v_fma_f32 v1, -|v20|, s9, neg(v3)", 21, 10, 0);
	assert_usage("v_mfma_f32_4x4x1f32 a[4:7], v0, v1, a[4:7]", 2, 0, 8);
	assert_usage("v_dual_mov_b32 v0, v1 :: v_dual_mov_b32 v9, s2", 10, 3, 0);
	assert_usage("v_mov_b16 v7.h, v1.l", 8, 0, 0);
	assert_usage("image_sample v0, [v1, v30], s[0:7], s[8:11] dmask:0x1 a16", 31, 12, 0);
}

static void text_that_only_looks_like_a_register_does_not_count(void **state)
{
	(void)state;
	assert_usage("v_mov_b32_e32 v0, 0xa5a5", 1, 0, 0);
	assert_usage("s_mov_b32 ttmp9, m0", 0, 0, 0);
	assert_usage("v_interp_p1_f32 v0, v1, attr32.x", 2, 0, 0);
	assert_usage("v_pk_add_f16 v0, v0, v0 op_sel:[1,0] neg_hi:[1,1]", 1, 0, 0);
}

static void bare_code_cannot_drop_what_its_text_asks_for(void **state)
{
	const char *text = "s_endpgm\n.rodata\n.amdhsa_kernel first\n.amdhsa_next_free_vgpr 8\n"
			   ".amdhsa_next_free_sgpr 8\n.amdhsa_group_segment_fixed_size 64\n"
			   ".end_amdhsa_kernel\n";
	AUTO_FREE char *path = fixture_path("default.hsaco");
	struct gcnpatch_buffer code;
	struct gcnpatch_file *file;

	(void)state;
	assert_int_equal(gcnpatch_open(path, &file), 0);
	assert_int_equal(
		gcnpatch_assemble(gcnpatch_kernel(file, 0), "text", text, strlen(text), &code),
		-EINVAL);
	assert_non_null(strstr(gcnpatch_error(), "changes .amdhsa_group_segment_fixed_size"));
	gcnpatch_close(file);
}

static void compare_counts(const struct kernel *kernel)
{
	AUTO_FREE struct program program = program_decode(kernel->isa.chip, kernel_code(kernel));
	AUTO_LINES lines = { .isa = kernel->isa };

	lines_add(&lines, &program);
	assert_int_equal(lines_disassemble(&lines), 0);
	for (size_t i = 0; i < lines.list.count; i++) {
		const struct line *line = &lines.list.at[i];
		struct usage exact = { 0 }, least = { 0 };

		if (!line->text) {
			fail_msg("LLVM sees no instruction at %s+%zu", kernel->public.name,
				 line->insn->at);
			return;
		}
		usage_from_text(line->text, &exact);
		usage_from_fields(&program, line->insn, &least);
		if (least.numbered.vgprs > exact.numbered.vgprs ||
		    least.numbered.sgprs > exact.numbered.sgprs)
			fail_msg("too many for %s: %s", kernel->public.target, line->text);
	}
}

static void compare_file(const char *path)
{
	const struct gcnpatch_kernel *kernel;
	struct gcnpatch_file *file;

	assert_int_equal(gcnpatch_open(path, &file), 0);
	assert_non_null(gcnpatch_kernel(file, 0));
	for (size_t i = 0; (kernel = gcnpatch_kernel(file, i)); i++)
		compare_counts(kernel_of(kernel));
	gcnpatch_close(file);
}

static void fields_never_count_more_than_the_text(void **state)
{
	AUTO_FREE char *fixture = fixture_path("bundle.hipfb");

	(void)state;
	if (!*paths)
		compare_file(fixture);
	for (; *paths; paths++)
		compare_file(*paths);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(text_counts_to_the_end_of_each_range),
		cmocka_unit_test(text_that_only_looks_like_a_register_does_not_count),
		cmocka_unit_test(bare_code_cannot_drop_what_its_text_asks_for),
		cmocka_unit_test(fields_never_count_more_than_the_text),
	};

	paths = argv + MIN(argc, 1);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
