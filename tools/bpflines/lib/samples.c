/* The second walk over a recording: from each sample's addresses to symbols and lines. */
#include "file.h"

#include <linux/perf_event.h>
#include <stdlib.h>
#include <sys/param.h>

/* A record's size has 16 bits, which bounds its call chain. */
#define MAX_FRAMES (1 + UINT16_MAX / sizeof(uint64_t))

/* Samples and their callers crowd on few addresses, so recent answers are kept. */
#define NR_ANSWERS 256

struct answer {
	uint64_t address;
	struct interval valid;
	const struct bpflines_symbol *symbol;
	const struct bpflines_line *line;
};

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
	struct answer answers[NR_ANSWERS];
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

static inline const struct answer *look_up(struct sample_walk *walk, uint64_t address)
{
	struct answer *answer = &walk->answers[address % NR_ANSWERS];
	const struct bpflines_symbol *symbol;
	uint64_t time = walk->sample.time;

	if (answer->address == address && answer->valid.from <= time && time < answer->valid.until)
		return answer;
	symbol = bl_timeline_find(&walk->file->timeline, address, time, &answer->valid);
	answer->address = address;
	answer->symbol = symbol;
	answer->line = symbol && symbol->function ?
			       bpflines_function_line(symbol->function, address - symbol->address) :
			       NULL;
	return answer;
}

static inline void add_frame(struct sample_walk *walk, uint64_t address, enum bpflines_space space,
			     bool only_bpf)
{
	struct bpflines_frame frame = { address, space, NULL, NULL };

	/* A guest's kernel, and on s390 a process, can use the very same addresses. */
	if (space == BPFLINES_KERNEL && timeline_spans(&walk->file->timeline, address)) {
		const struct answer *answer = look_up(walk, address);

		frame.symbol = answer->symbol;
		frame.line = answer->line;
	}
	if (frame.symbol || !only_bpf)
		walk->frames[walk->sample.nr_frames++] = frame;
}

static inline uint64_t entry_at(const uint8_t *at, bool swapped)
{
	uint64_t entry;

	memcpy(&entry, at, sizeof(entry));
	return swapped ? bswap_64(entry) : entry;
}

static bool is_marker(uint64_t entry)
{
	return entry >= (uint64_t)PERF_CONTEXT_MAX;
}

/* Inlined, so that the usual case has a loop of its own, which does little for most entries. */
static inline __attribute__((always_inline)) void
add_callers(struct sample_walk *walk, const struct cursor *chain, bool swapped, bool only_bpf)
{
	/* Markers are above it too. On x86, the kernel's own code and processes are below. */
	const uint64_t lowest = MIN(walk->file->timeline.start, (uint64_t)PERF_CONTEXT_MAX);
	const uint8_t *at = chain->data, *end = at + chain->size;
	enum bpflines_space space = walk->frames[0].space;

	for (; at < end && is_marker(entry_at(at, swapped)); at += sizeof(uint64_t))
		space = space_of_marker(entry_at(at, swapped));
	/* It starts with the interrupted address, which the sample has already, and more exactly.
	 */
	if (at < end && space == walk->frames[0].space)
		at += sizeof(uint64_t);

	for (; at < end; at += sizeof(uint64_t)) {
		uint64_t entry = entry_at(at, swapped);

		if (only_bpf && __builtin_expect(entry < lowest, true))
			continue;
		if (is_marker(entry))
			space = space_of_marker(entry);
		else /* A return address may be on the next line, or in the next function. */
			add_frame(walk, entry - 1, space, only_bpf);
	}
}

static int visit_record(void *context, struct record *record)
{
	struct sample_walk *walk = context;
	struct events *events = &walk->file->recording.events;
	struct raw_sample raw;
	int err = 0;

	walk->nr_records++;
	if (record->type != PERF_RECORD_SAMPLE)
		return 0;
	if (!events_parse_usual_sample(events, record, &raw))
		err = bl_events_parse_sample(events, record, &raw);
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
	add_frame(walk, raw.ip, space_of_record(record), false);
	if (raw.callchain.size && walk->flags == BPFLINES_BPF_CALLERS && !raw.callchain.swapped)
		add_callers(walk, &raw.callchain, false, true);
	else if (raw.callchain.size && walk->flags)
		add_callers(walk, &raw.callchain, raw.callchain.swapped,
			    walk->flags == BPFLINES_BPF_CALLERS);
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
