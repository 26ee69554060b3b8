/* A region's pins: taking them, and giving them up. The caller is the mover, with the books locked.
 */
#pragma once

#include "mem/mkey.h"

/* Pins what it can of the region's pages, and fills in its record. */
void region_pin(struct mkey *region);

/* @id is its first ref. */
void region_unpin(u32 id);

/* Tries again to give back an extent that no region holds, or @all of them. */
void leftovers_unpin(bool all);

/* The record of the region that has @id; or NULL. */
struct mkey *region_of(u32 id);
