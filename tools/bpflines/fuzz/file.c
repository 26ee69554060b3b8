/* Reads any bytes as a recording or a snapshot, and aborts where the library breaks its word. */
#include "file.h"

#include <bpf/libbpf.h>
#include <bpflines.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define require(condition) ((condition) ? (void)0 : abort())

static void note_offset(void *has_offset, enum bpflines_level level, const char *message)
{
	if (level == BPFLINES_ERROR)
		*(bool *)has_offset = strstr(message, ": offset ");
}

static void check_text(const char *text)
{
	require(strlen(text) < INT32_MAX);
}

static int check_sample(void *file, const struct bpflines_sample *sample)
{
	check_text(bpflines_file_event(file, sample->event));
	for (size_t i = 0; i < sample->nr_frames; i++) {
		const struct bpflines_frame *frame = &sample->frames[i];
		const struct bpflines_symbol *symbol = frame->symbol;

		if (!symbol)
			continue;
		require(frame->address - symbol->address < symbol->size);
		require(symbol->loaded <= sample->time && sample->time < symbol->unloaded);
		check_text(symbol->function_name);
		check_text(frame->line ? frame->line->file : bpflines_why_no_lines(file, symbol));
		require(!frame->line || frame->line->offset <= frame->address - symbol->address);
	}
	return 0;
}

static int hash_bpf_frames(void *hash, const struct bpflines_sample *sample)
{
	for (size_t i = 0; i < sample->nr_frames; i++)
		if (sample->frames[i].symbol)
			*(uint64_t *)hash = *(uint64_t *)hash * 31 + sample->frames[i].address + !i;
	return 0;
}

/* The fast walk finds the frames in BPF code that the whole one does. */
static void check_walks_agree(struct bpflines_file *file)
{
	uint64_t whole = 0, fast = 0;

	require(!bpflines_file_samples(file, BPFLINES_CALLERS, hash_bpf_frames, &whole));
	require(!bpflines_file_samples(file, BPFLINES_BPF_CALLERS, hash_bpf_frames, &fast));
	require(whole == fast);
}

static void check_code(const struct bpflines_program *program)
{
	uint32_t size;
	const uint8_t *code = bpflines_block_array(program->block, BPFLINES_JITED_INSNS, &size);

	for (size_t i = 0; i < program->nr_functions; i++) {
		const struct bpflines_function *function = &program->functions[i];

		require(!function->code || function->code + function->size <= code + size);
	}
}

/* Tries the file as its own snapshot too, which brings in the matching of programs. */
static int read_all(const char *path, const struct bpflines_log *log)
{
	struct bpflines_programs *extra;
	struct bpflines_file *file = NULL;
	int err = bpflines_programs_new(log, &extra);

	err = err ?: bpflines_programs_add_file(extra, path);
	err = err ?: bpflines_file_open(path, extra, log, &file);
	err = err ?: bpflines_file_samples(file, BPFLINES_CALLERS, check_sample, file);
	if (!err) {
		check_walks_agree(file);
		for (size_t i = 0; bpflines_programs_at(extra, i); i++)
			check_code(bpflines_programs_at(extra, i));
		check_text(bpflines_file_arch(file) ?: "");
		check_text(bpflines_why_no_samples(file));
		bpflines_programs_save(extra, "/dev/null");
	}
	bpflines_file_close(file);
	bpflines_programs_free(extra);
	return err;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	bool has_offset = false;
	const struct bpflines_log log = { note_offset, &has_offset };
	int fd = memfd_create("input", 0);
	char path[32];

	libbpf_set_print(NULL);
	require(fd >= 0 && write(fd, data, size) == (ssize_t)size);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	require(!read_all(path, &log) || has_offset || !size);
	close(fd);
	return 0;
}
