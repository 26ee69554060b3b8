#include "file.h"
#include "programs.h"
#include "snapshot.h"

#include <linux/perf_event.h>
#include <stdlib.h>

#define KERNEL_MAPPING "[kernel.kallsyms]"
#define MMAP2_EXTRA_SIZE 32 /* device, inode, protection and flags */

/* perf notes where the kernel was as a mapping, with the address of _text for its file offset. */
static void note_mapping(struct bpflines_file *file, struct record *record)
{
	struct cursor *in = &record->body;
	const char *name;
	uint64_t offset;

	cursor_take(in, 3, sizeof(uint64_t)); /* process and thread, address, length */
	offset = cursor_u64(in);
	if (record->type == PERF_RECORD_MMAP2)
		cursor_take(in, MMAP2_EXTRA_SIZE, 1);
	name = cursor_take(in, strlen(KERNEL_MAPPING), 1);
	if (!in->overrun && !memcmp(name, KERNEL_MAPPING, strlen(KERNEL_MAPPING)))
		file->kernel_text = offset;
}

static int survey_record(void *context, struct record *record)
{
	struct bpflines_file *file = context;

	file->nr_other_records++;
	switch (record->type) {
	case PERF_RECORD_KSYMBOL:
	case PERF_RECORD_BPF_EVENT:
		return bl_history_add(&file->history, &file->recording.events, record,
				      file->nr_other_records + file->nr_samples);
	case PERF_RECORD_LOST:
		cursor_u64(&record->body); /* the event */
		file->nr_lost += cursor_u64(&record->body);
		return 0;
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		note_mapping(file, record);
		return 0;
	default:
		return bl_recording_learn(&file->recording, record);
	}
}

static int read_recording(struct bpflines_file *file, struct bpflines_programs *set)
{
	struct recording *recording = &file->recording;
	int err = bl_recording_open(recording, &file->source);

	if (!err)
		err = bl_recording_walk(recording,
					(struct visitor){ survey_record, file, &file->nr_samples });
	if (err)
		return err;
	bl_history_finish(&file->history, bl_events_timed(&recording->events));
	return bl_sections_read(&file->source, &recording->sections, set);
}

static int read_snapshot(struct bpflines_file *file, struct bpflines_programs *set)
{
	struct program_sections sections;
	int err = bl_snapshot_open(&file->source, &sections);

	return err ?: bl_sections_read(&file->source, &sections, set);
}

/* Puts the file's programs in the set. Close *result even on failure. */
static int read_file(const char *path, struct bpflines_programs *set,
		     const struct bpflines_log *log, struct bpflines_file **result)
{
	struct bpflines_file *file = calloc(1, sizeof(*file));
	struct source *source;
	int err;

	*result = file;
	if (!file)
		return -ENOMEM;
	if (log)
		file->log = *log;
	source = &file->source;
	err = bl_source_open(source, path, &file->log);
	if (err)
		return err;
	if (source->kind == SOURCE_PERF)
		return read_recording(file, set);
	if (source->kind == SOURCE_SNAPSHOT)
		return read_snapshot(file, set);
	if (!source->size)
		return log_error(log, -EBADMSG, "%s: the file is empty", source->name);
	return source_error(source, 0,
			    "neither a perf.data file nor a snapshot; if it is an archive or "
			    "compressed as a whole, unpack it first");
}

int bpflines_programs_add_file(struct bpflines_programs *set, const char *path)
{
	struct bpflines_file *file;
	int err = read_file(path, set, &set->log, &file);

	bpflines_file_close(file);
	return log_if_out_of_memory(&set->log, err);
}

int bpflines_file_open(const char *path, const struct bpflines_programs *extra,
		       const struct bpflines_log *log, struct bpflines_file **result)
{
	struct bpflines_programs *own;
	struct bpflines_file *file;
	int err = bpflines_programs_new(log, &own);

	*result = NULL;
	if (err)
		return err;
	err = read_file(path, own, log, &file);
	if (!err)
		err = bl_symbols_build(&file->symbols, &file->history, own, extra);
	if (!err)
		err = bl_timeline_build(&file->timeline, &file->symbols);
	if (err) {
		bpflines_file_close(file);
		bpflines_programs_free(own);
		return log_if_out_of_memory(log, err);
	}
	file->programs = own;
	file->has_extra = extra && extra->count;
	*result = file;
	return 0;
}

int bpflines_file_borrow(struct bpflines_file *file, const struct bpflines_programs *set)
{
	return log_if_out_of_memory(&file->log, bl_symbols_borrow(&file->symbols, set));
}

void bpflines_file_close(struct bpflines_file *file)
{
	if (!file)
		return;
	bl_timeline_free(&file->timeline);
	bl_symbols_free(&file->symbols);
	bpflines_programs_free(file->programs);
	bl_history_free(&file->history);
	bl_recording_close(&file->recording);
	bl_source_close(&file->source);
	free(file);
}

bool bpflines_file_is_snapshot(const struct bpflines_file *file)
{
	return file->source.kind == SOURCE_SNAPSHOT;
}

const struct bpflines_programs *bpflines_file_programs(const struct bpflines_file *file)
{
	return file->programs;
}

const struct bpflines_symbol *bpflines_file_symbol(const struct bpflines_file *file, size_t index)
{
	return index < file->symbols.count ? &file->symbols.list[index].public : NULL;
}

const char *bpflines_file_event(const struct bpflines_file *file, size_t index)
{
	const struct events *events = &file->recording.events;

	return index < events->count ? events->list[index].name : NULL;
}

bool bpflines_file_has_callers(const struct bpflines_file *file, size_t event)
{
	const struct events *events = &file->recording.events;

	return event < events->count && events->list[event].has_callers;
}

const char *bpflines_file_arch(const struct bpflines_file *file)
{
	return file->recording.arch;
}

uint64_t bpflines_file_kernel_text(const struct bpflines_file *file)
{
	return file->kernel_text;
}
