#include "ipc/report_ring.h"

#include "base/heap.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
/* After the four that it needs. */
#include <cmocka.h>

static u32 handled;

static size_t make_report(u8 report[REPORT_MAX_BYTES], u32 serial)
{
	size_t size = 1 + serial * 37 % REPORT_MAX_BYTES;

	memset(report, 0, REPORT_MAX_BYTES);
	for (size_t i = 0; i < size; i++)
		report[i] = (serial + i) | 1;
	return size;
}

static void check_report(const void *report)
{
	u8 expected[REPORT_MAX_BYTES];

	make_report(expected, handled++);
	assert_memory_equal(report, expected, sizeof(expected));
}
ON_REPORT(REPORT_FAULT, check_report);

static void reports_arrive_whole_and_in_order_while_the_ring_grows(void **state)
{
	unsigned short seed[3] = { 4, 5, 6 };
	struct report_reader reader;
	struct report_ring ring;
	u8 report[REPORT_MAX_BYTES];
	u32 posted = 0;

	assert_int_equal(report_reader_init(&reader, &ring), 0);
	assert_int_equal(ring.device.buffer.nent, 32);
	for (; posted < 20000; posted++) {
		size_t size = make_report(report, posted);

		/* As the daemon does for a process that finds it full. */
		while (report_ring_post(&ring, REPORT_FAULT, report, size)) {
			report_reader_grow(&reader);
			if (ring.device.buffer.nent == 4096)
				report_reader_drain(&reader);
		}
		if (nrand48(seed) % 3000 == 0)
			report_reader_drain(&reader);
	}
	report_reader_drain(&reader);

	assert_int_equal(handled, posted);
	assert_int_equal(ring.device.buffer.nent, 4096);
	assert_true(ring.device.buffer.fragments[1]);
	report_reader_destroy(&reader);
	assert_int_equal(heap_in_use(), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(reports_arrive_whole_and_in_order_while_the_ring_grows),
	};

	return arena_create() < 0 || cmocka_run_group_tests(tests, NULL, NULL);
}
