/* A host's sysfs for readers that the preload library does not reach, and that cannot ask. */
#include "daemon/command.h"
#include "daemon/reserve.h"
#include "net/counters.h"
#include "net/names.h"
#include "objects/pending_counters.h"
#include "uapi/sysfs/sysfs.h"

#include <stdlib.h>
#include <string.h>
#include <uv.h>

#define REFRESH_MS 100

static struct served {
	bool is_served;
	u64 digest; /* of the counters that its files show */
} * hosts;
static uv_timer_t timer;

static u64 digest_of(const struct host *host)
{
	u64 digest = 0;

	for (u32 i = 0; i < host->num_adapters; i++)
		for_each_port(port, host_adapter(host, i))
			for (int counter = 0; counter < COUNTER_COUNT; counter++)
				digest = digest * 1000003 + counter_read(port, counter);
	return digest;
}

static int update(u32 host)
{
	int err;

	reserve_release();
	err = sysfs_update_counters(host);
	reserve_fill();
	return err;
}

static void refresh(uv_timer_t *handle)
{
	pending_counters_fold_all();
	for (u32 id = 0; id < fabric()->num_hosts; id++) {
		u64 digest = hosts[id].is_served ? digest_of(host_at(id)) : 0;

		if (digest != hosts[id].digest && !update(id))
			hosts[id].digest = digest;
	}
}

static int serve(u32 host)
{
	if (!hosts) {
		hosts = calloc(fabric()->num_hosts, sizeof(*hosts));
		if (!hosts)
			return -ENOMEM;
		uv_timer_init(uv_default_loop(), &timer);
		uv_timer_start(&timer, refresh, REFRESH_MS, REFRESH_MS);
	}
	hosts[host].is_served = true;
	return update(host);
}

/* {"host": NAME} gives {"host": NAME}, as the folder is called. */
static json_t *serve_sysfs(struct command_call *call)
{
	const char *name = json_string_value(json_object_get(call->request, "host")) ?: "";
	int host = host_find(name), err;

	if (host < 0)
		return command_no_such_host(name);
	err = serve(host);
	if (err)
		return command_error("cannot build the sysfs of %s: %s", name, strerror(-err));
	return json_pack("{s:s}", "host", host_at(host)->name);
}
DAEMON_COMMAND("sysfs", serve_sysfs);
