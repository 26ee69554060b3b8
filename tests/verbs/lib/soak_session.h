/* One RC connection between two workers, from its offer to its end, as the board shows it. */
#pragma once

#include "soak_worker.h"

enum link_state {
	CLOSED,
	OFFERED,
	CONNECTED,
	DRAINING
};

struct session {
	int peer;
	uint32_t number;
	uint32_t flaps, exits; /* when it began */
	struct end *ours, *theirs;
	struct address address; /* the peer's */
};

/* These two return what ibv_modify_qp() does. */
int qp_to_init(struct ibv_qp *qp);
int session_connect(const struct session *session, struct ibv_qp *qp);

void session_offer(struct session *session, int peer, struct address ours);
/* Returns whether the peer has made its offer. */
bool session_take_offer(struct session *session);
/* On Ethernet, addressing a peer behind a pulled cable takes a second, and gives ETIMEDOUT. */
bool session_can_resolve(const struct session *session);
void session_end(const struct session *session);
bool session_is_over(const struct session *session);
bool session_may_post(const struct session *session);

/* All about a message follows from this. */
uint64_t session_key(const struct session *session, int sender, uint32_t number);

/* For a completion with an error. */
void session_check_excuse(const struct session *session, const struct ibv_wc *wc);
/* For when no more can arrive. */
void session_check_arrivals(const struct session *session);
