#include "edit/resources.h"

/* The OpenCL drivers of the containers without metadata allow no more. */
#define LEGACY_WORKGROUP 256

enum {
	RSRC2_ENABLE_SCRATCH = 1 << 0,
	PROPERTY_SCRATCH_BUFFER = 1 << 0,
	PROPERTY_FLAT_SCRATCH_INIT = 1 << 5,
	PROPERTY_DYNAMIC_STACK = 1 << 11,
};

struct plan {
	const struct kernel *kernel;
	const struct gcnpatch_change *change;
	const struct source *source;
	uint8_t *layer;
	struct resources *resources;
	struct metadata own, stated; /* the file's, and the text's */
};

/* In the other containers, the driver has copies of the sizes that we do not know. */
static bool is_rocm(const struct kernel *kernel)
{
	const struct layer *layer = kernel->layer;

	return layer->format == &rocm_format &&
	       (!layer->parent || layer->parent->format != &opencl_format);
}

static int read_own(const struct kernel *kernel, struct resources *resources, struct metadata *own)
{
	int err = 0;

	*own = (struct metadata){ 0 };
	*resources = (struct resources){ .workgroup = LEGACY_WORKGROUP };
	resources->before = counts_allocated(kernel, kernel->layer->bytes.data);
	resources->after = resources->before;
	if (is_rocm(kernel)) {
		err = metadata_lookup(kernel->layer->bytes, kernel->name, own);
		resources->workgroup = own->required_workgroup ?: own->value[META_WORKGROUP];
		resources->workgroup_is_required = own->required_workgroup;
	}
	return err;
}

int resources_read(const struct kernel *kernel, struct resources *resources)
{
	struct metadata own;

	return read_own(kernel, resources, &own);
}

/* The metadata repeats some of the descriptor. Where the text has both, each is taken as it is. */
static void describe(struct plan *plan, enum metadata_key key, unsigned int before,
		     unsigned int after)
{
	if (before != after && !in_set(plan->stated.present, key))
		metadata_set(&plan->resources->metadata.set, key, after);
}

static void apply_directives(struct plan *plan)
{
	const struct kernel *kernel = plan->kernel;
	const uint8_t *old = kernel->layer->bytes.data + kernel->record_at;
	uint8_t *new = plan->layer + kernel->record_at;
	struct allocation before = plan->resources->before, after;

	descriptor_apply(kernel, &plan->source->descriptor, new, &plan->change->request);
	after = counts_allocated(kernel, plan->layer);
	describe(plan, META_VGPRS, before.vgprs, after.vgprs);
	describe(plan, META_AGPRS, before.vgprs - before.first_agpr,
		 after.vgprs - after.first_agpr);
	describe(plan, META_SGPRS, before.sgprs, after.sgprs);
	describe(plan, META_KERNARG, get32(old + DESCRIPTOR_KERNARG),
		 get32(new + DESCRIPTOR_KERNARG));
	describe(plan, META_DYNAMIC_STACK,
		 !!(get32(old + DESCRIPTOR_PROPERTIES) & PROPERTY_DYNAMIC_STACK),
		 !!(get32(new + DESCRIPTOR_PROPERTIES) & PROPERTY_DYNAMIC_STACK));
}

static uint8_t *field_of(const struct plan *plan, enum count_kind kind)
{
	for (size_t i = 0; i < plan->kernel->field_count; i++) {
		if (plan->kernel->fields[i].kind == kind)
			return plan->layer + plan->kernel->fields[i].at;
	}
	return NULL;
}

struct size {
	const char *name;
	enum count_kind kind;
	enum metadata_key key;
	size_t directive;
	const unsigned int *option;
	unsigned int old, limit;
};

/* An option overrides a directive, and that the text's metadata. */
static int set_size(struct plan *plan, const struct size *size)
{
	uint8_t *field = field_of(plan, size->kind);
	unsigned int value;

	if (size->option && (!field || !is_rocm(plan->kernel)))
		return fail(ENOTSUP, "the size of %s can be set only in ROCm code objects",
			    size->name);
	if (size->option)
		value = *size->option;
	else if (field && descriptor_states(&plan->source->descriptor, size->directive))
		value = get32(field);
	else if (field && in_set(plan->stated.present, size->key))
		value = plan->stated.value[size->key];
	else
		return 0;
	if (value > MAX(size->limit, size->old))
		return fail(ERANGE, "cannot declare %u bytes of %s: the chip allows %u", value,
			    size->name, size->limit);
	put_le(field, 4, value);
	if (size->option || value != size->old || in_set(plan->stated.present, size->key))
		metadata_set(&plan->resources->metadata.set, size->key, value);
	return 0;
}

/* A kernel that had no scratch gets none, whatever its size says, until this bit is set. */
static void enable_scratch(const struct plan *plan)
{
	const uint8_t *size = field_of(plan, COUNT_SCRATCH);
	uint8_t *record = plan->layer + plan->kernel->record_at;

	if (!is_rocm(plan->kernel) || !size || !get32(size) || plan->kernel->public.scratch_size)
		return;
	record[DESCRIPTOR_RSRC2] |= RSRC2_ENABLE_SCRATCH;
	if (!chip_architects_scratch(plan->kernel->isa.chip) &&
	    !(record[DESCRIPTOR_PROPERTIES] &
	      (PROPERTY_SCRATCH_BUFFER | PROPERTY_FLAT_SCRATCH_INIT)))
		warning(&plan->change->request,
			"the kernel has scratch now, but no SGPRs that lead to it: see .amdhsa_user_sgpr_private_segment_buffer");
}

static int set_sizes(struct plan *plan)
{
	const struct kernel *kernel = plan->kernel;
	const struct size sizes[] = {
		{ "LDS", COUNT_LDS, META_LDS, DESCRIPTOR_LDS, plan->change->lds_size,
		  kernel->public.lds_size, chip_max_lds(kernel->isa.chip) },
		{ "scratch", COUNT_SCRATCH, META_SCRATCH, DESCRIPTOR_SCRATCH,
		  plan->change->scratch_size, kernel->public.scratch_size,
		  isa_max_scratch(&kernel->isa) },
	};
	int err = 0;

	for (size_t i = 0; i < ARRAY_SIZE(sizes) && !err; i++)
		err = set_size(plan, &sizes[i]);
	if (!err)
		enable_scratch(plan);
	return err;
}

static int raise_registers(struct plan *plan)
{
	const struct gcnpatch_registers *request = &plan->change->request.registers;
	struct allocation stated = counts_allocated(plan->kernel, plan->layer);
	struct gcnpatch_registers counts = plan->kernel->public.registers, total;
	struct metadata *raise = &plan->resources->metadata.raise;
	int err;

	if (memcmp(&stated, &plan->resources->before, sizeof(stated)) != 0)
		counts = allocation_registers(stated);
	err = counts_check(plan->kernel, request, counts);
	if (err)
		return err;
	total = counts_raise(plan->kernel, request, counts, plan->layer);
	if (total.vgprs || total.sgprs) {
		metadata_set(raise, META_VGPRS, total.vgprs);
		metadata_set(raise, META_SGPRS, total.sgprs);
		metadata_set(raise, META_AGPRS, total.agprs);
	}
	plan->resources->after = counts_allocated(plan->kernel, plan->layer);
	return 0;
}

static int set_workgroup(struct plan *plan)
{
	struct resources *resources = plan->resources;
	unsigned int wanted = plan->change->workgroup_size;

	if (plan->own.present && plan->stated.required_workgroup) {
		resources->workgroup = plan->stated.required_workgroup;
		resources->workgroup_is_required = true;
	} else if (plan->own.present && in_set(plan->stated.present, META_WORKGROUP) &&
		   !resources->workgroup_is_required) {
		resources->workgroup = plan->stated.value[META_WORKGROUP];
	}
	if (!wanted)
		return 0;
	if (!in_set(plan->own.present, META_WORKGROUP))
		return fail(ENOTSUP,
			    "the file does not record how large the kernel's work-groups may be");
	if (resources->workgroup_is_required && wanted != resources->workgroup)
		return fail(ERANGE, "the kernel requires work-groups of %u", resources->workgroup);
	if (wanted > resources->workgroup)
		return fail(
			ERANGE,
			"cannot allow work-groups of %u: the code was made for %u, and the size is only lowered",
			wanted, resources->workgroup);
	resources->workgroup = wanted;
	metadata_set(&resources->metadata.set, META_WORKGROUP, wanted);
	return 0;
}

bool resources_crowd_out(const struct kernel *kernel, const uint8_t *layer,
			 const struct resources *resources, unsigned int vgprs, unsigned int *fits)
{
	unsigned int fitted = counts_largest_workgroup(kernel, kernel->layer->bytes.data,
						       resources->before.vgprs);

	*fits = counts_largest_workgroup(kernel, layer, vgprs);
	return *fits < fitted && (!resources->workgroup || *fits < resources->workgroup);
}

static int check_budget(const struct plan *plan)
{
	const struct resources *resources = plan->resources;
	unsigned int fits;

	if (!resources_crowd_out(plan->kernel, plan->layer, resources, resources->after.vgprs,
				 &fits))
		return 0;
	error_set("with %u vector registers, a work-group can have at most %u work-items",
		  resources->after.vgprs, fits);
	if (!resources->workgroup) {
		warning(&plan->change->request, "%s", gcnpatch_error());
		return 0;
	}
	if (resources->workgroup_is_required)
		error_append(", but the kernel requires %u", resources->workgroup);
	else
		error_append(
			", but the kernel allows %u: if it is never launched with more, add --workgroup-size %u",
			resources->workgroup, fits);
	return -ERANGE;
}

static int read_stated(struct plan *plan)
{
	const struct source *source = plan->source;
	int err;

	if (!source->object.size)
		return 0;
	err = metadata_lookup(span_of(&source->object), source->function, &plan->stated);
	if (err || !plan->stated.present)
		return err;
	if (plan->own.present && plan->kernel->record == RECORD_DESCRIPTOR) {
		plan->resources->metadata.object = span_of(&source->object);
		plan->resources->metadata.name = source->function;
		return 0;
	}
	warning(&plan->change->request,
		"the file has no such metadata for the kernel as %s has, and gets none",
		source->name);
	return 0;
}

static bool asks_for_more(const struct gcnpatch_change *change)
{
	const struct gcnpatch_registers *counts = &change->request.registers;

	return counts->vgprs || counts->sgprs || counts->agprs || change->lds_size ||
	       change->scratch_size || change->workgroup_size;
}

int resources_apply(const struct kernel *kernel, const struct gcnpatch_change *change,
		    const struct source *source, uint8_t *layer, struct resources *resources)
{
	struct plan plan = { .kernel = kernel,
			     .change = change,
			     .source = source,
			     .layer = layer,
			     .resources = resources };
	int err;

	*resources = (struct resources){ 0 };
	if (kernel->public.is_function && asks_for_more(change))
		return fail(
			EINVAL,
			"a function has no counts or sizes of its own: set those of the kernels that call it");
	if (kernel->public.is_function || !kernel->isa.chip)
		return asks_for_more(change) ? kernel_check_chip(kernel) : 0;
	err = read_own(kernel, resources, &plan.own);
	if (!err)
		err = read_stated(&plan);
	if (err)
		return err;
	if (source->has_descriptor)
		apply_directives(&plan);
	err = set_sizes(&plan);
	if (!err)
		err = raise_registers(&plan);
	if (!err)
		err = set_workgroup(&plan);
	return err ? err : check_budget(&plan);
}
