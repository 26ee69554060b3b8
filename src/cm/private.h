/* What the files of the connection manager share. */
#pragma once

#include "cm/cm.h"

/* cm.c */
void cm_transmit(const struct cm_conn *conn, const struct umad_packet *mad);
/* A message that has no more than the two communication ids. */
void cm_transmit_ids(const struct cm_conn *conn, u16 attribute);
/* Goes to a state in which no message of ours waits for an answer. */
void cm_enter(struct cm_conn *conn, enum cm_state state);
void cm_tell(struct cm_conn *conn, enum cm_event_type type, int status);
/* Sends the message that refuses the peer in this state, and leaves the state as it is. */
int cm_refuse(struct cm_conn *conn, enum cm_rej_reason reason, const void *data, size_t size);
/* Frees @conn, and tells nobody. */
void cm_discard(struct cm_conn *conn);

/* cm_table.c */
int cm_insert(struct cm_conn *conn);
void cm_remove(struct cm_conn *conn);
/* Lets the peer's id and QP find @conn. No other connection may have either. */
int cm_remember_peer(struct cm_conn *conn);
void cm_forget_peer(struct cm_conn *conn);
struct cm_conn *cm_find_same_remote_id(const struct cm_conn *conn);
struct cm_conn *cm_find_same_remote_qpn(const struct cm_conn *conn);
