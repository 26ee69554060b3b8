#pragma once

#include <stddef.h>
#include <stdint.h>

/*
 * Takes bytes of any kind through the whole library, without LLVM, for the sanitizers to watch.
 * Returns how many patches succeeded, or -errno if the bytes do not open.
 */
int exercise(const uint8_t *data, size_t size);
