/* ELF notes, aligned to 4 whatever their section says: AMD's OpenCL 2.0 files say 8. */
#pragma once

#include "elf/image.h"

struct note {
	const uint8_t *header;
	struct span contents;
};

/* The first note of this owner and type, in a run of notes or in any note section. */
bool note_search(struct span notes, const char *owner, uint32_t type, struct note *note);
bool note_find(const struct image *image, const char *owner, uint32_t type, struct note *note);
