/* A place in code, as people write it or as the kernel prints it. */
#pragma once

#include <bpflines.h>

struct location {
	const char *name; /* points into the text; NULL for a bare address */
	size_t name_length;
	uint64_t offset;  /* or the address */
	uint64_t size;	  /* the function's, or 0 if not given */
	bool interrupted; /* the line of a trace that gives the program counter itself */
	bool must_match;  /* a BPF symbol or a lone address, not just any frame of a trace */
};

/*
 * Takes ADDRESS (in hexadecimal), SYMBOL, or a line of a trace: one with SYMBOL+OFFSET[/SIZE] in
 * it, such as "[ 12.3]  ? bpf_prog_0123456789abcdef_main+0x1c/0x40", or one that ends in 0xADDRESS.
 */
bool location_parse(struct location *location, const char *text);

/* Whether it names the symbol: in full, with either of its tags, or by the function alone. */
bool location_names(const struct location *location, const struct bpflines_symbol *symbol);
