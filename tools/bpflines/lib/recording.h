/* The perf.data container: a file with sections, a pipe's stream, or a folder of either. */
#pragma once

#include "events.h"
#include "sections.h"

struct recording {
	struct source *source;
	bool pipe_mode;
	char *arch;
	struct extent data;
	struct events events;
	struct program_sections sections;
	/* perf record --threads puts further records in data.0, data.1 and so on. */
	struct source *parts;
	size_t nr_parts;
};

/* Close a recording even if opening it failed. */
int bl_recording_open(struct recording *recording, struct source *source);
void bl_recording_close(struct recording *recording);

int bl_recording_walk(struct recording *recording, struct visitor visitor);

/* In pipe mode the header comes as records. Give each record to this on the first walk. */
int bl_recording_learn(struct recording *recording, struct record *record);
