/* Automatic path migration. Each packet's MigReq bit says whether its sender has migrated. */
#pragma once

#include "objects/qp.h"

/* Makes an armed QP's alternate path its primary one. Returns false if it is not armed. */
bool migration_switch(struct qp *qp);

/* A packet has shown that the peer has an alternate path. */
static inline void migration_arm(struct qp *qp)
{
	compare_exchange(&qp->migration, IBV_MIG_REARM, IBV_MIG_ARMED);
}

/* For a request to a QP that has an alternate path: arms it, or follows the peer's switch. */
void migration_follow(struct qp *qp, const struct port *at, const struct net_header *net,
		      bool migrated);
