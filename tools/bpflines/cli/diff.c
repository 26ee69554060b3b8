/* bpflines diff: what changed between two recordings. */
#include "counter.h"
#include "path.h"
#include "row_output.h"

#include <math.h>
#include <string.h>

enum {
	OLD,
	NEW,
	NR_SIDES
};

struct side {
	char *path;
	struct rows rows;
	struct summary summary;
};

struct pair {
	const struct row *rows[NR_SIDES]; /* NULL on a side that lacks it */
	uint64_t samples[NR_SIDES];
	double change; /* of its share, in percentage points */
};

struct diff {
	const struct options *options;
	struct side sides[NR_SIDES];
	bool with_total;
	struct pair *pairs;
	size_t nr_pairs;
};

/* Tags change with every edit, so they must not keep rows apart. */
static struct row row_of_any_version(const struct place *place)
{
	struct row row = row_maker(place->input->options->by)(place);

	row.variant = "";
	if (!place->symbol->program)
		row.program = place->symbol->function_name;
	return row;
}

/* An edit moves the lines below it, so a line is known by its text, where it has any. */
static int compare_identity(const struct row *a, const struct row *b, enum grouping by)
{
	int order = strcmp(a->program, b->program);

	order = order ?: strcmp(a->function, b->function);
	order = order ?: strcmp(a->inlined, b->inlined);
	if (order || by != BY_LINE)
		return order;
	order = strcmp(path_leaf(a->file), path_leaf(b->file));
	order = order ?: strcmp(text_unindented(a->text), text_unindented(b->text));
	return order || a->text[0] ? order : COMPARE(a->line, b->line);
}

static int by_identity_and_line(const void *left, const void *right, void *diff)
{
	const struct row *a = *(struct row *const *)left, *b = *(struct row *const *)right;
	int order = compare_identity(a, b, ((struct diff *)diff)->options->by);

	order = order ?: COMPARE(a->line, b->line);
	return order ?: row_compare(a, b);
}

/* Where only one side has call chains, both are counted without them. */
static uint64_t whole_of(const struct diff *diff, int side)
{
	const struct summary *summary = &diff->sides[side].summary;

	return diff->with_total ? summary->nr_hits : summary->nr_own;
}

static double share_of(const struct diff *diff, const struct pair *pair, int side)
{
	return percent(pair->samples[side], whole_of(diff, side));
}

static void add_pair(struct diff *diff, const struct row *old, const struct row *new)
{
	struct pair pair = { .rows = { old, new } };

	for (int side = 0; side < NR_SIDES; side++) {
		const struct row *row = pair.rows[side];

		if (row)
			pair.samples[side] = diff->with_total ? row->count.total : row->count.self;
	}
	pair.change = share_of(diff, &pair, NEW) - share_of(diff, &pair, OLD);
	if (pair.samples[OLD] || pair.samples[NEW])
		append(diff->pairs, diff->nr_pairs, pair);
}

/*
 * Rows of one identity, such as each "return 0;" of a function, pair in order if both sides have as
 * many. Otherwise only those on the same line do: any other pair would be a guess.
 */
static void pair_group(struct diff *diff, struct row **old, size_t nr_old, struct row **new,
		       size_t nr_new)
{
	for (size_t i = 0, j = 0; i < nr_old || j < nr_new;) {
		int order = COMPARE(i == nr_old, j == nr_new);

		if (!order && nr_old != nr_new)
			order = COMPARE(old[i]->line, new[j]->line);
		add_pair(diff, order <= 0 ? old[i] : NULL, order >= 0 ? new[j] : NULL);
		i += order <= 0;
		j += order >= 0;
	}
}

static size_t group_size(const struct rows *rows, size_t start, const struct row *like,
			 enum grouping by)
{
	size_t end = start;

	while (end < rows->count && !compare_identity(rows->list[end], like, by))
		end++;
	return end - start;
}

static void pair_rows(struct diff *diff)
{
	const struct rows *old = &diff->sides[OLD].rows, *new = &diff->sides[NEW].rows;
	enum grouping by = diff->options->by;

	for (int side = 0; side < NR_SIDES; side++)
		if (diff->sides[side].rows.count)
			qsort_r(diff->sides[side].rows.list, diff->sides[side].rows.count,
				sizeof(struct row *), by_identity_and_line, diff);
	for (size_t i = 0, j = 0; i < old->count || j < new->count;) {
		int order = COMPARE(i == old->count, j == new->count) ?:
				    compare_identity(old->list[i], new->list[j], by);
		const struct row *first = order < 0 ? old->list[i] : new->list[j];
		size_t nr_old = group_size(old, i, first, by),
		       nr_new = group_size(new, j, first, by);

		pair_group(diff, nr_old ? old->list + i : NULL, nr_old,
			   nr_new ? new->list + j : NULL, nr_new);
		i += nr_old;
		j += nr_new;
	}
}

static const struct row *shown_row(const struct pair *pair)
{
	return pair->rows[NEW] ?: pair->rows[OLD];
}

static int by_change(const void *left, const void *right)
{
	const struct pair *a = left, *b = right;
	int order = COMPARE(fabs(b->change), fabs(a->change));

	order = order ?: COMPARE(b->samples[NEW], a->samples[NEW]);
	return order ?: row_compare(shown_row(a), shown_row(b));
}

static json_t *side_as_json(const struct diff *diff, const struct pair *pair, int side)
{
	const struct row *row = pair->rows[side];
	json_t *object;

	if (!row)
		return json_null();
	object = need(json_object());
	json_object_set_new(object, "line", json_integer(row->line));
	json_object_set_new(object, "samples", json_integer(row->count.self));
	if (diff->with_total)
		json_object_set_new(object, "total", json_integer(row->count.total));
	json_object_set_new(object, "share", json_real(share_of(diff, pair, side)));
	return object;
}

static void print_as_json(const struct diff *diff)
{
	json_t *array = need(json_array());

	for (size_t i = 0; i < diff->nr_pairs; i++) {
		const struct pair *pair = &diff->pairs[i];
		json_t *object = row_as_json(shown_row(pair));

		json_object_set_new(object, "text",
				    json_clean(text_unindented(shown_row(pair)->text)));
		json_object_set_new(object, "old", side_as_json(diff, pair, OLD));
		json_object_set_new(object, "new", side_as_json(diff, pair, NEW));
		json_object_set_new(object, "change", json_real(pair->change));
		json_array_append_new(array, object);
	}
	print_json(array);
}

static void print_as_table(const struct diff *diff)
{
	struct table table;

	for (int side = 0; side < NR_SIDES; side++) {
		fputs(side == OLD ? "Old: " : "New: ", stdout);
		summary_print(&diff->sides[side].summary, diff->options);
	}
	if (!diff->nr_pairs)
		return;
	printf("Shares are %s.\n\n",
	       diff->with_total ? "totals, which include calls" : "by the samples' own addresses");
	row_table_start(&table, "Change Old Samples New Samples", diff->options->by);
	for (const struct pair *pair = diff->pairs; pair < diff->pairs + diff->nr_pairs; pair++) {
		table_add(&table, "%+.2f%%", pair->change);
		for (int side = 0; side < NR_SIDES; side++) {
			if (pair->rows[side])
				table_add_share(&table, pair->samples[side], whole_of(diff, side));
			else
				table_add_words(&table, "- -");
		}
		row_table_add(&table, shown_row(pair), diff->options->by);
	}
	table_flush(&table);
}

static int read_side(struct input *input, struct side *side)
{
	struct counter counter = { .sites.make_row = row_of_any_version, .all_lines = true };
	int status = input_read_files(input, &side->path, 1, count_file, &counter);

	side->rows = counter.rows;
	side->summary = input->summary;
	input->summary = (struct summary){ 0 };
	return status;
}

static void compare(struct diff *diff, const struct input *input)
{
	const struct summary *old = &diff->sides[OLD].summary, *new = &diff->sides[NEW].summary;

	diff->with_total = input_has_totals(input, old) && input_has_totals(input, new) &&
			   !old->nr_unchained == !new->nr_unchained;
	pair_rows(diff);
	vector_sort(diff->pairs, diff->nr_pairs, sizeof(*diff->pairs), by_change);
	if (diff->options->json)
		print_as_json(diff);
	else
		print_as_table(diff);
	summary_explain(old, diff->options, "old: ");
	summary_explain(new, diff->options, "new: ");
	input_explain_source(input);
}

static int diff_input(struct input *input)
{
	const struct options *options = input->options;
	struct diff diff = { .options = options };
	int status;

	/* As in perf diff: perf record keeps the file that it replaces. */
	diff.sides[OLD].path =
		options->nr_operands > 0 ? options->operands[0] : DEFAULT_RECORDING ".old";
	diff.sides[NEW].path = options->nr_operands > 1 ? options->operands[1] : DEFAULT_RECORDING;
	status = read_side(input, &diff.sides[OLD]) ?: read_side(input, &diff.sides[NEW]);
	if (!status)
		compare(&diff, input);
	for (int side = 0; side < NR_SIDES; side++) {
		rows_free(&diff.sides[side].rows);
		summary_free(&diff.sides[side].summary);
	}
	free(diff.pairs);
	return status;
}

int run_diff(const struct options *options)
{
	return input_run(options, diff_input);
}
