#include "format/labels.h"

#include <inttypes.h>

#include "isa/moves.h"

struct labels {
	VECTOR(struct label) list;
};

static int compare_labels(const void *left, const void *right)
{
	const struct label *a = left, *b = right;

	return a->at != b->at ? compare_u64(a->at, b->at) : strcmp(a->name, b->name);
}

static int compare_place(const void *at, const void *label)
{
	return compare_u64(*(const size_t *)at, ((const struct label *)label)->at);
}

static size_t first_from(const struct labels *labels, size_t at)
{
	return vector_bound(&labels->list, &at, compare_place);
}

static void hand_out(const struct labels *labels, const struct layer *layer,
		     struct kernel *const *kernels, size_t count)
{
	while (count && kernels[count - 1]->layer == layer) {
		struct kernel *kernel = kernels[--count];
		size_t first = first_from(labels, kernel->at);

		kernel->labels = labels->list.at + first;
		kernel->label_count = first_from(labels, kernel->at + kernel->public.size) - first;
	}
}

/* Its name has to outlive the image, so it must lie in the file's own bytes. */
static bool is_label(const struct image *image, const struct symbol *symbol)
{
	return GELF_ST_TYPE(symbol->sym.st_info) == STT_NOTYPE &&
	       section_is_code(symbol->section) && *symbol->name &&
	       span_holds(image->bytes, (uintptr_t)symbol->name - (uintptr_t)image->bytes.data, 1);
}

void labels_read(struct layer *layer, const struct image *image)
{
	struct gcnpatch_file *file = layer->file;
	struct labels labels = { 0 };

	for (size_t i = 0; i < image->symbols.count; i++) {
		const struct symbol *symbol = &image->symbols.at[i];
		struct label label = { .name = symbol->name };

		if (is_label(image, symbol) && image_locate(image, symbol, 0, &label.at))
			vector_push(&labels.list, label);
	}
	if (!labels.list.count)
		return;
	vector_sort(&labels.list, compare_labels);
	file_own(file, labels.list.at);
	hand_out(&labels, layer, file->kernels.at, file->kernels.count);
	hand_out(&labels, layer, file->functions.at, file->functions.count);
}

int follow_inbound(const struct edit *edit, uint64_t *offset)
{
	uint64_t old = *offset;

	if (moves_follow(edit->moves, offset))
		return 0;
	error_set("other code or data points at offset 0x%" PRIx64
		  " of the old code, and it is not clear where that is in the new",
		  old);
	if (!edit->trust_pc)
		return fail(EINVAL,
			    "%s: change less at a time, or add --trust-pc to take 0x%" PRIx64,
			    gcnpatch_error(), *offset);
	warning(edit->request, "%s: taking 0x%" PRIx64, gcnpatch_error(), *offset);
	return 0;
}

static int follow_relocation(const struct edit *edit, const struct shift *shift,
			     const struct relocation *entry, uint8_t *out)
{
	const struct image *image = shift->image;
	const struct symbol *symbol = entry->symbol;
	uint64_t start = image_address(image, shift->section, edit->kernel->at);
	uint64_t base = symbol ? symbol->sym.st_value - start : -start, new_base = base;
	uint64_t offset = base + entry->rela.r_addend - relocation_bias(image, entry), old = offset;
	size_t size = edit->kernel->public.size, index = entry->table->hdr.sh_info;
	int err;

	if (symbol ? symbol->section != shift->section :
		     GELF_R_TYPE(entry->rela.r_info) != R_AMDGPU_RELATIVE64)
		return 0;
	/* Debug information is not kept up. */
	if (image->hdr.e_type == ET_REL && index < image->sections.count &&
	    !(image->sections.at[index].hdr.sh_flags & SHF_ALLOC))
		return 0;
	if (!offset || offset >= size || !entry->addend_size)
		return 0;
	err = follow_inbound(edit, &offset);
	if (base < size)
		moves_follow(edit->moves, &new_base);
	/* An addend that lies in the code itself belongs to the new code. */
	if (entry->addend_at - shift->section->hdr.sh_offset >= shift->section->hdr.sh_size)
		put_le(out + shift_offset(shift, entry->addend_at), entry->addend_size,
		       entry->rela.r_addend + (offset - old) - (new_base - base));
	return err;
}

int labels_follow(const struct edit *edit, const struct shift *shift, uint8_t *out)
{
	const struct image *image = shift->image;
	uint64_t start = image_address(image, shift->section, edit->kernel->at);
	int err = 0;

	for (size_t i = 0; i < image->symbols.count; i++) {
		const struct symbol *symbol = &image->symbols.at[i];
		uint64_t offset = symbol->sym.st_value - start;

		if (symbol->section != shift->section || offset >= edit->kernel->public.size)
			continue;
		/* The kernel's own symbols stay, but a label on its first instruction may move. */
		if (!offset && symbol->sym.st_info != GELF_ST_INFO(STB_LOCAL, STT_NOTYPE))
			continue;
		moves_follow(edit->moves, &offset);
		IMAGE_SET(image, out + shift_offset(shift, symbol->at), Sym, st_value,
			  start + offset);
	}
	for (size_t i = 0; i < image->relocations.count && !err; i++)
		err = follow_relocation(edit, shift, &image->relocations.at[i], out);
	return err;
}
