/* What `ibweave top` shows: the ports' and QPs' counters, and how fast they grow. */
#pragma once

#include "objects/qp.h"

#include <jansson.h>

enum flow {
	FLOW_SENT_BYTES,
	FLOW_SENT_PACKETS,
	FLOW_RECEIVED_BYTES, /* of a QP: the answers to its own requests */
	FLOW_RECEIVED_PACKETS,
	FLOWS
};

struct traffic {
	u64 total[FLOWS];
	double rate[FLOWS]; /* a second, since the sample before */
	u64 errors;
};

struct port_row {
	struct traffic traffic;
	const struct port *port;
};

struct qp_row {
	struct traffic traffic;
	u32 number, dest_qpn;
	u32 node;
	s32 pid;
	u16 dlid;
	u8 type, state;
	char last_rule[32]; /* of its failure records */
};

struct sample {
	u64 time;
	struct port_row *ports; /* by id */
	struct qp_row *qps;	/* by number */
	size_t num_qps;
};

/* Replaces @sample, which may be all zeros, with a new one. It reports failure. */
int sample_update(struct sample *sample, const char *fabric);

/* The port's error counters that are not zero, by their names in sysfs. */
json_t *port_errors_json(const struct port *port);
