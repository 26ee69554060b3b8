/* Carrying out ibsim's console commands (topology/console.h). */
#pragma once

#include "net/names.h"
#include "topology/console.h"

struct console_call {
	const struct console_command *command;
	struct endpoint targets[2];
	FILE *out;
	char why[512];
};

/* Says in call->why what is wrong, and returns -EINVAL. */
int console_refuse(struct console_call *call, const char *format, ...) __printf(2, 3);

/* cmd_link.c: pulls a port's cable or all of a node's, or puts them back. Returns how many. */
unsigned int cables_set_plugged(const struct endpoint *at, bool plugged);

/* console_change.c */
int console_link(struct console_call *call);
int console_unlink(struct console_call *call);
int console_relink(struct console_call *call);
int console_clear(struct console_call *call);
int console_guid(struct console_call *call);
int console_baselid(struct console_call *call);
int console_error(struct console_call *call);
int console_performance_set(struct console_call *call);

/* console_show.c */
int console_dump(struct console_call *call);
int console_route(struct console_call *call);

/* console_clients.c */
int console_attached(struct console_call *call);
int console_disconnect(struct console_call *call);
