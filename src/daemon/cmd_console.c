/* ibsim's console commands, from `ibweave console` and from a net file's `do` lines. */
#include "daemon/command.h"
#include "daemon/console.h"
#include "topology/ibsim.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

static int (*const handlers[CONSOLE_START])(struct console_call *call) = {
	[CONSOLE_LINK] = console_link,	       [CONSOLE_UNLINK] = console_unlink,
	[CONSOLE_RELINK] = console_relink,     [CONSOLE_CLEAR] = console_clear,
	[CONSOLE_GUID] = console_guid,	       [CONSOLE_BASELID] = console_baselid,
	[CONSOLE_ERROR] = console_error,       [CONSOLE_PERFORMANCE_SET] = console_performance_set,
	[CONSOLE_DUMP] = console_dump,	       [CONSOLE_ROUTE] = console_route,
	[CONSOLE_ATTACHED] = console_attached, [CONSOLE_DISCONNECT] = console_disconnect,
};

int console_refuse(struct console_call *call, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(call->why, sizeof(call->why), format, args);
	va_end(args);
	return -EINVAL;
}

static int find_target(struct console_call *call, const struct console_target *target,
		       struct endpoint *found)
{
	int err = ibsim_find(target->id, found, call->why, sizeof(call->why));
	int lowest;

	if (err || target->port == WHOLE_NODE)
		return err;
	lowest = found->node->type != NODE_SWITCH;
	if (target->port < lowest || target->port > found->node->num_ports)
		return console_refuse(call, "\"%s\" has no port %d; its ports are %d to %u",
				      target->id, target->port, lowest, found->node->num_ports);
	found->port = node_port(found->node, target->port);
	return 0;
}

static int execute(struct console_call *call)
{
	const struct console_command *command = call->command;

	for (unsigned int i = 0; i < command->num_targets; i++)
		if (find_target(call, &command->targets[i], &call->targets[i]))
			return -ENOENT;
	return command->verb < CONSOLE_START ? handlers[command->verb](call) : 0;
}

static json_t *command_console(struct command_call *request)
{
	char *line = strdup(json_string_value(json_object_get(request->request, "line")) ?: "");
	struct console_command command;
	struct console_call call = { .command = &command };
	char *rest = line, *output = NULL;
	json_t *reply;
	size_t size;
	int err;

	call.out = line ? open_memstream(&output, &size) : NULL;
	if (!call.out) {
		free(line);
		return command_error("out of memory");
	}
	err = console_parse(&rest, &command, call.why, sizeof(call.why)) ?: execute(&call);
	fclose(call.out);
	reply = json_pack("{s:o, s:o*}", "output", json_text(output), "refused",
			  err ? json_text(call.why) : NULL);
	free(output);
	free(line);
	return reply;
}
DAEMON_COMMAND("console", command_console);

static int run_file_commands(void)
{
	u32 count;
	const struct topology_command *commands = ibsim_commands(&count);
	FILE *out = count ? fopen("/dev/null", "we") : NULL;
	int err = count && !out ? -errno : 0;

	for (u32 i = 0; i < count && !err; i++) {
		struct console_call call = { .command = &commands[i].command, .out = out };

		if (execute(&call))
			err = source_error(&commands[i].at, "%s", call.why);
	}
	if (out)
		fclose(out);
	return err;
}
AT_STARTUP(STARTUP_SCRIPT, run_file_commands);
