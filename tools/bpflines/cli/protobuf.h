/* Writes the two kinds of protocol buffer field that a pprof profile needs. */
#pragma once

#include <stdint.h>
#include <stdio.h>

struct message {
	FILE *out;
	char *data; /* these two are valid after message_finish() */
	size_t size;
};

/* The message must stay where it is until it is finished. */
void message_start(struct message *message);
/* The caller frees the data. */
void message_finish(struct message *message);

void message_put_number(struct message *message, unsigned int field, uint64_t value);
void message_put_bytes(struct message *message, unsigned int field, const void *data, size_t size);
/* Finishes and frees the inner one. */
void message_put_message(struct message *message, unsigned int field, struct message *inner);
