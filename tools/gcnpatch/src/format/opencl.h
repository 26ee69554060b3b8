/* The outer ELF file of AMD's OpenCL 1.2 (Catalyst) and 2.0 binaries. */
#pragma once

#include "base/bytes.h"

bool opencl_knows_machine(unsigned int machine);

/* If the symbol is PREFIX, a name and SUFFIX, gives that name. */
bool opencl_kernel_name(const char *symbol, const char *prefix, const char *suffix,
			struct span *name);
