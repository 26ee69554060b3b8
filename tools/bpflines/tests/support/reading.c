#include "reading.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

struct memory_file {
	int fd;
	char path[32];
};

static struct memory_file memory_file(const struct bytes *bytes)
{
	struct memory_file file = { .fd = memfd_create("input", 0) };

	assert_int_equal(write(file.fd, bytes->data, bytes->size), bytes->size);
	snprintf(file.path, sizeof(file.path), "/proc/self/fd/%d", file.fd);
	return file;
}

static void write_message(void *out, enum bpflines_level level, const char *message)
{
	fprintf(out, "%s: %s\n", level == BPFLINES_ERROR ? "error" : "warning", message);
}

static int write_sample(void *out, const struct bpflines_sample *sample)
{
	for (size_t i = 0; i < sample->nr_frames; i++) {
		const struct bpflines_frame *frame = &sample->frames[i];

		fprintf(out, "%s%s", i ? "<" : "",
			frame->symbol ? frame->symbol->function_name : "-");
		if (frame->line)
			fprintf(out, ":%u", frame->line->number);
	}
	fputc(' ', out);
	return 0;
}

static int add_snapshot(struct bpflines_programs *extra, const struct bytes *snapshot)
{
	struct memory_file input = memory_file(snapshot);
	int err = bpflines_programs_add_file(extra, input.path);

	close(input.fd);
	return err;
}

static FILE *reopen_text(char **text)
{
	static size_t size;

	free(*text);
	return open_memstream(text, &size);
}

struct reading read_bytes(const struct bytes *bytes, const struct bytes *snapshot,
			  unsigned int flags)
{
	static char *samples, *messages;
	const struct bpflines_log log = { write_message, reopen_text(&messages) };
	struct memory_file input = memory_file(bytes);
	FILE *out = reopen_text(&samples);
	struct bpflines_programs *extra;
	struct bpflines_file *file = NULL;
	int err = bpflines_programs_new(&log, &extra);

	if (!err && snapshot)
		err = add_snapshot(extra, snapshot);
	err = err ?: bpflines_file_open(input.path, extra, &log, &file);
	err = err ?: bpflines_file_samples(file, flags, write_sample, out);
	bpflines_file_close(file);
	bpflines_programs_free(extra);
	close(input.fd);
	fclose(log.context);
	fclose(out);
	return (struct reading){ err, samples, messages };
}

void expect_samples(struct recorder *recorder, struct bytes *snapshot, const char *samples)
{
	struct bytes file = recorder_finish(recorder);
	struct reading reading = read_bytes(&file, snapshot, 0);

	bytes_free(&file);
	if (snapshot)
		bytes_free(snapshot);
	assert_string_equal(reading.samples, samples);
	assert_int_equal(reading.err, 0);
}
