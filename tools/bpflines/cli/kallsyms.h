/* Names for the kernel's own functions, which a recording does not hold. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct kernel_symbol {
	uint64_t address;
	char *name; /* NULL for what is not the kernel's own code, which only ends the one before */
};

struct kallsyms {
	const char *path;
	struct kernel_symbol *list; /* by address */
	size_t count;
};

/* Reads a copy of /proc/kallsyms. Returns the exit status. Free the result even on failure. */
int kallsyms_read(struct kallsyms *kallsyms, const char *path);
void kallsyms_free(struct kallsyms *kallsyms);

/* Fails unless the list is empty, or agrees with a recording's kernel_text, or that is 0. */
int kallsyms_check_boot(const struct kallsyms *kallsyms, uint64_t kernel_text);

/* The function at an address, or NULL. */
const struct kernel_symbol *kallsyms_find(const struct kallsyms *kallsyms, uint64_t address);
