/* An indirect key's translations, as UMR work requests and CREATE_MKEY give them. */
#pragma once

#include "mem/indirect.h"

/* Each translation is one of these, and so is the head of an interleaved layout. */
#define OCTWORD_BYTES 16

/*
 * Puts @octwords of them into @list, from entry @first on. Returns false, with the list as it was,
 * if they do not fit or are malformed.
 */
bool umr_set_translations(struct translations *list, u64 first, const void *given, u32 octwords);
