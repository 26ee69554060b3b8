/* The UDP carrier's arithmetic: CRCs, the ICRC that a socket can check, and the window. */
#include "carrier/udp/window.h"
#include "wire/crc.h"
#include "wire/crc32.h"
#include "wire/icrc.h"
#include "wire/roce.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#define ROUNDS 2000

static void fill(u8 *bytes, size_t size)
{
	while (size--)
		bytes[size] = random();
}

static void crc32_has_the_published_check_value(void **state)
{
	assert_int_equal(~crc32_add(UINT32_MAX, "123456789", 9), 0xcbf43926);
}

static void folding_agrees_with_the_table(void **state)
{
	u8 bytes[4200];

	fill(bytes, sizeof(bytes));
	for (int i = 0; i < ROUNDS; i++) {
		size_t start = random() % 16, size = i < 300 ? i : random() % 4180;
		u32 crc = random();

		assert_int_equal(crc32_add(crc, bytes + start, size),
				 crc32_add_by_table(crc, bytes + start, size));
	}
}

static void rewinding_undoes_zeros(void **state)
{
	static const u8 zeros[4200];

	for (int i = 0; i < ROUNDS; i++) {
		size_t size = random() % sizeof(zeros);
		u32 crc = random();

		assert_int_equal(crc32_rewind(crc32_add(crc, zeros, size), size), crc);
	}
}

/* A whole frame, as a capture has it. Returns its BTH. */
static u8 *build_frame(struct wire_packet *frame, struct net_header *net, u32 *length)
{
	struct headers hdr = { .first = true, .last = true, .psn = random(), .pkey = 0xffff };
	size_t size = random() % 1000;

	*net = (struct net_header){ .network = random() % 2 ? NETWORK_IPV4 : NETWORK_IPV6,
				    .udp_sport = random(),
				    .hop_limit = random(),
				    .traffic_class = random() };
	fill((u8 *)&net->src.gid, sizeof(net->src.gid));
	fill((u8 *)&net->dst.gid, sizeof(net->dst.gid));
	wire_begin(frame, net, &hdr);
	fill(wire_extend(frame, size), size);
	wire_end(frame);
	wire_add_crcs(frame);
	*length = frame->length - wire_bth_offset(frame);
	return frame->bytes + wire_bth_offset(frame);
}

static void the_icrc_is_that_of_the_whole_frame(void **state)
{
	for (int i = 0; i < ROUNDS; i++) {
		struct wire_packet frame, before;
		struct net_header net;
		u32 length;
		u8 *packet = build_frame(&frame, &net, &length);

		before = frame;
		icrc_set(&net, 0, packet, length);
		assert_memory_equal(frame.bytes, before.bytes, frame.length);
	}
}

static void any_identification_passes_and_damage_does_not(void **state)
{
	for (int i = 0; i < ROUNDS; i++) {
		struct wire_packet frame;
		struct net_header net;
		u32 length;
		u8 *packet = build_frame(&frame, &net, &length);

		icrc_set(&net, random(), packet, length);
		assert_true(icrc_is_right(&net, random(), packet, length));
		packet[5 + random() % (length - 5)] ^= BIT(random() % 8);
		assert_false(icrc_is_right(&net, random(), packet, length));
	}
}

static u32 send_a_window(struct window *window, u32 psn)
{
	u32 end = ib_psn_add(psn, window->size);

	window_sent(window, psn, end, false);
	window_acknowledged(window, end, 1000);
	return end;
}

static void the_window_doubles_until_a_loss_and_then_grows_slowly(void **state)
{
	struct window window;
	u32 psn = 0xffff80, size;

	window_init(&window, psn);
	size = window.size;
	psn = send_a_window(&window, send_a_window(&window, psn));
	assert_int_equal(window.size, 4 * size);

	window_sent(&window, psn, psn + 100, false);
	window_sent(&window, psn, psn + 1, false);
	assert_int_equal(window.size, 2 * size);
	psn = send_a_window(&window, psn + 1);
	assert_in_range(window.size, 2 * size + 1, 2 * size + 8);
	for (int i = 0; i < 1000; i++)
		psn = send_a_window(&window, psn);
	assert_int_equal(window.size, 1000);
}

/* Until then silence is the peer's mistake, which must cost the retries that it would on hardware.
 */
static void only_a_connection_that_has_recovered_from_a_loss_probes(void **state)
{
	struct window window;

	window_init(&window, 0);
	window_sent(&window, 0, 10, false);
	window_sent(&window, 0, 10, true);
	window_acknowledged(&window, 5, 1000);
	window_sent(&window, 5, 10, false);
	assert_true(window_probe_time(&window) == NEVER);
	window_acknowledged(&window, 6, 1000);
	assert_true(window_probe_time(&window) != NEVER);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(crc32_has_the_published_check_value),
		cmocka_unit_test(folding_agrees_with_the_table),
		cmocka_unit_test(rewinding_undoes_zeros),
		cmocka_unit_test(the_icrc_is_that_of_the_whole_frame),
		cmocka_unit_test(any_identification_passes_and_damage_does_not),
		cmocka_unit_test(the_window_doubles_until_a_loss_and_then_grows_slowly),
		cmocka_unit_test(only_a_connection_that_has_recovered_from_a_loss_probes),
	};

	srandom(1);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
