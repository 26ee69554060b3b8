/* The QP state machine: which attributes each transition needs, and which it allows. */
#pragma once

#include "objects/qp.h"

struct transition {
	bool exists;
	u32 required, optional; /* enum ibv_qp_attr_mask, but for IBV_QP_STATE */
};

struct transition qp_transition(enum qp_type type, enum ibv_qp_state from, enum ibv_qp_state to);

/* "IBV_QP_PORT, IBV_QP_QKEY". Returns @text. */
char *qp_attr_names(u32 mask, char *text, size_t size);
