/* Where the instructions of a function's old code are in its new code. */
#pragma once

#include "isa/insn.h"

struct move {
	uint64_t from, to;
};

struct moves {
	VECTOR(struct move) named; /* by the labels that both have; sorted by moves_find() */
	size_t head;		   /* so many bytes start both */
	size_t old_tail, new_tail; /* and from these on, both end alike */
	size_t new_size;
	bool none; /* instructions were changed or appended, but each has kept its place */
};

/* Completes "moves", which may come with names. */
void moves_find(struct moves *moves, const struct program *old, const struct program *new);
/* Changes the offset to our best guess. False if it is no more than that. */
bool moves_follow(const struct moves *moves, uint64_t *offset);
