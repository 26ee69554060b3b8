/* Whether the registers that new code names are there when it runs. */
#include "asm/lines.h"
#include "edit/callers.h"
#include "edit/check.h"
#include "edit/usage.h"

struct need {
	struct gcnpatch_registers counts; /* the SGPRs with the reserved ones */
	unsigned int reserved;
	bool calls;
};

struct judge {
	const struct edit *edit;
	const struct revision *revision;
	struct need new, old;
	bool knows_old; /* measuring takes a run of llvm-mc, so that waits until it matters */
};

/* The kernel whose waves run the code. */
struct host {
	const struct kernel *kernel;
	const uint8_t *layer;
	const struct resources *resources;
};

static struct usage read_usage(const struct kernel *kernel, const struct trace *trace,
			       const struct gcnpatch_request *request)
{
	AUTO_LINES lines = { .isa = kernel->isa };
	struct usage usage = { 0 };
	bool warned;

	lines_add(&lines, trace->program);
	warned = lines_disassemble(&lines);
	if (warned)
		warning(request, "registers are only partly checked: %s", gcnpatch_error());
	for (size_t i = 0; i < lines.list.count; i++) {
		const struct line *line = &lines.list.at[i];

		if (!is_checked(trace, line->insn))
			continue;
		usage_follow(lines.isa.chip, line->insn, &usage);
		if (line->text) {
			usage_from_text(line->text, &usage);
			continue;
		}
		if (!warned)
			warning(request,
				"the word 0x%08x at offset 0x%zx starts no known instruction of %s",
				line->insn->word, line->insn->at, lines.isa.chip->name);
		warned = true;
		if (lines.isa.chip->generation >= 8)
			usage_from_fields(trace->program, line->insn, &usage);
	}
	return usage;
}

static struct need measure(const struct kernel *kernel, const struct trace *trace,
			   const struct gcnpatch_request *request)
{
	struct usage usage = read_usage(kernel, trace, request);
	struct need need = { .counts = usage.numbered, .calls = usage.calls };

	if (kernel->isa.chip->accumulators == ACC_PARALLEL) {
		need.counts.vgprs = MAX(need.counts.vgprs, need.counts.agprs);
		need.counts.agprs = 0;
	}
	usage.xnack_mask |= !!strstr(kernel->public.target, ":xnack+");
	if (!kernel->reserves_sgprs)
		need.reserved = usage_reserved_sgprs(kernel->isa.chip, &usage);
	need.counts.sgprs += need.reserved;
	return need;
}

static const struct gcnpatch_registers *old_counts(struct judge *judge)
{
	const struct gcnpatch_request quiet = { 0 };

	if (!judge->knows_old)
		judge->old = measure(judge->edit->kernel, &judge->revision->old_trace, &quiet);
	judge->knows_old = true;
	return &judge->old.counts;
}

/*
 * Where both kinds share a file, aN is another name for the VGPR N places behind the first AGPR.
 * Hand-written kernels use both names for one register.
 */
static bool names_overlap(const struct gcnpatch_registers *counts, struct allocation allocation)
{
	return counts->agprs && counts->vgprs > allocation.first_agpr;
}

static bool may_overlap(struct judge *judge, const struct resources *resources)
{
	return resources->after.first_agpr == resources->before.first_agpr &&
	       old_counts(judge)->vgprs > resources->before.first_agpr;
}

static void advise_vector(struct judge *judge, const struct host *host, const char *option,
			  unsigned int count, unsigned int total)
{
	const struct resources *resources = host->resources;
	unsigned int fits;
	bool crowds = resources_crowd_out(host->kernel, host->layer, resources, total, &fits) &&
		      resources->workgroup;

	if (crowds && resources->workgroup_is_required) {
		error_append(", and more would leave no room for its work-groups of %u",
			     resources->workgroup);
		return;
	}
	error_append(host->kernel == judge->edit->kernel ? ": add %s %u" :
							   ": patch that with %s %u",
		     option, count);
	if (crowds)
		error_append(
			" --workgroup-size %u, if it is never launched with more work-items (it allows %u)",
			fits, resources->workgroup);
}

static void report(const struct judge *judge, const struct host *host, const char *kind,
		   unsigned int needed, unsigned int reserved, unsigned int has)
{
	error_set("the code needs %u %s", needed, kind);
	if (reserved)
		error_append(" (%u, and %u for VCC and the like)", needed - reserved, reserved);
	if (host->kernel == judge->edit->kernel)
		error_append(", but the kernel declares %u", has);
	else
		error_append(", but %s, which may call it, declares %u", host->kernel->public.name,
			     has);
}

/* Code that runs today with so many runs with them tomorrow, whatever the file says. */
static bool had_as_many(unsigned int needed, unsigned int old, unsigned int before,
			unsigned int after)
{
	return needed <= old && after >= before;
}

static int check_vgprs(struct judge *judge, const struct host *host)
{
	const struct gcnpatch_registers *need = &judge->new.counts;
	struct allocation before = host->resources->before, after = host->resources->after;
	unsigned int agprs = after.vgprs - after.first_agpr, limit = after.first_agpr;
	bool overlap;

	if (need->vgprs <= limit)
		return 0;
	overlap = agprs && may_overlap(judge, host->resources);
	/* If no one names the AGPRs, or the old code overlapped them too, all of the file is open.
	 */
	if (overlap || (!need->agprs && !judge->new.calls && host->kernel == judge->edit->kernel))
		limit = after.vgprs;
	if (need->vgprs <= limit ||
	    (after.first_agpr >= before.first_agpr &&
	     had_as_many(need->vgprs, old_counts(judge)->vgprs, before.vgprs, after.vgprs)))
		return 0;
	report(judge, host, "VGPRs", need->vgprs, 0, limit);
	if (overlap)
		advise_vector(judge, host, "--agprs", need->vgprs - after.first_agpr, need->vgprs);
	else
		advise_vector(judge, host, "--vgprs", need->vgprs,
			      roundup(need->vgprs, 4) + host->kernel->public.registers.agprs);
	return -ERANGE;
}

static int check_agprs(struct judge *judge, const struct host *host)
{
	struct allocation before = host->resources->before, after = host->resources->after;
	unsigned int need = judge->new.counts.agprs, has = after.vgprs - after.first_agpr;

	if (need <= has ||
	    had_as_many(need, old_counts(judge)->agprs, before.vgprs - before.first_agpr, has))
		return 0;
	report(judge, host, "AGPRs", need, 0, has);
	advise_vector(judge, host, "--agprs", need, after.first_agpr + need);
	return -ERANGE;
}

static int check_sgprs(struct judge *judge, const struct host *host)
{
	unsigned int need = judge->new.counts.sgprs, has = host->resources->after.sgprs;

	if (need <= has ||
	    had_as_many(need, old_counts(judge)->sgprs, host->resources->before.sgprs, has))
		return 0;
	report(judge, host, "SGPRs", need, judge->new.reserved, has);
	error_append(host->kernel == judge->edit->kernel ? ": add --sgprs %u" :
							   ": patch that with --sgprs %u",
		     need);
	return -ERANGE;
}

static int check_host(struct judge *judge, const struct host *host)
{
	const struct resources *resources = host->resources;
	int err = check_vgprs(judge, host);

	if (!err)
		err = check_agprs(judge, host);
	if (!err)
		err = check_sgprs(judge, host);
	if (!err && resources->after.first_agpr != resources->before.first_agpr &&
	    names_overlap(&judge->new.counts, resources->before) &&
	    names_overlap(old_counts(judge), resources->before))
		warning(judge->edit->request,
			"a0 was another name for v%u, and the old code may have relied on that: it is v%u now",
			resources->before.first_agpr, resources->after.first_agpr);
	return err;
}

static int check_function(struct judge *judge)
{
	AUTO_FREE struct callers callers = callers_of(judge->edit->kernel);
	const struct gcnpatch_registers *need = &judge->new.counts, *old = old_counts(judge);
	int err = 0;

	if (need->vgprs <= old->vgprs && need->agprs <= old->agprs && need->sgprs <= old->sgprs)
		return 0;
	for (size_t i = 0; i < callers.kernels.count && !err; i++) {
		const struct kernel *kernel = callers.kernels.at[i];
		struct resources resources = { 0 };
		const struct host host = { kernel, kernel->layer->bytes.data, &resources };

		resources.before = resources.after = counts_allocated(kernel, host.layer);
		err = check_host(judge, &host);
		/* Only the advice needs the metadata, which takes long to read for each kernel. */
		if (err && !resources_read(kernel, &resources))
			check_host(judge, &host);
	}
	if (!err)
		warning(judge->edit->request,
			"the function names more registers than it did, and its callers may keep values in those");
	return err;
}

int check_registers(const struct edit *edit, const struct revision *revision, const uint8_t *layer,
		    const struct resources *resources)
{
	struct judge judge = { .edit = edit, .revision = revision };

	judge.new = measure(edit->kernel, &revision->new_trace, edit->request);
	if (edit->kernel->public.is_function)
		return check_function(&judge);
	return check_host(&judge, &(struct host){ edit->kernel, layer, resources });
}
