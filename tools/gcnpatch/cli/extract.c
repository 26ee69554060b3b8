#include "cli.h"

int run_extract(const struct options *options)
{
	const struct gcnpatch_kernel *kernel;

	if (gcnpatch_find(options->files[0], &options->query, &kernel))
		return library_failure(options);
	return write_output(options, kernel->code, kernel->size);
}
