/* `ibweave link down|up`. */
#include "daemon/command.h"
#include "fabric/change.h"
#include "fabric/names.h"

/* Returns the number of cables that are there. */
static unsigned int set_plugged(struct node *node, const struct port *only, bool plugged)
{
	unsigned int cables = 0;

	for_each_port(port, node) {
		if (port->peer && (!only || port == only)) {
			link_set_plugged(port, plugged);
			cables++;
		}
	}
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
		cables = set_plugged(found.node, found.port, up);
	for (u32 i = 0; host >= 0 && i < host_at(host)->num_adapters; i++)
		cables += set_plugged(host_adapter(host_at(host), i), NULL, up);
	if (!cables)
		return command_error(
			"%s has no cable",
			(found.port ? port_name(found.port) : node_name(found.node)).text);
	return json_pack("{s:i}", "cables", cables);
}
DAEMON_COMMAND("link", command_link);
