/* The process at the other end of a connection, and the PID namespaces that callers are in. */
#pragma once

#include "base/util.h"

struct message;
struct rpc_request;

struct caller {
	s32 pid;	 /* shm/pid.h; 0 if it is in another namespace, and has no /proc for that */
	s32 visible_pid; /* in the daemon's namespace; 0 if it is outside that */
	int pidfd;	 /* if it has handed one over; or -1 */
};

/* Serves OP_INTRODUCE, and takes the descriptors that it keeps out of @in. */
int caller_introduce(struct caller *caller, const struct rpc_request *request, struct message *in);
void caller_release(struct caller *caller);

/* A namespace keeps its number, and its /proc, for as long as someone holds it. */
void pid_namespace_get(u32 namespace);
void pid_namespace_put(u32 namespace);

/*
 * Whether the process @pid is nested in the namespace @outer, which is not the daemon's, and passes
 * @test under the id that it has there. Where the kernel hides which namespace a process is in, any
 * nested process with the same local id is taken for it.
 */
bool pid_any_alias(s32 pid, u32 outer, bool (*test)(s32 alias, const void *arg), const void *arg);
