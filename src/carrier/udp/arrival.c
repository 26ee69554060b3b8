/* Failure records about packets that arrive, whose sender cannot be told why. */
#include "base/clock.h"
#include "carrier/udp/receive.h"
#include "net/counters.h"
#include "net/eth/gid_table.h"
#include "transport/qp_error.h"

#include <stdio.h>

#define RECORDS_AT_ONCE 8
#define RECORD_EVERY_NS (500 * NS_PER_MS)

bool arrival_is_worth_a_record(const struct lane *lane, enum arrival kind)
{
	u64 *quiet_since = &lanes_of(lane->node)->quiet_since[kind];
	u64 now = clock_now(), since = max(load_relaxed(quiet_since), now);

	if (since >= now + RECORDS_AT_ONCE * RECORD_EVERY_NS)
		return false;
	store_relaxed(quiet_since, since + RECORD_EVERY_NS);
	return true;
}

void arrival_record(const struct lane *lane, const struct qp *qp, enum failure_kind kind,
		    const struct net_header *net, const char *outcome, const struct cause *cause)
{
	struct failure failure = { .kind = kind, .adapter = lane->node + 1 };

	if (qp)
		failure = failure_of_qp(qp, kind);
	cause_set(&failure.cause, cause->rule, "from %s: %s", roce_gid_name(&net->src.gid).text,
		  cause->detail);
	failure_record(&failure, "arriving packet", outcome);
}

void arrival_drop(const struct lane *lane, enum arrival kind, const struct net_header *net,
		  const struct cause *cause)
{
	counter_add(lane_port(lane), COUNTER_RCV_ERRORS, 1);
	if (arrival_is_worth_a_record(lane, kind))
		arrival_record(lane, NULL, FAILURE_ARRIVAL, net, "dropped", cause);
}
