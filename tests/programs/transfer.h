/* A little verbs traffic, for the tests that build and load it in many ways. */
#pragma once

struct transfer;

/* Connects two QPs of the first adapter. Each of these exits with a message if anything fails. */
struct transfer *transfer_open(void);
/* A send, an RDMA write and an RDMA read, all checked. */
void transfer_run(struct transfer *transfer);
void transfer_close(struct transfer *transfer);

/* All three, then prints "transferred". */
void transfer_once(void);
