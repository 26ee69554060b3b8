/* The snapshot file. README.md describes its format. */
#pragma once

#include "sections.h"

/* Reads the header, which sets the source's byte order. */
int bl_snapshot_open(struct source *source, struct program_sections *sections);
