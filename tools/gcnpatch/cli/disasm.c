#include "cli.h"

/* A target that LLVM does not know is no reason to hold back the others. */
static int print_listings(const struct options *options, const struct gcnpatch_kernel **kernels,
			  size_t count, FILE *out)
{
	int status = STATUS_OK;

	for (size_t first = 0, end; first < count && !ferror(out); first = end) {
		for (end = first + 1; end < count; end++) {
			if (strcmp(kernels[end]->target, kernels[first]->target) != 0)
				break;
		}
		if (first)
			fputc('\n', out);
		if (gcnpatch_disassemble(kernels + first, end - first, 0, out))
			status = library_failure(options);
	}
	return status;
}

static int write_listings(const struct options *options, const struct gcnpatch_kernel **kernels,
			  size_t count)
{
	char *text = NULL;
	size_t size;
	FILE *stream = open_memstream(&text, &size);
	int status;

	if (!stream)
		return complain("%m");
	status = print_listings(options, kernels, count, stream);
	if (fclose(stream))
		status = complain("%m");
	if (!status)
		status = write_output(options, text, size);
	free(text);
	return status;
}

int run_disasm(const struct options *options)
{
	const struct gcnpatch_kernel **kernels;
	size_t count;
	int status;

	if (select_kernels(options, &kernels, &count))
		return library_failure(options);
	status = options->output ? write_listings(options, kernels, count) :
				   print_listings(options, kernels, count, stdout);
	free(kernels);
	return status;
}
