/* Masked atomics, against a model that goes bit by bit. */
#include "wire/atomic.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#define ROUNDS 20000

/* Masks that are nearly empty or nearly full make long carries, and comparisons that match. */
static u64 random_word(u32 bytes)
{
	u64 word = (u64)random() << 42 ^ (u64)random() << 21 ^ random();

	if (random() % 2)
		word = (1ULL << random() % 64) ^ (random() % 2 ? UINT64_MAX : 0);
	return word >> (64 - 8 * bytes);
}

static void no_carry_leaves_a_field(void **state)
{
	for (int i = 0; i < ROUNDS; i++) {
		u8 bytes = i % 2 ? 4 : 8;
		struct headers hdr = { .operation = OPERATION_FETCH_ADD,
				       .swap_add = random_word(bytes) };
		struct atomic_masks masks = { .bytes = bytes, .boundaries = random_word(bytes) };
		u64 old = random_word(bytes), expected = 0, carry = 0;

		for (int bit = 0; bit < 8 * bytes; bit++) {
			u64 sum = (old >> bit & 1) + (hdr.swap_add >> bit & 1) + carry;

			expected |= (sum & 1) << bit;
			carry = masks.boundaries >> bit & 1 ? 0 : sum >> 1;
		}
		assert_int_equal(atomic_apply(&hdr, &masks, old), expected);
	}
}

static void only_masked_bits_are_compared_and_swapped(void **state)
{
	int swapped = 0;

	for (int i = 0; i < ROUNDS; i++) {
		u8 bytes = i % 2 ? 4 : 8;
		u64 old = random_word(bytes), expected = 0;
		struct headers hdr = { .operation = OPERATION_COMPARE_SWAP,
				       .compare = old ^ random_word(bytes),
				       .swap_add = random_word(bytes) };
		struct atomic_masks masks = { .bytes = bytes,
					      .swap = random_word(bytes),
					      .compare = random_word(bytes) };
		bool matches = true;

		for (int bit = 0; bit < 8 * bytes; bit++) {
			if (masks.compare & (1ULL << bit))
				matches &= (old & (1ULL << bit)) == (hdr.compare & (1ULL << bit));
			expected |=
				(masks.swap & (1ULL << bit) ? hdr.swap_add : old) & (1ULL << bit);
		}
		assert_int_equal(atomic_apply(&hdr, &masks, old), matches ? expected : old);
		swapped += matches;
	}
	assert_in_range(swapped, ROUNDS / 10, ROUNDS - ROUNDS / 10);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(no_carry_leaves_a_field),
		cmocka_unit_test(only_masked_bits_are_compared_and_swapped),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
