#include "cli.h"

static void print_warning(void *context, const char *message)
{
	(void)context;
	complain("warning: %s", message);
}

int run_patch(const struct options *options)
{
	const char *path = options->assembly ? options->assembly : options->code;
	struct gcnpatch_change change = options->change;
	struct gcnpatch_result *result = NULL;
	const struct gcnpatch_kernel *kernel;
	struct gcnpatch_buffer code = { 0 };
	int status;

	if (gcnpatch_find(options->files[0], &options->query, &kernel))
		return library_failure(options);
	status = path ? read_input(path, &code) : STATUS_OK;
	change.keep_code = !path;
	change.source_name = options->assembly;
	change.request.code = code.data;
	change.request.size = code.size;
	change.request.warn = print_warning;
	if (!status && gcnpatch_apply(kernel, &change, &result))
		status = complain("cannot patch %s: %s", kernel->name, gcnpatch_error());
	if (!status)
		status = write_result(options, result);
	free(code.data);
	gcnpatch_discard(result);
	return status;
}
