/*
 * A command to an adapter: who gives it, and what comes back besides its result.
 *
 * A decoder fills in the first part, calls one function of this folder, and passes the rest on to
 * the program. A function that returns -ERESTART has changed nothing, and must be called again once
 * its effects are applied.
 */
#pragma once

#include "debug/failure.h"
#include "ipc/message.h"
#include "net/fabric.h"

struct hca_cmd {
	struct hca_context *context;
	u32 process; /* the caller, whose memory the command's addresses name */
	u32 range;   /* its answer to EFFECT_CHECK_RANGE, in enum request_flags; or 0 */
	bool is_devx;

	struct hca_object *created;
	/* What only the caller can do. */
	struct effect effects[REPLY_MAX_EFFECTS];
	u32 num_effects;
	/* The program's mistake, if @cause has a rule; and the QP that it concerns, or 0. */
	struct cause cause;
	u32 qpn;
};

/* Sets the command's cause, and has the value @err. Libraries' probes are refused without one. */
#define hca_refuse(cmd, err, ...) (cause_set(&(cmd)->cause, __VA_ARGS__), (err))

void hca_add_effect(struct hca_cmd *cmd, struct effect effect);

/* Has the caller wait out the copies to and from the memory of process @space. */
void hca_wait_for_copies(struct hca_cmd *cmd, u32 space);

/* Reads the caller's memory. Returns -EFAULT if any of the range is out of reach. */
int hca_read(const struct hca_cmd *cmd, void *to, u64 from, size_t size);

/* Whether Linux could pin the caller's range, for writing if asked: 0, -EFAULT or -ERESTART. */
int hca_check_range(struct hca_cmd *cmd, u64 address, u64 length, bool writable);

/* NULL, with the command refused, if the adapter has no such port. */
struct port *hca_port(struct hca_cmd *cmd, u64 num);

/* Destroys the object that the command created, if any, and drops its effects. Returns @err. */
int hca_undo(struct hca_cmd *cmd, int err);
