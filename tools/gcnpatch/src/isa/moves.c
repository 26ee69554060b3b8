#include "isa/moves.h"

static int compare_moves(const void *a, const void *b)
{
	return compare_u64(((const struct move *)a)->from, ((const struct move *)b)->from);
}

/* Distances change with an edit elsewhere, so they do not count. */
static bool alike(const struct program *old, size_t i, const struct program *new, size_t j)
{
	const struct insn *a = &old->insns.at[i], *b = &new->insns.at[j];
	size_t compared = a->size - (a->encoding <= ENC_SOP1 ? a->literal : 0);

	if (insn_has_target(a))
		return a->word >> 16 == b->word >> 16;
	return a->size == b->size &&
	       !memcmp(old->code.data + a->at, new->code.data + b->at, compared);
}

static size_t count_without_padding(const struct program *program)
{
	size_t count = program->insns.count;

	while (count && (program->insns.at[count - 1].word == S_NOP ||
			 program->insns.at[count - 1].word == S_CODE_END))
		count--;
	return count;
}

static size_t offset_of(const struct program *program, size_t index)
{
	return index < program->insns.count ? program->insns.at[index].at : program->decoded;
}

/* Equal boundaries are not enough: one line added and another removed shift those between. */
static bool changed_in_place(const struct program *old, const struct program *new, size_t first,
			     size_t end)
{
	const size_t reach = 8;

	for (size_t i = first; i < end; i++) {
		if (old->insns.at[i].size != new->insns.at[i].size)
			return false;
		if (alike(old, i, new, i))
			continue;
		for (size_t j = MAX(i, first + reach) - reach; j < MIN(end, i + reach); j++) {
			if (alike(old, j, new, i) && !alike(old, j, new, j))
				return false;
		}
	}
	return true;
}

void moves_find(struct moves *moves, const struct program *old, const struct program *new)
{
	size_t old_end = count_without_padding(old), new_end = count_without_padding(new), head = 0;

	vector_sort(&moves->named, compare_moves);
	while (head < MIN(old_end, new_end) && alike(old, head, new, head))
		head++;
	moves->none = head == old_end;
	while (head < MIN(old_end, new_end) && alike(old, old_end - 1, new, new_end - 1)) {
		old_end--;
		new_end--;
	}
	moves->head = offset_of(old, head);
	moves->old_tail = offset_of(old, old_end);
	moves->new_tail = offset_of(new, new_end);
	moves->new_size = new->code.size;
	moves->none |= old_end == new_end && changed_in_place(old, new, head, old_end);
	for (size_t i = 0; i < moves->named.count; i++)
		moves->none &= moves->named.at[i].from == moves->named.at[i].to;
}

bool moves_follow(const struct moves *moves, uint64_t *offset)
{
	const struct move key = { *offset, 0 };
	const struct move *named = vector_search(&moves->named, &key, compare_moves);
	/* Lines added right here may be meant to come before the place or behind it. */
	bool certain = *offset >= moves->old_tail && *offset > moves->head;

	if (named)
		*offset = named->to;
	if (named || moves->none || !*offset || *offset < moves->head)
		return true;
	if (*offset >= moves->old_tail)
		*offset += moves->new_tail - moves->old_tail;
	if (*offset < moves->new_size)
		return certain;
	*offset = moves->new_size - 4;
	return false;
}
