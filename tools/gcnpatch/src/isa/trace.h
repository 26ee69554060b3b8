/* Follows every path through a function, and the program counter's value along them. */
#pragma once

#include "isa/reference.h"

/* A use of the program counter whose target we cannot tell. */
struct escape {
	size_t at;
	bool inward; /* a jump to a place computed from a known one: it stays near that */
};

/* What lies outside the code. */
struct foreign {
	/* The bytes around it, if known, and where it starts in those. */
	struct span around;
	size_t at;
	/* New code that has grown covers what lay behind the old. These still mean what lay there.
	 */
	struct offsets targets;	 /* of references */
	struct offsets branches; /* the instructions themselves */
};

struct trace {
	const struct program *program;
	VECTOR(struct reference) references; /* in the order of the code */
	VECTOR(struct escape) escapes;
	uint8_t *marks;	    /* for each instruction */
	bool runs_off;	    /* some path does not end */
	bool has_data;	    /* the code points into itself, where no path leads */
	bool jumps_blindly; /* it jumps or calls to an address that we do not know */
};

#define AUTO_TRACE CLEANUP(trace_free) struct trace

/* foreign may be NULL. */
struct trace trace_program(const struct program *program, const struct foreign *foreign);
void trace_free(struct trace *trace);

/* The reference whose distance the instruction at this offset adds, or NULL. */
const struct reference *trace_reference_at(const struct trace *trace, uint64_t at);
/* Whether a path from the first instruction leads here. */
bool trace_reaches(const struct trace *trace, const struct insn *insn);
/* False for the bytes of a table that merely read as an instruction. */
bool trace_is_code(const struct trace *trace, const struct insn *insn);
