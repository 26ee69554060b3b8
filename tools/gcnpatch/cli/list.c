#include <jansson.h>

#include "cli.h"

int select_kernels(const struct options *options, const struct gcnpatch_kernel ***kernels,
		   size_t *count)
{
	return (options->all ? gcnpatch_select_all :
			       gcnpatch_select)(options->files[0], &options->query, kernels, count);
}

static json_t *kernel_to_json(const struct gcnpatch_kernel *kernel)
{
	json_t *row = json_pack("{ss ss}", "target", kernel->target, "kernel", kernel->name);

	json_object_set_new(row, "offset", json_integer(kernel->offset));
	json_object_set_new(row, "size", json_integer(kernel->size));
	json_object_set_new(row, "compressed", json_boolean(kernel->compressed));
	json_object_set_new(row, "copy", json_integer(kernel->copy));
	json_object_set_new(row, "vgprs", json_integer(kernel->registers.vgprs));
	json_object_set_new(row, "sgprs", json_integer(kernel->registers.sgprs));
	json_object_set_new(row, "agprs", json_integer(kernel->registers.agprs));
	json_object_set_new(row, "wavefront_size", json_integer(kernel->wavefront_size));
	json_object_set_new(row, "lds_size", json_integer(kernel->lds_size));
	json_object_set_new(row, "scratch_size", json_integer(kernel->scratch_size));
	json_object_set_new(row, "function", json_boolean(kernel->is_function));
	return row;
}

static int print_json(const struct gcnpatch_kernel **kernels, size_t count)
{
	int err = 0;

	fputs("[", stdout);
	for (size_t i = 0; i < count && !err; i++) {
		json_t *row = kernel_to_json(kernels[i]);

		fputs(i ? ",\n  " : "\n  ", stdout);
		err = json_dumpf(row, stdout, 0);
		json_decref(row);
	}
	puts(count ? "\n]" : "]");
	return err && !ferror(stdout) ? complain("cannot write the list") : STATUS_OK;
}

static void print_table(const struct gcnpatch_kernel **kernels, size_t count)
{
	int width = strlen("TARGET");

	for (size_t i = 0; i < count; i++) {
		if ((int)strlen(kernels[i]->target) > width)
			width = strlen(kernels[i]->target);
	}
	printf("%-*s  %10s  %8s  KERNEL\n", width, "TARGET", "OFFSET", "SIZE");
	for (size_t i = 0; i < count; i++) {
		const struct gcnpatch_kernel *kernel = kernels[i];

		printf("%-*s  %10zu  %8zu  %s", width, kernel->target, kernel->offset, kernel->size,
		       kernel->name);
		if (kernel->copy > 1)
			printf(" (copy %u)", kernel->copy);
		if (kernel->is_function)
			fputs(" (function)", stdout);
		if (kernel->lds_size || kernel->scratch_size)
			printf(" (LDS %u, scratch %u)", kernel->lds_size, kernel->scratch_size);
		putchar('\n');
	}
}

int run_list(const struct options *options)
{
	const struct gcnpatch_kernel **kernels;
	size_t count;
	const struct gcnpatch_query *query = &options->query;
	int status = STATUS_OK;

	/* Without any option, a file may have none. */
	if (select_kernels(options, &kernels, &count) &&
	    (query->name || query->target || query->copy))
		status = library_failure(options);
	if (!status && options->json)
		status = print_json(kernels, count);
	else if (!status)
		print_table(kernels, count);
	free(kernels);
	return status;
}
