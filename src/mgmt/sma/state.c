#include "mgmt/sma/state.h"

#include <stdlib.h>
#include <string.h>

static const struct sma_port defaults = { .link_down_default = PHYS_POLLING };

static struct sma_port **states;
static u32 num_states;

const struct sma_port *sma_state(const struct port *port)
{
	return port_id(port) < num_states && states[port_id(port)] ? states[port_id(port)] :
								     &defaults;
}

struct sma_port *sma_state_for_writing(const struct port *port)
{
	u32 id = port_id(port);

	if (id >= num_states) {
		u32 count = fabric()->num_ports;
		struct sma_port **grown = reallocarray(states, count, sizeof(*states));

		if (!grown)
			return NULL;
		memset(grown + num_states, 0, (count - num_states) * sizeof(*states));
		states = grown;
		num_states = count;
	}
	if (!states[id]) {
		states[id] = malloc(sizeof(defaults));
		if (states[id])
			*states[id] = defaults;
	}
	return states[id];
}
