/* Writes a file whole or not at all. */
#pragma once

#include <stdio.h>
#include <sys/types.h>

/* Need not check the stream for errors. */
typedef int produce_fn(FILE *out, const void *context);

/* Devices, pipes and "-" (standard output) are written in place. */
int bl_replace_file(const char *path, mode_t mode, produce_fn *produce, const void *context);
