#include "exercise.h"

#include <errno.h>

#include "isa/insn.h"

#define MAX_KERNELS 2

/* More registers than a ROCm kernel's work-groups have room for, and more LDS. */
static bool applies(const struct gcnpatch_kernel *kernel, const struct gcnpatch_request *request)
{
	const unsigned int lds = 4096;
	const struct gcnpatch_change change = { .request = *request,
						.lds_size = &lds,
						.workgroup_size = 256 };
	struct gcnpatch_result *result;
	FILE *sink;

	if (gcnpatch_apply(kernel, &change, &result))
		return false;
	sink = fopen("/dev/null", "we");
	if (!sink || gcnpatch_write(result, sink))
		abort();
	fclose(sink);
	gcnpatch_discard(result);
	return true;
}

static bool patches(const struct gcnpatch_kernel *kernel, size_t growth, unsigned int registers)
{
	AUTO_FREE struct gcnpatch_buffer code = buffer_copy(span_at(kernel->code, kernel->size));
	AUTO_FREE struct gcnpatch_buffer result = { 0 };
	struct gcnpatch_request request = { .grow = true, .strip_ir = true };
	int err;

	buffer_resize(&code, 0, growth);
	fill_with_nops(code.data, growth);
	request.code = code.data;
	request.size = code.size;
	request.registers = (struct gcnpatch_registers){ 2 * registers, registers, 0 };
	err = gcnpatch_patch(kernel, &request, &result);
	return !err || (err == -ERANGE && applies(kernel, &request));
}

static void disassemble(const struct gcnpatch_kernel *kernel)
{
	FILE *sink = fopen("/dev/null", "we");

	if (!sink)
		abort();
	gcnpatch_disassemble(&kernel, 1, 0, sink);
	fclose(sink);
}

int exercise(const uint8_t *data, size_t size)
{
	const struct gcnpatch_query query = { .name = "first" };
	const struct gcnpatch_kernel *kernel;
	struct gcnpatch_file *file;
	int done = gcnpatch_open_memory(data, size, &file);

	if (done)
		return done;
	setenv("GCNPATCH_LLVM_MC", "/nonexistent/llvm-mc", 1);
	gcnpatch_assume_target(file, "gfx700");
	gcnpatch_find(file, &query, &kernel);
	for (size_t i = 0; i < MAX_KERNELS && (kernel = gcnpatch_kernel(file, i)); i++) {
		disassemble(kernel);
		gcnpatch_compare(kernel, gcnpatch_kernel(file, 0));
		done += i ? patches(kernel, 4100, 0) : patches(kernel, 12, 100);
	}
	kernel = gcnpatch_function(file, 0);
	if (kernel) {
		disassemble(kernel);
		patches(kernel, 8, 0);
	}
	gcnpatch_close(file);
	return done;
}
