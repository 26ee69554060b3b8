#include "events.h"
#include "vector.h"

#include <endian.h>
#include <linux/perf_event.h>
#include <stdio.h>

#define MAX_EVENTS 4096
#define MAX_IDS (1u << 22)

/* Places among the bit-fields of perf_event_attr. */
#define ATTR_EXCLUDE_KERNEL 5
#define ATTR_SAMPLE_ID_ALL 18
#define ATTR_EXCLUDE_CALLCHAIN_KERNEL 21

#define WORD sizeof(uint64_t)

/* A sample starts with these fields, a word each, as far as its event asks for them. */
#define BEFORE_IP PERF_SAMPLE_IDENTIFIER
#define BEFORE_TIME (BEFORE_IP | PERF_SAMPLE_IP | PERF_SAMPLE_TID)
#define BEFORE_ID (BEFORE_TIME | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR)
#define AFTER_ID (PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU)
#define FIXED_FIELDS (BEFORE_ID | PERF_SAMPLE_ID | AFTER_ID | PERF_SAMPLE_PERIOD)
/* Other records end with these. */
#define IN_TRAILER \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | AFTER_ID | PERF_SAMPLE_IDENTIFIER)

/* PERF_FORMAT_LOST, which headers before Linux 6.0 lack. */
#define FORMAT_LOST (1u << 4)

static size_t size_of_words(uint64_t fields)
{
	return __builtin_popcountll(fields) * WORD;
}

/* Big-endian machines allot bit-fields from the top of the word. */
static bool attr_flag(uint64_t flags, int place, bool swapped)
{
	bool big_endian = (BYTE_ORDER == BIG_ENDIAN) != swapped;

	return flags >> (big_endian ? 63 - place : place) & 1;
}

int bl_events_add(struct events *events, const struct source *source, uint64_t offset,
		  struct cursor attr, struct cursor ids)
{
	struct event event;
	uint64_t flags;

	if (events->count == MAX_EVENTS || events->nr_ids + cursor_left(&ids) / WORD > MAX_IDS)
		return source_error(source, offset, "over the limit of %u events with %u ids",
				    MAX_EVENTS, MAX_IDS);
	cursor_take(&attr, offsetof(struct perf_event_attr, sample_type), 1);
	event.sample_type = cursor_u64(&attr);
	event.read_format = cursor_u64(&attr);
	flags = cursor_u64(&attr);
	if (attr.overrun)
		return source_error(source, offset, "an event's attributes are too short");
	event.exclude_kernel = attr_flag(flags, ATTR_EXCLUDE_KERNEL, attr.swapped);
	event.sample_id_all = attr_flag(flags, ATTR_SAMPLE_ID_ALL, attr.swapped);
	event.has_chain = event.sample_type & PERF_SAMPLE_CALLCHAIN;
	event.has_callers =
		event.has_chain && !attr_flag(flags, ATTR_EXCLUDE_CALLCHAIN_KERNEL, attr.swapped);
	event.is_usual = !attr.swapped && (event.sample_type & PERF_SAMPLE_IP) &&
			 (event.sample_type & PERF_SAMPLE_TIME) &&
			 !(event.sample_type & PERF_SAMPLE_READ);
	event.ip_offset = size_of_words(event.sample_type & BEFORE_IP);
	event.time_offset = size_of_words(event.sample_type & BEFORE_TIME);
	event.fixed_size = size_of_words(event.sample_type & FIXED_FIELDS);

	if (asprintf(&event.name, "event%zu", events->count) < 0)
		return -ENOMEM;
	if (!vector_push(events->list, events->count, event)) {
		free(event.name);
		return -ENOMEM;
	}
	while (cursor_left(&ids) >= WORD) {
		struct event_id id = { cursor_u64(&ids), events->count - 1 };

		if (!vector_push(events->ids, events->nr_ids, id))
			return -ENOMEM;
	}
	return 0;
}

int bl_events_name(struct events *events, struct cursor in)
{
	uint32_t count = cursor_u32(&in);
	uint32_t attr_size = cursor_u32(&in);

	for (size_t i = 0; i < count && i < events->count; i++) {
		struct cursor text;
		uint32_t nr_ids;
		char *name;

		cursor_take(&in, attr_size, 1);
		nr_ids = cursor_u32(&in);
		text = cursor_slice(&in, cursor_u32(&in));
		cursor_take(&in, nr_ids, WORD);
		if (in.overrun)
			break;
		name = cursor_strdup(&text);
		if (!name)
			return -ENOMEM;
		free(events->list[i].name);
		events->list[i].name = name;
	}
	return 0;
}

void bl_events_free(struct events *events)
{
	for (size_t i = 0; i < events->count; i++)
		free(events->list[i].name);
	free(events->list);
	free(events->ids);
}

bool bl_events_timed(const struct events *events)
{
	for (size_t i = 0; i < events->count; i++)
		if (!events->list[i].sample_id_all ||
		    !(events->list[i].sample_type & PERF_SAMPLE_TIME))
			return false;
	return true;
}

static int compare_ids(const void *left, const void *right)
{
	const struct event_id *a = left, *b = right;

	return COMPARE(a->id, b->id);
}

/* Records that perf makes up have id 0, and the layout of the first event. */
static const struct event *find_event(struct events *events, uint64_t id)
{
	const struct event_id key = { .id = id }, *found;

	if (!id || !events->nr_ids)
		return events->list;
	if (events->nr_sorted_ids != events->nr_ids)
		qsort(events->ids, events->nr_ids, sizeof(key), compare_ids);
	events->nr_sorted_ids = events->nr_ids;
	found = bsearch(&key, events->ids, events->nr_ids, sizeof(key), compare_ids);
	return found ? &events->list[found->event] : NULL;
}

/* perf sees to it that all events keep their id in the same place, so the first one tells. */
static uint64_t sample_id(const struct events *events, struct cursor body)
{
	uint64_t type = events->list[0].sample_type;

	if (!(type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID)))
		return 0;
	if (!(type & PERF_SAMPLE_IDENTIFIER))
		cursor_take(&body, size_of_words(type & BEFORE_ID), 1);
	return cursor_u64(&body);
}

static uint64_t trailer_id(const struct events *events, struct cursor body)
{
	uint64_t type = events->list[0].sample_type;
	size_t from_end = WORD;

	if (events->count == 1 || !(type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID)))
		return 0;
	if (!(type & PERF_SAMPLE_IDENTIFIER))
		from_end += size_of_words(type & AFTER_ID);
	cursor_take(&body, body.size - from_end, 1);
	return body.overrun ? 0 : cursor_u64(&body);
}

static inline void skip_counter_values(struct cursor *in, uint64_t format)
{
	uint64_t times = format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING);
	uint64_t counters = format & PERF_FORMAT_GROUP ? cursor_u64(in) : 1;

	cursor_take(in, size_of_words(times), 1);
	cursor_take(in, counters, WORD + size_of_words(format & (PERF_FORMAT_ID | FORMAT_LOST)));
}

static inline uint64_t word_at(const struct cursor *body, size_t offset)
{
	struct cursor in = cursor_over(body->data + offset, WORD, body->swapped);

	return cursor_u64(&in);
}

int bl_events_parse_sample(struct events *events, struct record *record, struct raw_sample *sample)
{
	const struct event *event = events->list;
	struct cursor *in = &record->body;
	uint64_t type, depth;

	if (!events->count)
		return record_error(record, "a sample belongs to no event");
	if (events->count > 1)
		event = find_event(events, sample_id(events, *in));
	if (!event)
		return -ENOENT;
	type = event->sample_type;
	if (!cursor_take(in, event->fixed_size, 1))
		return record_too_short(record);
	sample->event = event - events->list;
	sample->ip = type & PERF_SAMPLE_IP ? word_at(in, event->ip_offset) : 0;
	sample->time = type & PERF_SAMPLE_TIME ? word_at(in, event->time_offset) : 0;

	if (type & PERF_SAMPLE_READ)
		skip_counter_values(in, event->read_format);
	depth = type & PERF_SAMPLE_CALLCHAIN ? cursor_u64(in) : 0;
	cursor_set(&sample->callchain, cursor_take(in, depth, WORD), depth * WORD, in->swapped);
	return in->overrun ? record_too_short(record) : 0;
}

int bl_events_parse_trailer(struct events *events, struct record *record, struct trailer *trailer)
{
	struct cursor in = record->body;
	const struct event *event;
	size_t size;

	*trailer = (struct trailer){ 0 };
	if (!events->count || !events->list[0].sample_id_all)
		return 0;
	event = find_event(events, trailer_id(events, in)) ?: events->list;
	size = size_of_words(event->sample_type & IN_TRAILER);
	if (size > in.size)
		return record_too_short(record);
	record->body = cursor_slice(&in, in.size - size);

	if (event->sample_type & PERF_SAMPLE_TID) {
		cursor_u32(&in); /* the process */
		trailer->tid = cursor_u32(&in);
	}
	if (event->sample_type & PERF_SAMPLE_TIME)
		trailer->time = cursor_u64(&in);
	return 0;
}
