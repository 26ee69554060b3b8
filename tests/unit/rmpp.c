/* RMPP's two engines, joined by a wire that the tests control and run by a clock of their own. */
#include "mad/rmpp.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

#define GET_TABLE_RESP 0x92
#define NODE_RECORD 0x11
#define TIMEOUT_MS 100
#define RETRIES 3

static const u8 classes[] = { UMAD_CLASS_SUBN_ADM, UMAD_CLASS_DEVICE_MGMT, UMAD_CLASS_DEVICE_ADM,
			      UMAD_CLASS_BIS, UMAD_CLASS_VENDOR_RANGE2_START };

/* No byte of the data is zero, so padding cannot pass for it. */
static void fill(u8 *message, size_t length, u8 mgmt_class)
{
	const struct umad_hdr hdr = {
		.base_version = UMAD_BASE_VERSION,
		.mgmt_class = mgmt_class,
		.class_version = 2,
		.method = GET_TABLE_RESP,
		.tid = cpu_to_be64(0x1234),
		.attr_id = cpu_to_be16(NODE_RECORD),
	};

	for (size_t i = 0; i < length; i++)
		message[i] = 1 + (i * 7 + length) % 255;
	memcpy(message, &hdr, sizeof(hdr));
}

static void assert_same_message(const struct rmpp_receiver *receiver, const u8 *sent, size_t length)
{
	assert_int_equal(receiver->length, length);
	assert_memory_equal(receiver->message, sent, MAD_HEADER_BYTES);
	if (length > RMPP_HEADER_BYTES)
		assert_memory_equal(receiver->message + RMPP_HEADER_BYTES, sent + RMPP_HEADER_BYTES,
				    length - RMPP_HEADER_BYTES);
}

static void assert_packet(const union mad *packet, u8 method, u8 type, u8 flags, u32 segment,
			  u32 length_or_window)
{
	const struct umad_rmpp_hdr *hdr = &packet->rmpp.rmpp_hdr;

	assert_int_equal(rmpp_check(packet), 0);
	assert_int_equal(packet->hdr.method, method);
	assert_int_equal(hdr->rmpp_type, type);
	assert_int_equal(hdr->rmpp_rtime_flags, RMPP_ACTIVE | flags);
	assert_int_equal(be32_to_cpu(hdr->seg_num), segment);
	assert_int_equal(be32_to_cpu(hdr->paylen_newwin), length_or_window);
}

static void assert_refusal(const struct rmpp_step *step, u8 type, u8 status)
{
	assert_int_equal(step->progress, RMPP_FAILED);
	assert_true(step->has_reply);
	assert_int_equal(step->reply.rmpp.rmpp_hdr.rmpp_type, type);
	assert_int_equal(step->reply.rmpp.rmpp_hdr.rmpp_status, status);
}

static void two_node_records_make_two_segments(void **state)
{
	static const u8 zeros[176];
	struct rmpp_receiver receiver;
	struct rmpp_sender sender;
	struct rmpp_step ack, step;
	union mad segment;
	u8 message[280];

	fill(message, sizeof(message), UMAD_CLASS_SUBN_ADM);
	rmpp_sender_start(&sender, message, sizeof(message), 1, TIMEOUT_MS, RETRIES, 0);
	assert_true(rmpp_sender_next(&sender, &segment));
	assert_packet(&segment, 0x92, RMPP_DATA, RMPP_FIRST, 1, 264);
	assert_memory_equal(segment.bytes + 56, message + 56, 200);
	assert_false(rmpp_sender_next(&sender, &segment));

	rmpp_receiver_start(&receiver, &segment, 0);
	rmpp_receiver_take(&receiver, &segment, 0, &ack);
	assert_packet(&ack.reply, 0x12, RMPP_ACK, 0, 1, 65);
	rmpp_sender_take(&sender, &ack.reply, 0, &step);

	/* The buffer still holds the first segment, which must not show through. */
	assert_true(rmpp_sender_next(&sender, &segment));
	assert_packet(&segment, 0x92, RMPP_DATA, RMPP_LAST, 2, 44);
	assert_memory_equal(segment.bytes + 36, message + 36, 20);
	assert_memory_equal(segment.bytes + 56, message + 256, 24);
	assert_memory_equal(segment.bytes + 80, zeros, sizeof(zeros));

	rmpp_receiver_take(&receiver, &segment, 0, &ack);
	assert_int_equal(ack.progress, RMPP_COMPLETE);
	assert_packet(&ack.reply, 0x12, RMPP_ACK, 0, 2, 65);
	assert_same_message(&receiver, message, sizeof(message));
	rmpp_sender_take(&sender, &ack.reply, 0, &step);
	assert_int_equal(step.progress, RMPP_COMPLETE);
	rmpp_receiver_release(&receiver);
}

static void transfer_checking_padding(const u8 *message, size_t length, size_t offset)
{
	size_t left = length - offset, room = IB_MAD_BYTES - offset;
	struct rmpp_step ack, step = { .progress = RMPP_GOING };
	struct rmpp_receiver receiver;
	struct rmpp_sender sender;
	union mad segment;

	rmpp_sender_start(&sender, message, length, 1, TIMEOUT_MS, 0, 0);
	while (step.progress == RMPP_GOING) {
		memset(&segment, 0xee, sizeof(segment));
		assert_true(rmpp_sender_next(&sender, &segment));
		for (size_t i = left; i < room; i++)
			assert_int_equal(segment.bytes[offset + i], 0);
		left -= min(left, room);

		if (sender.sent == 1)
			rmpp_receiver_start(&receiver, &segment, 0);
		rmpp_receiver_take(&receiver, &segment, 0, &ack);
		if (ack.has_reply)
			rmpp_sender_take(&sender, &ack.reply, 0, &step);
	}
	assert_int_equal(step.progress, RMPP_COMPLETE);
	assert_int_equal(left, 0);
	assert_same_message(&receiver, message, length);
	rmpp_receiver_release(&receiver);
}

static void every_length_stops_short_of_a_guard_page(void **state)
{
	size_t page = sysconf(_SC_PAGESIZE);
	u8 *pages =
		mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	assert_int_equal(mprotect(pages + page, page, PROT_NONE), 0);
	for (size_t i = 0; i < ARRAY_SIZE(classes); i++) {
		size_t offset = rmpp_data_offset(classes[i]);

		for (size_t length = offset; length <= 5 * IB_MAD_BYTES; length++) {
			fill(pages + page - length, length, classes[i]);
			transfer_checking_padding(pages + page - length, length, offset);
		}
	}
	munmap(pages, 2 * page);
}

/* A wire that loses, repeats and reorders. */
struct wire {
	union mad packets[1024];
	unsigned int count, loss_percent, seed;
};

static void wire_put(struct wire *wire, const union mad *packet)
{
	unsigned int copies = rand_r(&wire->seed) % 10 ? 1 : 2;

	while (copies--)
		if (rand_r(&wire->seed) % 100U >= wire->loss_percent &&
		    wire->count < ARRAY_SIZE(wire->packets))
			wire->packets[wire->count++] = *packet;
}

static union mad wire_take(struct wire *wire)
{
	unsigned int at = rand_r(&wire->seed) % wire->count;
	union mad packet = wire->packets[at];

	wire->packets[at] = wire->packets[--wire->count];
	return packet;
}

/* Returns whether the sender saw success. */
static bool transfer_over(struct wire *wire, const u8 *message, size_t length)
{
	struct rmpp_step step, sent = { .progress = RMPP_GOING };
	struct rmpp_receiver receiver = {};
	unsigned int deliveries = 0;
	struct rmpp_sender sender;
	union mad packet;
	u64 now = 0;

	rmpp_sender_start(&sender, message, length, 1, TIMEOUT_MS, RETRIES, now);
	while (sent.progress == RMPP_GOING) {
		while (rmpp_sender_next(&sender, &packet))
			wire_put(wire, &packet);
		if (!wire->count) {
			now = sender.deadline;
			if (!rmpp_sender_expire(&sender, now))
				break;
			continue;
		}

		packet = wire_take(wire);
		if (packet.rmpp.rmpp_hdr.rmpp_type != RMPP_DATA) {
			rmpp_sender_take(&sender, &packet, now, &sent);
			continue;
		}
		if (!receiver.window)
			rmpp_receiver_start(&receiver, &packet, now);
		rmpp_receiver_take(&receiver, &packet, now, &step);
		assert_int_not_equal(step.progress, RMPP_FAILED);
		if (step.has_reply)
			wire_put(wire, &step.reply);
		if (step.progress == RMPP_COMPLETE) {
			assert_same_message(&receiver, message, length);
			rmpp_receiver_release(&receiver);
			deliveries++;
		}
	}
	rmpp_receiver_release(&receiver);
	assert_int_not_equal(sent.progress, RMPP_FAILED);
	assert_in_range(deliveries, sent.progress == RMPP_COMPLETE, 1);
	return sent.progress == RMPP_COMPLETE;
}

static void a_bad_wire_gives_the_whole_message_or_a_failure(void **state)
{
	static const unsigned int losses[] = { 0, 2, 10, 40 };
	unsigned int successes[ARRAY_SIZE(losses)] = {}, rounds = 150;
	static u8 message[40000];
	static struct wire wire;

	for (unsigned int seed = 0; seed < rounds * ARRAY_SIZE(losses); seed++) {
		size_t length;

		wire.count = 0;
		wire.seed = seed;
		wire.loss_percent = losses[seed / rounds];
		length = seed % 2 ? 280 : 64 + rand_r(&wire.seed) % (sizeof(message) - 64);
		fill(message, length, seed % 2 ? UMAD_CLASS_SUBN_ADM : classes[seed % 5]);
		successes[seed / rounds] += transfer_over(&wire, message, length);
	}
	assert_int_equal(successes[0], rounds);
	assert_in_range(successes[1], rounds * 9 / 10, rounds);
	assert_in_range(successes[3], 1, rounds - 1);
}

/* A transfer of ten segments, whose first has been sent and taken. */
struct begun {
	u8 message[MAD_SA_HEADER_BYTES + 2000];
	struct rmpp_sender sender;
	struct rmpp_receiver receiver;
	union mad first, ack;
};

static int begin(void **state)
{
	static struct begun t;
	struct rmpp_step step;

	fill(t.message, sizeof(t.message), UMAD_CLASS_SUBN_ADM);
	rmpp_sender_start(&t.sender, t.message, sizeof(t.message), 1, TIMEOUT_MS, RETRIES, 0);
	rmpp_sender_next(&t.sender, &t.first);
	rmpp_receiver_start(&t.receiver, &t.first, 0);
	rmpp_receiver_take(&t.receiver, &t.first, 0, &step);
	t.ack = step.reply;
	*state = &t;
	return 0;
}

static int end(void **state)
{
	rmpp_receiver_release(&((struct begun *)*state)->receiver);
	return 0;
}

static void progress_refills_the_retries(void **state)
{
	struct begun *t = *state;
	struct rmpp_step step;
	union mad segment;

	assert_int_equal(t->sender.deadline, TIMEOUT_MS * NS_PER_MS);
	assert_true(rmpp_sender_expire(&t->sender, t->sender.deadline));
	for (int i = 0; i < RETRIES; i++) {
		/* Only the first of these ACKs is news. */
		rmpp_sender_take(&t->sender, &t->ack, 0, &step);
		assert_true(rmpp_sender_expire(&t->sender, t->sender.deadline));
		assert_true(rmpp_sender_next(&t->sender, &segment));
		assert_packet(&segment, 0x92, RMPP_DATA, 0, 2, 0);
	}
	assert_false(rmpp_sender_expire(&t->sender, t->sender.deadline));
}

static void an_ack_past_the_window_aborts(void **state)
{
	struct begun *t = *state;
	struct rmpp_step step;

	t->ack.rmpp.rmpp_hdr.seg_num = cpu_to_be32(2);
	rmpp_sender_take(&t->sender, &t->ack, 0, &step);
	assert_refusal(&step, RMPP_ABORT, 123);
}

static void a_stop_ends_the_sender(void **state)
{
	struct begun *t = *state;
	struct rmpp_step step;
	union mad stop;

	rmpp_refuse(&stop, &t->first, RMPP_RESOURCES_EXHAUSTED);
	assert_packet(&stop, 0x12, RMPP_STOP, 0, 0, 0);
	rmpp_sender_take(&t->sender, &stop, 0, &step);
	assert_int_equal(step.progress, RMPP_FAILED);
	assert_false(step.has_reply);
}

static void a_stalled_receiver_aborts_after_40_seconds(void **state)
{
	struct begun *t = *state;
	struct rmpp_step step;

	assert_int_equal(t->receiver.deadline, 40 * NS_PER_S);
	rmpp_receiver_expire(&t->receiver, &step);
	assert_refusal(&step, RMPP_ABORT, 118);
}

static void a_segment_after_the_last_aborts(void **state)
{
	struct begun *t = *state;
	union mad segment = t->first;
	struct rmpp_step step;

	segment.rmpp.rmpp_hdr.rmpp_rtime_flags = RMPP_ACTIVE | RMPP_LAST;
	segment.rmpp.rmpp_hdr.seg_num = cpu_to_be32(3);
	rmpp_receiver_take(&t->receiver, &segment, 0, &step);
	assert_int_equal(step.progress, RMPP_GOING);
	segment.rmpp.rmpp_hdr.rmpp_rtime_flags = RMPP_ACTIVE;
	segment.rmpp.rmpp_hdr.seg_num = cpu_to_be32(4);
	rmpp_receiver_take(&t->receiver, &segment, 0, &step);
	assert_refusal(&step, RMPP_ABORT, 119);
}

static void malformed_headers_have_their_statuses(void **state)
{
	static const struct {
		u8 version, type, flags, status;
		u32 segment, window;
		unsigned int verdict;
	} cases[] = {
		{ 1, RMPP_DATA, RMPP_FIRST, 0, 2, 0, 120 },
		{ 1, RMPP_DATA, 0, 0, 1, 0, 120 },
		{ 1, 5, 0, 0, 1, 0, 121 },
		{ 1, RMPP_ACK, 0, 0, 5, 4, 122 },
		{ 1, RMPP_DATA, RMPP_FIRST, 1, 1, 0, 124 },
		{ 1, RMPP_ACK, 0, 1, 1, 1, 124 },
		{ 1, RMPP_STOP, 0, 2, 0, 0, 124 },
		{ 1, RMPP_ABORT, 0, 117, 0, 0, 124 },
		{ 1, RMPP_ABORT, 0, 127, 0, 0, 0 },
		{ 2, RMPP_DATA, RMPP_FIRST, 0, 1, 0, 125 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		union mad packet;

		packet.rmpp.rmpp_hdr = (struct umad_rmpp_hdr){
			cases[i].version,
			cases[i].type,
			RMPP_ACTIVE | cases[i].flags,
			cases[i].status,
			cpu_to_be32(cases[i].segment),
			cpu_to_be32(cases[i].window),
		};
		assert_int_equal(rmpp_check(&packet), cases[i].verdict);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(two_node_records_make_two_segments),
		cmocka_unit_test(every_length_stops_short_of_a_guard_page),
		cmocka_unit_test(a_bad_wire_gives_the_whole_message_or_a_failure),
		cmocka_unit_test_setup_teardown(progress_refills_the_retries, begin, end),
		cmocka_unit_test_setup_teardown(an_ack_past_the_window_aborts, begin, end),
		cmocka_unit_test_setup_teardown(a_stop_ends_the_sender, begin, end),
		cmocka_unit_test_setup_teardown(a_stalled_receiver_aborts_after_40_seconds, begin,
						end),
		cmocka_unit_test_setup_teardown(a_segment_after_the_last_aborts, begin, end),
		cmocka_unit_test(malformed_headers_have_their_statuses),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
