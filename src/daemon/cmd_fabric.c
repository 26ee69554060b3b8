/* Commands about the fabric as a whole: joining it, keeping it up, looking at it. */
#include "base/heap.h"
#include "base/sys.h"
#include "daemon/command.h"
#include "daemon/daemon.h"
#include "net/names.h"
#include "objects/pending_counters.h"

#include <arpa/inet.h>
#include <string.h>

json_t *command_no_such_host(const char *name)
{
	u32 count = fabric()->num_hosts;

	if (!count)
		return command_error("fabric '%s' has no hosts", daemon_state.name);
	if (count == 1)
		return command_error("there is no host '%s'; the only one is %s", name,
				     host_at(0)->name);
	return command_error("there is no host '%s'; the %u hosts are %s%s%s", name, count,
			     host_at(0)->name, count == 2 ? " and " : " ... ",
			     host_at(count - 1)->name);
}

/* {"host": NAME}, or the first: its name as the fabric spells it, and its address. */
static json_t *describe_host(struct command_call *call)
{
	const char *name = json_string_value(json_object_get(call->request, "host"));
	int host = name ? host_find(name) : 0;

	if (host < 0 || !fabric()->num_hosts)
		return command_no_such_host(name);
	return json_pack("{s:s, s:s}", "host", host_at(host)->name, "address",
			 inet_ntoa((struct in_addr){ htonl(host_address(host)) }));
}
DAEMON_COMMAND("host", describe_host);

/* The same, with a lease. */
static json_t *join(struct command_call *call)
{
	call->reply_fd = users_lease(call->caller);
	if (call->reply_fd < 0)
		return command_error("cannot join the fabric: %s", strerror(-call->reply_fd));
	return describe_host(call);
}
DAEMON_COMMAND("join", join);

static json_t *keep(struct command_call *call)
{
	daemon_state.persistent = true;
	return json_object();
}
DAEMON_COMMAND("keep", keep);

static json_t *stop(struct command_call *call)
{
	daemon_stop();
	return json_object();
}
DAEMON_COMMAND("stop", stop);

static json_t *view(struct command_call *call)
{
	pending_counters_fold_all();
	call->reply_fd = dup(daemon_state.arena_fd);
	return json_pack("{s:I}", "heap_end", (json_int_t)heap_end());
}
DAEMON_COMMAND("view", view);
