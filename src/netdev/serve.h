/* The daemon reads the lanes that their owners do not. */
#pragma once

#include "base/list.h"
#include "carrier/udp/lane.h"

struct served_lane {
	struct lane *lane;
	int receiver, sender;

	struct list ticking; /* it needs a look each millisecond */
	bool is_watched;
	bool is_unattended;   /* the helper has been woken, and has not come */
	u32 polls;	      /* the lane's, at the last look */
	u32 polled_datagrams; /* the lane's, when the daemon went away */
	u32 idle_ticks;	      /* since the helper was woken */
	u64 stays_until;
};

int serve_start(void);
void serve_lane(struct served_lane *served);

/* Before a MAD, which must not overtake them, and before the daemon ends. */
void serve_send_held_acks(void);
