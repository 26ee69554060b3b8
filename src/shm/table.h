/*
 * The shared records of processes, QPs, CQs, SRQs and memory keys, and how they are found.
 *
 * Each record starts with its number, whose low bits pick a slot in its table. Numbers are handed
 * out in turn and are not soon reused, so a stale one finds nothing. Those that packets carry (of
 * QPs, SRQs and keys) belong to an adapter, whose id follows the number: every adapter counts from
 * the same start, in its own part of the table.
 *
 * Only the daemon adds and removes records. A program may use one only from within a read-side
 * section (shm/slot.h).
 */
#pragma once

#include "base/arena.h"
#include "shm/lock.h"
#include "shm/pid.h"

/* For the whole fabric. Each adapter has lower limits of its own. */
#define PROCESS_SLOTS BIT(12)
#define QP_SLOTS BIT(18)
#define CQ_SLOTS BIT(17)
#define SRQ_SLOTS BIT(16)
#define MKEY_SLOTS BIT(20)
#define NODE_SLOTS BIT(16)
#define ATOMIC_LOCKS 512

#define PROCESS_RECORD_BYTES BIT(16)
#define QP_RECORD_BYTES 2048
#define CQ_RECORD_BYTES 256
#define SRQ_RECORD_BYTES 512
#define MKEY_RECORD_BYTES 128

struct objects {
	u64 epoch;	 /* advances whenever a record is removed */
	u32 revocations; /* advances whenever memory ceases to be open to copies */
	u32 departures;	 /* advances whenever a process or a completion channel goes */
	u32 process_slots_used;
	u32 daemon; /* its process */

	/*
	 * Which processes have mail for the daemon: bit N stands for every 64th slot from N. A
	 * process that has set its bit rings the daemon's bell, unless the daemon is sure to look
	 * anyway.
	 */
	u64 reports_waiting __cacheline;
	u64 calls_waiting;
	u32 daemon_looks;

	struct lock atomic_locks[ATOMIC_LOCKS] __cacheline;
	arena_ref processes[PROCESS_SLOTS];
	arena_ref qps[QP_SLOTS];
	arena_ref cqs[CQ_SLOTS];
	arena_ref srqs[SRQ_SLOTS];
	arena_ref mkeys[MKEY_SLOTS];
	arena_ref attachments[NODE_SLOTS]; /* each adapter's multicast list (objects/qp.h) */
	u64 proc_devices[PID_NAMESPACES];  /* of each one's /proc (shm/thread_state.h) */
};
_Static_assert(ARENA_OBJECTS + sizeof(struct objects) <= ARENA_HEAP, "the tables fit");

static inline struct objects *objects(void)
{
	return (struct objects *)(arena_base + ARENA_OBJECTS);
}

static inline void *record_in_slot(const arena_ref *slot, size_t size)
{
	/* Acquire: pairs with record_publish(). */
	arena_ref ref = load_acquire(slot);

	return ref ? arena_at(ref, size) : NULL;
}

static inline void *record_find(const arena_ref *table, u32 slots, u32 number, size_t size)
{
	u32 *record = record_in_slot(&table[number & (slots - 1)], size);

	return likely(record && *record == number) ? record : NULL;
}

static inline u32 record_slot_on(u32 slots, u32 node, u32 number)
{
	/* The golden ratio spreads any number of adapters evenly. */
	return (number + (node * 0x9e3779b9U >> (32 - __builtin_ctz(slots)))) & (slots - 1);
}

static inline void *record_find_on(const arena_ref *table, u32 slots, u32 node, u32 number,
				   size_t size)
{
	u32 *record = record_in_slot(&table[record_slot_on(slots, node, number)], size);

	return likely(record && record[0] == number && record[1] == node) ? record : NULL;
}

enum record_type {
	RECORD_PROCESS,
	RECORD_QP,
	RECORD_CQ,
	RECORD_SRQ,
	RECORD_MKEY
};

/* For the daemon. A record is numbered and otherwise zero, and nobody finds it until published. */
void *record_alloc(enum record_type type, u32 node);
/* The same with a given number. NULL also if its place in the table is taken. */
void *record_alloc_numbered(enum record_type type, u32 node, u32 number);
void record_publish(enum record_type type, void *record);
/* Published or not. Its memory is freed once no program can be looking at it. */
void record_remove(enum record_type type, void *record);
/* Its place in its table, for the daemon's own tables beside that. */
u32 record_slot(enum record_type type, const void *record);
/* The published record after @record, or the first if that is NULL. */
void *record_next(enum record_type type, const void *record);
