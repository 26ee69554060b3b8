/*
 * The verifier rewrites instructions, so a loaded function's offsets say nothing about the
 * object's. But it keeps the line records in order, and only drops those of dead code. So the
 * loaded records are a subsequence of the object's, and are matched as one.
 */
#include "inlining.h"
#include "output.h"
#include "path.h"

#include <string.h>
#include <sys/param.h>

int inlining_init(struct inlining *inlining, const struct values *paths)
{
	int status = EXIT_SUCCESS;

	*inlining = (struct inlining){ need(calloc(paths->count + 1, sizeof(struct object))), 0,
				       NULL, NULL };
	for (size_t i = 0; !status && i < paths->count; i++)
		status = object_read(&inlining->objects[inlining->nr_objects++], paths->list[i]);
	return status;
}

void inlining_free(struct inlining *inlining)
{
	for (size_t i = 0; i < inlining->nr_objects; i++)
		object_free(&inlining->objects[i]);
	free(inlining->objects);
}

/* The object may have been built in another folder, and either may lack the text. */
static bool is_same_record(const struct bpflines_line *a, const struct bpflines_line *b)
{
	return a->number == b->number && a->column == b->column &&
	       !strcmp(path_leaf(a->file), path_leaf(b->file)) &&
	       (!a->text[0] || !b->text[0] || !strcmp(a->text, b->text));
}

/* Whether all loaded records are there. earliest receives the first place that each can have. */
static bool find_earliest(const struct object_function *compiled,
			  const struct bpflines_function *loaded, size_t *earliest)
{
	size_t found = 0;

	for (size_t i = 0; i < compiled->nr_lines && found < loaded->nr_lines; i++)
		if (is_same_record(&compiled->lines[i].line, &loaded->lines[found]))
			earliest[found++] = i;
	return found == loaded->nr_lines;
}

/* Of several builds that fit, the one that needs the least dead code explained. */
static struct object_function *
find_compiled(struct inlining *inlining, const struct bpflines_function *loaded, size_t *earliest)
{
	struct object_function *best = NULL;
	const char *namesake = NULL;

	for (size_t i = 0; i < inlining->nr_objects; i++) {
		for (size_t j = 0; j < inlining->objects[i].nr_functions; j++) {
			struct object_function *compiled = &inlining->objects[i].functions[j];

			if (!compiled->has_dwarf || strcmp(compiled->name, loaded->name) != 0)
				continue;
			namesake = compiled->name;
			if ((!best || compiled->nr_lines < best->nr_lines) &&
			    find_earliest(compiled, loaded, earliest))
				best = compiled;
		}
	}
	if (!best && !inlining->stale)
		inlining->stale = namesake;
	return best && find_earliest(best, loaded, earliest) ? best : NULL;
}

static void move_file(struct bpflines_line *line, const char *from, size_t from_length,
		      const char *to, int to_length)
{
	char *old = (char *)line->file;

	if (strncmp(old, from, from_length) != 0 || (old[0] == '/') != (from[0] == '/'))
		return;
	line->file = text_format("%.*s%s", to_length, to, old + from_length);
	free(old);
}

/* Renames the scopes' files to the folder of the loaded build, given one file's name in both. */
static void move_files(struct object_function *compiled, const char *from, const char *to)
{
	size_t from_length = strlen(from), to_length = strlen(to);

	while (from_length && to_length && from[from_length - 1] == to[to_length - 1]) {
		from_length--;
		to_length--;
	}
	for (size_t i = 0; i < compiled->nr_scopes; i++) {
		move_file(&compiled->scopes[i]->start, from, from_length, to, to_length);
		move_file(&compiled->scopes[i]->call, from, from_length, to, to_length);
	}
}

static unsigned int depth_of(const struct scope *scope)
{
	return scope ? scope->depth : 0;
}

/* The outer calls that two chains share. An unrolled loop has many scopes for one call. */
static const struct scope *common_scope(const struct scope *a, const struct scope *b)
{
	const struct scope *common;

	while (a && a->depth > depth_of(b))
		a = a->parent;
	while (b && b->depth > depth_of(a))
		b = b->parent;
	for (common = a; a && b; a = a->parent, b = b->parent)
		if (a->call.number != b->call.number || strcmp(a->call.file, b->call.file) != 0 ||
		    strcmp(a->name, b->name) != 0)
			common = a->parent;
	return common;
}

/*
 * Going backwards finds the last place that each record can have. Where dead code leaves a choice,
 * the record gets only the calls that all its places share.
 */
static void assign_scopes(struct inlining *inlining, const struct object_function *compiled,
			  const struct bpflines_function *loaded, const size_t *earliest,
			  const struct scope **scopes)
{
	const struct object_line *lines = compiled->lines;
	size_t latest = compiled->nr_lines;

	for (size_t i = loaded->nr_lines; i--;) {
		unsigned int deepest = 0;

		while (!is_same_record(&lines[--latest].line, &loaded->lines[i]))
			;
		scopes[i] = lines[latest].scope;
		for (size_t j = earliest[i]; j <= latest; j++) {
			if (!is_same_record(&lines[j].line, &loaded->lines[i]))
				continue;
			scopes[i] = common_scope(scopes[i], lines[j].scope);
			deepest = MAX(deepest, depth_of(lines[j].scope));
		}
		if (depth_of(scopes[i]) < deepest && loaded->lines[i].number &&
		    !inlining->uncertain)
			inlining->uncertain = compiled->name;
	}
}

const struct scope **inlining_scopes(struct inlining *inlining,
				     const struct bpflines_function *function)
{
	const struct scope **scopes = need(calloc(function->nr_lines, sizeof(*scopes)));
	size_t *earliest = need(calloc(function->nr_lines, sizeof(*earliest)));
	struct object_function *compiled = find_compiled(inlining, function, earliest);

	if (compiled) {
		if (!compiled->matched)
			move_files(compiled, compiled->lines[earliest[0]].line.file,
				   function->lines[0].file);
		compiled->matched = true;
		assign_scopes(inlining, compiled, function, earliest, scopes);
	}
	free(earliest);
	return scopes;
}

static bool is_used(const struct object *object)
{
	for (size_t i = 0; i < object->nr_functions; i++)
		if (object->functions[i].matched)
			return true;
	return false;
}

void inlining_explain(const struct inlining *inlining)
{
	for (size_t i = 0; i < inlining->nr_objects; i++)
		if (!is_used(&inlining->objects[i]))
			note("%s: none of its functions is among those shown",
			     inlining->objects[i].path);
	if (inlining->stale)
		note("no inlined calls for %s: its lines are not those in the object; give --object "
		     "the build that was loaded",
		     inlining->stale);
	if (inlining->uncertain)
		note("the verifier removed dead code from %s, and some of what is left could be "
		     "from more than one inlined call; it is shown under the calls that are certain",
		     inlining->uncertain);
}
