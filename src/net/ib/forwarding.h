/* A switch's forwarding tables. A subnet manager writes them, then calls fabric_changed(). */
#pragma once

#include "net/fabric.h"

#define LFT_ENTRIES (IB_LID_UNICAST_MAX + 1)
#define MFT_ENTRIES 4096

/* The ports that a multicast LID goes to: port N is bit N % 16 of word N / 16. */
struct port_mask {
	u16 words[16];
};

static inline bool port_mask_has(const struct port_mask *mask, unsigned int num)
{
	return mask->words[num / 16] & BIT(num % 16);
}

/*
 * The tables are sparse, and an untouched page must mean "no route". So the linear table stores
 * each port number inverted.
 */
static inline u8 lft_get(const struct node *node, u16 lid)
{
	arena_ref table = load_acquire(&node->lft);

	if (!table || lid >= LFT_ENTRIES)
		return LFT_NO_ROUTE;
	return ~((const u8 *)arena_at(table, LFT_ENTRIES))[lid];
}

struct port_mask mft_get(const struct node *node, u16 mlid);

/* For the daemon: the SLs that @out maps to VL 15, for packets that came in by port @in. */
int sls_set_discarded(struct port *out, unsigned int in, u16 sls);

/* For the daemon. Both return -EINVAL for a LID beyond the table. */
int lft_set(struct node *node, u16 first_lid, const u8 *ports, unsigned int count);
int mft_set(struct node *node, u16 mlid, const struct port_mask *mask);
