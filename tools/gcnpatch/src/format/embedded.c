/*
 * GPU code that a host file keeps as an array among its data, as the ROCm runtime does with its
 * own kernels. Nothing points it out, so we look for its magic. The entries of a plain bundle are
 * found one by one.
 */
#include "format/bundle.h"
#include "format/host.h"

/* Each can cost as much as reading a whole object. */
#define MAX_DAMAGED 100

#define BLOCK 256

/* The same function for each width of vector; the loader picks one. */
#if defined(__x86_64__) && !defined(__CHECKER__)
#define FOR_EACH_CPU __attribute__((target_clones("avx2", "default")))
#else
#define FOR_EACH_CPU
#endif

static uint16_t pair_at(const void *bytes)
{
	uint16_t pair;

	memcpy(&pair, bytes, sizeof(pair));
	return pair;
}

/*
 * An offset at or before the next magic. Its first or its middle pair of bytes lies at an even
 * distance. With memmem(), this would be most of the time that "list" takes on a library.
 */
FOR_EACH_CPU static size_t skip_blocks(struct span bytes, size_t start)
{
	const uint16_t elf = pair_at(ELFMAG), odd_elf = pair_at(&ELFMAG[1]);
	const uint16_t ccob = pair_at(CCOB_MAGIC), odd_ccob = pair_at(&CCOB_MAGIC[1]);
	size_t at = start;

	for (; at + BLOCK <= bytes.size; at += BLOCK) {
		uint16_t hits = 0;

		for (size_t i = 0; i < BLOCK / 2; i++) {
			uint16_t pair = pair_at(bytes.data + at + 2 * i);

			hits |= -(pair == elf) | -(pair == odd_elf) | -(pair == ccob) |
				-(pair == odd_ccob);
		}
		if (hits)
			break;
	}
	return at > start ? at - 1 : at;
}

/* The offset of the next magic, or else the end. */
static size_t find_magic(struct span bytes, size_t at)
{
	while (at + SELFMAG <= bytes.size) {
		size_t start = skip_blocks(bytes, at);

		for (at = start; at <= start + BLOCK && at + SELFMAG <= bytes.size; at++) {
			if (!memcmp(bytes.data + at, ELFMAG, SELFMAG) ||
			    !memcmp(bytes.data + at, CCOB_MAGIC, SELFMAG))
				return at;
		}
	}
	return bytes.size;
}

static int object_size(struct span bytes, size_t *size)
{
	AUTO_IMAGE image = { 0 };
	int err = image_open(&image, bytes);

	*size = MAX(image.hdr.e_shoff + image.sections.count * image.hdr.e_shentsize,
		    image.hdr.e_phoff + image.segments.count * image.hdr.e_phentsize);
	for (size_t i = 0; i < image.sections.count && !err; i++) {
		struct span contents = image_contents(&image, &image.sections.at[i]);

		*size = MAX(*size, contents.data - bytes.data + contents.size);
	}
	for (size_t i = 0; i < image.segments.count && !err; i++) {
		const GElf_Phdr *hdr = &image.segments.at[i].hdr;

		*size = MAX(*size, hdr->p_filesz ? hdr->p_offset + hdr->p_filesz : 0);
	}
	return err || *size < sizeof(Elf64_Ehdr) || *size > bytes.size ? -EINVAL : 0;
}

/* What only looks like GPU code is no fault of the file, and leaves no trace. */
static int try_child(struct layer *layer, const struct format *format, size_t offset, size_t size)
{
	struct gcnpatch_file *file = layer->file;
	const struct gcnpatch_file before = *file;
	struct layer *child;
	int err = layer_add(layer, format, offset, size, &child);

	if (!err) {
		child->pinned = true;
		err = layer_read(child);
	}
	if (err) {
		file->kernels.count = before.kernels.count;
		file->functions.count = before.functions.count;
		file->parts.count = before.parts.count;
		layer->claimed -= size;
	}
	return err;
}

static bool is_packed_bundle(struct span bytes)
{
	return span_starts_with(bytes, CCOB_MAGIC) && bytes.size > 8 &&
	       get_le(bytes.data + 4, 2) - 1 < 3 && get_le(bytes.data + 6, 2) < 2;
}

int host_read_embedded(struct layer *layer, const struct section *section)
{
	size_t end = section->hdr.sh_offset + section->hdr.sh_size, size, damaged = 0;
	struct span bytes = span_at(layer->bytes.data, end);

	for (size_t at = find_magic(bytes, section->hdr.sh_offset); at < end;
	     at = find_magic(bytes, at + size)) {
		struct span rest = span_from(bytes, at);
		bool object = is_code_object(rest);
		int err;

		size = 1;
		if (!object && !is_packed_bundle(rest))
			continue;
		err = object ? object_size(rest, &size) : ccob_size(rest, &size);
		if (!err)
			err = try_child(layer, object ? &rocm_format : &ccob_format, at, size);
		if (!err)
			continue;
		if (err == -EFBIG || err == -ENOMEM)
			return err;
		if (++damaged > MAX_DAMAGED)
			return fail(EINVAL, "a section has more than %d damaged code objects",
				    MAX_DAMAGED);
		size = 1;
	}
	return 0;
}
