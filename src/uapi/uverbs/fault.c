#include "uapi/uverbs/fault.h"

#include "debug/fault/fault.h"

#include <string.h>

DECLARE_TABLE(write_commands);
DECLARE_TABLE(ioctl_methods);

/* Moves *@verb past its prefix, and returns its length without its suffix. */
static size_t stem(const char **verb)
{
	size_t length;

	if (!strncasecmp(*verb, "ibv_", strlen("ibv_")))
		*verb += strlen("ibv_");
	length = strlen(*verb);
	if (length > strlen("_ex") && !strcasecmp(*verb + length - strlen("_ex"), "_ex"))
		length -= strlen("_ex");
	return length;
}

bool uverbs_verbs_match(const char *a, const char *b)
{
	size_t length = stem(&a);

	return stem(&b) == length && !strncasecmp(a, b, length);
}

void uverbs_for_each_verb(void (*visit)(const char *verb, void *arg), void *arg)
{
	for_each_registered(struct write_command, command, write_commands)
		visit(command->verb, arg);
	for_each_registered(struct ioctl_method, method, ioctl_methods)
		if (method->verb)
			visit(method->verb, arg);
}

/* Opening a device takes several commands, of which only the first stands for the call. */
static bool is_new_call(const struct uverbs_call *cmd)
{
	return !(cmd->call->request.flags & REQUEST_RESTARTED) &&
	       !(cmd->file->is_open && !strcmp(cmd->verb, "ibv_open_device"));
}

int uverbs_injected_error(struct uverbs_call *cmd)
{
	struct cause cause;

	for_each_fault(fault) {
		if (fault->kind != FAULT_CALL || !uverbs_verbs_match(fault->verb, cmd->verb) ||
		    !fault_covers_node(fault, cmd->context->adapter) || !is_new_call(cmd) ||
		    !fault_strikes(fault, 0))
			continue;
		fault_cause(&cause, fault, "the call was failed, and did nothing");
		return refuse(cmd, -fault->error, cause.rule, "%s", cause.detail);
	}
	return 0;
}
