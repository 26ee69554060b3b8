/* The second walk over a recording: from each sample's addresses to symbols and lines. */
#include "file.h"

#include <linux/perf_event.h>
#include <stdlib.h>
#include <sys/param.h>

/* A record's size has 16 bits, which bounds its call chain. */
#define MAX_FRAMES (1 + UINT16_MAX / sizeof(uint64_t))

struct sample_walk {
	struct bpflines_file *file;
	unsigned int flags;
	bpflines_visit_fn *visit;
	void *context;
	bool timed;
	uint64_t nr_records;
	uint64_t nr_strays;
	struct bpflines_sample sample;
	struct bpflines_frame *frames;
};

static enum bpflines_space space_of_record(const struct record *record)
{
	switch (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) {
	case PERF_RECORD_MISC_CPUMODE_UNKNOWN:
	case PERF_RECORD_MISC_KERNEL:
		return BPFLINES_KERNEL;
	case PERF_RECORD_MISC_USER:
		return BPFLINES_USER;
	default:
		return BPFLINES_GUEST;
	}
}

static enum bpflines_space space_of_marker(uint64_t marker)
{
	if (marker == (uint64_t)PERF_CONTEXT_KERNEL)
		return BPFLINES_KERNEL;
	return marker == (uint64_t)PERF_CONTEXT_USER ? BPFLINES_USER : BPFLINES_GUEST;
}

static inline void add_frame(struct sample_walk *walk, uint64_t address, enum bpflines_space space)
{
	struct bpflines_frame *frame = &walk->frames[walk->sample.nr_frames++];
	const struct bpflines_symbol *symbol = NULL;

	/* A guest's kernel, and on s390 a process, can use the very same addresses. */
	if (space == BPFLINES_KERNEL)
		symbol = bl_timeline_find(&walk->file->timeline, address, walk->sample.time);
	*frame = (struct bpflines_frame){ address, space, symbol, NULL };
	if (symbol && symbol->function)
		frame->line = bpflines_function_line(symbol->function, address - symbol->address);
}

static inline uint64_t chain_entry(const struct cursor *chain, const uint8_t *at)
{
	uint64_t entry;

	memcpy(&entry, at, sizeof(entry));
	return chain->swapped ? bswap_64(entry) : entry;
}

/*
 * Whether a chain may have a caller in BPF code. Most have none, so this runs through them without
 * regard to markers. With the usual marker at its start, the second entry is the sampled address.
 */
static bool may_have_bpf_callers(const struct sample_walk *walk, const struct cursor *chain)
{
	const struct timeline *timeline = &walk->file->timeline;
	const uint8_t *at = chain->data, *end = at + chain->size;
	uint64_t entry;

	if (chain->swapped || walk->frames[0].space != BPFLINES_KERNEL ||
	    chain_entry(chain, at) != (uint64_t)PERF_CONTEXT_KERNEL)
		return true;
#pragma GCC unroll 4
	for (at += MIN(chain->size, 2 * sizeof(entry)); at < end; at += sizeof(entry)) {
		memcpy(&entry, at, sizeof(entry));
		if (timeline_spans(timeline, entry - 1))
			return true;
	}
	return false;
}

static __attribute__((noinline)) void add_callers(struct sample_walk *walk,
						  const struct cursor *chain, bool only_bpf)
{
	enum bpflines_space space = walk->frames[0].space;
	bool first = true;

	for (size_t at = 0; at < chain->size; at += sizeof(uint64_t)) {
		uint64_t entry = chain_entry(chain, chain->data + at);

		if (entry >= (uint64_t)PERF_CONTEXT_MAX) {
			space = space_of_marker(entry);
			continue;
		}
		/*
		 * The chain starts with the interrupted address, which the sample has already, and
		 * more exactly. A return address may be on the next line, or in the next function.
		 */
		if ((!first || space != walk->frames[0].space) &&
		    (!only_bpf || timeline_spans(&walk->file->timeline, entry - 1))) {
			add_frame(walk, entry - 1, space);
			if (only_bpf && !walk->frames[walk->sample.nr_frames - 1].symbol)
				walk->sample.nr_frames--;
		}
		first = false;
	}
}

static int visit_record(void *context, struct record *record)
{
	struct sample_walk *walk = context;
	struct raw_sample raw;
	int err;

	walk->nr_records++;
	if (record->type != PERF_RECORD_SAMPLE)
		return 0;
	err = bl_events_parse_sample(&walk->file->recording.events, record, &raw);
	if (err == -ENOENT) {
		if (!walk->nr_strays++)
			source_warning(
				record->source, record->offset,
				"leaving out samples of an event that the file does not list");
		return 0;
	}
	if (err)
		return err;

	walk->sample.event = raw.event;
	walk->sample.time = walk->timed ? raw.time : walk->nr_records;
	walk->sample.nr_frames = 0;
	add_frame(walk, raw.ip, space_of_record(record));
	if (raw.callchain.size && (walk->flags & BPFLINES_CALLERS))
		add_callers(walk, &raw.callchain, false);
	else if (raw.callchain.size && (walk->flags & BPFLINES_BPF_CALLERS) &&
		 may_have_bpf_callers(walk, &raw.callchain))
		add_callers(walk, &raw.callchain, true);
	return walk->visit(walk->context, &walk->sample);
}

static void warn_of_doubts(const struct bpflines_file *file, bool timed)
{
	if (file->nr_lost)
		log_warning(&file->log,
			    "%s: perf lost %" PRIu64 " records; sample less often (-F) to keep all",
			    file->source.name, file->nr_lost);
	if (!timed && file->history.count)
		log_warning(&file->log,
			    "%s: records have no time, so their order decides which program a "
			    "sample is in; record with -T to be sure",
			    file->source.name);
}

int bpflines_file_samples(struct bpflines_file *file, unsigned int flags, bpflines_visit_fn *visit,
			  void *context)
{
	struct sample_walk walk = {
		.file = file, .flags = flags, .visit = visit, .context = context
	};
	const struct visitor visitor = { visit_record, &walk, NULL };
	int err;

	if (flags & ~(BPFLINES_CALLERS | BPFLINES_BPF_CALLERS))
		return log_error(&file->log, -EINVAL, "unknown flags %#x", flags);
	if (!file->nr_samples)
		return 0;
	walk.timed = bl_events_timed(&file->recording.events);
	warn_of_doubts(file, walk.timed);
	walk.sample.frames = walk.frames = calloc(MAX_FRAMES, sizeof(*walk.frames));
	err = walk.frames ? bl_recording_walk(&file->recording, visitor) : -ENOMEM;
	free(walk.frames);
	return log_if_out_of_memory(&file->log, err);
}
