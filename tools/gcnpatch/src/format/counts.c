#include "format/counts.h"

#include <limits.h>

enum {
	MAX_VGPRS = 256,
	MAX_SGPRS = 108, /* with the reserved ones */
	VCC_SGPRS = 2,
	SGPR_BLOCK = 8,
	ACCUMULATOR_BLOCK = 4,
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

struct gcnpatch_registers counts_declared(const struct kernel *kernel)
{
	struct gcnpatch_registers counts = { kernel->metadata.vgprs, kernel->metadata.sgprs, 0 };
	unsigned int first_accumulator = UINT_MAX;

	/* A chip that we know only by name may count in other blocks. */
	if (!kernel->isa.chip && counts.vgprs)
		return counts;
	for (size_t i = 0; i < kernel->field_count; i++) {
		const struct count_field *field = &kernel->fields[i];
		const uint8_t *at = kernel->layer->bytes.data + field->at;

		if (field->kind == COUNT_VGPRS) {
			lower_to(&counts.vgprs, get_le(at, field->size));
		} else if (field->kind == COUNT_SGPRS) {
			lower_to(&counts.sgprs, get_le(at, field->size));
		} else if (field->kind == COUNT_RSRC1) {
			lower_to(&counts.vgprs, get_blocks(at, vgpr_blocks, vgpr_block(kernel)));
			lower_to(&counts.sgprs, rsrc1_counts_sgprs(kernel) ?
							get_blocks(at, sgpr_blocks, SGPR_BLOCK) :
							MAX_SGPRS);
		} else if (field->kind == COUNT_RSRC3) {
			first_accumulator = get_blocks(at, accumulator_offset, ACCUMULATOR_BLOCK);
		}
	}
	if (counts.vgprs > first_accumulator) {
		counts.agprs = counts.vgprs - first_accumulator;
		counts.vgprs = first_accumulator;
	}
	return counts;
}

static int plan_one(const char *what, unsigned int request, unsigned int limit, unsigned int *count)
{
	if (!request)
		return 0;
	if (request > limit)
		return fail(ERANGE, "cannot declare %u %s: the chip allows %u", request, what,
			    limit);
	if (request < *count)
		return fail(ERANGE,
			    "cannot declare %u %s: the kernel has %u, and counts are only raised",
			    request, what, *count);
	*count = request;
	return 0;
}

int counts_plan(const struct kernel *kernel, const struct gcnpatch_registers *request,
		struct gcnpatch_registers *counts)
{
	/* Before gfx8 a wave has 104 SGPRs, and VCC counts among them. */
	unsigned int sgprs = kernel->isa.chip && kernel->isa.chip->generation < 8 ? 104 : MAX_SGPRS;
	int err = 0;

	*counts = kernel->public.registers;
	if (request->vgprs || request->sgprs || request->agprs)
		err = kernel_check_chip(kernel);
	if (!err && request->agprs && !is_unified(kernel))
		err = fail(EINVAL, "%s does not count AGPRs apart from VGPRs",
			   kernel->public.target);
	if (!err)
		err = plan_one("VGPRs", request->vgprs, MAX_VGPRS, &counts->vgprs);
	if (!err)
		err = plan_one("AGPRs", request->agprs, MAX_VGPRS, &counts->agprs);
	if (!err)
		err = plan_one("SGPRs", request->sgprs,
			       sgprs - (kernel->reserves_sgprs ? VCC_SGPRS : 0), &counts->sgprs);
	return err;
}

static void raise_field(uint8_t *at, size_t size, unsigned int count)
{
	put_le(at, size, MAX(get_le(at, size), count));
}

struct gcnpatch_registers counts_raise(const struct kernel *kernel,
				       const struct gcnpatch_registers *request, uint8_t *layer)
{
	unsigned int vgprs = MAX(request->vgprs, kernel->public.registers.vgprs);
	unsigned int agprs = MAX(request->agprs, kernel->public.registers.agprs);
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
