/* A port's tables: GUIDs, P_Keys, and the two that quality of service sets and nothing obeys. */
#include "mgmt/sma/state.h"
#include "net/change.h"
#include "net/ib/forwarding.h"
#include "net/ib/guids.h"
#include "wire/headers.h"

#include <stdlib.h>
#include <string.h>

/* VLArbitrationTable's blocks that hold the first entries of either priority. */
#define BLOCK_LOW 1
#define BLOCK_HIGH 3

int sma_get_guids(const struct sma_access *access)
{
	if (access->modifier)
		return -EINVAL;
	for (unsigned int i = 0; i < PORT_GUIDS; i++) {
		struct ib_gid gid = port_gid(end_port_of(access->entry), i);

		memcpy(access->data + i * sizeof(gid.guid), &gid.guid, sizeof(gid.guid));
	}
	return 0;
}

int sma_set_guids(const struct sma_access *access)
{
	const __be64 *block = (const __be64 *)access->data;
	u64 guids[PORT_GUIDS];

	if (access->modifier)
		return -EINVAL;
	for (unsigned int i = 0; i < PORT_GUIDS; i++)
		guids[i] = be64_to_cpu(block[i]);
	return port_set_guids(end_port_of(access->entry), guids);
}

/* The port whose P_Keys the modifier names, or NULL; and the index that its block starts at. */
static struct port *select_pkeys(const struct sma_access *access, unsigned int *first)
{
	bool is_switch = access->node->type == NODE_SWITCH;

	*first = (access->modifier & 0xffff) * PKEY_BLOCK_ENTRIES;
	if (*first >= (is_switch ? SMA_SWITCH_PKEYS : PORT_PKEYS))
		return NULL;
	return is_switch ? sma_select_port(access, access->modifier >> 16) : access->entry;
}

int sma_get_pkeys(const struct sma_access *access)
{
	unsigned int first;
	const struct port *port = select_pkeys(access, &first);

	if (!port)
		return -EINVAL;
	for (unsigned int i = 0; i < PKEY_BLOCK_ENTRIES; i++) {
		__be16 pkey = cpu_to_be16(port_pkey(port, first + i));

		memcpy(access->data + i * sizeof(pkey), &pkey, sizeof(pkey));
	}
	return 0;
}

int sma_set_pkeys(const struct sma_access *access)
{
	const __be16 *block = (const __be16 *)access->data;
	u16 pkeys[PKEY_BLOCK_ENTRIES];
	unsigned int first;
	struct port *port = select_pkeys(access, &first);

	if (!port)
		return -EINVAL;
	for (unsigned int i = 0; i < PKEY_BLOCK_ENTRIES; i++)
		pkeys[i] = be16_to_cpu(block[i]);
	return port_set_pkeys(port, first, pkeys, PKEY_BLOCK_ENTRIES);
}

/* A switch has a table for each pair of ports. Returns the output port, or NULL. */
static struct port *select_sl2vl(const struct sma_access *access, unsigned int *input)
{
	*input = 0;
	if (access->node->type != NODE_SWITCH)
		return access->entry;
	*input = access->modifier >> 8;
	return *input <= access->node->num_ports ?
		       sma_select_port(access, access->modifier & 0xff) :
		       NULL;
}

int sma_get_sl2vl(const struct sma_access *access)
{
	unsigned int input;
	const struct port *port = select_sl2vl(access, &input);

	if (!port)
		return -EINVAL;
	if (sma_state(port)->sl2vl)
		memcpy(access->data, sma_state(port)->sl2vl[input], SMA_SL2VL_BYTES);
	return 0;
}

/* Each byte has the VLs of two SLs, the even one's first. */
static u16 sls_on_vl15(const u8 *table)
{
	u16 sls = 0;

	for (unsigned int sl = 0; sl < 2 * SMA_SL2VL_BYTES; sl++)
		if ((table[sl / 2] >> (sl % 2 ? 0 : 4) & 0xf) == IB_VL_MANAGEMENT)
			sls |= BIT(sl);
	return sls;
}

int sma_set_sl2vl(const struct sma_access *access)
{
	unsigned int input;
	struct port *port = select_sl2vl(access, &input);
	struct sma_port *state;

	if (!port)
		return -EINVAL;
	state = sma_state_for_writing(port);
	if (state && !state->sl2vl)
		state->sl2vl = calloc(access->node->num_ports + 1, sizeof(*state->sl2vl));
	if (!state || !state->sl2vl || sls_set_discarded(port, input, sls_on_vl15(access->data)))
		return -ENOMEM;
	fabric_changed();
	memcpy(state->sl2vl[input], access->data, SMA_SL2VL_BYTES);
	return 0;
}

static struct port *select_vl_arbitration(const struct sma_access *access, bool *high)
{
	unsigned int block = access->modifier >> 16;

	*high = block == BLOCK_HIGH;
	if (block != BLOCK_LOW && block != BLOCK_HIGH)
		return NULL;
	if (access->node->type != NODE_SWITCH)
		return access->entry;
	return sma_select_port(access, access->modifier & 0xffff);
}

int sma_get_vl_arbitration(const struct sma_access *access)
{
	const struct sma_port *state;
	bool high;
	const struct port *port = select_vl_arbitration(access, &high);

	if (!port)
		return -EINVAL;
	state = sma_state(port);
	if (state->vl_arbitration)
		memcpy(access->data, state->vl_arbitration[high], sizeof(*state->vl_arbitration));
	return 0;
}

int sma_set_vl_arbitration(const struct sma_access *access)
{
	struct sma_port *state;
	bool high;
	const struct port *port = select_vl_arbitration(access, &high);

	if (!port)
		return -EINVAL;
	state = sma_state_for_writing(port);
	if (state && !state->vl_arbitration)
		state->vl_arbitration = calloc(2, sizeof(*state->vl_arbitration));
	if (!state || !state->vl_arbitration)
		return -ENOMEM;
	memcpy(state->vl_arbitration[high], access->data, sizeof(*state->vl_arbitration));
	return 0;
}
