#include "isa/chip.h"

#include <strings.h>

#define CHIP(name_, mach_, generation_) \
	.name = (name_), .mach = (mach_), .generation = (generation_)
#define CDNA3 .accumulators = ACC_UNIFIED, .architected_scratch = true

static const struct chip chips[] = {
	{ CHIP("gfx600", 0x20, 6), .alias = "tahiti" },
	{ CHIP("gfx601", 0x21, 6), .alias = "pitcairn" },
	{ CHIP("gfx602", 0x3a, 6), .alias = "oland" },
	{ CHIP("gfx700", 0x22, 7), .alias = "kaveri" },
	{ CHIP("gfx701", 0x23, 7), .alias = "hawaii" },
	{ CHIP("gfx702", 0x24, 7) },
	{ CHIP("gfx703", 0x25, 7), .alias = "kabini" },
	{ CHIP("gfx704", 0x26, 7), .alias = "bonaire" },
	{ CHIP("gfx705", 0x3b, 7) },
	{ CHIP("gfx801", 0x28, 8), .alias = "carrizo" },
	{ CHIP("gfx802", 0x29, 8), .alias = "tonga" },
	{ CHIP("gfx803", 0x2a, 8), .alias = "fiji" },
	{ CHIP("gfx805", 0x3c, 8) },
	{ CHIP("gfx810", 0x2b, 8), .alias = "stoney" },
	{ CHIP("gfx900", 0x2c, 9) },
	{ CHIP("gfx902", 0x2d, 9) },
	{ CHIP("gfx904", 0x2e, 9) },
	{ CHIP("gfx906", 0x2f, 9) },
	{ CHIP("gfx908", 0x30, 9), .accumulators = ACC_PARALLEL },
	{ CHIP("gfx909", 0x31, 9) },
	{ CHIP("gfx90a", 0x3f, 9), .accumulators = ACC_UNIFIED },
	{ CHIP("gfx90c", 0x32, 9) },
	{ CHIP("gfx940", 0x40, 9), CDNA3 },
	{ CHIP("gfx941", 0x4b, 9), CDNA3 },
	{ CHIP("gfx942", 0x4c, 9), CDNA3 },
	{ CHIP("gfx950", 0x4f, 9), CDNA3, .gfx950 = true },
	{ CHIP("gfx9-generic", 0x51, 9) },
	{ CHIP("gfx9-4-generic", 0x5f, 9), CDNA3 },
	{ CHIP("gfx1010", 0x33, 10) },
	{ CHIP("gfx1011", 0x34, 10) },
	{ CHIP("gfx1012", 0x35, 10) },
	{ CHIP("gfx1013", 0x42, 10) },
	{ CHIP("gfx1030", 0x36, 10) },
	{ CHIP("gfx1031", 0x37, 10) },
	{ CHIP("gfx1032", 0x38, 10) },
	{ CHIP("gfx1033", 0x39, 10) },
	{ CHIP("gfx1034", 0x3e, 10) },
	{ CHIP("gfx1035", 0x3d, 10) },
	{ CHIP("gfx1036", 0x45, 10) },
	{ CHIP("gfx10-1-generic", 0x52, 10) },
	{ CHIP("gfx10-3-generic", 0x53, 10) },
	{ CHIP("gfx1100", 0x41, 11), .more_vgprs = true },
	{ CHIP("gfx1101", 0x46, 11), .more_vgprs = true },
	{ CHIP("gfx1102", 0x47, 11) },
	{ CHIP("gfx1103", 0x44, 11) },
	{ CHIP("gfx1150", 0x43, 11) },
	{ CHIP("gfx1151", 0x4a, 11), .more_vgprs = true },
	{ CHIP("gfx1152", 0x55, 11) },
	{ CHIP("gfx1153", 0x58, 11) },
	{ CHIP("gfx11-generic", 0x54, 11) },
	{ CHIP("gfx1200", 0x48, 12), .more_vgprs = true },
	{ CHIP("gfx1201", 0x4e, 12), .more_vgprs = true },
	{ CHIP("gfx12-generic", 0x59, 12), .more_vgprs = true },
	{ CHIP("gfx1250", 0x49, 12), .gfx125 = true },
	{ CHIP("gfx1251", 0x5a, 12), .gfx125 = true },
};

const struct chip *chip_by_mach(unsigned int mach)
{
	for (size_t i = 0; i < ARRAY_SIZE(chips); i++) {
		if (chips[i].mach == mach)
			return &chips[i];
	}
	return NULL;
}

static bool names(const char *target, size_t length, const char *name)
{
	return name && !strncasecmp(target, name, length) && !name[length];
}

const struct chip *chip_by_name(const char *target)
{
	size_t length = strcspn(target, ":");

	for (size_t i = 0; i < ARRAY_SIZE(chips); i++) {
		if (names(target, length, chips[i].name) || names(target, length, chips[i].alias))
			return &chips[i];
	}
	return NULL;
}

const struct chip *chip_by_version(uint32_t major, uint32_t minor, uint32_t stepping)
{
	char name[32];

	/* Steppings that have no name of their own today. The odd ones of gfx9 meant XNACK. */
	if (major == 8 && minor == 0 && stepping == 0)
		stepping = 2;
	else if (major == 8 && minor == 0 && stepping == 4)
		stepping = 3;
	else if (major == 9 && minor == 0 && stepping < 8)
		stepping &= ~1U;
	snprintf(name, sizeof(name), "gfx%u%x%x", major, minor, stepping);
	return chip_by_name(name);
}

unsigned int chip_max_lds(const struct chip *chip)
{
	if (chip->gfx125)
		return 320 << 10;
	if (chip->gfx950)
		return 160 << 10;
	return chip->generation == 6 ? 32 << 10 : 64 << 10;
}

/* COMPUTE_TMPRING_SIZE.WAVESIZE counts a whole wave's, in blocks. */
unsigned int isa_max_scratch(const struct isa *isa)
{
	unsigned int wave = 1024 * ((1 << 13) - 1);

	if (isa->chip->generation >= 11)
		wave = 256 * ((1 << (isa->chip->generation == 11 ? 15 : 18)) - 1);
	return wave / (isa->wave32 ? 32 : 64);
}

static bool is_rdna1(const struct chip *chip)
{
	return !strncmp(chip->name, "gfx101", strlen("gfx101")) ||
	       !strcmp(chip->name, "gfx10-1-generic");
}

unsigned int isa_waves_per_simd(const struct isa *isa, unsigned int vgprs)
{
	const struct chip *chip = isa->chip;
	unsigned int file = 256, granule = 4;

	if (chip->accumulators == ACC_UNIFIED || chip->generation >= 10) {
		file = 512;
		granule = is_rdna1(chip) ? 4 : 8;
	}
	if (chip->more_vgprs) {
		file += file / 2;
		granule += granule / 2;
	}
	if (isa->wave32) {
		file *= 2;
		granule *= 2;
	}
	return file / roundup(MAX(vgprs, 1), granule);
}
