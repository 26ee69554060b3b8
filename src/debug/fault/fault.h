/*
 * Injected faults.
 *
 * A fault watches a stream of occasions: packets that pass its place, work requests, or calls. It
 * lets the first @after go by, and then strikes each at its @rate until it has struck @count times.
 * The daemon adds and removes faults (daemon/faults.h). Whoever meets an occasion counts it.
 */
#pragma once

#include "debug/failure.h"
#include "net/route.h"

#define FAULTS_MAX 256
#define FAULT_UNLIMITED UINT64_MAX
#define NO_NODE UINT32_MAX

enum fault_kind {
	FAULT_DROP,
	FAULT_DELAY,
	FAULT_COMPLETION,
	FAULT_CALL,
	FAULT_CQ_OVERRUN,
	FAULT_QP_FATAL,
	/* The rest strike once. The daemon then carries them out, and they last until removed. */
	FAULT_FLAP,
	FAULT_DEGRADE,
	FAULT_DEVICE_FATAL,
	FAULT_HOST_CRASH,
	FAULT_KINDS
};

enum fault_traffic {
	TRAFFIC_DATA = BIT(0),
	TRAFFIC_MADS = BIT(1)
};

struct fault {
	u32 id; /* 0 in a free slot; stored last */
	u8 kind;

	/* Where. Each that is set narrows it. */
	u32 host, node, port;
	bool cables_only; /* not what an adapter sends to itself */
	bool inbound_only;
	u8 traffic;
	u16 attribute; /* of a MAD; or 0 */

	/* When. */
	u64 after, count, seed;
	double rate;

	/* What. */
	u64 time, up_time; /* a delay; or how long a flapping link is down, and then up */
	u64 flaps;
	u64 symbol_errors;
	u8 width, speed;
	u8 status;
	int error;
	char verb[32];

	/* Anyone's, by atomic operations. */
	u64 seen, struck;
};

struct faults {
	u32 slots_used;
	u32 on_data; /* how many the data path must look at */
	struct fault slots[FAULTS_MAX];
};
_Static_assert(ARENA_FAULTS + sizeof(struct faults) <= ARENA_TRACE, "the faults fit");

static inline struct faults *faults(void)
{
	return (struct faults *)(arena_base + ARENA_FAULTS);
}

static inline bool faults_exist(void)
{
	return load_relaxed(&faults()->slots_used);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): @it is declared here. */
#define for_each_fault(it)                                                     \
	for (struct fault *it = faults()->slots;                               \
	     it < faults()->slots + load_relaxed(&faults()->slots_used); it++) \
		if (!load_acquire(&it->id)) {                                  \
		} else
/* NOLINTEND(bugprone-macro-parentheses) */

const char *fault_kind_name(enum fault_kind kind);

static inline bool fault_is_lasting(const struct fault *fault)
{
	return fault->kind >= FAULT_FLAP;
}

static inline bool fault_is_on_link(const struct fault *fault)
{
	return fault->kind == FAULT_FLAP || fault->kind == FAULT_DEGRADE;
}

/* Folds @value into a hash. */
u64 fault_mix(u64 hash, u64 value);

/*
 * Counts an occasion, and returns whether the fault strikes it. The luck of the draw depends only
 * on the seed and on @occasion, which names it the same way in every run; 0 stands for its number.
 * The daemon is told of a lasting fault.
 */
bool fault_strikes(struct fault *fault, u64 occasion);

bool fault_covers_node(const struct fault *fault, const struct node *node);
/* Whether it names the cable, by either end. */
bool fault_covers_cable(const struct fault *fault, const struct port *port);

/* The port that a packet is about to enter when it meets the fault; or NULL if it never does. */
const struct port *fault_on_route(const struct fault *fault, enum fault_traffic traffic,
				  const struct port *from, const struct route *route);

/* The fault that has removed an adapter or crashed its host; or NULL. */
const struct fault *fault_silencing(const struct node *node);

/* Says that the fault did it, and then what. */
void fault_cause(struct cause *cause, const struct fault *fault, const char *format, ...)
	__printf(3, 4);
