/*
 * ibsim's SIM_HOST, which names the node that a program attaches at. A script may set it for any
 * one program, so the preload library has to resolve it as well as `ibweave run`.
 *
 * The daemon writes a file with an entry for each name, of which the first match counts:
 *
 *	"\n" NAME "\0" HOST " " ADAPTER [" " ID]
 *
 * Only a switch's or router's has an ID: that of the nearest adapter, which stands in for it.
 */
#pragma once

#include "base/util.h"

#define ENV_SIM_HOST "SIM_HOST"
#define SIM_HOSTS_FILE "sim_hosts"
/*
 * In a host's tree, ALONE/ADAPTER is /sys/class/infiniband as it would be with that adapter alone.
 */
#define SIM_HOST_ALONE "alone"

struct sim_host {
	char host[65];
	char adapter[16];
	char stand_in[256];
};

/*
 * Returns 1 with @found; 0 if SIM_HOST is not set, or the fabric in @folder is not up; or -ENOENT.
 * It tells the user of an unknown name and of a stand-in.
 */
int sim_host_resolve(const char *folder, struct sim_host *found);
