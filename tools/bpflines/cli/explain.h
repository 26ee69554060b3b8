/* The notes that follow a profile: why lines or samples are missing, and what to do. */
#pragma once

#include "input.h"

/* Call it after input_walk(). */
void explain(const struct input *input);
