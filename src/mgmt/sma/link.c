/*
 * Widths and speeds. A port supports all up to its best. Each generation of speeds has added a set
 * of masks to PortInfo, and FDR10, which is Mellanox's own, has an attribute to itself.
 */
#include "base/registry.h"
#include "mgmt/sma/state.h"

#include <infiniband/mad.h>

/* XDR's three fields share a byte of PortInfo, and are newer than some libibmad. */
#define SPEED2_BYTE 56
#define SPEED2_ACTIVE_SHIFT 5
#define SPEED2_SUPPORTED_SHIFT 3
#define SPEED2_ENABLED_MASK 7

/* In a Set, all ones enables whatever is supported, and one less turns the newer speeds off. */
#define WIDTH_ALL 255
#define SPEED_ALL 15
#define EXTENDED_ALL 31
#define EXTENDED2_ALL 7

#define CAP_MASK2_SUPPORTED 0x8000
enum {
	CAP2_WIDTH_2X = 0x0010,
	CAP2_SPEED_HDR = 0x0020,
	CAP2_SPEED_NDR = 0x0400,
	CAP2_EXTENDED_SPEEDS_2 = 0x0800,
	CAP2_SPEED_XDR = 0x1000,
};

static const u8 widths[] = { 1, 2, 4, 8, 12 };

/* Each speed's bit in its own mask. */
static const struct sma_enabled speed_bits[SPEED_COUNT] = {
	[SPEED_SDR] = { .speed = 1 },		[SPEED_DDR] = { .speed = 2 },
	[SPEED_QDR] = { .speed = 4 },		[SPEED_FDR10] = { .fdr10 = 1 },
	[SPEED_FDR] = { .extended_speed = 1 },	[SPEED_EDR] = { .extended_speed = 2 },
	[SPEED_HDR] = { .extended_speed = 4 },	[SPEED_NDR] = { .extended_speed = 8 },
	[SPEED_XDR] = { .extended_speed2 = 1 },
};

/* Two lanes came with HDR. */
static bool has_2x(const struct port *port)
{
	return port->max_width == 2 || port->max_speed >= SPEED_HDR;
}

static struct sma_enabled masks_up_to(const struct port *port, u8 width, u8 speed)
{
	struct sma_enabled masks = {};

	for (size_t i = 0; i < ARRAY_SIZE(widths); i++)
		if (widths[i] <= min(width, port->max_width) && (widths[i] != 2 || has_2x(port)))
			masks.width |= link_width_code(widths[i]);
	for (int i = 0; i <= min(speed, port->max_speed); i++) {
		masks.speed |= speed_bits[i].speed;
		masks.extended_speed |= speed_bits[i].extended_speed;
		masks.extended_speed2 |= speed_bits[i].extended_speed2;
		masks.fdr10 |= speed_bits[i].fdr10;
	}
	return masks;
}

static struct sma_enabled supported_masks(const struct port *port)
{
	return masks_up_to(port, port->max_width, port->max_speed);
}

static struct sma_enabled enabled_masks(const struct port *port)
{
	const struct sma_enabled *set = &sma_state(port)->enabled;

	return set->width ? *set : masks_up_to(port, port->enabled_width, port->enabled_speed);
}

void sma_encode_link(const struct port *port, u8 *data)
{
	struct sma_enabled supported = supported_masks(port), enabled = enabled_masks(port);
	/* An older field shows the best that it can say. */
	u8 basic = speed_bits[min(port->speed, SPEED_QDR)].speed;
	u8 extended = speed_bits[min(port->speed, SPEED_NDR)].extended_speed;

	mad_set_field(data, 0, IB_PORT_LINK_WIDTH_SUPPORTED_F, supported.width);
	mad_set_field(data, 0, IB_PORT_LINK_WIDTH_ENABLED_F, enabled.width);
	mad_set_field(data, 0, IB_PORT_LINK_WIDTH_ACTIVE_F, link_width_code(port->width));
	mad_set_field(data, 0, IB_PORT_LINK_SPEED_SUPPORTED_F, supported.speed);
	mad_set_field(data, 0, IB_PORT_LINK_SPEED_ENABLED_F, enabled.speed);
	mad_set_field(data, 0, IB_PORT_LINK_SPEED_ACTIVE_F, basic);
	mad_set_field(data, 0, IB_PORT_LINK_SPEED_EXT_SUPPORTED_F, supported.extended_speed);
	mad_set_field(data, 0, IB_PORT_LINK_SPEED_EXT_ENABLED_F, enabled.extended_speed);
	mad_set_field(data, 0, IB_PORT_LINK_SPEED_EXT_ACTIVE_F, extended);
	data[SPEED2_BYTE] = speed_bits[port->speed].extended_speed2 << SPEED2_ACTIVE_SHIFT |
			    supported.extended_speed2 << SPEED2_SUPPORTED_SHIFT |
			    enabled.extended_speed2;
}

/* 0 changes nothing. Returns whether the value is one that the port can take. */
static bool decode_mask(u8 *mask, u8 value, u8 supported, u8 all, bool can_be_empty)
{
	if (!value)
		return true;
	if (can_be_empty && value == all - 1) {
		*mask = 0;
		return true;
	}
	*mask = value & supported;
	return *mask || value == all;
}

int sma_decode_link(const struct port *port, u8 *data, struct sma_enabled *enabled)
{
	struct sma_enabled supported = supported_masks(port);
	bool good;

	*enabled = enabled_masks(port);
	good = decode_mask(&enabled->width, mad_get_field(data, 0, IB_PORT_LINK_WIDTH_ENABLED_F),
			   supported.width, WIDTH_ALL, false) &&
	       decode_mask(&enabled->speed, mad_get_field(data, 0, IB_PORT_LINK_SPEED_ENABLED_F),
			   supported.speed, SPEED_ALL, false) &&
	       decode_mask(&enabled->extended_speed,
			   mad_get_field(data, 0, IB_PORT_LINK_SPEED_EXT_ENABLED_F),
			   supported.extended_speed, EXTENDED_ALL, true) &&
	       decode_mask(&enabled->extended_speed2, data[SPEED2_BYTE] & SPEED2_ENABLED_MASK,
			   supported.extended_speed2, EXTENDED2_ALL, true);
	return good ? 0 : -EINVAL;
}

static bool enables(const struct sma_enabled *masks, enum link_speed speed)
{
	const struct sma_enabled *bit = &speed_bits[speed];

	/* FDR10 is QDR's signalling with a leaner code. */
	if (speed == SPEED_FDR10)
		return masks->fdr10 && (masks->speed & speed_bits[SPEED_QDR].speed);
	return (masks->speed & bit->speed) || (masks->extended_speed & bit->extended_speed) ||
	       (masks->extended_speed2 & bit->extended_speed2);
}

void sma_enable_link(struct port *port, struct sma_port *state, const struct sma_enabled *enabled)
{
	u8 width = 1, speed = SPEED_SDR;

	for (size_t i = 0; i < ARRAY_SIZE(widths); i++)
		if (enabled->width & link_width_code(widths[i]))
			width = widths[i];
	for (unsigned int i = 0; i < SPEED_COUNT; i++)
		if (enables(enabled, i))
			speed = i;

	/* Enabling a port's best sets no limit on the far end, which may claim better. */
	state->enabled = *enabled;
	port->enabled_width = width == port->max_width ? widths[ARRAY_SIZE(widths) - 1] : width;
	port->enabled_speed = speed == port->max_speed ? SPEED_COUNT - 1 : speed;
}

int sma_get_mlnx_port_info(const struct sma_access *access)
{
	const struct port *port = sma_select_port(access, access->modifier);
	u8 *data = access->data;

	if (!port)
		return -EINVAL;
	mad_set_field(data, 0, IB_MLNX_EXT_PORT_LINK_SPEED_SUPPORTED_F,
		      supported_masks(port).fdr10);
	mad_set_field(data, 0, IB_MLNX_EXT_PORT_LINK_SPEED_ENABLED_F, enabled_masks(port).fdr10);
	mad_set_field(data, 0, IB_MLNX_EXT_PORT_LINK_SPEED_ACTIVE_F, speed_bits[port->speed].fdr10);
	return 0;
}

int sma_set_mlnx_port_info(const struct sma_access *access)
{
	struct port *port = sma_select_port(access, access->modifier);
	struct sma_enabled enabled;
	struct sma_port *state;

	if (!port)
		return -EINVAL;
	if (!mad_get_field(access->data, 0, IB_MLNX_EXT_PORT_STATE_CHG_ENABLE_F))
		return 0;
	state = sma_state_for_writing(port);
	if (!state)
		return -ENOMEM;
	enabled = enabled_masks(port);
	enabled.fdr10 = supported_masks(port).fdr10 &
			mad_get_field(access->data, 0, IB_MLNX_EXT_PORT_LINK_SPEED_ENABLED_F);
	sma_enable_link(port, state, &enabled);
	return 0;
}

static u16 link_capabilities(const struct port *port)
{
	return (has_2x(port) ? CAP2_WIDTH_2X : 0) |
	       (port->max_speed >= SPEED_HDR ? CAP2_SPEED_HDR : 0) |
	       (port->max_speed >= SPEED_NDR ? CAP2_SPEED_NDR : 0) |
	       (port->max_speed >= SPEED_XDR ? CAP2_SPEED_XDR | CAP2_EXTENDED_SPEEDS_2 : 0);
}

/* Tools believe the newer widths and speeds only if CapabilityMask2 announces them. */
static int announce_links(void)
{
	for_each_node(node) {
		for_each_port(port, node) {
			struct port *end = end_port_of(port);

			end->cap_mask2 |= link_capabilities(port);
			if (end->cap_mask2)
				end->cap_mask |= CAP_MASK2_SUPPORTED;
		}
	}
	return 0;
}
AT_STARTUP(STARTUP_AGENTS, announce_links);
