#include "format/descriptor.h"

#define PREFIX ".amdhsa_"
#define PRELOAD_ENTRY 256

enum role {
	ROLE_SETTING,
	ROLE_SIZE,
	ROLE_REGISTERS,
	ROLE_USER_SGPRS, /* together they decide the registers' order, so they are set together */
};

/* Where a field has other meanings elsewhere, it holds for these chips. */
enum chips {
	ALL,
	UNIFIED,
	BEFORE_GFX10,
	FROM_GFX10,
	GFX10_11,
	BEFORE_GFX12,
	FROM_GFX11,
	FROM_GFX12,
	GFX125,
	WAVE_OFFSET,
	ARCHITECTED,
};

#define FIELD(name, at, shift, width, chips, role)                              \
	{                                                                       \
		PREFIX #name, DESCRIPTOR_##at, shift, width, chips, ROLE_##role \
	}

static const struct directive {
	const char *name;
	uint8_t at, shift, width;
	enum chips chips;
	enum role role;
} directives[] = {
	/* clang-format off */
	FIELD(group_segment_fixed_size,         LDS,         0, 32, ALL,          SIZE),
	FIELD(private_segment_fixed_size,       SCRATCH,     0, 32, ALL,          SIZE),
	FIELD(kernarg_size,                     KERNARG,     0, 32, ALL,          SETTING),
	FIELD(accum_offset,                     RSRC3,       0,  6, UNIFIED,      REGISTERS),
	FIELD(tg_split,                         RSRC3,      16,  1, UNIFIED,      SETTING),
	FIELD(shared_vgpr_count,                RSRC3,       0,  4, GFX10_11,     SETTING),
	FIELD(inst_pref_size,                   RSRC3,       4,  6, FROM_GFX11,   SETTING),
	FIELD(named_barrier_count,              RSRC3,      14,  3, GFX125,       SETTING),
	FIELD(next_free_vgpr,                   RSRC1,       0,  6, ALL,          REGISTERS),
	FIELD(next_free_sgpr,                   RSRC1,       6,  4, BEFORE_GFX10, REGISTERS),
	FIELD(reserve_vcc,                      RSRC1,       0,  0, ALL,          REGISTERS),
	FIELD(reserve_flat_scratch,             RSRC1,       0,  0, ALL,          REGISTERS),
	FIELD(reserve_xnack_mask,               RSRC1,       0,  0, ALL,          REGISTERS),
	FIELD(float_round_mode_32,              RSRC1,      12,  2, ALL,          SETTING),
	FIELD(float_round_mode_16_64,           RSRC1,      14,  2, ALL,          SETTING),
	FIELD(float_denorm_mode_32,             RSRC1,      16,  2, ALL,          SETTING),
	FIELD(float_denorm_mode_16_64,          RSRC1,      18,  2, ALL,          SETTING),
	FIELD(dx10_clamp,                       RSRC1,      21,  1, BEFORE_GFX12, SETTING),
	FIELD(round_robin_scheduling,           RSRC1,      21,  1, FROM_GFX12,   SETTING),
	FIELD(ieee_mode,                        RSRC1,      23,  1, BEFORE_GFX12, SETTING),
	FIELD(fp16_overflow,                    RSRC1,      26,  1, ALL,          SETTING),
	FIELD(workgroup_processor_mode,         RSRC1,      29,  1, FROM_GFX10,   SETTING),
	FIELD(memory_ordered,                   RSRC1,      30,  1, FROM_GFX10,   SETTING),
	FIELD(forward_progress,                 RSRC1,      31,  1, FROM_GFX10,   SETTING),
	FIELD(enable_private_segment,           RSRC2,       0,  1, ARCHITECTED,  SETTING),
	FIELD(system_sgpr_private_segment_wavefront_offset, RSRC2, 0, 1, WAVE_OFFSET, SETTING),
	FIELD(user_sgpr_count,                  RSRC2,       1,  5, ALL,          USER_SGPRS),
	FIELD(system_sgpr_workgroup_id_x,       RSRC2,       7,  1, ALL,          SETTING),
	FIELD(system_sgpr_workgroup_id_y,       RSRC2,       8,  1, ALL,          SETTING),
	FIELD(system_sgpr_workgroup_id_z,       RSRC2,       9,  1, ALL,          SETTING),
	FIELD(system_sgpr_workgroup_info,       RSRC2,      10,  1, ALL,          SETTING),
	FIELD(system_vgpr_workitem_id,          RSRC2,      11,  2, ALL,          SETTING),
	FIELD(exception_fp_ieee_invalid_op,     RSRC2,      24,  1, ALL,          SETTING),
	FIELD(exception_fp_denorm_src,          RSRC2,      25,  1, ALL,          SETTING),
	FIELD(exception_fp_ieee_div_zero,       RSRC2,      26,  1, ALL,          SETTING),
	FIELD(exception_fp_ieee_overflow,       RSRC2,      27,  1, ALL,          SETTING),
	FIELD(exception_fp_ieee_underflow,      RSRC2,      28,  1, ALL,          SETTING),
	FIELD(exception_fp_ieee_inexact,        RSRC2,      29,  1, ALL,          SETTING),
	FIELD(exception_int_div_zero,           RSRC2,      30,  1, ALL,          SETTING),
	FIELD(user_sgpr_private_segment_buffer, PROPERTIES,  0,  1, ALL,          USER_SGPRS),
	FIELD(user_sgpr_dispatch_ptr,           PROPERTIES,  1,  1, ALL,          USER_SGPRS),
	FIELD(user_sgpr_queue_ptr,              PROPERTIES,  2,  1, ALL,          USER_SGPRS),
	FIELD(user_sgpr_kernarg_segment_ptr,    PROPERTIES,  3,  1, ALL,          USER_SGPRS),
	FIELD(user_sgpr_dispatch_id,            PROPERTIES,  4,  1, ALL,          USER_SGPRS),
	FIELD(user_sgpr_flat_scratch_init,      PROPERTIES,  5,  1, ALL,          USER_SGPRS),
	FIELD(user_sgpr_private_segment_size,   PROPERTIES,  6,  1, ALL,          USER_SGPRS),
	FIELD(wavefront_size32,                 PROPERTIES, 10,  1, FROM_GFX10,   SETTING),
	FIELD(uses_dynamic_stack,               PROPERTIES, 11,  1, ALL,          SETTING),
	FIELD(user_sgpr_kernarg_preload_length, PROPERTIES, 16,  7, ALL,          USER_SGPRS),
	FIELD(user_sgpr_kernarg_preload_offset, PROPERTIES, 23,  9, ALL,          USER_SGPRS),
	/* clang-format on */
};

_Static_assert(ARRAY_SIZE(directives) <= 64, "a set of directives has 64 bits");

/* 0 if the chip has no such field. */
static unsigned int width_on(const struct chip *chip, const struct directive *directive)
{
	unsigned int generation = chip->generation, width = directive->width;
	const bool has[] = {
		[ALL] = true,
		[UNIFIED] = chip->accumulators == ACC_UNIFIED,
		[BEFORE_GFX10] = generation < 10,
		[FROM_GFX10] = generation >= 10,
		[GFX10_11] = generation == 10 || generation == 11,
		[BEFORE_GFX12] = generation < 12,
		[FROM_GFX11] = generation >= 11,
		[FROM_GFX12] = generation >= 12,
		[GFX125] = chip->gfx125,
		[WAVE_OFFSET] = !chip_architects_scratch(chip),
		[ARCHITECTED] = chip_architects_scratch(chip),
	};

	if (generation >= 12 && !strcmp(directive->name, PREFIX "inst_pref_size"))
		width = 8;
	if (chip->gfx125 && !strcmp(directive->name, PREFIX "user_sgpr_count"))
		width = 6;
	return has[directive->chips] ? width : 0;
}

static unsigned int get(const struct chip *chip, const struct directive *directive,
			const uint8_t *descriptor)
{
	return get_bits(get32(descriptor + directive->at), directive->shift,
			width_on(chip, directive));
}

static const uint8_t *descriptor_of(const struct kernel *kernel)
{
	return kernel->layer->bytes.data + kernel->record_at;
}

const char *gcnpatch_directive(const struct gcnpatch_kernel *public, size_t index,
			       unsigned int *value)
{
	const struct kernel *kernel = kernel_of(public);

	for (size_t i = 0; i < ARRAY_SIZE(directives); i++) {
		if (directives[i].role == ROLE_SIZE || directives[i].role == ROLE_REGISTERS ||
		    index--)
			continue;
		*value = 0;
		if (kernel->record == RECORD_DESCRIPTOR && kernel->isa.chip)
			*value = get(kernel->isa.chip, &directives[i], descriptor_of(kernel));
		return directives[i].name;
	}
	return NULL;
}

static uint64_t with_role(enum role role)
{
	uint64_t set = 0;

	for (size_t i = 0; i < ARRAY_SIZE(directives); i++)
		set |= directives[i].role == role ? BIT(i) : 0;
	return set;
}

bool descriptor_state(struct descriptor_edit *edit, struct span directive)
{
	for (size_t i = 0; i < ARRAY_SIZE(directives); i++) {
		if (!span_equal(directive, span_string(directives[i].name + strlen(PREFIX))))
			continue;
		edit->stated |= BIT(i);
		return true;
	}
	return false;
}

static uint64_t directives_to_set(const struct descriptor_edit *edit)
{
	uint64_t together = with_role(ROLE_USER_SGPRS);

	return edit->stated | (edit->stated & together ? together : 0);
}

static void warn_of(const struct kernel *kernel, const struct descriptor_edit *edit, uint64_t set,
		    const struct gcnpatch_request *request, const char *message)
{
	size_t count = 0;

	error_set("%s", message);
	for (size_t i = 0; i < ARRAY_SIZE(directives); i++) {
		unsigned int old = get(kernel->isa.chip, &directives[i], descriptor_of(kernel));

		/* The assembler works out the count from the others. */
		if (in_set(set, i) && old != get(kernel->isa.chip, &directives[i], edit->bytes) &&
		    strcmp(directives[i].name, PREFIX "user_sgpr_count") != 0)
			error_append("%s %s %u", count++ ? "," : "", directives[i].name, old);
	}
	if (count)
		warning(request, "%s", gcnpatch_error());
}

void descriptor_apply(const struct kernel *kernel, const struct descriptor_edit *edit,
		      uint8_t *descriptor, const struct gcnpatch_request *request)
{
	const struct chip *chip = kernel->isa.chip;
	uint64_t set = directives_to_set(edit);

	for (size_t i = 0; i < ARRAY_SIZE(directives); i++) {
		const struct directive *directive = &directives[i];

		if (in_set(set, i))
			put_bits(descriptor + directive->at, directive->shift,
				 width_on(chip, directive), get(chip, directive, edit->bytes));
	}
	warn_of(kernel, edit, ~set, request,
		"the text's descriptor leaves out settings that are not at their defaults, and these stay:");
	warn_of(kernel, edit, set & ~edit->stated, request,
		"the text's descriptor lists its user SGPRs, and these are gone:");
}

const char *descriptor_first_change(const struct kernel *kernel, const struct descriptor_edit *edit)
{
	for (size_t i = 0; i < ARRAY_SIZE(directives); i++) {
		const struct directive *directive = &directives[i];

		if (in_set(directives_to_set(edit), i) && directive->role != ROLE_REGISTERS &&
		    get(kernel->isa.chip, directive, edit->bytes) !=
			    get(kernel->isa.chip, directive, descriptor_of(kernel)))
			return directive->name;
	}
	return NULL;
}

bool descriptor_states(const struct descriptor_edit *edit, size_t field)
{
	for (size_t i = 0; i < ARRAY_SIZE(directives); i++) {
		if (directives[i].at == field && in_set(edit->stated, i))
			return true;
	}
	return false;
}

size_t descriptor_preload_entry(const struct kernel *kernel, const uint8_t *layer)
{
	if (kernel->record != RECORD_DESCRIPTOR || kernel->isa.chip->accumulators != ACC_UNIFIED)
		return 0;
	return get_bits(get32(layer + kernel->record_at + DESCRIPTOR_PROPERTIES), 16, 7) ?
		       PRELOAD_ENTRY :
		       0;
}
