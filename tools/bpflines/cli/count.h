/* The samples of one line, function or instruction. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct count {
	uint64_t self;	/* whose own address is there */
	uint64_t total; /* with it anywhere in their call chain */
	uint64_t
		last; /* the number of the last sample, which counts once however often it recurs */
};

/* Samples that have one call chain may be added together, under one number. */
static inline void count_add(struct count *count, uint64_t number, uint64_t samples, bool is_self)
{
	count->self += is_self ? samples : 0;
	count->total += count->last != number ? samples : 0;
	count->last = number;
}

/* The columns before annotated text. They end on a tab stop, so the text's own tabs line up. */
const char *count_heading(bool with_total);
void count_print(const struct count *count, uint64_t whole, bool with_total);

/* Ends a title with the number of samples. */
void count_print_title(const struct count *count, bool with_total);
