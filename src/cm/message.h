/* Between the connection manager's records and its MADs. Nothing here changes a state. */
#pragma once

#include "cm/cm.h"

/* A message with no more than its header and the two communication ids. */
void cm_format(struct umad_packet *mad, u16 attribute, u64 tid, u32 local_id, u32 remote_id);

/* The callers have checked that the private data fits. */
void cm_format_req(struct umad_packet *mad, const struct cm_conn *conn,
		   const struct cm_offer *offer);
void cm_format_rep(struct umad_packet *mad, const struct cm_conn *conn,
		   const struct cm_offer *offer);
void cm_format_rej(struct umad_packet *mad, const struct cm_conn *conn, enum cm_subject subject,
		   enum cm_rej_reason reason, const void *data, size_t size);
void cm_format_sidr_req(struct umad_packet *mad, const struct cm_conn *conn,
			const struct cm_offer *offer);
void cm_format_sidr_rep(struct umad_packet *mad, const struct cm_conn *conn,
			enum cm_sidr_status status, const struct cm_offer *offer);

/* These fill in what the message says of the connection, and an @offer that is zero so far. */
void cm_parse_req(const struct umad_packet *mad, struct cm_conn *conn, struct cm_offer *offer);
void cm_parse_rep(const struct umad_packet *mad, struct cm_conn *conn, struct cm_offer *offer);
void cm_parse_rej(const struct umad_packet *mad, struct cm_offer *offer);
void cm_parse_sidr_req(const struct umad_packet *mad, struct cm_conn *conn, struct cm_offer *offer);
void cm_parse_sidr_rep(const struct umad_packet *mad, struct cm_offer *offer);

/* Linux takes 4.096 microseconds times 256 for a millisecond. */
static inline u64 cm_timeout_ms(unsigned int exponent)
{
	return exponent > 8 ? 1ULL << (exponent - 8) : 1;
}
