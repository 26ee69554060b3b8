/* `ibweave link down|up`. */
#include "daemon/command.h"
#include "daemon/console.h"
#include "mgmt/sm/sm.h"
#include "net/change.h"
#include "net/names.h"

unsigned int cables_set_plugged(const struct endpoint *at, bool plugged)
{
	bool many = !at->port && at->node->type == NODE_SWITCH;
	unsigned int cables = 0;

	if (many)
		sm_hold();
	for_each_port(port, at->node) {
		if (port->peer && (!at->port || port == at->port)) {
			link_set_plugged(port, plugged);
			cables++;
		}
	}
	if (many)
		sm_release();
	return cables;
}

static json_t *command_link(struct command_call *call)
{
	unsigned int cables = 0;
	struct endpoint found;
	const char *text;
	char why[512];
	int up, host;

	if (json_unpack(call->request, "{s:s, s:b}", "node", &text, "up", &up))
		return command_error("the request needs a node and a state");
	if (endpoint_parse(text, &found, why, sizeof(why)))
		return command_error("%s", why);

	host = host_find(text);
	if (host < 0)
		cables = cables_set_plugged(&found, up);
	for (u32 i = 0; host >= 0 && i < host_at(host)->num_adapters; i++)
		cables += cables_set_plugged(&(struct endpoint){ .node = found.node + i }, up);
	if (!cables)
		return command_error(
			"%s has no cable",
			(found.port ? port_name(found.port) : node_name(found.node)).text);
	return json_pack("{s:i}", "cables", cables);
}
DAEMON_COMMAND("link", command_link);
