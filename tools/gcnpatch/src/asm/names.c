#include "asm/names.h"

#include <ctype.h>

static bool is_usable(const struct kernel *kernel, const char *name)
{
	if (span_equal(span_string(name), kernel->name) ||
	    span_starts_with(span_string(name), ".L"))
		return false;
	for (const char *at = name; *at; at++) {
		if (!isalnum((unsigned char)*at) && !strchr("_.$", *at))
			return false;
	}
	return strcmp(name, ".") != 0 && !span_starts_with(span_string(name), ".text");
}

/* Bare, such a name could read as a register, a modifier or a number. */
static bool needs_quotes(const char *name)
{
	static const char *const keywords[] = {
		"abs",	 "exec",     "flat_scratch", "lds_direct", "lit",     "m0",
		"max",	 "neg",	     "null",	     "off",	   "or",      "pc",
		"pops_", "private_", "scc",	     "sext",	   "shared_", "src_",
		"tba",	 "tma",	     "ttmp",	     "vcc",	   "acc",     "xnack_mask",
	};

	if (!isalpha((unsigned char)*name) && *name != '_')
		return true;
	if (strchr("asv", *name) && (!name[1] || isdigit((unsigned char)name[1])))
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(keywords); i++) {
		if (span_starts_with(span_string(name), keywords[i]))
			return true;
	}
	return false;
}

int print_name(FILE *out, const char *name)
{
	return fprintf(out, needs_quotes(name) ? "\"%s\"" : "%s", name);
}

static int compare_names(const void *a, const void *b)
{
	const struct label *left = *(const struct label *const *)a;
	const struct label *right = *(const struct label *const *)b;

	return strcmp(left->name, right->name) ?: compare_u64((uintptr_t)left, (uintptr_t)right);
}

/* Both symbol tables may have a label, and two places may share a name. The first counts. */
bool *labels_listed(const struct kernel *kernel)
{
	bool *listed = xcalloc(kernel->label_count, sizeof(*listed));
	AUTO_FREE VECTOR(const struct label *) sorted = { 0 };

	for (size_t i = 0; i < kernel->label_count; i++) {
		if (is_usable(kernel, kernel->labels[i].name))
			vector_push(&sorted, &kernel->labels[i]);
	}
	vector_sort(&sorted, compare_names);
	for (size_t i = 0; i < sorted.count; i++)
		listed[sorted.at[i] - kernel->labels] =
			!i || strcmp(sorted.at[i - 1]->name, sorted.at[i]->name) != 0;
	return listed;
}
