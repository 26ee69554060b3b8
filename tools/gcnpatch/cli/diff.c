/* Pairs two files' kernels, and has diff(1) compare the listings of those that changed. */
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli.h"

struct side {
	const struct gcnpatch_kernel **kernels;
	size_t count;
};

static int compare_kernels(const void *left, const void *right)
{
	const struct gcnpatch_kernel *a = *(const struct gcnpatch_kernel *const *)left;
	const struct gcnpatch_kernel *b = *(const struct gcnpatch_kernel *const *)right;
	int order = strcmp(a->target, b->target);

	if (!order)
		order = strcmp(a->name, b->name);
	if (!order)
		order = a->is_function - b->is_function;
	return order ? order : (a->copy > b->copy) - (a->copy < b->copy);
}

static struct side sorted_kernels(const struct gcnpatch_file *file, const char *target)
{
	const struct gcnpatch_query query = { .target = target };
	struct side side;

	if (!gcnpatch_select_all(file, &query, &side.kernels, &side.count))
		qsort(side.kernels, side.count, sizeof(*side.kernels), compare_kernels);
	return side;
}

static void print_heading(const struct gcnpatch_kernel *kernel)
{
	printf("%s %s", kernel->target, kernel->name);
	if (kernel->copy > 1)
		printf(" (copy %u)", kernel->copy);
	putchar(':');
}

static void print_change(const char *what, size_t before, size_t after)
{
	if (before != after)
		printf(", %zu -> %zu %s", before, after, what);
}

/* Returns how many of the descriptors' other settings differ, and prints them if asked to. */
static size_t compare_directives(const struct gcnpatch_kernel *a, const struct gcnpatch_kernel *b,
				 bool print)
{
	unsigned int before, after;
	const char *name;
	size_t count = 0;

	for (size_t i = 0; (name = gcnpatch_directive(a, i, &before)); i++) {
		gcnpatch_directive(b, i, &after);
		count += before != after;
		if (print)
			print_change(name, before, after);
	}
	return count;
}

/* Without a disassembler, a word a line. */
static void write_listing(const struct gcnpatch_kernel *kernel, FILE *out)
{
	if (gcnpatch_disassemble(&kernel, 1, GCNPATCH_NO_OFFSETS, out)) {
		for (const uint8_t *at = kernel->code; at + 4 <= kernel->code + kernel->size;
		     at += 4)
			fprintf(out, "\t.long 0x%02x%02x%02x%02x\n", at[3], at[2], at[1], at[0]);
	}
	fflush(out);
}

static int run_diff_program(const struct options *options, FILE *const listings[2])
{
	char paths[2][32];
	const char *argv[] = {
		"diff",	  "-u",	    "--label", options->paths[0], "--label", options->paths[1],
		paths[0], paths[1], NULL
	};
	int status, err;
	pid_t pid;

	for (int i = 0; i < 2; i++)
		snprintf(paths[i], sizeof(paths[i]), "/dev/fd/%d", fileno(listings[i]));
	fflush(stdout);
	err = posix_spawnp(&pid, argv[0], NULL, NULL, (char *const *)argv, environ);
	if (err)
		return complain("cannot run diff: %s", strerror(err));
	if (waitpid(pid, &status, 0) < 0 ||
	    ((!WIFEXITED(status) || WEXITSTATUS(status) > 1) && !reader_has_gone()))
		return complain("diff failed");
	return STATUS_OK;
}

static int print_instructions(const struct options *options, const struct gcnpatch_kernel *a,
			      const struct gcnpatch_kernel *b)
{
	FILE *const listings[] = { tmpfile(), tmpfile() };
	int status;

	if (listings[0] && listings[1]) {
		write_listing(a, listings[0]);
		write_listing(b, listings[1]);
		status = run_diff_program(options, listings);
	} else {
		status = complain("cannot make a temporary file: %m");
	}
	for (int i = 0; i < 2; i++) {
		if (listings[i])
			fclose(listings[i]);
	}
	return status;
}

static int compare_pair(const struct options *options, const struct gcnpatch_kernel *a,
			const struct gcnpatch_kernel *b)
{
	static const char *const verdicts[] = {
		[GCNPATCH_SAME] = "same code",
		[GCNPATCH_REBASED] = "same code but for rebased references",
		[GCNPATCH_CHANGED] = "code differs",
	};
	enum gcnpatch_difference difference = gcnpatch_compare(a, b);

	if (difference == GCNPATCH_SAME &&
	    !memcmp(&a->registers, &b->registers, sizeof(a->registers)) &&
	    a->lds_size == b->lds_size && a->scratch_size == b->scratch_size &&
	    !compare_directives(a, b, false))
		return STATUS_OK;
	print_heading(a);
	printf(" %s", verdicts[difference]);
	print_change("bytes", a->size, b->size);
	print_change("VGPRs", a->registers.vgprs, b->registers.vgprs);
	print_change("SGPRs", a->registers.sgprs, b->registers.sgprs);
	print_change("AGPRs", a->registers.agprs, b->registers.agprs);
	print_change("bytes of LDS", a->lds_size, b->lds_size);
	print_change("bytes of scratch", a->scratch_size, b->scratch_size);
	compare_directives(a, b, true);
	putchar('\n');
	if (difference == GCNPATCH_CHANGED && print_instructions(options, a, b))
		return STATUS_TROUBLE;
	return STATUS_DIFFERENT;
}

static int compare_sides(const struct options *options, struct side a, struct side b)
{
	int status = STATUS_OK;

	for (size_t i = 0, j = 0;
	     (i < a.count || j < b.count) && status != STATUS_TROUBLE && !ferror(stdout);) {
		int order = i < a.count ? -1 : 1, result = STATUS_DIFFERENT;

		if (i < a.count && j < b.count)
			order = compare_kernels(&a.kernels[i], &b.kernels[j]);
		if (!order) {
			result = compare_pair(options, a.kernels[i++], b.kernels[j++]);
		} else {
			print_heading(order < 0 ? a.kernels[i++] : b.kernels[j++]);
			printf(" only in %s\n", options->paths[order > 0]);
		}
		if (result)
			status = result;
	}
	return status;
}

static bool compare_form(const struct options *options, enum gcnpatch_form form, const char *name)
{
	bool in_a = forms_held(options->files[0]) & form,
	     in_b = forms_held(options->files[1]) & form;

	if (in_a != in_b)
		printf("%s: only in %s\n", name, options->paths[in_b]);
	return in_a != in_b;
}

int run_diff(const struct options *options)
{
	struct side a = sorted_kernels(options->files[0], options->query.target);
	struct side b = sorted_kernels(options->files[1], options->query.target);
	int status = compare_sides(options, a, b);
	bool forms_differ = compare_form(options, GCNPATCH_IR, "IR");

	forms_differ |= compare_form(options, GCNPATCH_IL, "IL");
	if (options->query.target && !a.count && !b.count) {
		complain("neither file has code for %s", options->query.target);
		status = STATUS_TROUBLE;
	}
	free(a.kernels);
	free(b.kernels);
	return !status && forms_differ ? STATUS_DIFFERENT : status;
}
