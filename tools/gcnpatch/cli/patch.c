#include <sys/stat.h>

#include "cli.h"

static void print_warning(void *context, const char *message)
{
	(void)context;
	complain("warning: %s", message);
}

static int load_code(const struct options *options, const struct gcnpatch_kernel *kernel,
		     struct gcnpatch_buffer *code)
{
	struct gcnpatch_buffer text = { 0 };
	int status;

	if (options->code)
		return read_input(options->code, code);
	status = read_input(options->assembly, &text);
	if (!status &&
	    gcnpatch_assemble(kernel, options->assembly, (const char *)text.data, text.size, code))
		status = complain("%s", gcnpatch_error());
	free(text.data);
	return status;
}

static bool is_executable(const char *path)
{
	struct stat file;

	return !stat(path, &file) && file.st_mode & S_IXUSR;
}

int run_patch(const struct options *options)
{
	struct gcnpatch_buffer code = { 0 }, result = { 0 };
	struct gcnpatch_request request = options->request;
	const struct gcnpatch_kernel *kernel;
	int status;

	if (gcnpatch_find(options->files[0], &options->query, &kernel))
		return library_failure(options);
	status = load_code(options, kernel, &code);
	request.code = code.data;
	request.size = code.size;
	request.warn = print_warning;
	if (!status && gcnpatch_patch(kernel, &request, &result))
		status = complain("cannot patch %s: %s", kernel->name, gcnpatch_error());
	if (!status)
		status = write_output(options, result.data, result.size,
				      is_executable(options->paths[0]));
	free(code.data);
	free(result.data);
	return status;
}
