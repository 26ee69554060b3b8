/* Events as the adapter writes them to an event queue, which is how subscribers get them. */
#pragma once

#include "uapi/devx/devx.h"

enum eqe_type {
	EQE_COMPLETION = 0x00,
	EQE_PATH_MIG = 0x01,
	EQE_COMM_EST = 0x02,
	EQE_SQ_DRAINED = 0x03,
	EQE_CQ_ERROR = 0x04,
	EQE_WQ_CATAS_ERROR = 0x05,
	EQE_PATH_MIG_FAILED = 0x07,
	EQE_PORT_CHANGE = 0x09,
	EQE_WQ_INVAL_REQ_ERROR = 0x10,
	EQE_WQ_ACCESS_ERROR = 0x11,
	EQE_SRQ_CATAS_ERROR = 0x12,
	EQE_SRQ_LAST_WQE = 0x13,
	EQE_SRQ_RQ_LIMIT = 0x14,
	EQE_XRQ_ERROR = 0x18,
	EQE_DCT_DRAINED = 0x1c,
	EQE_DCT_KEY_VIOLATION = 0x1d,
};

struct eqe {
	u32 words[16];
};

FIELD(eqe, type, 0x8, 8);
FIELD(eqe, sub_type, 0x18, 8);
FIELD(eqe, failed_cqn, 0x108, 24);
FIELD(eqe, port, 0x140, 4);
FIELD(eqe, cq_syndrome, 0x158, 8);
FIELD(eqe, queue_type, 0x1a0, 8);
FIELD(eqe, number, 0x1c8, 24);

/* Whether Linux lets a program subscribe to this, for an object. */
bool eqe_is_affiliated(u16 type);

/* These return false for an event that the adapter does not write. @type is as for hca_raise(). */
bool eqe_of_object(struct eqe *eqe, const struct hca_object *object, u32 type);
bool eqe_of_port(struct eqe *eqe, u8 port, enum ibv_event_type type);
