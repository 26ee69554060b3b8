/* What only the SMA knows about a port, and what its files share. */
#pragma once

#include "mad/mad.h"
#include "mgmt/sma/end_port.h"
#include "mgmt/sma/sma.h"
#include "wire/smp.h"

#define SMA_SL2VL_BYTES 8
#define SMA_VL_ARBITRATION_ENTRIES 8
#define SMA_SWITCH_PKEYS 32

/* PortInfo's enabled masks, as a manager last set them. 0 stands for the port's own limits. */
struct sma_enabled {
	u8 width, speed, extended_speed, extended_speed2, fdr10;
};

/* A port has one only after something has changed from the defaults. */
struct sma_port {
	u64 mkey;
	u64 mkey_lease_end; /* 0 unless the lease is running out */
	u64 next_key_trap;
	u8 (*sl2vl)[SMA_SL2VL_BYTES]; /* for packets that leave here, by the port they came in by */
	u8 (*vl_arbitration)[2 * SMA_VL_ARBITRATION_ENTRIES]; /* low priority, then high */
	u16 mkey_lease_period;
	u16 mkey_violations;
	u8 mkey_protection;
	struct sma_enabled enabled;
	u8 link_down_default;
	u8 vl_high_limit;
	u8 vl_stall_count;
	u8 hoq_life;
	u8 local_phy_errors, overrun_errors;
	/* SwitchInfo's, on port 0. */
	u8 default_port, default_multicast_port, default_multicast_other_port;
	u8 life_time;
	bool port_state_change;
};

const struct sma_port *sma_state(const struct port *port);
/* Returns NULL without memory. */
struct sma_port *sma_state_for_writing(const struct port *port);

/* A Get or a Set of one attribute. */
struct sma_access {
	struct node *node;
	struct port *entry; /* where the SMP came in */
	u32 modifier;
	u8 *data; /* for a Get, zeroed */
};

/* The port that a modifier names, or NULL. On an adapter, 0 is the one that the SMP came in by. */
static inline struct port *sma_select_port(const struct sma_access *access, u32 num)
{
	if (num > access->node->num_ports)
		return NULL;
	return num ? node_port(access->node, num) : end_port_of(access->entry);
}

/* Each returns 0; -EINVAL for a bad modifier or value, having changed nothing; or -ENOMEM. */
int sma_get_port_info(const struct sma_access *access);
int sma_set_port_info(const struct sma_access *access);
int sma_get_mlnx_port_info(const struct sma_access *access);
int sma_set_mlnx_port_info(const struct sma_access *access);
int sma_get_guids(const struct sma_access *access);
int sma_set_guids(const struct sma_access *access);
int sma_get_pkeys(const struct sma_access *access);
int sma_set_pkeys(const struct sma_access *access);
int sma_get_sl2vl(const struct sma_access *access);
int sma_set_sl2vl(const struct sma_access *access);
int sma_get_vl_arbitration(const struct sma_access *access);
int sma_set_vl_arbitration(const struct sma_access *access);
int sma_get_switch_info(const struct sma_access *access);
int sma_set_switch_info(const struct sma_access *access);
int sma_get_lft(const struct sma_access *access);
int sma_set_lft(const struct sma_access *access);
int sma_get_mft(const struct sma_access *access);
int sma_set_mft(const struct sma_access *access);

/* PortInfo's fields for widths and speeds. */
void sma_encode_link(const struct port *port, u8 *port_info);
/* Reads a Set's enabled masks into @enabled. Returns -EINVAL if one leaves nothing to train to. */
int sma_decode_link(const struct port *port, u8 *port_info, struct sma_enabled *enabled);
/* They take effect when the link next trains. */
void sma_enable_link(struct port *port, struct sma_port *state, const struct sma_enabled *enabled);

/* Tells the port's manager of an SMP that had the wrong M_Key. */
void trap_bad_mkey(const struct mad_message *request);
