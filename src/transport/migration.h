/* Automatic path migration. */
#pragma once

#include "transport/request.h"

/* Makes an armed QP's alternate path its primary one. Returns false if it is not armed. */
bool migration_switch(struct qp *qp);

/* The responder's part, for a QP that has an alternate path: arming, and following a switch. */
void migration_follow(const struct request *req, struct qp *responder);
