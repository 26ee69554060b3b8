/* The fabric's daemon: one thread and one libuv loop, in a fork of the command. */
#pragma once

#include "net/fabric.h"

#include <signal.h>

struct caller;
struct client;
struct topology;

/* Tells the daemon of a private fabric that its command has ended. */
#define SIGNAL_COMMAND_ENDED SIGUSR1

struct daemon_config {
	const char *name;
	struct topology *topology;
	struct fabric_options options;
	bool persistent; /* it stays up with no users */
};

/*
 * Starts a daemon, and returns once the fabric is usable. The caller holds the fabric's lock.
 * Returns the daemon's pid, or -errno once the user has been told why. Only the daemon of a
 * private fabric is the caller's child.
 */
int daemon_start(const struct daemon_config *config);

/* The rest is for the daemon's own files. */
extern struct daemon {
	const char *name;
	int arena_fd;
	int bell; /* programs ring it after posting mail */
	bool persistent;
} daemon_state;

/* Ends the loop after the current request. */
void daemon_stop(void);

/* Accepts connections on the socket in the working folder. */
int listener_start(void);
/* Stops the daemon if its socket can no longer be found by name. To be called now and then. */
void listener_check(void);

/* Serves the connection @fd, which it takes over. */
void connection_start(int fd);
/* Serves the request in the client's mailbox, if there is one. */
void connection_serve_mailbox(struct client *client);

/* Stops a fabric that is not persistent, if it has no user left. */
void users_check(void);
/*
 * For a private fabric whose command has ended: whether to wait for programs that are still there.
 * The first call starts the time that they are given.
 */
bool users_are_ending(void);
/* Stops the daemon once they no longer are. */
void users_stop_when_ended(void);
/* Counts @caller as a user until it has ended and the returned descriptor is closed everywhere. */
int users_lease(const struct caller *caller);
