/* A kernel descriptor's fields, by the .amdhsa_ directives that set them. */
#pragma once

#include "format/kernel.h"

/* A descriptor as a text has it. */
struct descriptor_edit {
	uint8_t bytes[DESCRIPTOR_SIZE];
	uint64_t stated; /* a set of directives; the rest are the assembler's defaults */
};

/* Notes that the text has this directive, given without ".amdhsa_". False if we know no such. */
bool descriptor_state(struct descriptor_edit *edit, struct span directive);
/* Sets what is stated, and all user SGPRs if one is. Warns where a default differs. */
void descriptor_apply(const struct kernel *kernel, const struct descriptor_edit *edit,
		      uint8_t *descriptor, const struct gcnpatch_request *request);
/* The first directive other than a count of registers that would change the kernel's, or NULL. */
const char *descriptor_first_change(const struct kernel *kernel,
				    const struct descriptor_edit *edit);
/* Whether the text states anything in this word of the descriptor. */
bool descriptor_states(const struct descriptor_edit *edit, size_t field);

/* Where firmware that preloads the kernel's arguments enters it, or 0. */
size_t descriptor_preload_entry(const struct kernel *kernel, const uint8_t *layer);
