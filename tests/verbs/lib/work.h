/* Posting work, and waiting for what comes of it. A wait that takes a minute fails the test. */
#pragma once

#include "side.h"

/* A request with one element, @offset bytes into the side's buffer. */
struct work {
	struct ibv_send_wr wr;
	struct ibv_sge sge;
};

/* Signalled, and aimed at the start of the peer's buffer. */
void work_init(struct work *work, const struct side *side, struct contact peer,
	       enum ibv_wr_opcode opcode, uint32_t length);
void work_post(const struct side *side, struct work *work);

/* Both of those. The wr_id is 1. */
void post(const struct side *side, struct contact peer, enum ibv_wr_opcode opcode, uint32_t length);
/* To the SRQ, if there is one. */
void post_receive(const struct side *side, uint64_t wr_id, size_t offset, uint32_t length);

struct ibv_wc expect_on(struct ibv_cq *cq, enum ibv_wc_status status);
struct ibv_wc expect(const struct side *side, enum ibv_wc_status status);
void expect_nothing(const struct side *side);

/* Waits for the next asynchronous event, which must be of this type, and acknowledges it. */
struct ibv_async_event expect_event(struct ibv_context *context, enum ibv_event_type type);

bool is_readable(int fd);
void wait_readable(int fd);

uint64_t now_ns(void);
/* For loops that wait for a condition: `for (deadline = patience(); !done; check(deadline))`. */
uint64_t patience(void);
void check_patience(uint64_t deadline);

void fill_pattern(void *buffer, size_t size, uint32_t seed);
bool has_pattern(const void *buffer, size_t size, uint32_t seed);
bool is_zero(const void *buffer, size_t size);

/* A port counter of the side's adapter, such as "hw_counters/out_of_buffer". */
uint64_t read_counter(const struct side *side, const char *name);
