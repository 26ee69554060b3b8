/* What the subcommands share. The command uses the library through gcnpatch.h alone. */
#pragma once

#include <stdlib.h>
#include <string.h>

#include "gcnpatch.h"

enum status {
	STATUS_OK,
	STATUS_FAILED,
	STATUS_USAGE,
	/* diff follows diff(1). */
	STATUS_DIFFERENT = 1,
	STATUS_TROUBLE = 2,
};

struct options {
	const char *paths[2];
	struct gcnpatch_file *files[2];
	struct gcnpatch_query query;
	struct gcnpatch_change change; /* without the code */
	unsigned int lds_size, scratch_size;
	const char *code, *assembly, *output;
	bool json, all;
};

int run_list(const struct options *options);
int run_info(const struct options *options);
int run_extract(const struct options *options);
int run_disasm(const struct options *options);
int run_patch(const struct options *options);
int run_diff(const struct options *options);

/* Both print a message and return STATUS_FAILED; the second, the library's, about the input. */
int complain(const char *format, ...) __attribute__((format(printf, 1, 2)));
int library_failure(const struct options *options);

/* These take "-" for the standard streams, complain themselves and return a status. */
int read_input(const char *path, struct gcnpatch_buffer *contents);
/* Both write options->output whole or not at all, and never over an input. */
int write_output(const struct options *options, const void *data, size_t size);
int write_result(const struct options *options, const struct gcnpatch_result *result);

/* Whether the standard output is a pipe whose reader has gone. */
bool reader_has_gone(void);
/* Says so, removes an unfinished output, and exits with the status. */
void exit_when_out_of_memory(int status);

/* The kernels that the options choose and, with --all, the functions. */
int select_kernels(const struct options *options, const struct gcnpatch_kernel ***kernels,
		   size_t *count);

/* A set of enum gcnpatch_form. */
unsigned int forms_held(const struct gcnpatch_file *file);
