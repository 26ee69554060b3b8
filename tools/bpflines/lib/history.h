/* What the kernel loaded and unloaded during a recording. */
#pragma once

#include "events.h"
#include "program.h"

#define FOREVER UINT64_MAX

/* A KSYMBOL record, about one function, or a BPF_EVENT record, about a whole program. */
struct change {
	bool is_load;
	uint64_t time;
	uint64_t sequence; /* its place among all records */
	uint32_t tid;
	/* The function: name is NULL for a program's record. */
	char *name;
	uint64_t address;
	uint32_t size;
	/* The program: for a function, id is 0 unless the load of its program was recorded. */
	uint32_t id;
	char tag[TAG_LENGTH + 1];
};

/* After bl_history_finish(), functions come first, by address; then programs, by id. */
struct history {
	struct change *changes;
	size_t count;
	size_t nr_function_changes;
};

int bl_history_add(struct history *history, struct events *events, struct record *record,
		   uint64_t sequence);
/* Without times, the order of the records has to do. */
void bl_history_finish(struct history *history, bool timed);
void bl_history_free(struct history *history);

struct lifetime {
	uint64_t loaded, unloaded;
};

/* From 0 to FOREVER, as far as no record says otherwise. */
struct lifetime bl_history_lifetime(const struct history *history, uint32_t id);

#define SYMBOL_PREFIX "bpf_prog_"

/* The tag in a name of the form bpf_prog_TAG or bpf_prog_TAG_NAME, else NULL. */
const char *bl_symbol_tag(const char *name);
