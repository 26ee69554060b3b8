/* A place in the source. With --object, one address has several: one for each inlined call. */
#pragma once

#include "input.h"

struct place {
	struct input *input;
	const struct bpflines_symbol *symbol;
	const struct bpflines_line *line; /* NULL if unknown */
	const struct scope *scope;	  /* the inlined call that the line is in, or NULL */
};

/* The innermost place of one of the symbol's lines, which may be NULL. */
struct place place_at(struct input *input, const struct bpflines_symbol *symbol,
		      const struct bpflines_line *line);

/* Moves to the call that inlined this place. False if there is none. */
bool place_step_out(struct place *place);

/* The line's text, from BTF or from --source. Ask only if it is shown: its lack is noted. */
const char *place_text(const struct place *place);

/* What output calls a symbol's program: its name or, for want of one, the symbol's. */
const char *program_label(const struct bpflines_symbol *symbol);
