/*
 * Both halves of the completion ring. Two of Linux's mistakes are what the sweeps are for: masking
 * an index with nent in place of nent - 1, and a signed remainder once the counter passes 2^31.
 */
#include "base/heap.h"
#include "cq/device.h"
#include "cq/driver.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
/* After the four that it needs. */
#include <cmocka.h>

struct ring {
	struct cq_device device;
	struct cq_driver driver;
	size_t entry_bytes, fragment_bytes;
	u32 told;	    /* the consumer index that the device can see */
	u32 posted, polled; /* serial numbers, which fill each entry */
};

static const u32 starts[] = { 0, 5, BIT(24) - 3, BIT(31) - 3, BIT(31) + 6, UINT32_MAX - 2 };

static struct cq_buffer new_buffer(const struct ring *ring, u32 nent)
{
	struct cq_buffer buffer;

	assert_int_equal(cq_buffer_alloc(&buffer, nent, ring->entry_bytes, ring->fragment_bytes),
			 0);
	return buffer;
}

static void ring_open(struct ring *ring, u32 nent, size_t entry_bytes, size_t fragment_bytes,
		      u32 start)
{
	*ring = (struct ring){ .entry_bytes = entry_bytes,
			       .fragment_bytes = fragment_bytes,
			       .told = start };
	ring->driver = (struct cq_driver){ start, new_buffer(ring, nent) };
	ring->device = (struct cq_device){ start, start, ring->driver.buffer };
}

static void make_entry(u8 entry[128], size_t size, u32 serial)
{
	for (size_t i = 0; i < size; i++)
		entry[i] = (serial >> (i % 4 * 8)) + i;
	entry[size - 1] = 2 << 4;
}

static bool post(struct ring *ring)
{
	u8 entry[128];

	cq_note_consumer(&ring->device, ring->told & CQ_INDEX_MASK);
	if (cq_is_full(&ring->device))
		return false;
	make_entry(entry, ring->entry_bytes, ring->posted++);
	assert_true(cq_publish(&ring->device, cq_prepare(&ring->device), entry, ring->entry_bytes));
	return true;
}

/* Every entry must come whole, once, and in its turn. */
static bool poll_one(struct ring *ring)
{
	const u8 *entry = cq_poll(&ring->driver);
	u8 expected[128];

	ring->told = ring->driver.ci;
	assert_int_equal(!!entry, ring->polled != ring->posted);
	if (!entry)
		return false;
	make_entry(expected, ring->entry_bytes, ring->polled++);
	assert_memory_equal(entry, expected, ring->entry_bytes - 1);
	return true;
}

static void drain(struct ring *ring)
{
	while (poll_one(ring))
		;
}

/* @meanwhile entries are posted between the two halves, as peers do. */
static int resize(struct ring *ring, u32 nent, u32 meanwhile)
{
	struct cq_buffer old = ring->driver.buffer, buffer = new_buffer(ring, nent);
	int err = cq_resize(&ring->device, &buffer, ring->told & CQ_INDEX_MASK);

	if (err) {
		cq_buffer_free(&buffer);
		return err;
	}
	while (meanwhile-- && post(ring))
		;
	assert_int_equal(cq_follow_resize(&ring->driver, &buffer), 0);
	cq_buffer_free(&old);
	return 0;
}

static void check_resize(size_t entry_bytes, size_t fragment_bytes, u32 start, u32 from, u32 to,
			 u32 fill)
{
	struct ring ring;

	ring_open(&ring, from, entry_bytes, fragment_bytes, start);
	for (u32 i = 0; i < fill; i++)
		assert_true(post(&ring));
	assert_int_equal(resize(&ring, to, fill % 3), fill < from && fill < to ? 0 : -EINVAL);

	while (post(&ring))
		;
	assert_int_equal(ring.posted - ring.polled, ring.device.buffer.nent);
	drain(&ring);
	cq_buffer_free(&ring.driver.buffer);
}

static void resize_keeps_pending_entries_across_the_wrap(void **state)
{
	for (size_t entry_bytes = 64; entry_bytes <= 128; entry_bytes *= 2)
		for (size_t i = 0; i < 2 * ARRAY_SIZE(starts); i++)
			for (u32 from = 2; from <= 32; from *= 2)
				for (u32 to = 2; to <= 64; to *= 2)
					for (u32 fill = 0; fill <= from; fill++)
						check_resize(entry_bytes, i % 2 ? 256 : 1 << 20,
							     starts[i / 2], from, to, fill);
	assert_int_equal(heap_in_use(), 0);
}

static void an_entry_moves_one_slot_on_with_that_slots_owner_bit(void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(starts); i++) {
		struct ring ring;

		ring_open(&ring, 8, 64, 256, starts[i]);
		for (int n = 0; n < 7; n++)
			post(&ring);
		assert_int_equal(resize(&ring, 16, 0), 0);

		for (u32 n = 0; n < 7; n++) {
			u64 index = (u32)(starts[i] + n + 1), slot = index % 16;
			const u8 *fragment = arena_at(ring.driver.buffer.fragments[slot / 4], 256);
			const u8 *entry = fragment + slot % 4 * 64;

			assert_int_equal(entry[0], n);
			assert_int_equal(entry[63] & CQ_OWNER_BIT, index / 16 % 2);
		}
		cq_buffer_free(&ring.driver.buffer);
	}
}

static void without_a_marker_the_driver_fails_and_loses_nothing(void **state)
{
	for (u32 fill = 0; fill <= 8; fill++) {
		struct cq_buffer other;
		struct ring ring;

		ring_open(&ring, 8, 64, 256, BIT(31) - 3);
		other = new_buffer(&ring, 16);
		for (u32 i = 0; i < fill; i++)
			post(&ring);
		assert_int_equal(cq_follow_resize(&ring.driver, &other), -ENOENT);
		drain(&ring);
		assert_int_equal(ring.polled, fill);
		cq_buffer_free(&other);
		cq_buffer_free(&ring.driver.buffer);
	}
}

/* The consumer's index is not told after a resize, so resizes in a row see it lag further. */
static void random_posts_polls_and_resizes_lose_nothing(void **state)
{
	unsigned short seed[3] = { 1, 2, 3 };

	for (size_t i = 0; i < ARRAY_SIZE(starts); i++) {
		struct ring ring;

		ring_open(&ring, 4, i % 2 ? 64 : 128, 512, starts[i] - 1000);
		for (int step = 0; step < 20000; step++) {
			long choice = nrand48(seed) % 16;
			u32 nent = 2U << nrand48(seed) % 6, pending = ring.posted - ring.polled;
			bool fits = pending < nent && pending < ring.device.buffer.nent;

			if (choice < 7)
				assert_int_equal(post(&ring), pending < ring.device.buffer.nent);
			else if (choice < 14)
				poll_one(&ring);
			else
				assert_int_equal(resize(&ring, nent, choice % 2),
						 fits ? 0 : -EINVAL);
		}
		drain(&ring);
		cq_buffer_free(&ring.driver.buffer);
	}
}

static void a_cancelled_ticket_publishes_nothing(void **state)
{
	struct cq_ticket ticket;
	struct ring ring;
	u8 entry[128];

	ring_open(&ring, 4, 64, 256, 0);
	make_entry(entry, 64, 99);
	ticket = cq_prepare(&ring.device);
	cq_cancel(&ring.device);
	assert_false(cq_publish(&ring.device, ticket, entry, 64));
	assert_false(poll_one(&ring));
	assert_true(post(&ring));
	assert_true(poll_one(&ring));
	cq_buffer_free(&ring.driver.buffer);
}

static void repair_counts_an_entry_only_if_it_was_published(void **state)
{
	struct ring ring;

	ring_open(&ring, 4, 64, 256, 0);
	for (int lap = 0; lap < 12; lap++) {
		cq_repair(&ring.device);
		assert_int_equal(ring.device.pi, lap);
		post(&ring);
		ring.device.pi--;
		cq_repair(&ring.device);
		assert_int_equal(ring.device.pi, lap + 1);
		drain(&ring);
	}
	cq_buffer_free(&ring.driver.buffer);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(resize_keeps_pending_entries_across_the_wrap),
		cmocka_unit_test(an_entry_moves_one_slot_on_with_that_slots_owner_bit),
		cmocka_unit_test(without_a_marker_the_driver_fails_and_loses_nothing),
		cmocka_unit_test(random_posts_polls_and_resizes_lose_nothing),
		cmocka_unit_test(a_cancelled_ticket_publishes_nothing),
		cmocka_unit_test(repair_counts_an_entry_only_if_it_was_published),
	};

	return arena_create() < 0 || cmocka_run_group_tests(tests, NULL, NULL);
}
