/* Finding the kernels that a user means, or else telling the choices. */
#include <strings.h>

#include "format/kernel.h"

#define MAX_CHOICES 20

struct selection {
	VECTOR(const struct gcnpatch_kernel *) kernels;
};

struct choices {
	VECTOR(const char *) names;
};

static bool same_chip(const char *target, const char *wanted)
{
	const struct chip *chip = chip_by_name(wanted);

	return chip && !strchr(wanted, ':') && chip == chip_by_name(target);
}

static bool same_target(const char *target, const char *wanted)
{
	return !strcasecmp(target, wanted);
}

static void collect(const struct gcnpatch_file *file, size_t count,
		    const struct gcnpatch_query *query,
		    bool (*fits)(const char *target, const char *wanted), struct selection *found)
{
	AUTO_FREE char *name = query->name ? printable(span_string(query->name)) : NULL;

	for (size_t i = 0; i < count; i++) {
		const struct gcnpatch_kernel *kernel = &file_routine(file, i)->public;

		if ((!name || !strcmp(kernel->name, name)) &&
		    (!query->copy || kernel->copy == query->copy) &&
		    (!query->target || fits(kernel->target, query->target)))
			vector_push(&found->kernels, kernel);
	}
}

/* "gfx90a" means exactly that where there is one, and else gfx90a with any features. */
static struct selection matches_among(const struct gcnpatch_file *file, size_t count,
				      struct gcnpatch_query query)
{
	struct selection found = { 0 };

	collect(file, count, &query, same_target, &found);
	if (!found.kernels.count)
		collect(file, count, &query, same_chip, &found);
	return found;
}

static struct selection matches(const struct gcnpatch_file *file, struct gcnpatch_query query)
{
	struct selection found = matches_among(file, file->kernels.count, query);

	return found.kernels.count || !query.name ? found :
						    matches_among(file, file_routines(file), query);
}

static int compare_strings(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Adds each to the message once. Returns how many there are. */
static size_t append_choices(struct choices *choices)
{
	size_t distinct = 0;

	vector_sort(&choices->names, compare_strings);
	for (size_t i = 0; i < choices->names.count; i++) {
		if (i && !strcmp(choices->names.at[i], choices->names.at[i - 1]))
			continue;
		if (distinct++ < MAX_CHOICES)
			error_append("\n  %s", choices->names.at[i]);
	}
	if (distinct > MAX_CHOICES)
		error_append("\n  and %zu more", distinct - MAX_CHOICES);
	return distinct;
}

static size_t append_targets(const struct selection *selection)
{
	AUTO_FREE struct choices choices = { 0 };

	for (size_t i = 0; i < selection->kernels.count; i++)
		vector_push(&choices.names, selection->kernels.at[i]->target);
	return append_choices(&choices);
}

static size_t append_names(const struct gcnpatch_file *file, const char *part)
{
	AUTO_FREE struct choices choices = { 0 };

	for (size_t i = 0; i < file_routines(file); i++) {
		if (strcasestr(file_routine(file, i)->public.name, part))
			vector_push(&choices.names, file_routine(file, i)->public.name);
	}
	return append_choices(&choices);
}

static int explain_name(const struct gcnpatch_file *file, const char *wanted)
{
	AUTO_FREE char *name = printable(span_string(wanted));

	/* C++ names are mangled, so users type a part. */
	error_set("no kernel is called %s; these names contain it:", name);
	if (!append_names(file, name)) {
		error_set("no kernel is called %s; the file has:", name);
		append_names(file, "");
	}
	return -ENOENT;
}

static int explain_no_match(const struct gcnpatch_file *file, const struct gcnpatch_query *query)
{
	AUTO_FREE struct selection named =
		matches(file, (struct gcnpatch_query){ query->name, NULL, 0 });
	AUTO_FREE struct selection targeted =
		matches(file, (struct gcnpatch_query){ query->name, query->target, 0 });

	if (!file_routines(file) || (!query->name && !file->kernels.count))
		return fail(ENOENT, "the file holds no kernel's machine code");
	if (!named.kernels.count)
		return explain_name(file, query->name);
	if (targeted.kernels.count)
		return fail(ENOENT, "there is no copy %u", query->copy);
	error_set("no code for %s; %s is there for:", query->target,
		  query->name ? named.kernels.at[0]->name : "code");
	append_targets(&named);
	return -ENOENT;
}

int gcnpatch_select(const struct gcnpatch_file *file, const struct gcnpatch_query *query,
		    const struct gcnpatch_kernel ***kernels, size_t *count)
{
	struct selection found = matches(file, *query);

	*kernels = found.kernels.at;
	*count = found.kernels.count;
	return *count ? 0 : explain_no_match(file, query);
}

int gcnpatch_select_all(const struct gcnpatch_file *file, const struct gcnpatch_query *query,
			const struct gcnpatch_kernel ***kernels, size_t *count)
{
	struct selection found = matches_among(file, file_routines(file), *query);

	*kernels = found.kernels.at;
	*count = found.kernels.count;
	return *count ? 0 : explain_no_match(file, query);
}

static int explain_ambiguity(const struct gcnpatch_file *file, const struct selection *found)
{
	const char *name = found->kernels.at[0]->name;

	for (size_t i = 1; i < found->kernels.count; i++) {
		if (strcmp(found->kernels.at[i]->name, name) != 0) {
			error_set("there are several kernels; choose one with --kernel:");
			append_names(file, "");
			return -ENOTUNIQ;
		}
	}
	error_set("%s is there for several targets; choose one with --target:", name);
	if (append_targets(found) == 1)
		error_set(
			"the file has %zu copies of %s for %s; choose one with --copy, from 1 to %zu",
			found->kernels.count, name, found->kernels.at[0]->target,
			found->kernels.count);
	return -ENOTUNIQ;
}

int gcnpatch_find(const struct gcnpatch_file *file, const struct gcnpatch_query *query,
		  const struct gcnpatch_kernel **kernel)
{
	AUTO_FREE struct selection found = matches(file, *query);

	if (!found.kernels.count)
		return explain_no_match(file, query);
	if (found.kernels.count > 1)
		return explain_ambiguity(file, &found);
	*kernel = found.kernels.at[0];
	return 0;
}
