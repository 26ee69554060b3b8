#include "ipc/sim_host.h"
#include "preload/child.h"
#include "preload/preload.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct place here;
static enum {
	UNKNOWN,
	INSIDE,
	OUTSIDE
} state;

static bool read_environment(void)
{
	const char *fabric = getenv(ENV_FABRIC), *host = getenv(ENV_HOST);
	struct sim_host attached;

	if (!fabric || !host || !fabric_name_valid(fabric) || strlen(host) >= sizeof(here.host) ||
	    strchr(host, '/') || fabric_path(here.folder, fabric, ""))
		return false;
	if (sim_host_resolve(here.folder, &attached) > 0) {
		host = attached.host;
		stpcpy(here.adapter, attached.adapter);
	}
	here.machine_memlock = strtoull(getenv(ENV_MACHINE_MEMLOCK) ?: "", NULL, 10);
	stpcpy(here.fabric, fabric);
	stpcpy(here.host, host);
	stpcpy(stpcpy(stpcpy(here.root, here.folder), "/hosts/"), host);
	child_note_inheritance();
	return true;
}

/* Another library's constructor can call us before ours has run, but not from a second thread. */
const struct place *place(void)
{
	if (unlikely(state == UNKNOWN))
		state = read_environment() ? INSIDE : OUTSIDE;
	return state == INSIDE ? &here : NULL;
}

__attribute__((constructor)) static void find_place(void)
{
	place();
}
