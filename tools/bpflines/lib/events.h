/* The events of a recording. Each has its own layout of records, which an id selects. */
#pragma once

#include "records.h"

struct event {
	char *name;
	uint64_t sample_type;
	uint64_t read_format;
	bool sample_id_all;
	bool exclude_kernel;
	bool has_callers;
	bool has_chain; /* if only of user space */
	bool is_usual;	/* in this byte order, with address and time, and no counter values */
	/* In a sample: where two fields are if present, and where those of fixed size end. */
	size_t ip_offset, time_offset, fixed_size;
};

struct event_id {
	uint64_t id;
	size_t event;
};

struct events {
	struct event *list;
	size_t count;
	struct event_id *ids;
	size_t nr_ids, nr_sorted_ids;
};

/* Takes a perf_event_attr of any size from this offset, and its ids. */
int bl_events_add(struct events *events, const struct source *source, uint64_t offset,
		  struct cursor attr, struct cursor ids);
/* Takes the names from an EVENT_DESC feature, as far as it is whole. */
int bl_events_name(struct events *events, struct cursor descriptions);
void bl_events_free(struct events *events);

/* Whether every record has a time. */
bool bl_events_timed(const struct events *events);

struct raw_sample {
	size_t event;
	uint64_t ip;
	uint64_t time;
	struct cursor callchain;
};

/* Returns -ENOENT, and logs nothing, if no event has the sample's id. */
int bl_events_parse_sample(struct events *events, struct record *record, struct raw_sample *sample);

/* The same, for a whole sample of a file's only event, if that is usual. False for any other. */
static inline bool events_parse_usual_sample(const struct events *events,
					     const struct record *record, struct raw_sample *sample)
{
	const struct event *event = events->list;
	const uint8_t *data = record->body.data;
	uint64_t depth = 0;
	size_t chain;

	if (events->count != 1 || !event->is_usual)
		return false;
	chain = event->fixed_size + (event->has_chain ? sizeof(depth) : 0);
	if (record->body.size < chain)
		return false;
	if (event->has_chain)
		memcpy(&depth, data + event->fixed_size, sizeof(depth));
	if (depth > (record->body.size - chain) / sizeof(depth))
		return false;
	sample->event = 0;
	memcpy(&sample->ip, data + event->ip_offset, sizeof(sample->ip));
	memcpy(&sample->time, data + event->time_offset, sizeof(sample->time));
	cursor_set(&sample->callchain, data + chain, depth * sizeof(depth), false);
	return true;
}

/* What the kernel appends to records other than samples. Absent fields are 0. */
struct trailer {
	uint32_t tid;
	uint64_t time;
};

/* Cuts the trailer off the record's body. */
int bl_events_parse_trailer(struct events *events, struct record *record, struct trailer *trailer);
