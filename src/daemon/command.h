/*
 * The daemon's side of the command line. A request is a JSON object whose "command" names one of
 * these; its reply is any JSON value, or {"error": TEXT}.
 */
#pragma once

#include "base/registry.h"
#include "daemon/caller.h"

#include <jansson.h>

struct command_call {
	json_t *request;
	const struct caller *caller;
	int reply_fd; /* a descriptor to hand over, and close; or -1 */
};

struct command {
	const char *name;
	json_t *(*run)(struct command_call *call);
};

#define DAEMON_COMMAND(name, function)                                     \
	static const struct command function##_entry = { name, function }; \
	REGISTER(commands, function##_entry)

json_t *command_error(const char *format, ...) __printf(1, 2);
/* The error for a name that host_find() does not know. */
json_t *command_no_such_host(const char *name);

/* A JSON string for users' text. If that is not UTF-8, each byte past ASCII becomes '?'. */
json_t *json_text(const char *text);

struct call;

/* Serves OP_COMMAND. */
long command_serve(struct call *call, const struct caller *caller, int *extra_fd);
