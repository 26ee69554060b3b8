/* The program and the samples that most tests use. */
#pragma once

#include "recorder.h"

#define ENTRY UINT64_C(0xffffffffc0001000)
#define MIX UINT64_C(0xffffffffc0000800)

/* An entry function with code from a header, and a subprogram that lies below it. */
extern const struct fake_program demo;

/* The same program as another load has it: a new id, and addresses this much higher. */
struct fake_program demo_moved(uint32_t id, uint64_t distance);

/*
 * Loads the program at time 10, takes 100 samples in it and 25 elsewhere, and unloads it. With a
 * second event, every fifth sample is of that. Its block is left for the caller to store.
 */
void record_demo(struct recorder *recorder, const struct fake_program *program);

/* A whole recording of that. */
struct bytes demo_recording(struct style style);
