#include "format/counts.h"

#include <limits.h>

enum {
	MAX_VGPRS = 256,
	MAX_GFX125_VGPRS = 1024,
	MAX_SGPRS = 108, /* with the reserved ones */
	VCC_SGPRS = 2,
	SGPR_BLOCK = 8,
	ACCUMULATOR_BLOCK = 4,
	MAX_WORKGROUP = 1024,
	RSRC1_WGP_MODE = 1 << 29,
};

/* A count in blocks, less one: where it lies in RSRC1 or RSRC3. */
static const struct block_field {
	unsigned int shift, width;
} vgpr_blocks = { 0, 6 }, sgpr_blocks = { 6, 4 }, accumulator_offset = { 0, 6 };

static bool is_unified(const struct kernel *kernel)
{
	return kernel->isa.chip && kernel->isa.chip->accumulators == ACC_UNIFIED;
}

static unsigned int vgpr_block(const struct kernel *kernel)
{
	if (kernel->isa.chip && kernel->isa.chip->gfx125)
		return 16;
	return kernel->isa.wave32 || is_unified(kernel) ? 8 : 4;
}

/* From gfx10 on, every wave has all the SGPRs, and RSRC1's field must stay 0. */
static bool rsrc1_counts_sgprs(const struct kernel *kernel)
{
	return !kernel->isa.chip || kernel->isa.chip->generation < 10;
}

static unsigned int get_blocks(const uint8_t *word, struct block_field field, unsigned int block)
{
	return (get_bits(get32(word), field.shift, field.width) + 1) * block;
}

static void raise_blocks(uint8_t *word, struct block_field field, unsigned int block,
			 unsigned int count)
{
	if (count > get_blocks(word, field, block))
		put_bits(word, field.shift, field.width, howmany(count, block) - 1);
}

/* Hand-written kernels often leave at 0 the copies that only describe. */
static void lower_to(unsigned int *count, unsigned int copy)
{
	if (copy && (!*count || copy < *count))
		*count = copy;
}

static void lower_to_fields(const struct kernel *kernel, const uint8_t *layer,
			    struct allocation *counts)
{
	for (size_t i = 0; i < kernel->field_count; i++) {
		const struct count_field *field = &kernel->fields[i];
		const uint8_t *at = layer + field->at;

		if (field->kind == COUNT_VGPRS) {
			lower_to(&counts->vgprs, get_le(at, field->size));
		} else if (field->kind == COUNT_SGPRS) {
			lower_to(&counts->sgprs, get_le(at, field->size));
		} else if (field->kind == COUNT_RSRC1) {
			lower_to(&counts->vgprs, get_blocks(at, vgpr_blocks, vgpr_block(kernel)));
			lower_to(&counts->sgprs, rsrc1_counts_sgprs(kernel) ?
							 get_blocks(at, sgpr_blocks, SGPR_BLOCK) :
							 MAX_SGPRS);
		} else if (field->kind == COUNT_RSRC3) {
			counts->first_agpr = get_blocks(at, accumulator_offset, ACCUMULATOR_BLOCK);
		}
	}
	counts->first_agpr = MIN(counts->first_agpr, counts->vgprs);
}

struct allocation counts_allocated(const struct kernel *kernel, const uint8_t *layer)
{
	struct allocation counts = { .first_agpr = UINT_MAX };

	lower_to_fields(kernel, layer, &counts);
	return counts;
}

struct gcnpatch_registers allocation_registers(struct allocation counts)
{
	return (struct gcnpatch_registers){ counts.first_agpr, counts.sgprs,
					    counts.vgprs - counts.first_agpr };
}

/* Of the sizes that count in blocks, drivers take notice only where there is no exact one. */
static void publish_sizes(struct kernel *kernel)
{
	unsigned int lds_block = kernel->isa.chip && kernel->isa.chip->generation == 6 ? 256 : 512;
	unsigned int lds = 0, scratch = 0, lds_blocks = 0, scratch_blocks = 0;

	for (size_t i = 0; i < kernel->field_count; i++) {
		const struct count_field *field = &kernel->fields[i];
		uint32_t value = get_le(kernel->layer->bytes.data + field->at, field->size);

		if (field->kind == COUNT_LDS)
			lds = value;
		else if (field->kind == COUNT_RSRC2)
			lds_blocks = get_bits(value, 15, 9);
		else if (field->kind == COUNT_SCRATCH || field->kind == COUNT_SCRATCH_WORDS)
			scratch = field->kind == COUNT_SCRATCH ? value : 4 * value;
		else if (field->kind == COUNT_TMPRING)
			scratch_blocks = get_bits(value, 12, 13);
	}
	kernel->public.lds_size = lds ?: lds_blocks * lds_block;
	kernel->public.scratch_size = scratch ?: scratch_blocks * 1024 / 64;
}

void counts_publish(struct kernel *kernel)
{
	struct allocation counts = { kernel->metadata.vgprs, UINT_MAX, kernel->metadata.sgprs };

	/* A chip that we do not know may count in other blocks. */
	if (kernel->isa.chip || !counts.vgprs)
		lower_to_fields(kernel, kernel->layer->bytes.data, &counts);
	counts.first_agpr = MIN(counts.first_agpr, counts.vgprs);
	kernel->public.registers = allocation_registers(counts);
	publish_sizes(kernel);
}

unsigned int counts_largest_workgroup(const struct kernel *kernel, const uint8_t *layer,
				      unsigned int vgprs)
{
	const struct chip *chip = kernel->isa.chip;
	unsigned int simds = 4;

	/* From gfx10 on, a work-group has one compute unit of two SIMDs, or a pair of them. */
	if (chip->generation >= 10 && !chip->gfx125 && kernel->record &&
	    !(get32(layer + kernel->record_at + DESCRIPTOR_RSRC1) & RSRC1_WGP_MODE))
		simds = 2;
	return MIN(MAX_WORKGROUP,
		   simds * isa_waves_per_simd(&kernel->isa, vgprs) * kernel->public.wavefront_size);
}

static int check_one(const char *what, unsigned int request, unsigned int limit, unsigned int count)
{
	if (!request)
		return 0;
	if (request > limit)
		return fail(ERANGE, "cannot declare %u %s: the chip allows %u", request, what,
			    limit);
	if (request < count)
		return fail(ERANGE,
			    "cannot declare %u %s: the kernel has %u, and counts are only raised",
			    request, what, count);
	return 0;
}

int counts_check(const struct kernel *kernel, const struct gcnpatch_registers *request,
		 struct gcnpatch_registers counts)
{
	/* Before gfx8 a wave has 104 SGPRs, and VCC counts among them. */
	unsigned int sgprs = kernel->isa.chip && kernel->isa.chip->generation < 8 ? 104 : MAX_SGPRS;
	unsigned int vgprs =
		kernel->isa.chip && kernel->isa.chip->gfx125 ? MAX_GFX125_VGPRS : MAX_VGPRS;
	int err = 0;

	if (request->vgprs || request->sgprs || request->agprs)
		err = kernel_check_chip(kernel);
	if (!err && request->agprs && !is_unified(kernel))
		err = fail(EINVAL, "%s does not count AGPRs apart from VGPRs",
			   kernel->public.target);
	if (!err)
		err = check_one("VGPRs", request->vgprs, vgprs, counts.vgprs);
	if (!err)
		err = check_one("AGPRs", request->agprs, MAX_VGPRS, counts.agprs);
	if (!err)
		err = check_one("SGPRs", request->sgprs,
				sgprs - (kernel->reserves_sgprs ? VCC_SGPRS : 0), counts.sgprs);
	return err;
}

static void raise_field(uint8_t *at, size_t size, unsigned int count)
{
	put_le(at, size, MAX(get_le(at, size), count));
}

struct gcnpatch_registers counts_raise(const struct kernel *kernel,
				       const struct gcnpatch_registers *request,
				       struct gcnpatch_registers counts, uint8_t *layer)
{
	unsigned int vgprs = MAX(request->vgprs, counts.vgprs);
	unsigned int agprs = MAX(request->agprs, counts.agprs);
	struct gcnpatch_registers total = *request;

	for (size_t i = 0; i < kernel->field_count; i++) {
		uint8_t *at = layer + kernel->fields[i].at;

		if (kernel->fields[i].kind != COUNT_RSRC3 || !(request->vgprs || request->agprs))
			continue;
		raise_blocks(at, accumulator_offset, ACCUMULATOR_BLOCK, vgprs);
		if (agprs)
			total.vgprs = get_blocks(at, accumulator_offset, ACCUMULATOR_BLOCK) + agprs;
	}
	for (size_t i = 0; i < kernel->field_count; i++) {
		const struct count_field *field = &kernel->fields[i];
		uint8_t *at = layer + field->at;

		if (field->kind == COUNT_VGPRS) {
			raise_field(at, field->size, total.vgprs);
		} else if (field->kind == COUNT_SGPRS) {
			raise_field(at, field->size, total.sgprs);
		} else if (field->kind == COUNT_SGPRS_BUT_VCC) {
			raise_field(at, field->size, MAX(total.sgprs, VCC_SGPRS) - VCC_SGPRS);
		} else if (field->kind == COUNT_RSRC1) {
			raise_blocks(at, vgpr_blocks, vgpr_block(kernel), total.vgprs);
			if (rsrc1_counts_sgprs(kernel))
				raise_blocks(at, sgpr_blocks, SGPR_BLOCK, total.sgprs);
		}
	}
	return total;
}
