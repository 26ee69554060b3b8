/*
 * A process's ring of reports. The process is the device half, and the daemon the driver half.
 * It starts at a page, and is resized whenever the process finds it full.
 */
#pragma once

#include "cq/device.h"
#include "cq/driver.h"
#include "ipc/report.h"

struct report_ring {
	struct cq_device device; /* the process's; the daemon's while the process waits for it */
	u32 consumed;		 /* the daemon's index */
};

/* One thread at a time. Returns -ENOSPC, with nothing posted, if the daemon must make room. */
int report_ring_post(struct report_ring *ring, enum report_type type, const void *report,
		     size_t size);

/* The daemon's private end. */
struct report_reader {
	struct cq_driver driver;
	struct report_ring *ring;
	size_t size;
	u8 partial[REPORT_MAX_BYTES];
};

int report_reader_init(struct report_reader *reader, struct report_ring *ring);
void report_reader_destroy(struct report_reader *reader);
/* Dispatches all whole reports. */
void report_reader_drain(struct report_reader *reader);
/* Doubles the ring, up to a limit. The process must not be posting. */
void report_reader_grow(struct report_reader *reader);
