#include "recording.h"
#include "vector.h"

#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

#define PIPE_HEADER_SIZE 16
#define FILE_HEADER_SIZE 104
#define EXTENT_SIZE 16

/* Offsets in the file header, for messages. */
#define AT_HEADER_SIZE 8
#define AT_ATTR_SIZE 16
#define AT_ATTRS 24
#define AT_DATA 40

enum feature {
	FEATURE_ARCH = 6,
	FEATURE_EVENT_DESC = 12,
	FEATURE_DIR_FORMAT = 24,
	FEATURE_BPF_PROG_INFO = 25,
	FEATURE_BPF_BTF = 26,
};

static struct extent cursor_extent(struct cursor *in)
{
	uint64_t offset = cursor_u64(in);

	return (struct extent){ offset, cursor_u64(in) };
}

static bool is_whole(const struct source *source, struct extent extent)
{
	return bl_source_holds(source, extent) == extent.size;
}

/* A string is its padded length, then its bytes. */
static int take_arch(struct recording *recording, struct cursor in)
{
	struct cursor text = cursor_slice(&in, cursor_u32(&in));

	if (in.overrun || recording->arch)
		return 0;
	recording->arch = cursor_strdup(&text);
	return recording->arch ? 0 : -ENOMEM;
}

static int take_feature(struct recording *recording, uint64_t feature, struct extent extent)
{
	struct cursor in;
	int err;

	if (feature == FEATURE_BPF_PROG_INFO)
		recording->sections.blocks = extent;
	if (feature == FEATURE_BPF_BTF)
		recording->sections.btfs = extent;
	if (feature != FEATURE_EVENT_DESC && feature != FEATURE_ARCH)
		return 0;
	err = bl_source_load(recording->source, extent, &in);
	if (!err)
		err = feature == FEATURE_ARCH ? take_arch(recording, in) :
						bl_events_name(&recording->events, in);
	free((void *)in.data);
	return err;
}

/* The table follows the data, with an extent for each feature present. */
static int read_features(struct recording *recording, uint64_t features)
{
	uint64_t offset = recording->data.offset + recording->data.size;
	struct source *source = recording->source;

	for (int feature = 0; feature < 64; feature++) {
		uint8_t entry[EXTENT_SIZE];
		struct cursor in = cursor_over(entry, sizeof(entry), source->swapped);
		struct extent extent;
		int err;

		if (!(features >> feature & 1))
			continue;
		if (!is_whole(source, (struct extent){ offset, sizeof(entry) })) {
			bl_source_truncated(source, offset, "the table of sections");
			break;
		}
		err = bl_source_read(source, offset, entry, sizeof(entry));
		if (err)
			return err;
		extent = cursor_extent(&in);
		if (!is_whole(source, extent))
			bl_source_truncated(source, offset, "the section listed here");
		err = take_feature(recording, feature, extent);
		if (err)
			return err;
		offset += sizeof(entry);
	}
	return 0;
}

/* An entry is a perf_event_attr, then the extent of its ids. */
static int read_attr(struct recording *recording, struct cursor entry, uint64_t offset)
{
	struct cursor attr = cursor_slice(&entry, entry.size - EXTENT_SIZE), ids;
	struct extent extent = cursor_extent(&entry);
	struct source *source = recording->source;
	int err;

	if (!is_whole(source, extent))
		return source_error(source, offset + attr.size,
				    "an event's ids lie beyond the end of the file");
	err = bl_source_load(source, extent, &ids);
	if (!err)
		err = bl_events_add(&recording->events, source, offset, attr, ids);
	free((void *)ids.data);
	return err;
}

static int read_attrs(struct recording *recording, struct extent extent, uint64_t entry_size)
{
	struct source *source = recording->source;
	struct cursor in;
	int err;

	if (entry_size < PERF_ATTR_SIZE_VER0 + EXTENT_SIZE || entry_size > extent.size)
		return source_error(source, AT_ATTR_SIZE,
				    "the events have an impossible size, or there are none");
	if (!is_whole(source, extent))
		return source_error(
			source, AT_ATTRS,
			"the events lie beyond the end of the file: truncated or damaged");
	err = bl_source_load(source, extent, &in);
	while (!err && cursor_left(&in) >= entry_size) {
		uint64_t offset = extent.offset + in.at;

		err = read_attr(recording, cursor_slice(&in, entry_size), offset);
	}
	free((void *)in.data);
	return err;
}

static int open_parts(struct recording *recording)
{
	const struct source *source = recording->source;

	for (;;) {
		struct source part;
		char path[PATH_MAX];
		int err;

		snprintf(path, sizeof(path), "%s.%zu", source->name, recording->nr_parts);
		if (access(path, F_OK))
			break;
		err = bl_source_open(&part, path, source->log);
		part.swapped = source->swapped;
		if (!err && !vector_push(recording->parts, recording->nr_parts, part))
			err = -ENOMEM;
		if (err) {
			bl_source_close(&part);
			return err;
		}
	}
	if (!recording->nr_parts)
		log_warning(source->log, "%s: its samples are in data.0 and on, which are missing",
			    source->name);
	return 0;
}

static int read_file_header(struct recording *recording, struct cursor *in)
{
	struct source *source = recording->source;
	uint64_t attr_size = cursor_u64(in), features;
	struct extent attrs = cursor_extent(in);
	struct extent *data = &recording->data;
	int err;

	*data = cursor_extent(in);
	cursor_extent(in); /* event types, long unused */
	features = cursor_u64(in);
	if (source->size < FILE_HEADER_SIZE)
		return source_error(source, source->size, "truncated inside the header");
	err = read_attrs(recording, attrs, attr_size);
	if (err)
		return err;
	if (data->offset < FILE_HEADER_SIZE || data->offset > source->size ||
	    data->size > INT64_MAX)
		return source_error(source, AT_DATA, "the data has an impossible offset or size");
	if (features >> FEATURE_DIR_FORMAT & 1)
		err = open_parts(recording);
	if (err)
		return err;

	/* perf writes the size, and all the features, as it exits. */
	if (!data->size) {
		source_warning(source, AT_DATA,
			       "truncated: perf did not finish this file; using what it holds");
		source->truncated = true;
		data->size = source->size - data->offset;
		return 0;
	}
	return is_whole(source, *data) ? read_features(recording, features) : 0;
}

int bl_recording_open(struct recording *recording, struct source *source)
{
	uint8_t header[FILE_HEADER_SIZE];
	struct cursor in = cursor_over(header, MIN(sizeof(header), source->size), source->swapped);
	int err = bl_source_read(source, 0, header, in.size);
	uint64_t header_size;

	*recording = (struct recording){ .source = source };
	if (err)
		return err;
	cursor_take(&in, MAGIC_SIZE, 1);
	header_size = cursor_u64(&in);
	if (in.overrun)
		return source_error(source, source->size, "truncated inside the header");
	if (header_size == FILE_HEADER_SIZE)
		return read_file_header(recording, &in);
	if (header_size != PIPE_HEADER_SIZE)
		return source_error(source, AT_HEADER_SIZE,
				    "the header has the unknown size %" PRIu64, header_size);
	recording->pipe_mode = true;
	recording->data = (struct extent){ header_size, source->size - header_size };
	return 0;
}

void bl_recording_close(struct recording *recording)
{
	for (size_t i = 0; i < recording->nr_parts; i++)
		bl_source_close(&recording->parts[i]);
	free(recording->parts);
	free(recording->arch);
	bl_events_free(&recording->events);
}

int bl_recording_walk(struct recording *recording, struct visitor visitor)
{
	int err = bl_records_walk(recording->source, recording->data, visitor);

	for (size_t i = 0; !err && i < recording->nr_parts; i++) {
		struct source *part = &recording->parts[i];

		err = bl_records_walk(part, (struct extent){ 0, part->size }, visitor);
	}
	return err;
}

static int learn_attr(struct recording *recording, struct record *record)
{
	struct cursor *in = &record->body, sizes = *in, attr;

	cursor_take(&sizes, offsetof(struct perf_event_attr, size), 1);
	attr = cursor_slice(in, cursor_u32(&sizes));
	if (in->overrun)
		return record_too_short(record);
	return bl_events_add(&recording->events, record->source, record->offset, attr, *in);
}

static int learn_feature(struct recording *recording, struct record *record)
{
	struct cursor *in = &record->body;
	uint64_t feature = cursor_u64(in);
	struct extent extent = { record->offset + RECORD_HEADER_SIZE + in->at, cursor_left(in) };

	return in->overrun ? record_too_short(record) : take_feature(recording, feature, extent);
}

int bl_recording_learn(struct recording *recording, struct record *record)
{
	if (!recording->pipe_mode || record->was_compressed)
		return 0;
	if (record->type == RECORD_HEADER_ATTR)
		return learn_attr(recording, record);
	return record->type == RECORD_HEADER_FEATURE ? learn_feature(recording, record) : 0;
}
