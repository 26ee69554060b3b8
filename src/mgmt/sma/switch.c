/* What only a switch has: SwitchInfo and the forwarding tables. */
#include "mgmt/sma/state.h"
#include "net/change.h"
#include "net/ib/forwarding.h"

#include <infiniband/mad.h>

#define MFT_MODIFIER_BLOCK 0x1ff
#define MFT_MODIFIER_POSITION_SHIFT 28

#define get(field) mad_get_field(data, 0, IB_SW_##field##_F)
#define put(field, value) mad_set_field(data, 0, IB_SW_##field##_F, value)

int sma_get_switch_info(const struct sma_access *access)
{
	const struct node *node = access->node;
	const struct sma_port *state = sma_state(node_port(node, 0));
	u8 *data = access->data;

	put(LINEAR_FDB_CAP, LFT_ENTRIES);
	put(LINEAR_FDB_TOP, node->lft_top);
	put(MCAST_FDB_CAP, MFT_ENTRIES);
	put(MCAST_FDB_TOP, node->mft_top);
	put(DEF_PORT, state->default_port);
	put(DEF_MCAST_PRIM, state->default_multicast_port);
	put(DEF_MCAST_NOT_PRIM, state->default_multicast_other_port);
	put(LIFE_TIME, state->life_time);
	put(STATE_CHANGE, state->port_state_change);
	put(PARTITION_ENFORCE_CAP, SMA_SWITCH_PKEYS);
	put(PARTITION_ENF_INB, 1);
	put(PARTITION_ENF_OUTB, 1);
	put(ENHANCED_PORT0, node->enhanced_port0);
	return 0;
}

int sma_set_switch_info(const struct sma_access *access)
{
	struct node *node = access->node;
	struct sma_port *state = sma_state_for_writing(node_port(node, 0));
	u8 *data = access->data;

	if (!state)
		return -ENOMEM;
	if (get(LINEAR_FDB_TOP) >= LFT_ENTRIES)
		return -EINVAL;
	node->lft_top = get(LINEAR_FDB_TOP);
	node->mft_top = get(MCAST_FDB_TOP);
	state->default_port = get(DEF_PORT);
	state->default_multicast_port = get(DEF_MCAST_PRIM);
	state->default_multicast_other_port = get(DEF_MCAST_NOT_PRIM);
	state->life_time = get(LIFE_TIME);
	/* Writing a one clears it. */
	if (get(STATE_CHANGE))
		state->port_state_change = false;
	fabric_changed();
	return 0;
}

static void note_state_change(const struct node *node, bool changed)
{
	const struct port *port0 = node_port(node, 0);
	struct sma_port *state;

	if (sma_state(port0)->port_state_change == changed)
		return;
	state = sma_state_for_writing(port0);
	if (state)
		state->port_state_change = changed;
}

void sma_acknowledge_change(const struct node *node)
{
	note_state_change(node, false);
}

static void watch_switch_links(struct port *port, unsigned int changes)
{
	if ((changes & PORT_CHANGED_LINK) && port_node(port)->type == NODE_SWITCH)
		note_state_change(port_node(port), true);
}
ON_PORT_CHANGE(watch_switch_links);

int sma_get_lft(const struct sma_access *access)
{
	if (access->modifier >= LFT_ENTRIES / LFT_BLOCK_LIDS)
		return -EINVAL;
	for (unsigned int i = 0; i < LFT_BLOCK_LIDS; i++)
		access->data[i] = lft_get(access->node, access->modifier * LFT_BLOCK_LIDS + i);
	return 0;
}

int sma_set_lft(const struct sma_access *access)
{
	int err;

	if (access->modifier >= LFT_ENTRIES / LFT_BLOCK_LIDS)
		return -EINVAL;
	err = lft_set(access->node, access->modifier * LFT_BLOCK_LIDS, access->data,
		      LFT_BLOCK_LIDS);
	fabric_changed();
	return err;
}

/* A block holds 16 ports' bits, from 16 times the position on, for each of 32 LIDs. */
static bool select_mft(const struct sma_access *access, u16 *first_mlid, unsigned int *position)
{
	unsigned int block = access->modifier & MFT_MODIFIER_BLOCK;

	*first_mlid = IB_LID_MULTICAST_MIN + block * MFT_BLOCK_LIDS;
	*position = access->modifier >> MFT_MODIFIER_POSITION_SHIFT;
	return block < MFT_ENTRIES / MFT_BLOCK_LIDS &&
	       *position * MFT_POSITION_PORTS <= access->node->num_ports;
}

int sma_get_mft(const struct sma_access *access)
{
	unsigned int position;
	u16 mlid;

	if (!select_mft(access, &mlid, &position))
		return -EINVAL;
	for (unsigned int i = 0; i < MFT_BLOCK_LIDS; i++) {
		u16 word = mft_get(access->node, mlid + i).words[position];

		access->data[2 * i] = word >> 8;
		access->data[2 * i + 1] = word;
	}
	return 0;
}

int sma_set_mft(const struct sma_access *access)
{
	const __be16 *block = (const __be16 *)access->data;
	unsigned int position;
	int err = 0;
	u16 mlid;

	if (!select_mft(access, &mlid, &position))
		return -EINVAL;
	for (unsigned int i = 0; i < MFT_BLOCK_LIDS && !err; i++) {
		struct port_mask mask = mft_get(access->node, mlid + i);

		if (mask.words[position] == be16_to_cpu(block[i]))
			continue;
		mask.words[position] = be16_to_cpu(block[i]);
		err = mft_set(access->node, mlid + i, &mask);
	}
	fabric_changed();
	return err;
}
