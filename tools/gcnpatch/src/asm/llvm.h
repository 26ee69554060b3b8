/* Running llvm-mc. As a program it is optional, and its fatal errors are not ours. */
#pragma once

#include "base/process.h"
#include "isa/chip.h"

/*
 * Runs $GCNPATCH_LLVM_MC, or else the newest llvm-mc on the PATH, with more options, up to a NULL.
 * -ENOTSUP if there is none, or it does not know the chip; -EFAULT if it crashes. Its exit status
 * is the caller's to read.
 */
int llvm_mc(const struct isa *isa, const char *const *options, struct span input,
	    struct process *process);
