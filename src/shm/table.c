#include "shm/table.h"

#include "base/heap.h"
#include "shm/retire.h"

#include <stdlib.h>

#define NUMBER_LIMIT BIT(24)

struct table {
	size_t offset, record_size;
	u32 slots;
	u32 first; /* lower numbers mean something else, as QP0 and QP1 do */
	bool per_adapter;
	u32 *next; /* for each adapter, or for all */
	u64 *used; /* a bit for each published slot, so that a walk is quick */
	u64 *born; /* for each slot, the epoch when its record was made */
};

#define TABLE(member, TYPE, first, per_adapter)                                             \
	{                                                                                   \
		offsetof(struct objects, member), TYPE##_RECORD_BYTES, TYPE##_SLOTS, first, \
			per_adapter, NULL, NULL, NULL                                       \
	}

static struct table tables[] = {
	[RECORD_PROCESS] = TABLE(processes, PROCESS, 1, false),
	[RECORD_QP] = TABLE(qps, QP, 0x48, true),
	[RECORD_CQ] = TABLE(cqs, CQ, 0x10, false),
	[RECORD_SRQ] = TABLE(srqs, SRQ, 0x10, true),
	[RECORD_MKEY] = TABLE(mkeys, MKEY, 0x10, true),
};

/* They are not static arrays, which every program would carry. */
static bool has_books(struct table *table)
{
	table->used = table->used ?: calloc(table->slots / 64, sizeof(*table->used));
	table->born = table->born ?: calloc(table->slots, sizeof(*table->born));
	table->next = table->next ?: calloc(NODE_SLOTS, sizeof(*table->next));
	return table->used && table->born && table->next;
}

static u32 slot_index(const struct table *table, const void *record)
{
	const u32 *words = record;

	return record_slot_on(table->slots, table->per_adapter ? words[1] : 0, words[0]);
}

u32 record_slot(enum record_type type, const void *record)
{
	return slot_index(&tables[type], record);
}

static arena_ref *slot_at(const struct table *table, u32 index)
{
	return (arena_ref *)((char *)objects() + table->offset) + index;
}

/* The highest number is left out: as a QPN it means multicast. */
static u32 take_number(struct table *table, u32 node)
{
	for (u32 tries = 0; tries < table->slots; tries++) {
		u32 number = table->next[node] ?: table->first;

		table->next[node] = number + 2 == NUMBER_LIMIT ? table->first : number + 1;
		if (!*slot_at(table, record_slot_on(table->slots, node, number)))
			return number;
	}
	return 0;
}

/* Every revocation walks the processes, so they keep to the lowest slots. */
static u32 take_process_number(struct table *table)
{
	for (u32 index = 0; index < table->slots; index++) {
		if (*slot_at(table, index))
			continue;
		objects()->process_slots_used = max(objects()->process_slots_used, index + 1);
		*table->next = *table->next % (BIT(31) / table->slots - 1) + 1;
		return *table->next * table->slots + index;
	}
	return 0;
}

static void *alloc(struct table *table, u32 node, u32 number)
{
	arena_ref ref = number ? heap_alloc(table->record_size) : 0;
	u32 *record;

	if (!ref)
		return NULL;
	record = arena_at(ref, table->record_size);
	record[0] = number;
	record[1] = node;
	table->born[slot_index(table, record)] = load_relaxed(&objects()->epoch);
	return record;
}

void *record_alloc(enum record_type type, u32 node)
{
	struct table *table = &tables[type];

	if (!has_books(table))
		return NULL;
	return alloc(table, node,
		     type == RECORD_PROCESS ? take_process_number(table) :
					      take_number(table, table->per_adapter ? node : 0));
}

void *record_alloc_numbered(enum record_type type, u32 node, u32 number)
{
	struct table *table = &tables[type];

	if (!has_books(table) || *slot_at(table, record_slot_on(table->slots, node, number)))
		return NULL;
	return alloc(table, node, number);
}

void record_publish(enum record_type type, void *record)
{
	struct table *table = &tables[type];
	u32 index = slot_index(table, record);

	table->used[index / 64] |= 1ULL << (index % 64);
	store_release(slot_at(table, index), arena_ref_of(record));
}

void record_remove(enum record_type type, void *record)
{
	struct table *table = &tables[type];
	u32 index = slot_index(table, record);

	table->used[index / 64] &= ~(1ULL << (index % 64));
	exchange(slot_at(table, index), 0);
	retire_since(arena_ref_of(record), table->record_size, table->born[index]);
}

void *record_next(enum record_type type, const void *record)
{
	struct table *table = &tables[type];

	for (u32 index = record ? slot_index(table, record) + 1 : 0;
	     table->used && index < table->slots; index = align_up(index + 1, 64)) {
		u64 rest = table->used[index / 64] >> (index % 64);

		if (rest)
			return record_in_slot(slot_at(table, index + __builtin_ctzll(rest)),
					      table->record_size);
	}
	return NULL;
}
