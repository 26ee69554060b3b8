/* Names for the kernel's own functions, which a recording does not hold. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct kallsyms {
	struct kernel_symbol *list; /* by address */
	size_t count;
};

/*
 * Reads a copy of /proc/kallsyms, which must agree with kernel_text unless that is 0. Returns the
 * exit status. Free the result even on failure.
 */
int kallsyms_read(struct kallsyms *kallsyms, const char *path, uint64_t kernel_text);
void kallsyms_free(struct kallsyms *kallsyms);

/* The function at an address, or NULL. */
const char *kallsyms_find(const struct kallsyms *kallsyms, uint64_t address);
