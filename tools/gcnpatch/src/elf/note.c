#include "elf/note.h"

bool note_search(struct span notes, const char *owner, uint32_t type, struct note *note)
{
	uint64_t at = 0;

	while (span_holds(notes, at, sizeof(Elf32_Nhdr))) {
		const uint8_t *header = notes.data + at;
		struct span name = span_at(header + sizeof(Elf32_Nhdr), get32(header));
		uint64_t contents = at + sizeof(Elf32_Nhdr) + align_up(name.size, 4);
		uint32_t size = get32(header + offsetof(Elf32_Nhdr, n_descsz));

		if (!span_holds(notes, contents, align_up(size, 4)))
			break;
		if (get32(header + offsetof(Elf32_Nhdr, n_type)) == type &&
		    span_equal(name, span_at(owner, strlen(owner) + 1))) {
			*note = (struct note){ header, span_at(notes.data + contents, size) };
			return true;
		}
		at = contents + align_up(size, 4);
	}
	return false;
}

bool note_find(const struct image *image, const char *owner, uint32_t type, struct note *note)
{
	for (size_t i = 0; i < image->sections.count; i++) {
		const struct section *section = &image->sections.at[i];

		if (section->hdr.sh_type == SHT_NOTE &&
		    note_search(image_contents(image, section), owner, type, note))
			return true;
	}
	return false;
}
