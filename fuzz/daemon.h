/* The daemon's side of device files, on a routed fabric, without its loop or its socket. */
#pragma once

#include "fuzz.h"

#include "base/registry.h"
#include "net/change.h"
#include "topology/topology.h"
#include "uapi/client.h"

DECLARE_TABLE(startup);

/* A target may set it first. */
static bool is_ethernet;

static void start_daemon(unsigned int hosts)
{
	struct topology *t = NULL;

	require(arena_create() >= 0 && !clients_init());
	fabric()->ip.network = 127U << 24 | 1 << 16;
	fabric()->options.roce = is_ethernet;
	fabric()->options.mtu = 9000;
	require(!topology_generate_hosts(&t, hosts, 1) && !topology_install(t));
	topology_free(t);
	fabric()->options.builtin_sm = !is_ethernet;
	fabric()->options.memlock = UINT64_MAX;
	for (int stage = STARTUP_AGENTS; stage <= STARTUP_SUBNET; stage++) {
		if (stage == STARTUP_SUBNET)
			link_train_all();
		for_each_registered(struct startup, it, startup)
			require((int)it->stage != stage || !it->start());
	}
}
