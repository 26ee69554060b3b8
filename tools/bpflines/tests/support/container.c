/* What surrounds the records of a recording: header, events, compression and features. */
#include "recorder.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <zstd.h>

#define MAGIC UINT64_C(0x32454c4946524550)
#define HEADER_SIZE 104
#define ATTR_SIZE 128

enum {
	ARCH = 6,
	EVENT_DESC = 12,
	BPF_PROG_INFO = 25,
	BPF_BTF = 26,
	COMPRESSED = 27
};

static const int features[] = { ARCH, EVENT_DESC, BPF_PROG_INFO, BPF_BTF, COMPRESSED };

static int nr_events(const struct recorder *recorder)
{
	return recorder->style.second_event ? 2 : 1;
}

static size_t nr_features(const struct recorder *recorder)
{
	return ARRAY_SIZE(features) - !recorder->style.compressed;
}

static uint64_t attr_flag(const struct bytes *out, int place)
{
	return UINT64_C(1) << (is_big_endian(out) ? 63 - place : place);
}

static void put_attr(struct bytes *out, const struct recorder *recorder, int event)
{
	put_number(out, PERF_TYPE_SOFTWARE, 4);
	put_number(out, ATTR_SIZE, 4);
	put_number(out, event ? PERF_COUNT_SW_TASK_CLOCK : PERF_COUNT_SW_CPU_CLOCK, 8);
	put_number(out, 250000, 8);
	put_number(out, recorder_sample_type(recorder, event), 8);
	put_number(out, READ_FORMAT, 8);
	/* sample_id_all, and exclude_kernel */
	put_number(out, attr_flag(out, 18) | (recorder->style.user_only ? attr_flag(out, 5) : 0),
		   8);
	put_fill(out, 0, ATTR_SIZE - 48);
}

static void put_feature(struct bytes *out, const struct recorder *recorder, int feature)
{
	static const uint32_t compression[] = { 0, 1, 1, 4, 1 << 20 }; /* zstd, 1 MiB buffers */
	const struct fake_sections *sections = &recorder->sections;
	const char *arch = recorder->style.arch ?: "x86_64";

	switch (feature) {
	case ARCH:
		put_number(out, (strlen(arch) + 8) / 8 * 8, 4);
		put_string(out, arch);
		break;
	case EVENT_DESC:
		put_number(out, nr_events(recorder), 4);
		put_number(out, ATTR_SIZE, 4);
		for (int event = 0; event < nr_events(recorder); event++) {
			put_attr(out, recorder, event);
			put_number(out, 1, 4);
			put_number(out, 16, 4);
			put_string(out, event ? "task-clock:k" : "cpu-clock");
			put_number(out, EVENT_ID(event), 8);
		}
		break;
	case BPF_PROG_INFO:
		put_number(out, sections->nr_blocks, 4);
		put(out, sections->blocks.data, sections->blocks.size);
		break;
	case BPF_BTF:
		put_number(out, sections->nr_btfs, 4);
		put(out, sections->btfs.data, sections->btfs.size);
		break;
	default:
		for (size_t i = 0; i < ARRAY_SIZE(compression); i++)
			put_number(out, compression[i], 4);
	}
}

/* One stream whose frame never ends, cut without regard to records, with plain ones between. */
static void put_compressed(struct bytes *out, const struct recorder *recorder)
{
	const struct bytes *records = &recorder->records;
	size_t chunk = recorder->style.chunk ?: 333;
	bool has_size = recorder->style.compressed == 83;
	ZSTD_CCtx *zstd = ZSTD_createCCtx();

	ZSTD_CCtx_setParameter(zstd, ZSTD_c_compressionLevel, 1);
	for (size_t done = 0; done < records->size; done += chunk) {
		ZSTD_inBuffer in = { records->data + done, MIN(chunk, records->size - done), 0 };
		uint8_t payload[65000];
		ZSTD_outBuffer packed = { payload, sizeof(payload), 0 };
		size_t start = record_begin(out, recorder->style.compressed, 0);

		if (ZSTD_compressStream2(zstd, &packed, &in, ZSTD_e_flush))
			abort();
		put_number(out, packed.pos, has_size ? 8 : 0);
		put(out, payload, packed.pos);
		put_fill(out, 0, has_size ? -packed.pos % 8 : 0);
		record_end(out, start);
		record_end(out, record_begin(out, 68, 0)); /* FINISHED_ROUND */
	}
	ZSTD_freeCCtx(zstd);
}

static void put_records(struct bytes *out, const struct recorder *recorder)
{
	if (recorder->style.compressed)
		put_compressed(out, recorder);
	else
		put(out, recorder->records.data, recorder->records.size);
}

static void put_pipe(struct bytes *out, const struct recorder *recorder)
{
	put_number(out, 16, 8);
	for (int event = 0; event < nr_events(recorder); event++) {
		size_t start = record_begin(out, 64, 0);

		put_attr(out, recorder, event);
		put_number(out, EVENT_ID(event), 8);
		record_end(out, start);
	}
	for (size_t i = 0; i < nr_features(recorder); i++) {
		size_t start = record_begin(out, 80, 0);

		put_number(out, features[i], 8);
		put_feature(out, recorder, features[i]);
		record_end(out, start);
	}
	put_records(out, recorder);
}

/* Points the extent at this offset to what has been written since start. */
static void set_extent(struct bytes *out, size_t offset, size_t start)
{
	set_number(out, offset, start, 8);
	set_number(out, offset + 8, out->size - start, 8);
}

static void put_file(struct bytes *out, const struct recorder *recorder)
{
	uint64_t present = 0;
	size_t start, table;

	put_number(out, HEADER_SIZE, 8);
	put_number(out, ATTR_SIZE + 16, 8);
	put_fill(out, 0, HEADER_SIZE - out->size);
	for (int event = 0; event < nr_events(recorder); event++)
		put_number(out, EVENT_ID(event), 8);
	start = out->size;
	for (int event = 0; event < nr_events(recorder); event++) {
		put_attr(out, recorder, event);
		put_number(out, HEADER_SIZE + 8 * event, 8);
		put_number(out, 8, 8);
	}
	set_extent(out, 24, start);

	start = out->size;
	set_extent(out, 40, start);
	put_records(out, recorder);
	if (recorder->style.unfinished)
		return;
	set_extent(out, 40, start);

	table = out->size;
	put_fill(out, 0, 16 * nr_features(recorder));
	for (size_t i = 0; i < nr_features(recorder); i++) {
		start = out->size;
		put_feature(out, recorder, features[i]);
		set_extent(out, table + 16 * i, start);
		present |= UINT64_C(1) << features[i];
	}
	set_number(out, 72, present, 8);
}

struct bytes recorder_finish(struct recorder *recorder)
{
	struct bytes out = { .swapped = recorder->style.swapped };

	put_number(&out, MAGIC, 8);
	if (recorder->style.pipe)
		put_pipe(&out, recorder);
	else
		put_file(&out, recorder);
	bytes_free(&recorder->records);
	bytes_free(&recorder->sections.blocks);
	bytes_free(&recorder->sections.btfs);
	return out;
}
