/* The records of a recording. */
#include "recorder.h"

#include <stdio.h>

uint64_t recorder_sample_type(const struct recorder *recorder, int event)
{
	const struct style *style = &recorder->style;
	uint64_t type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_PERIOD;

	type |= style->untimed ? 0 : PERF_SAMPLE_TIME;
	type |= style->no_callchains ? 0 : PERF_SAMPLE_CALLCHAIN;
	if (style->second_event == SAME_LAYOUT)
		type |= PERF_SAMPLE_ID | PERF_SAMPLE_CPU;
	if (style->second_event == OTHER_LAYOUT)
		type |= PERF_SAMPLE_IDENTIFIER |
			(event ? PERF_SAMPLE_ADDR | PERF_SAMPLE_CPU | PERF_SAMPLE_READ : 0);
	return type;
}

size_t record_begin(struct bytes *out, uint32_t type, uint16_t misc)
{
	put_number(out, type, 4);
	put_number(out, misc, 2);
	put_number(out, 0, 2);
	return out->size - 8;
}

void record_end(struct bytes *out, size_t start)
{
	set_number(out, start + 6, out->size - start, 2);
}

static void put_field(struct recorder *recorder, uint64_t field, uint64_t value)
{
	if (!(recorder_sample_type(recorder, recorder->event) & field))
		return;
	if (field == PERF_SAMPLE_TID) {
		put_number(&recorder->records, 1, 4);
		put_number(&recorder->records, value, 4);
	} else {
		put_number(&recorder->records, value, 8);
	}
}

static void end_with_trailer(struct recorder *recorder, size_t start, uint64_t time)
{
	put_field(recorder, PERF_SAMPLE_TID, recorder->tid);
	put_field(recorder, PERF_SAMPLE_TIME, time);
	put_field(recorder, PERF_SAMPLE_ID, EVENT_ID(recorder->event));
	put_field(recorder, PERF_SAMPLE_CPU, 0);
	put_field(recorder, PERF_SAMPLE_IDENTIFIER, EVENT_ID(recorder->event));
	record_end(&recorder->records, start);
}

void recorder_start(struct recorder *recorder, struct style style)
{
	const struct bytes empty = { .swapped = style.swapped };
	struct bytes *out = &recorder->records;
	size_t start;

	*recorder = (struct recorder){
		.style = style,
		.tid = 1,
		.mode = PERF_RECORD_MISC_KERNEL,
		.records = empty,
		.sections = { .blocks = empty, .btfs = empty },
	};
	start = record_begin(out, PERF_RECORD_MMAP, PERF_RECORD_MISC_KERNEL);
	put_number(out, UINT32_MAX, 4);
	put_number(out, 0, 4);
	put_number(out, KERNEL_TEXT, 8);
	put_number(out, 1 << 24, 8);
	put_number(out, KERNEL_TEXT, 8);
	put_string(out, "[kernel.kallsyms]_text");
	end_with_trailer(recorder, start, 0);
}

void record_symbol(struct recorder *recorder, uint64_t time, bool load, const char *name,
		   uint64_t address, uint32_t size)
{
	struct bytes *out = &recorder->records;
	size_t start = record_begin(out, PERF_RECORD_KSYMBOL, 0);

	put_number(out, address, 8);
	put_number(out, size, 4);
	put_number(out, PERF_RECORD_KSYMBOL_TYPE_BPF, 2);
	put_number(out, !load, 2);
	put_string(out, name);
	end_with_trailer(recorder, start, time);
}

void record_functions(struct recorder *recorder, uint64_t time, bool load,
		      const struct fake_program *program)
{
	for (const struct fake_function *function = program->functions; function->name;
	     function++) {
		/* At time 0 it is perf who names the entry function, and by that one's own tag. */
		uint8_t tag = time && function == program->functions ? program->tag : function->tag;
		char name[128];

		snprintf(name, sizeof(name), "bpf_prog_%016llx_%s", tag * 0x0101010101010101ull,
			 function->name);
		record_symbol(recorder, time, load, name, function->address, function->size);
	}
}

void record_bpf_event(struct recorder *recorder, uint64_t time, bool load,
		      const struct fake_program *program)
{
	struct bytes *out = &recorder->records;
	size_t start = record_begin(out, PERF_RECORD_BPF_EVENT, 0);

	put_number(out, load ? PERF_BPF_EVENT_PROG_LOAD : PERF_BPF_EVENT_PROG_UNLOAD, 2);
	put_number(out, 0, 2);
	put_number(out, program->id, 4);
	put_fill(out, program->tag, 8);
	end_with_trailer(recorder, start, time);
}

void record_change(struct recorder *recorder, uint64_t time, bool load,
		   const struct fake_program *program)
{
	record_functions(recorder, time, load, program);
	record_bpf_event(recorder, time, load, program);
}

void record_program(struct recorder *recorder, const struct fake_program *program)
{
	if (!recorder->style.pipe)
		sections_add(&recorder->sections, program, recorder->style.blocks);
}

static void put_callchain(struct recorder *recorder, uint64_t ip, const uint64_t *callers)
{
	bool user = recorder->mode == PERF_RECORD_MISC_USER;
	struct bytes *out = &recorder->records;
	size_t count = 0;

	while (callers && callers[count])
		count++;
	put_number(out, 2 + count, 8);
	put_number(out, user ? PERF_CONTEXT_USER : PERF_CONTEXT_KERNEL, 8);
	put_number(out, ip, 8);
	for (size_t i = 0; i < count; i++)
		put_number(out, callers[i], 8);
}

void record_sample(struct recorder *recorder, uint64_t time, uint64_t ip, const uint64_t *callers)
{
	/* Two counters: their number, the time enabled, and a value and an id for each. */
	static const uint64_t counters[] = { 2, 999, 5, EVENT_ID(1), 6, EVENT_ID(0) };
	size_t start = record_begin(&recorder->records, PERF_RECORD_SAMPLE, recorder->mode);

	put_field(recorder, PERF_SAMPLE_IDENTIFIER, EVENT_ID(recorder->event));
	put_field(recorder, PERF_SAMPLE_IP, ip);
	put_field(recorder, PERF_SAMPLE_TID, recorder->tid);
	put_field(recorder, PERF_SAMPLE_TIME, time);
	put_field(recorder, PERF_SAMPLE_ADDR, 0);
	put_field(recorder, PERF_SAMPLE_ID, EVENT_ID(recorder->event));
	put_field(recorder, PERF_SAMPLE_CPU, 0);
	put_field(recorder, PERF_SAMPLE_PERIOD, 250000);
	for (size_t i = 0; i < ARRAY_SIZE(counters); i++)
		put_field(recorder, PERF_SAMPLE_READ, counters[i]);
	if (!recorder->style.no_callchains)
		put_callchain(recorder, ip, callers);
	record_end(&recorder->records, start);
}
