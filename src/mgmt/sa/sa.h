/* The built-in subnet administrator. It answers from the fabric's records, and does no I/O. */
#pragma once

#include "mad/mad.h"
#include "wire/sa.h"

/* A longer answer is refused with "insufficient resources". */
#define SA_MAX_ANSWER_BYTES (64U << 20)

/*
 * Answers a request that has reached a manager's home. Returns the response, which the caller
 * frees, and its @length; or NULL if none is due.
 */
struct umad_sa_packet *sa_answer(const struct mad_message *request, size_t *length);
