/* The file's own labels, as assembly text can have them. */
#pragma once

#include "format/kernel.h"

/* For each of the kernel's labels, whether a listing shows it. In an array to free(). */
bool *labels_listed(const struct kernel *kernel);
int print_name(FILE *out, const char *name);
