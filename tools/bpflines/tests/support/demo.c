#include "demo.h"

#define SOURCE "/src/demo.bpf.c"

const struct fake_program demo = {
	.id = 7,
	.tag = 0xaa,
	.functions = {
		{ "classify_incoming_packet", 0xbb, ENTRY, 0x61, {
			{ 0x00, SOURCE, 20, "int classify_incoming_packet(struct __sk_buff *skb)" },
			{ 0x10, SOURCE, 21, "\tlength = payload(skb);" }, /* it made no code */
			{ 0x10, "/src/parse.h", 5, "\treturn skb->len - 14;" },
			{ 0x20, SOURCE, 22, "\thash = mix(length);" },
			{ 0x30, SOURCE, 23, "\treturn hash & 1;" },
			{ 0x40, SOURCE, 0, "" },
			{ 0x50, SOURCE, 22, "\thash = mix(length);" },
		} },
		{ "mix", 0xcc, MIX, 0x2a, {
			{ 0x00, SOURCE, 10, "static int mix(int length)" },
			{ 0x08, SOURCE, 12, "\t\thash = hash * 31 + i;" },
		} },
	},
};

struct fake_program demo_moved(uint32_t id, uint64_t distance)
{
	struct fake_program program = demo;

	program.id = id;
	for (int i = 0; i < MAX_FUNCTIONS; i++)
		program.functions[i].address += distance;
	return program;
}

void record_demo(struct recorder *recorder, const struct fake_program *program)
{
	const uint64_t entry = program->functions[0].address, mix = program->functions[1].address;
	/* The call on line 22 returns to the first byte of line 23. */
	const uint64_t stack[] = {
		entry + 0x30,
		KERNEL_TEXT + 0x110,
		KERNEL_TEXT + 0x210,
		PERF_CONTEXT_USER,
		0x401000,
		0,
	};
	const struct {
		int count;
		uint64_t ip;
		const uint64_t *callers;
	} places[] = {
		{ 60, mix + 0x10, stack },	    { 2, mix, stack },
		{ 20, entry + 0x12, stack + 1 },    { 10, entry + 0x22, stack + 1 },
		{ 5, entry + 0x60, stack + 1 },	    { 3, entry + 0x40, stack + 1 },
		{ 10, KERNEL_TEXT + 0x310, stack }, /* a helper */
		{ 15, entry + 0x61, NULL },
	};
	uint64_t time = 100;

	record_change(recorder, 10, true, program);
	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		for (int j = 0; j < places[i].count; j++, time++) {
			recorder->event = recorder->style.second_event && time % 5 == 0;
			record_sample(recorder, time, places[i].ip, places[i].callers);
		}
	}
	recorder->event = recorder->style.second_event != NO_SECOND_EVENT;
	record_change(recorder, 1000, false, program);
}

struct bytes demo_recording(struct style style)
{
	struct recorder recorder;

	recorder_start(&recorder, style);
	record_demo(&recorder, &demo);
	record_program(&recorder, &demo);
	return recorder_finish(&recorder);
}
