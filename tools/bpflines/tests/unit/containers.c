/* Every form of perf.data gives the same samples. */
#include "reading.h"

#define MAIN "classify_incoming_packet"

static void repeat(struct bytes *text, int count, const char *sample)
{
	while (count--)
		put(text, sample, strlen(sample));
}

static struct bytes demo_samples(void)
{
	struct bytes text = { 0 };

	repeat(&text, 60, "mix:12<" MAIN ":22<-<-<- ");
	repeat(&text, 2, "mix:10<" MAIN ":22<-<-<- ");
	repeat(&text, 20, MAIN ":5<-<-<- ");
	repeat(&text, 15, MAIN ":22<-<-<- ");
	repeat(&text, 3, MAIN ":0<-<-<- ");
	repeat(&text, 10, "-<" MAIN ":22<-<-<- ");
	repeat(&text, 15, "- ");
	put_fill(&text, 0, 1);
	return text;
}

TEST(every_combination_of_forms_reads_the_same)
{
	static const uint32_t compressions[] = { 0, 81, 83 };
	struct bytes expected = demo_samples();

	for (int i = 0; i < 2 * 2 * 2 * 3 * 3; i++) {
		const struct style style = {
			.swapped = i & 1,
			.pipe = i & 2,
			.blocks = { .packed = i & 4, .info_len = i & 4 ? 208 : 240 },
			.compressed = compressions[i / 8 % 3],
			.second_event = i / 24,
		};
		struct bytes file = demo_recording(style);
		struct bytes snapshot = make_snapshot(&demo, 1, i & 4);
		struct reading reading =
			read_bytes(&file, style.pipe ? &snapshot : NULL, BPFLINES_CALLERS);

		assert_string_equal(reading.messages, "");
		assert_string_equal(reading.samples, (char *)expected.data);
		bytes_free(&file);
		bytes_free(&snapshot);
	}
	bytes_free(&expected);
}

TEST(recordings_longer_than_the_buffers_lose_no_sample)
{
	for (int compressed = 0; compressed < 2; compressed++) {
		/* One compressed record then unpacks to several buffers. */
		const struct style style = { .compressed = 81 * compressed, .chunk = 1 << 20 };
		struct bytes expected = { 0 };
		struct recorder recorder;

		recorder_start(&recorder, style);
		record_program(&recorder, &demo);
		for (int i = 0; i < 20000; i++)
			record_sample(&recorder, 5, MIX + 8 * (i % 2), NULL);
		repeat(&expected, 10000, "mix:10 mix:12 ");
		put_fill(&expected, 0, 1);
		expect_samples(&recorder, NULL, (char *)expected.data);
		bytes_free(&expected);
	}
}

TEST(unknown_records_and_data_behind_records_are_stepped_over)
{
	static const struct {
		uint32_t type;
		size_t size_width, behind;
	} others[] = { { 66, 4, 24 }, { 71, 8, 300000 }, { 71, 8, 0 }, { 200, 8, 0 } };
	struct recorder recorder;
	struct bytes *out = &recorder.records;

	recorder_start(&recorder, (struct style){ 0 });
	record_program(&recorder, &demo);
	for (size_t i = 0; i < ARRAY_SIZE(others); i++) {
		size_t start = record_begin(out, others[i].type, 0);

		put_number(out, others[i].behind, others[i].size_width);
		record_end(out, start);
		put_fill(out, 0, others[i].behind);
		record_sample(&recorder, 5, MIX, NULL);
	}
	expect_samples(&recorder, NULL, "mix:10 mix:10 mix:10 mix:10 ");
}

TEST(lost_records_and_samples_of_no_event_are_reported)
{
	struct recorder recorder;
	struct reading reading;
	struct bytes file;
	size_t start;

	recorder_start(&recorder, (struct style){ .second_event = SAME_LAYOUT });
	record_sample(&recorder, 5, MIX, NULL);
	start = record_begin(&recorder.records, PERF_RECORD_LOST, 0);
	put_number(&recorder.records, EVENT_ID(0), 8);
	put_number(&recorder.records, 42, 8);
	record_end(&recorder.records, start);
	recorder.event = 5;
	record_sample(&recorder, 6, MIX, NULL);
	file = recorder_finish(&recorder);

	reading = read_bytes(&file, NULL, 0);
	assert_string_equal(reading.samples, "- ");
	assert_contains(reading.messages, "perf lost 42 records");
	assert_contains(reading.messages, "an event that the file does not list");
	bytes_free(&file);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_combination_of_forms_reads_the_same),
		cmocka_unit_test(recordings_longer_than_the_buffers_lose_no_sample),
		cmocka_unit_test(unknown_records_and_data_behind_records_are_stepped_over),
		cmocka_unit_test(lost_records_and_samples_of_no_event_are_reported),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
