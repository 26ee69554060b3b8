/* The adapter's clock, which stamps completions. It follows CLOCK_MONOTONIC. */
#pragma once

#include "base/clock.h"

#define DEVICE_CLOCK_KHZ 156250

static inline u64 device_clock_now(void)
{
	_Static_assert(DEVICE_CLOCK_KHZ * 32 == 5 * 1000000, "five cycles take 32 ns");
	return clock_now() * 5 / 32;
}
