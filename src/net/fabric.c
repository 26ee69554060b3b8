#include "net/fabric.h"

static const struct {
	const char *name;
	unsigned int lane_rate;
} speeds[SPEED_COUNT] = {
	[SPEED_SDR] = { "SDR", 25 },   [SPEED_DDR] = { "DDR", 50 },
	[SPEED_QDR] = { "QDR", 100 },  [SPEED_FDR10] = { "FDR10", 100 },
	[SPEED_FDR] = { "FDR", 140 },  [SPEED_EDR] = { "EDR", 250 },
	[SPEED_HDR] = { "HDR", 500 },  [SPEED_NDR] = { "NDR", 1000 },
	[SPEED_XDR] = { "XDR", 2000 },
};

int port_match_pkey(const struct port *port, u16 pkey)
{
	int limited = -ENOENT;

	for (int i = 0; i < PORT_PKEYS; i++) {
		u16 entry = port_pkey(port, i);

		if (!ib_pkeys_match(entry, pkey))
			continue;
		if (entry & IB_PKEY_FULL_MEMBER)
			return i;
		if (limited < 0)
			limited = i;
	}
	return limited;
}

const char *link_speed_name(enum link_speed speed)
{
	return speeds[speed].name;
}

unsigned int link_lane_rate(enum link_speed speed)
{
	return speeds[speed].lane_rate;
}

u8 link_width_code(unsigned int lanes)
{
	static const u8 codes[] = { [1] = 1, [2] = 16, [4] = 2, [8] = 4, [12] = 8 };

	return lanes < ARRAY_SIZE(codes) ? codes[lanes] : 0;
}

const char *port_state_name(enum port_state state)
{
	static const char *const names[] = { "Down", "Initializing", "Armed", "Active" };

	return names[state - PORT_DOWN];
}

const char *port_phys_state_name(enum port_phys_state state)
{
	static const char *const names[] = { "Sleep", "Polling", "Disabled",
					     "PortConfigurationTraining", "LinkUp" };

	return names[state - PHYS_SLEEP];
}
