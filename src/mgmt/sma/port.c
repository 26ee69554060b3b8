/* PortInfo. */
#include "mgmt/sma/state.h"
#include "net/change.h"
#include "net/counters.h"

#include <infiniband/mad.h>
#include <infiniband/verbs.h>

/* The top bit of the modifier says that the manager knows of extended speeds. */
#define MODIFIER_PORT 0x7fffffff

/* VLCap's codes for four and eight data lanes. */
#define ADAPTER_VL_CAP 3
#define SWITCH_VL_CAP 4
/* About a quarter of a second. */
#define RESPONSE_TIME 16

#define get(field) mad_get_field(data, 0, IB_PORT_##field##_F)
#define put(field, value) mad_set_field(data, 0, IB_PORT_##field##_F, value)

static u8 vl_cap(const struct port *port)
{
	return port_node(port)->type == NODE_SWITCH ? SWITCH_VL_CAP : ADAPTER_VL_CAP;
}

static u16 violations(const struct port *port, enum counter counter)
{
	u64 count = counter_read(port, counter);

	return min(count, UINT16_MAX);
}

static void encode_end_port(const struct port *port, const struct sma_port *state, u8 *data)
{
	mad_set_field64(data, 0, IB_PORT_MKEY_F, state->mkey);
	mad_set_field64(data, 0, IB_PORT_GID_PREFIX_F, port->subnet_prefix);
	put(LID, port->lid);
	put(LMC, port->lmc);
	put(SMLID, port->sm_lid);
	put(SMSL, port->sm_sl);
	put(CAPMASK, port->cap_mask);
	put(CAPMASK2, port->cap_mask2);
	put(MKEY_LEASE, state->mkey_lease_period);
	put(MKEY_PROT_BITS, state->mkey_protection);
	put(MKEY_VIOL, state->mkey_violations);
	put(PKEY_VIOL, violations(port, COUNTER_PKEY_VIOLATIONS));
	put(QKEY_VIOL, violations(port, COUNTER_QKEY_VIOLATIONS));
	put(GUID_CAP, PORT_GUIDS);
	put(SUBN_TIMEOUT, port->subnet_timeout);
	put(RESP_TIME_VAL, RESPONSE_TIME);
}

int sma_get_port_info(const struct sma_access *access)
{
	struct port *port = sma_select_port(access, access->modifier & MODIFIER_PORT);
	const struct sma_port *state;
	u8 *data = access->data;

	if (!port)
		return -EINVAL;
	state = sma_state(port);
	if (is_end_port(port))
		encode_end_port(port, state, data);
	sma_encode_link(port, data);
	put(LOCAL_PORT, access->entry->num);
	put(STATE, port->state);
	put(PHYS_STATE, port->phys_state);
	put(LINK_DOWN_DEF, state->link_down_default);
	put(NEIGHBOR_MTU, port->mtu);
	put(MTU_CAP, IBV_MTU_4096);
	put(VL_CAP, vl_cap(port));
	put(OPER_VLS, port->operational_vls);
	put(VL_HIGH_LIMIT, state->vl_high_limit);
	put(VL_ARBITRATION_HIGH_CAP, SMA_VL_ARBITRATION_ENTRIES);
	put(VL_ARBITRATION_LOW_CAP, SMA_VL_ARBITRATION_ENTRIES);
	put(VL_STALL_COUNT, state->vl_stall_count);
	put(HOQ_LIFE, state->hoq_life);
	put(PART_EN_INB, port->enforce_inbound);
	put(PART_EN_OUTB, port->enforce_outbound);
	put(LOCAL_PHYS_ERR, state->local_phy_errors);
	put(OVERRUN_ERR, state->overrun_errors);
	return 0;
}

/* A base port 0 has no link, so nothing to bring up or down. */
static bool has_state(const struct port *port)
{
	return port->num || port_node(port)->enhanced_port0;
}

/* A manager can take a port down at any time, and up one step at a time from INIT. */
static bool valid_states(const struct port *port, u8 *data)
{
	unsigned int state = get(STATE);

	if (!has_state(port))
		return true;
	return get(PHYS_STATE) <= PHYS_DISABLED && get(LINK_DOWN_DEF) <= PHYS_POLLING &&
	       (state <= PORT_DOWN || (state == PORT_ARMED && port->state == PORT_INIT) ||
		(state == PORT_ACTIVE && port->state == PORT_ARMED));
}

static bool valid_lid(u16 lid, u16 current)
{
	return lid == current || (lid && lid <= IB_LID_UNICAST_MAX);
}

static bool valid(struct port *port, u8 *data)
{
	if (is_end_port(port) &&
	    (!valid_lid(get(LID), port->lid) || !valid_lid(get(SMLID), port->sm_lid)))
		return false;
	return valid_states(port, data) && get(NEIGHBOR_MTU) <= IBV_MTU_4096 &&
	       get(OPER_VLS) <= vl_cap(port);
}

/* Stores a value, and yields @change if it is a new one. */
#define update(field, value, change)              \
	({                                        \
		__typeof__(field) old_ = (field); \
                                                  \
		(field) = (value);                \
		(field) != old_ ? (change) : 0;   \
	})

static unsigned int set_end_port(struct port *port, struct sma_port *state, u8 *data)
{
	u64 prefix = mad_get_field64(data, 0, IB_PORT_GID_PREFIX_F);
	unsigned int changes = get(CLIENT_REREG) ? PORT_CHANGED_REREGISTER : 0;

	changes |= update(port->subnet_prefix, prefix, PORT_CHANGED_GIDS);
	changes |= update(port->lid, get(LID), PORT_CHANGED_LID);
	changes |= update(port->lmc, get(LMC), PORT_CHANGED_LID);
	changes |= update(port->sm_lid, get(SMLID), PORT_CHANGED_SM);
	changes |= update(port->sm_sl, get(SMSL), PORT_CHANGED_SM);
	changes |= update(port->subnet_timeout, get(SUBN_TIMEOUT), PORT_CHANGED_OTHER);

	state->mkey = mad_get_field64(data, 0, IB_PORT_MKEY_F);
	state->mkey_lease_period = get(MKEY_LEASE);
	state->mkey_protection = get(MKEY_PROT_BITS);
	/* The counts of violations can only be cleared. */
	if (!get(MKEY_VIOL))
		state->mkey_violations = 0;
	if (!get(PKEY_VIOL))
		counter_set(port, COUNTER_PKEY_VIOLATIONS, 0);
	if (!get(QKEY_VIOL))
		counter_set(port, COUNTER_QKEY_VIOLATIONS, 0);
	return changes;
}

static unsigned int set_any_port(struct port *port, struct sma_port *state, u8 *data)
{
	unsigned int changes = 0;

	changes |= update(port->mtu, get(NEIGHBOR_MTU) ?: port->mtu, PORT_CHANGED_OTHER);
	changes |= update(port->operational_vls, get(OPER_VLS) ?: port->operational_vls,
			  PORT_CHANGED_OTHER);
	if (!is_end_port(port)) {
		changes |= update(port->enforce_inbound, get(PART_EN_INB), PORT_CHANGED_OTHER);
		changes |= update(port->enforce_outbound, get(PART_EN_OUTB), PORT_CHANGED_OTHER);
	}
	state->link_down_default = get(LINK_DOWN_DEF) ?: state->link_down_default;
	state->vl_high_limit = get(VL_HIGH_LIMIT);
	state->vl_stall_count = get(VL_STALL_COUNT);
	state->hoq_life = get(HOQ_LIFE);
	state->local_phy_errors = get(LOCAL_PHYS_ERR);
	state->overrun_errors = get(OVERRUN_ERR);
	return changes;
}

static void set_states(struct port *port, unsigned int state, unsigned int phys_state)
{
	if (!has_state(port)) {
		if (port->lid)
			port_set_state(port, PORT_ACTIVE);
	} else if (phys_state && port->num) {
		link_set_enabled(port, phys_state != PHYS_DISABLED);
	} else if (state == PORT_DOWN && port->num) {
		link_reset(port);
	} else if (state) {
		port_set_state(port, max(state, PORT_INIT));
	}
}

int sma_set_port_info(const struct sma_access *access)
{
	struct port *port = sma_select_port(access, access->modifier & MODIFIER_PORT);
	struct sma_enabled enabled;
	struct sma_port *state;
	u8 *data = access->data;
	unsigned int changes;

	if (!port || !valid(port, data) || sma_decode_link(port, data, &enabled))
		return -EINVAL;
	state = sma_state_for_writing(port);
	if (!state)
		return -ENOMEM;

	sma_enable_link(port, state, &enabled);
	changes = set_any_port(port, state, data);
	if (is_end_port(port))
		changes |= set_end_port(port, state, data);
	if (changes)
		port_changed(port, changes);
	set_states(port, get(STATE), get(PHYS_STATE));
	return 0;
}
