#include "daemon/command.h"

#include "uapi/call.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

DECLARE_TABLE(commands);

json_t *json_text(const char *text)
{
	json_t *string = json_string(text);
	char *ascii;

	if (string)
		return string;
	ascii = strdup(text);
	for (char *c = ascii; c && *c; c++)
		if (*c & 0x80)
			*c = '?';
	string = json_string(ascii);
	free(ascii);
	return string;
}

json_t *command_error(const char *format, ...)
{
	char text[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	return json_pack("{s:o}", "error", json_text(text));
}

static json_t *dispatch(struct command_call *call)
{
	const char *name = json_string_value(json_object_get(call->request, "command"));

	for_each_registered(struct command, command, commands)
		if (name && !strcmp(command->name, name))
			return command->run(call);
	return command_error("the daemon does not understand the request");
}

/* A reply can be megabytes, and its reader stopped: a file takes it without blocking us. */
long command_serve(struct call *call, const struct caller *caller, int *extra_fd)
{
	struct command_call command = { json_loadb(call->data, call->data_size, 0, NULL), caller,
					-1 };
	json_t *reply = dispatch(&command);
	char *text = json_dumps(reply, JSON_COMPACT | JSON_ENCODE_ANY);
	long result = -ENOMEM;

	call->reply_fd = memfd_create("reply", MFD_CLOEXEC);
	if (text && pwrite(call->reply_fd, text, strlen(text), 0) == (ssize_t)strlen(text))
		result = 0;
	if (result)
		close(command.reply_fd);
	else
		*extra_fd = command.reply_fd;
	free(text);
	json_decref(reply);
	json_decref(command.request);
	return result;
}
