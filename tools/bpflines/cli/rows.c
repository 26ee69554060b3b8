#include "rows.h"
#include "output.h"
#include "tally.h"

#include <string.h>

#define FIRST_SLOTS 64

int row_compare(const struct row *a, const struct row *b)
{
	int order = strcmp(a->program, b->program);

	order = order ?: strcmp(a->variant, b->variant);
	order = order ?: strcmp(a->file, b->file);
	order = order ?: COMPARE(a->line, b->line);
	order = order ?: strcmp(a->function, b->function);
	order = order ?: strcmp(a->inlined, b->inlined);
	return order ?: strcmp(a->text, b->text);
}

int row_pointer_compare(const void *left, const void *right)
{
	return row_compare(*(struct row *const *)left, *(struct row *const *)right);
}

static uint64_t hash_text(uint64_t hash, const char *text)
{
	while (*text)
		hash = hash * 33 + *text++;
	return hash;
}

static struct row **find_slot(const struct rows *rows, const struct row *row)
{
	uint64_t hash =
		hash_text(hash_text(hash_text(0, row->program), row->variant), row->function);

	for (size_t i = (hash * GOLDEN_RATIO + row->line) * GOLDEN_RATIO >> 32;; i++) {
		struct row **slot = &rows->slots[i & (rows->nr_slots - 1)];

		if (!*slot || ((*slot)->line == row->line && !row_compare(*slot, row)))
			return slot;
	}
}

static void grow(struct rows *rows)
{
	free(rows->slots);
	rows->nr_slots = rows->nr_slots ? 2 * rows->nr_slots : FIRST_SLOTS;
	rows->slots = need(calloc(rows->nr_slots, sizeof(*rows->slots)));
	for (size_t i = 0; i < rows->count; i++)
		*find_slot(rows, rows->list[i]) = rows->list[i];
}

/* One allocation holds the row and its strings. */
static struct row *copy_row(struct row row)
{
	const char **strings[] = { &row.program, &row.variant, &row.function, &row.inlined,
				   &row.file,	 &row.text,    &row.symbol };
	size_t size = sizeof(row);
	struct row *copy;
	char *next;

	for (size_t i = 0; i < ARRAY_SIZE(strings); i++)
		size += strlen(*strings[i]) + 1;
	copy = need(malloc(size));
	next = (char *)(copy + 1);
	for (size_t i = 0; i < ARRAY_SIZE(strings); i++) {
		const char *text = *strings[i];

		*strings[i] = next;
		next = stpcpy(next, text) + 1;
	}
	*copy = row;
	return copy;
}

struct row *rows_add(struct rows *rows, const struct row *row)
{
	struct row **slot;

	if (2 * rows->count >= rows->nr_slots)
		grow(rows);
	slot = find_slot(rows, row);
	if (!*slot) {
		*slot = copy_row(*row);
		append(rows->list, rows->count, *slot);
	}
	return *slot;
}

void rows_free(struct rows *rows)
{
	for (size_t i = 0; i < rows->count; i++)
		free(rows->list[i]);
	free(rows->list);
	free(rows->slots);
}
