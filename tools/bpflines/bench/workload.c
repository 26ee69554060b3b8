/*
 * bpflines-workload SAMPLES plain|zstd|callchains
 *
 * Writes a made-up recording to standard output, so that the benchmark needs no privilege and is
 * the same on every run. 32 programs of two functions and 128 line records each are replaced ten
 * times over, at the same addresses. Nine samples in ten fall on a random byte of them.
 */
#include "recorder.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NR_PROGRAMS 32
#define NR_GENERATIONS 10
#define FUNCTION_SIZE 1024
#define SAMPLES_PER_ROUND 4000
#define RECORD_FINISHED_ROUND 68
#define PERIOD 250000

static uint64_t address_of(uint32_t program, uint32_t function)
{
	return UINT64_C(0xffffffffc0000000) + (2 * program + function) * 2 * FUNCTION_SIZE;
}

static void change_program(struct recorder *recorder, uint64_t time, bool load, uint32_t id)
{
	struct fake_program program = { .id = id + 1, .tag = id % NR_PROGRAMS };
	char names[MAX_FUNCTIONS][32];

	for (uint32_t i = 0; i < MAX_FUNCTIONS; i++) {
		struct fake_function *function = &program.functions[i];

		snprintf(names[i], sizeof(names[i]), "function_%u_%u", program.tag, i);
		*function = (struct fake_function){ .name = names[i],
						    .tag = program.tag,
						    .address = address_of(program.tag, i),
						    .size = FUNCTION_SIZE };
		for (uint32_t j = 0; j < MAX_LINES; j++)
			function->lines[j] = (struct fake_line){ j * FUNCTION_SIZE / MAX_LINES,
								 "workload.bpf.c", 100 * i + j + 1,
								 "\thash = hash * 31 + data[i];" };
	}
	record_change(recorder, time, load, &program);
	if (load)
		record_program(recorder, &program);
}

static void start_generation(struct recorder *recorder, uint64_t time, uint32_t generation)
{
	for (uint32_t id = generation * NR_PROGRAMS; id < (generation + 1) * NR_PROGRAMS; id++) {
		if (generation)
			change_program(recorder, time - 2, false, id - NR_PROGRAMS);
		change_program(recorder, time - 1, true, id);
	}
}

static void take_sample(struct recorder *recorder, uint64_t time)
{
	uint64_t ip = address_of(random_below(NR_PROGRAMS), random_below(MAX_FUNCTIONS));
	uint64_t callers[9] = { 0 };

	for (size_t i = 0; i + 1 < ARRAY_SIZE(callers); i++)
		callers[i] = KERNEL_TEXT + 0x10000 * (i + 1);
	ip = random_below(10) ? ip : KERNEL_TEXT;
	record_sample(recorder, time, ip + random_below(FUNCTION_SIZE), callers);
}

int main(int argc, char **argv)
{
	uint64_t count = argc == 3 ? strtoull(argv[1], NULL, 10) : 0;
	struct recorder recorder;
	struct bytes file;

	if (!count || count % NR_GENERATIONS) {
		fputs("usage: bpflines-workload SAMPLES plain|zstd|callchains\n", stderr);
		return 2;
	}
	recorder_start(&recorder, (struct style){
					  .no_callchains = strcmp(argv[2], "callchains") != 0,
					  .compressed = strcmp(argv[2], "zstd") == 0 ? 81 : 0,
					  .chunk = 128 << 10,
				  });
	for (uint64_t i = 0, share = count / NR_GENERATIONS; i < count; i++) {
		if (i % share == 0)
			start_generation(&recorder, (i + 1) * PERIOD, i / share);
		take_sample(&recorder, (i + 1) * PERIOD);
		if (i % SAMPLES_PER_ROUND == 0 && !recorder.style.compressed)
			record_end(&recorder.records,
				   record_begin(&recorder.records, RECORD_FINISHED_ROUND, 0));
	}
	file = recorder_finish(&recorder);
	fwrite(file.data, file.size, 1, stdout);
	bytes_free(&file);
	return fflush(stdout) != 0;
}
