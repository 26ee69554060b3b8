/* Writes perf.data files, well enough for perf itself to read. */
#pragma once

#include "programs.h"

#include <linux/perf_event.h>

#define KERNEL_TEXT UINT64_C(0xffffffff81000000)

enum second_event {
	NO_SECOND_EVENT,
	SAME_LAYOUT,  /* told apart by PERF_SAMPLE_ID */
	OTHER_LAYOUT, /* told apart by PERF_SAMPLE_IDENTIFIER; its samples hold counter values */
};

struct style {
	bool swapped, pipe, untimed, user_only, no_callchains;
	const char *arch;    /* NULL for x86_64 */
	bool unfinished;     /* as a killed perf leaves it */
	uint32_t compressed; /* the record type, 81 or 83, or 0 */
	size_t chunk;	     /* bytes that go into each compressed record; 0 for few */
	enum second_event second_event;
	struct block_style blocks;
};

struct recorder {
	struct style style;
	/* These go into each record. Events are 0 (cpu-clock) and 1 (task-clock). */
	int event;
	uint32_t tid;
	uint16_t mode;
	struct bytes records;
	struct fake_sections sections;
};

void recorder_start(struct recorder *recorder, struct style style);
struct bytes recorder_finish(struct recorder *recorder);

/* A record's header, whose size the second call fills in. */
size_t record_begin(struct bytes *out, uint32_t type, uint16_t misc);
void record_end(struct bytes *out, size_t start);

void record_symbol(struct recorder *recorder, uint64_t time, bool load, const char *name,
		   uint64_t address, uint32_t size);
/* The two steps of a load or an unload, and both together. */
void record_functions(struct recorder *recorder, uint64_t time, bool load,
		      const struct fake_program *program);
void record_bpf_event(struct recorder *recorder, uint64_t time, bool load,
		      const struct fake_program *program);
void record_change(struct recorder *recorder, uint64_t time, bool load,
		   const struct fake_program *program);
/* Stores the program's block and BTF, which pipe mode does not. */
void record_program(struct recorder *recorder, const struct fake_program *program);

/* callers, which may be NULL, ends with 0. */
void record_sample(struct recorder *recorder, uint64_t time, uint64_t ip, const uint64_t *callers);

/* For the container. */
uint64_t recorder_sample_type(const struct recorder *recorder, int event);
#define EVENT_ID(event) (100 + (event))
#define READ_FORMAT (PERF_FORMAT_GROUP | PERF_FORMAT_ID | PERF_FORMAT_TOTAL_TIME_ENABLED)
