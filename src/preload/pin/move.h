/*
 * Moving pages between the program's own mappings and the pin file.
 *
 * Each function takes a mapping, or part of one. The books are locked, and unless it says otherwise
 * the program's threads are held.
 */
#pragma once

#include "preload/pin/books.h"

/* Onto a new extent, as much of a private mapping as will go. Returns NULL if that is nothing. */
struct extent *move_out(const struct mapping *mapping, int pagemap);

/* Keeps a shared mapping's pages. This needs no hold. */
struct extent *move_alias(const struct mapping *mapping);

/* Makes pinned pages the program's own again. With @drop, they leave the file as they go. */
bool move_back(const struct mapping *mapping, bool drop);

/* The same with no contents, as MADV_DONTNEED leaves them. This needs no hold. */
bool move_back_empty(const struct mapping *mapping);

/* Frees some of an extent's pages, which nothing maps. */
void drop_pages(const struct extent *extent, u64 start, u64 end);

/* Maps the same pages again, with MAP_SHARED or MAP_PRIVATE. */
bool map_again(const struct mapping *mapping, int kind);

/* Puts what was stored in a private mapping of the file into the file. */
void write_back(const struct mapping *mapping, int pagemap);

/* Where the parked mapping of these pages is. */
u64 parked_address(const struct mapping *mapping);

/* Whether the program has asked for mlock(). */
bool is_locked(const struct mapping *mapping);
