/* The daemon's record of a process that has opened a device. It ends with exit or exec. */
#pragma once

#include "base/list.h"
#include "shm/process.h"

struct connection;

struct client {
	struct list link;
	struct connection *connection;
	struct process *shared;
	struct report_reader reports;
	u32 host;
	s32 pid;	 /* shm/pid.h */
	s32 visible_pid; /* in the daemon's PID namespace; 0 if it is outside that */
	s32 tid;	 /* of its helper thread, and local */
	int memory_fd;	 /* its /proc/self/mem, or -1 */
	int pin_file;	 /* or -1, until it has pinned something */
	u64 fd_table, fd_table_size;
	char name[16];
};

extern struct list clients;

/* Makes the daemon a process of the fabric too: it takes locks, and owns device memory. */
int clients_init(void);

/* Takes over @memory_fd, unless it returns NULL. */
struct client *client_create(u32 host, s32 pid, s32 visible_pid, const struct attach *attach,
			     int memory_fd);
/* For a process none of whose threads can run any more. */
void client_destroy(struct client *client);

/* As by SIGKILL. Outside the daemon's PID namespace, it dies when its helper thread next runs. */
void client_kill(const struct client *client);

/* The client with this process number, or NULL if it is gone. */
struct client *client_find(u32 process);
/* For OP_SET_HELPER. Returns -EBUSY if copies still need the thread. */
int client_set_helper(struct client *client, s32 tid);

/* Clears one of the words of objects() that say who has mail, and visits the clients it names. */
void clients_visit_waiting(u64 *waiting, void (*visit)(struct client *client));

/* Handles the reports of all clients, if there are any. */
void clients_read_reports(void);

/* For OP_FETCH_FD: a new descriptor, or -errno. */
int client_fetch_fd(enum fetch_kind kind, u32 number);
