/* What the unit tests share. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#undef fail /* ours, from base/error.h */
#include <cmocka.h>

#include "base/bytes.h"

#define WORDS(...) \
	span_at((const uint32_t[]){ __VA_ARGS__ }, sizeof((const uint32_t[]){ __VA_ARGS__ }))

/* xorshift64, from a fixed seed. */
static inline uint64_t next_random(void)
{
	static uint64_t state = 0x9e3779b97f4a7c15;

	state ^= state << 13;
	state ^= state >> 7;
	state ^= state << 17;
	return state;
}

static inline char *fixture_path(const char *name)
{
	assert_non_null(getenv("FIXTURES"));
	return xasprintf("%s/%s", getenv("FIXTURES"), name);
}
