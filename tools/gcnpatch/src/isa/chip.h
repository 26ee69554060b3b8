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
	uint8_t generation; /* 6 for gfx600, 10 for gfx1030 */
	enum accumulators accumulators;
	bool architected_scratch; /* FLAT_SCRATCH takes SGPRs whether or not the code names it */
	bool gfx950;		  /* scaled MFMA, and more LDS */
	bool gfx125;		  /* scaled WMMA, 64-bit literals, 1024 VGPRs, and more LDS */
	bool more_vgprs;	  /* a register file of one and a half times the usual size */
	const char *alias;
};

const struct chip *chip_by_mach(unsigned int mach);
/* Takes "gfx90a:xnack+" or "Tahiti" too. */
const struct chip *chip_by_name(const char *target);
/* As old code objects and kernel headers give it. */
const struct chip *chip_by_version(uint32_t major, uint32_t minor, uint32_t stepping);

/* Whether the hardware sets up scratch, and the code needs no SGPRs for that. */
static inline bool chip_architects_scratch(const struct chip *chip)
{
	return chip->architected_scratch || chip->generation >= 11;
}

/* All that decides how bytes read as instructions. */
struct isa {
	const struct chip *chip;
	bool wave32;
};

/* The most that a work-group's LDS and a work-item's scratch can have, in bytes. */
unsigned int chip_max_lds(const struct chip *chip);
unsigned int isa_max_scratch(const struct isa *isa);
/* How many waves with so many vector registers fit in one SIMD. */
unsigned int isa_waves_per_simd(const struct isa *isa, unsigned int vgprs);
