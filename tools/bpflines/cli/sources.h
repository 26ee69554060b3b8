/* The text of lines for which BTF has only a number, from the folders that --source names. */
#pragma once

#include "cli.h"

struct sources {
	const struct values *folders;
	void *files; /* a tsearch() tree, by the name that BTF gives */
	/* Files that were needed and not found, and the first of them. */
	size_t nr_missing;
	const char *first_missing;
};

/* Returns the exit status. */
int sources_init(struct sources *sources, const struct values *folders);
void sources_free(struct sources *sources);

/* The line's own text, else that of its file, else "". */
const char *sources_text(struct sources *sources, const struct bpflines_line *line);

/* Says what text was asked for and is missing. */
void sources_explain(const struct sources *sources);
