/* A peer in a process of its own, which a test can stop and kill. */
#pragma once

#include "work.h"

#include <sys/types.h>

struct child {
	pid_t pid;
	int socket;
};

/* Runs @body in a child, which exits with 0 if it returns. It dies with its parent. With
 * TEST_CONTAINERS set, it is in a PID namespace of its own. */
struct child child_start(void (*body)(int socket, void *arg), void *arg);

/* Sends our contact, connects to the one that comes back, and waits until the other end has too. */
struct contact meet(int socket, struct side *side);

void tell(int socket, uint64_t value);
uint64_t hear(int socket);

/* These return once it has happened. */
void child_stop(struct child child);
void child_continue(struct child child);
void child_kill(struct child child);
/* Waits for it to exit with 0. */
void child_finish(struct child child);
/* Waits for it to end by itself, though not for ever, and returns its status. */
int child_await_end(struct child child);
