/* The chips whose machine code we can take apart. */
#pragma once

#include "base/bytes.h"

enum accumulators {
	ACC_NONE,
	ACC_PARALLEL, /* a second file, as large as the VGPRs' */
	ACC_UNIFIED,  /* behind the VGPRs, in one file */
};

struct chip {
	const char *name;
	uint8_t mach;	    /* the low byte of a ROCm object's e_flags */
	uint8_t generation; /* 6 for gfx600, 10 for gfx1030; 0 if we know only the name */
	enum accumulators accumulators;
	bool architected_scratch; /* FLAT_SCRATCH takes SGPRs whether or not the code names it */
	const char *alias;
};

const struct chip *chip_by_mach(unsigned int mach);
/* Takes "gfx90a:xnack+" or "Tahiti" too. */
const struct chip *chip_by_name(const char *target);
/* As old code objects and kernel headers give it. */
const struct chip *chip_by_version(uint32_t major, uint32_t minor, uint32_t stepping);

/* All that decides how bytes read as instructions. */
struct isa {
	const struct chip *chip;
	bool wave32;
};
