/* Opening a file: telling its format, and reading its tree of layers. */
#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "format/bundle.h"
#include "format/counts.h"
#include "format/gallium.h"
#include "format/opencl.h"

static const struct format *recognise(struct span bytes)
{
	const size_t machine_at = offsetof(Elf64_Ehdr, e_machine); /* as in ELF32 */

	if (span_starts_with(bytes, ELFMAG)) {
		unsigned int machine = span_holds(bytes, machine_at, 2) ?
					       get_le(bytes.data + machine_at, 2) :
					       EM_NONE;

		if (machine == EM_AMDGPU)
			return &rocm_format;
		return opencl_knows_machine(machine) ? &opencl_format : &host_format;
	}
	if (span_starts_with(bytes, BUNDLE_MAGIC) || span_starts_with(bytes, CCOB_MAGIC))
		return &fatbin_format;
	return gallium_recognises(bytes) ? &gallium_format : NULL;
}

static int refuse(struct span bytes)
{
	if (!bytes.size)
		return fail(ENOEXEC, "the file is empty");
	if (span_starts_with(bytes, "!<arch>\n"))
		return fail(ENOEXEC, "an archive: take the object out with \"ar x\" first");
	return fail(
		ENOEXEC,
		"not an AMD GPU binary: expected an OpenCL or Mesa program, a ROCm code object, an offload bundle, or a host ELF file that holds one");
}

static int compare_identity(const struct kernel *a, const struct kernel *b)
{
	int order = strcmp(a->public.name, b->public.name);

	return order ? order : strcmp(a->public.target, b->public.target);
}

static int compare_kernels(const void *left, const void *right)
{
	const struct kernel *a = *(struct kernel *const *)left, *b = *(struct kernel *const *)right;
	int order = compare_identity(a, b);

	return order ? order : compare_u64(a->index, b->index);
}

static void complete(struct kernel *const *kernels, size_t count)
{
	AUTO_FREE VECTOR(struct kernel *) sorted = { 0 };

	for (size_t i = 0; i < count; i++)
		vector_push(&sorted, kernels[i]);
	vector_sort(&sorted, compare_kernels);
	for (size_t i = 0; i < sorted.count; i++) {
		struct kernel *kernel = sorted.at[i];
		bool repeats = i && !compare_identity(sorted.at[i - 1], kernel);

		kernel->public.copy = repeats ? sorted.at[i - 1]->public.copy + 1 : 1;
		kernel->public.wavefront_size = kernel->isa.wave32 ? 32 : 64;
		counts_publish(kernel);
	}
}

/* Fills in what depends on the whole file, or on the kernels' targets. */
static void complete_kernels(struct gcnpatch_file *file)
{
	complete(file->kernels.at, file->kernels.count);
	complete(file->functions.at, file->functions.count);
}

int gcnpatch_open_memory(const void *data, size_t size, struct gcnpatch_file **file)
{
	struct span bytes = span_at(data, size);
	const struct format *format = recognise(bytes);
	struct gcnpatch_file *opened;
	struct layer *root;
	int err;

	if (!format)
		return refuse(bytes);
	opened = xcalloc(1, sizeof(*opened));
	root = file_own(opened, xcalloc(1, sizeof(*root)));
	*root = (struct layer){
		.format = format, .file = opened, .bytes = bytes, .contents = bytes
	};
	err = layer_read(root);
	if (err) {
		gcnpatch_close(opened);
		return err;
	}
	complete_kernels(opened);
	*file = opened;
	return 0;
}

static int map_file(int fd, struct span *mapping)
{
	struct stat status;
	void *data;

	if (fstat(fd, &status))
		return fail(errno, "%m");
	if (!S_ISREG(status.st_mode))
		return fail(EINVAL, "not a regular file");
	if (!status.st_size)
		return refuse(span_at(NULL, 0));
	data = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (data == MAP_FAILED)
		return fail(errno, "%m");
	*mapping = span_at(data, status.st_size);
	return 0;
}

int gcnpatch_open(const char *path, struct gcnpatch_file **file)
{
	/* O_NONBLOCK, or a named pipe would keep us waiting. */
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	struct span mapping = { 0 };
	int err;

	if (fd < 0)
		return fail(errno, "%s: %m", path);
	err = map_file(fd, &mapping);
	close(fd);
	if (!err)
		err = gcnpatch_open_memory(mapping.data, mapping.size, file);
	if (!err) {
		(*file)->mapping = mapping;
		return 0;
	}
	if (mapping.size)
		munmap((void *)mapping.data, mapping.size);
	return fail(-err, "%s: %s", path, gcnpatch_error());
}

void gcnpatch_close(struct gcnpatch_file *file)
{
	if (!file)
		return;
	if (file->mapping.size)
		munmap((void *)file->mapping.data, file->mapping.size);
	for (size_t i = 0; i < file->owned.count; i++)
		free(file->owned.at[i]);
	free(file->owned.at);
	free(file->kernels.at);
	free(file->functions.at);
	free(file->parts.at);
	free(file);
}

const struct gcnpatch_kernel *gcnpatch_kernel(const struct gcnpatch_file *file, size_t index)
{
	return index < file->kernels.count ? &file->kernels.at[index]->public : NULL;
}

const struct gcnpatch_kernel *gcnpatch_function(const struct gcnpatch_file *file, size_t index)
{
	return index < file->functions.count ? &file->functions.at[index]->public : NULL;
}

const struct gcnpatch_part *gcnpatch_part(const struct gcnpatch_file *file, size_t index)
{
	return index < file->parts.count ? &file->parts.at[index] : NULL;
}

int gcnpatch_assume_target(struct gcnpatch_file *file, const char *target)
{
	const struct chip *chip = chip_by_name(target);
	bool changed = false;

	for (size_t i = 0; i < file_routines(file); i++) {
		if (strcmp(file_routine(file, i)->public.target, UNKNOWN_TARGET) != 0 ||
		    !strcmp(target, UNKNOWN_TARGET))
			continue;
		if (!chip)
			return fail(EINVAL,
				    "no chip is called %s: names look like gfx600 or gfx1030",
				    target);
		kernel_set_target(file_routine(file, i), chip->name);
		changed = true;
	}
	if (changed)
		complete_kernels(file);
	return 0;
}
