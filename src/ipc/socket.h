/* Both ends of the daemon's socket. All return -errno on failure, and never raise SIGPIPE. */
#pragma once

#include "ipc/message.h"

/* Changes with the release, and with any change to what is shared. */
extern const char ibweave_version[];

/* A datagram in two parts, with descriptors. */
struct message {
	void *head;
	size_t head_size;
	void *data;
	size_t data_size;
	int fds[MESSAGE_MAX_FDS];
	unsigned int num_fds;
};

int message_send(int socket, const struct message *message, int flags);
/* Sets data_size and the descriptors. Returns -ECONNRESET if the other end has gone. */
int message_receive(int socket, struct message *message, int flags);
void message_close_fds(struct message *message);

/* Sends @request and waits for @reply. */
int message_exchange(int socket, const struct message *request, struct message *reply);

/*
 * Connects to the fabric in @folder as a program on @host, or as the command line if that is
 * empty. Returns -ECONNREFUSED if no daemon is there, -ENODEV if it has no such host, -ENFILE if it
 * has no descriptor left, -EUSERS if it has no room for another PID namespace, and, once it has
 * told the user, -EPROTO if it is another version.
 */
int daemon_connect(const char *folder, const char *host);

/* Like strerror(-err), for what the daemon has answered. */
const char *daemon_strerror(int err);

/* The daemon's side: makes that daemon_connect() return @err. The caller then closes @socket. */
void socket_refuse(int socket, int err);

/* The pid of that fabric's daemon, whatever its version: 0 if it is outside our PID namespace. */
int daemon_pid(const char *folder);

/* The process at the other end, or -EACCES if it is another user's. */
int socket_peer(int socket);
