#include "cli.h"

unsigned int forms_held(const struct gcnpatch_file *file)
{
	const struct gcnpatch_part *part;
	unsigned int forms = 0;

	for (size_t i = 0; (part = gcnpatch_part(file, i)); i++)
		forms |= part->form;
	return forms;
}

static void print_part(const struct gcnpatch_part *part)
{
	static const char *const labels[] = {
		[0] = "", [GCNPATCH_IR] = "IR: ", [GCNPATCH_IL] = "IL: ", [GCNPATCH_ISA] = "ISA: "
	};
	const struct gcnpatch_kernel *kernel = part->kernel;

	printf("%10zu  %10zu  %*s%s%s", part->offset, part->size, 2 * (int)part->depth, "",
	       labels[part->form], part->description);
	if (kernel && kernel->is_function) {
		printf(" (%s, function)", kernel->target);
	} else if (kernel) {
		printf(" (%s, wave%u, %u VGPRs, %u SGPRs", kernel->target, kernel->wavefront_size,
		       kernel->registers.vgprs, kernel->registers.sgprs);
		if (kernel->registers.agprs)
			printf(", %u AGPRs", kernel->registers.agprs);
		if (kernel->lds_size || kernel->scratch_size)
			printf(", LDS %u, scratch %u", kernel->lds_size, kernel->scratch_size);
		putchar(')');
	}
	putchar('\n');
}

static void print_forms(unsigned int forms)
{
	printf("\nHolds:%s%s%s%s\n", forms & GCNPATCH_IR ? " IR" : "",
	       forms & GCNPATCH_IL ? " IL" : "", forms & GCNPATCH_ISA ? " ISA" : "",
	       forms ? "" : " no GPU program");
	if (!(forms & GCNPATCH_ISA)) {
		puts("There is no machine code to patch.");
		return;
	}
	puts("The ISA is what runs.");
	if (forms & GCNPATCH_IL)
		puts("Editing the IL gains nothing: the driver compiles it only if the ISA is missing.");
	if (forms & GCNPATCH_IR)
		puts("A driver that cannot load the ISA rebuilds it from the IR, and silently drops a\n"
		     "patch. \"gcnpatch patch --strip-ir\" prevents that.");
}

int run_info(const struct options *options)
{
	const struct gcnpatch_part *part;

	printf("%10s  %10s  PART\n", "OFFSET", "SIZE");
	for (size_t i = 0; (part = gcnpatch_part(options->files[0], i)); i++)
		print_part(part);
	print_forms(forms_held(options->files[0]));
	return STATUS_OK;
}
