/*
 * An open file. A recording is walked twice: on opening, for what was loaded when, and then for its
 * samples. So samples need neither sorting nor keeping, in whatever order the CPUs wrote them.
 */
#pragma once

#include "recording.h"
#include "timeline.h"

struct bpflines_file {
	struct bpflines_log log;
	struct source source;
	struct recording recording; /* zeroed for a snapshot */
	struct history history;
	struct bpflines_programs *programs;
	struct symbols symbols;
	struct timeline timeline;
	bool has_extra;
	uint64_t kernel_text;
	uint64_t nr_samples, nr_other_records, nr_lost;
};
