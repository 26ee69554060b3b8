#include <jansson.h>

#include "cli.h"

/* The options' kernels, in an array to free(). Without any option, there may be none. */
static int select_kernels(const struct options *options, const struct gcnpatch_kernel ***kernels,
			  size_t *count)
{
	const struct gcnpatch_query *query = &options->query;

	if (gcnpatch_select(options->files[0], query, kernels, count) &&
	    (query->name || query->target || query->copy))
		return library_failure(options);
	return STATUS_OK;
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
	return err ? complain("cannot write the list") : STATUS_OK;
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
		putchar('\n');
	}
}

int run_list(const struct options *options)
{
	const struct gcnpatch_kernel **kernels;
	size_t count;
	int status = select_kernels(options, &kernels, &count);

	if (!status && options->json)
		status = print_json(kernels, count);
	else if (!status)
		print_table(kernels, count);
	free(kernels);
	return status;
}
