/*
 * The captures that are running. The daemon starts and ends them, and a program may post to one
 * only from within a read-side section (shm/slot.h).
 */
#pragma once

#include "base/arena.h"
#include "debug/capture/ring.h"

#define CAPTURES_MAX 8
/* At least FABRIC_MAX_HOSTS. */
#define CAPTURE_HOSTS BIT(16)
/* The far end of a multicast, which every filter lets through. */
#define CAPTURE_ANY_HOST (UINT32_MAX - 1)

enum capture_kind {
	CAPTURE_RC,
	CAPTURE_UC,
	CAPTURE_UD,
	CAPTURE_XRC,
	CAPTURE_DC,
	CAPTURE_SMP,
	CAPTURE_SA,
	CAPTURE_CM,
	CAPTURE_PERF,
	CAPTURE_OTHER_MAD,
	CAPTURE_KINDS
};

#define CAPTURE_ALL_DATA (BIT(CAPTURE_SMP) - 1)
#define CAPTURE_ALL_MADS (BIT(CAPTURE_KINDS) - BIT(CAPTURE_SMP))

struct capture {
	u32 kinds; /* a bit for each */
	bool all_hosts;
	u8 hosts[CAPTURE_HOSTS / 8];
	struct capture_ring ring;
};

struct captures {
	arena_ref list[CAPTURES_MAX]; /* while any is set, so is the fabric's WATCHED_CAPTURE */
};

static inline struct captures *captures(void)
{
	return (struct captures *)(arena_base + ARENA_TRACE);
}

/* The captures that want a kind of packet between two hosts, either of which may be NO_HOST. */
struct audience {
	u32 count;
	struct capture *captures[CAPTURES_MAX];
};

/* Returns whether there are any. */
bool capture_find_audience(struct audience *audience, enum capture_kind kind, u32 from, u32 to);

/* Posts a packet that has been ended to each. The daemon may not wait. */
void capture_post(const struct audience *audience, struct wire_packet *packet, bool may_wait);
