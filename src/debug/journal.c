#include "debug/journal.h"

#include <string.h>

static bool are_alike(const struct failure *a, const struct failure *b)
{
	return a->pid == b->pid && a->host == b->host && a->kind == b->kind &&
	       !strcmp(a->cause.rule, b->cause.rule) && !strcmp(a->operation, b->operation) &&
	       !strcmp(a->outcome, b->outcome);
}

/* The entry for the same failure; or, once its kind has enough variants, the last of those. */
static struct journal_entry *find_repeat(struct journal *journal, const struct failure *failure)
{
	struct journal_entry *last = NULL;
	unsigned int variants = 0;

	for (u32 i = 0; i < journal->length; i++) {
		struct journal_entry *entry = &journal->entries[i];

		if (!are_alike(&entry->failure, failure))
			continue;
		if (entry->failure.qpn == failure->qpn &&
		    entry->failure.adapter == failure->adapter &&
		    !strcmp(entry->failure.cause.detail, failure->cause.detail))
			return entry;
		last = entry;
		variants++;
	}
	return variants >= JOURNAL_VARIANTS ? last : NULL;
}

static void evict_stalest(struct journal *journal)
{
	struct journal_entry *stalest = &journal->entries[JOURNAL_FIRST_ENTRIES];
	const struct journal_entry *end = &journal->entries[journal->length];

	for (struct journal_entry *entry = stalest; entry < end; entry++)
		if (entry->last_time < stalest->last_time)
			stalest = entry;
	journal->omitted += stalest->count;
	memmove(stalest, stalest + 1, (end - stalest - 1) * sizeof(*stalest));
	journal->length--;
}

static bool add(struct journal *journal, const struct failure *failure, bool may_evict)
{
	struct journal_entry *repeat = find_repeat(journal, failure);

	if (repeat) {
		repeat->count++;
		repeat->last_time = failure->time;
		return false;
	}
	if (journal->length == JOURNAL_ENTRIES && !may_evict) {
		journal->omitted++;
		return false;
	}
	if (journal->length == JOURNAL_ENTRIES)
		evict_stalest(journal);

	journal->entries[journal->length] = (struct journal_entry){ *failure, 1, failure->time };
	/* Release: pairs with a reader's acquire of the length, and publishes the entry. */
	store_release(&journal->length, journal->length + 1);
	return true;
}

bool journal_add(struct journal *journal, const struct failure *failure)
{
	return add(journal, failure, false);
}

bool journal_add_evicting(struct journal *journal, const struct failure *failure)
{
	return add(journal, failure, true);
}
