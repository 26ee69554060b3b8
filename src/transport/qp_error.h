/* QPs and CQs that fail, and the events that tell of it. Any process may call these. */
#pragma once

#include "debug/failure.h"
#include "objects/cq.h"
#include "objects/qp.h"

#define NO_EVENT (-1)

/* Raises an asynchronous event of the QP, CQ or SRQ with this number. */
void raise_event(u32 type, u32 node, u32 number);

/*
 * Moves a QP to ERR, with an event unless that is NO_EVENT, and has its owner flush it. Returns
 * false if it was in ERR or RESET already.
 */
bool qp_fail(struct qp *qp, int event);
/* The same for an error of the connection that the QP had in @reset_generation. */
bool qp_fail_unless_reset(struct qp *qp, u32 reset_generation, int event);
/* The same in two steps. The first makes no system call, and says whether the second is due. */
bool qp_enter_error(struct qp *qp, u32 reset_generation);
void qp_tell_of_error(struct qp *qp, u32 reset_generation, int event);

/* Marks a CQ as overrun, which fails each QP that next completes into it. @detail may be NULL. */
void cq_fail(struct cq *cq, const char *rule, const char *detail);

/* A failure record with the host, process and number of a QP filled in. */
struct failure failure_of_qp(const struct qp *qp, enum failure_kind kind);

/*
 * Gives up the buffer that an unfinished message has taken: a receive completes with @status, and a
 * tagged buffer goes back on its list. It is for a DCT or an XRC target, whose owner flushes
 * nothing.
 */
void qp_abandon_reserved(struct thread_slot *thread, struct qp *qp, struct reservation *reserved,
			 enum ibv_wc_status status);

/* Flushes the receives of a QP in ERR. Returns false if it must be called again. */
bool qp_flush_receives(struct thread_slot *thread, struct qp *qp);
