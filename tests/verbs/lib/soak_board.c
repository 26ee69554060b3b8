#include "soak_board.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct board *board;

void board_map(void)
{
	void *memory = mmap(NULL, sizeof(*board), PROT_READ | PROT_WRITE, MAP_SHARED, BOARD_FD, 0);

	must(memory != MAP_FAILED);
	board = memory;
}

_Atomic uint32_t *session_of(int a, int b)
{
	return a < b ? &board->sessions[a][b] : &board->sessions[b][a];
}

void end_sessions_of(int worker)
{
	for (int peer = 0; peer < WORKERS; peer++)
		++*session_of(worker, peer);
}

/* The flag outlasts a worker that is killed before it can exit. */
void soak_fail(const char *format, ...)
{
	char text[400];
	va_list args;

	if (board)
		board->failed = true;
	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	fprintf(stderr, "soak: pid %d: %s\n", getpid(), text);
	fflush(stdout);
	_exit(1);
}

uint64_t mix(uint64_t value)
{
	value = (value ^ value >> 31) * 0x9e3779b97f4a7c15 + 1;
	value = (value ^ value >> 29) * 0xd6e8feb86659fd93;
	return value ^ value >> 32;
}

uint32_t random_below(uint64_t *state, uint32_t bound)
{
	return mix(++*state) % bound;
}

static uint64_t word_at(size_t offset, uint64_t key)
{
	return (key + offset) * 0x9e3779b97f4a7c15;
}

void payload_fill(uint8_t *bytes, size_t size, uint64_t key)
{
	size_t at = 0;

	for (; at + sizeof(key) <= size; at += sizeof(key))
		memcpy(bytes + at, &(uint64_t){ word_at(at, key) }, sizeof(key));
	memcpy(bytes + at, &(uint64_t){ word_at(at, key) }, size - at);
}

void payload_check(const uint8_t *bytes, size_t size, uint64_t key, const char *what)
{
	size_t at = 0;

	while (at + sizeof(key) <= size &&
	       !memcmp(bytes + at, &(uint64_t){ word_at(at, key) }, sizeof(key)))
		at += sizeof(key);
	if (at + sizeof(key) <= size ||
	    memcmp(bytes + at, &(uint64_t){ word_at(at, key) }, size - at) != 0)
		soak_fail("%s of %zu bytes is wrong at byte %zu", what, size, at);
	board->counters[COUNT_BYTES] += size;
}

void check_untouched(void *region, size_t size)
{
	size_t pages = size / getpagesize();
	unsigned char resident[pages];

	must(!mincore(region, size, resident));
	for (size_t i = 0; i < pages; i++)
		if (resident[i] & 1)
			soak_fail("page %zu of a region was touched after ibv_dereg_mr", i);
}
